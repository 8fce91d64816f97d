package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/urfave/cli/v3"
)

func newVersionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "print the version",
		Action: func(context.Context, *cli.Command) error {
			_, err := fmt.Println("rondo version", formatVersion())
			return err
		},
	}
}

// releaseVersion is set by scripts/release.sh, through the linker.
var releaseVersion string

// formatVersion falls back to the tag or commit in the binary's build info.
func formatVersion() string {
	var buildVersion string
	if info, ok := debug.ReadBuildInfo(); ok {
		buildVersion = info.Main.Version
	}
	version := cmp.Or(releaseVersion, buildVersion, "unknown")
	return fmt.Sprintf("%s %s %s/%s", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
