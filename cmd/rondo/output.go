package main

import (
	"io"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/backup"
)

// printResult prints value as JSON with --json, and otherwise the report that describe writes.
func printResult(c *cli.Command, value any, describe func(*report)) error {
	if c.Bool("json") {
		return printJSON(value)
	}
	return printReport(describe)
}

// describeNothing is for results that the exit code alone conveys.
func describeNothing(*report) {}

func printJSON(value any) error {
	encoder := backup.NewEncoder(os.Stdout)
	if getStdoutStyle().terminal {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

func printReport(describe func(*report)) error {
	text := getStdoutStyle().renderReport(describe)
	if text == "" {
		return nil
	}
	_, err := io.WriteString(os.Stdout, text)
	return err
}

func newJSONFlag() cli.Flag {
	return &cli.BoolFlag{Name: "json", Sources: newEnvSource("json"), Usage: "print JSON"}
}
