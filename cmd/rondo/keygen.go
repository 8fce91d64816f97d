package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/node"
)

func newKeygenCommand() *cli.Command {
	return &cli.Command{
		Name:        "keygen",
		Usage:       "make a ring key, for --ring-key-file",
		ArgsUsage:   "[FILE]",
		Description: "Writes to a new FILE that only you can read, or to standard output if FILE is left off\nor is -. Every peer and client of the ring needs the same key.",
		Action:      runKeygen,
	}
}

func runKeygen(_ context.Context, c *cli.Command) error {
	text := strings.TrimSpace(node.NewRingKey()) + "\n"
	path, isFile := getFileArg(c)
	if !isFile {
		_, err := fmt.Print(text)
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return usageErrorf("%s exists, and may be a ring's only key; name another file", path)
	} else if err != nil {
		return usageError{err}
	}
	_, err = file.WriteString(text)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
