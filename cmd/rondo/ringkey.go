package main

import (
	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

func newRingKeyFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "ring-key-file", Sources: newEnvSource("ring-key-file"),
		Usage: "read the ring's key, made by rondo keygen, from `FILE`; needed beyond loopback",
	}
}

// readRingKey returns the key in --ring-key-file, or nil if that flag is unset.
func readRingKey(c *cli.Command) ([]byte, error) {
	key, err := node.ReadRingKey(c.String("ring-key-file"))
	if err != nil {
		return nil, usageErrorf("--ring-key-file: %w", err)
	}
	return key, nil
}
