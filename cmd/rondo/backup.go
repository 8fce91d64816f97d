package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/backup"
	"github.com/rondo/rondo/node"
)

func newExportCommand() *cli.Command {
	return &cli.Command{
		Name:  "export",
		Usage: "write every key to standard output, as JSON Lines",
		Flags: newClientFlags(perRequestTimeout,
			&cli.StringFlag{Name: "prefix", Usage: "only the keys that start with `PREFIX`"}),
		Action: runExport,
	}
}

func newImportCommand() *cli.Command {
	return &cli.Command{
		Name:      "import",
		Usage:     "store the keys of an export",
		ArgsUsage: "[FILE]",
		Description: "Reads standard input if FILE is left off or is -. The last line for a key wins, and\n" +
			"expired lines are skipped. An incomplete export is stored, and gives exit code 2.",
		Flags: newClientFlags(perRequestTimeout,
			&cli.BoolFlag{Name: "allow-partial", Usage: "accept part of an export, such as the output of grep or head"}),
		Action: runImport,
	}
}

func runExport(ctx context.Context, c *cli.Command) error {
	ring, err := dialRing(ctx, c)
	if err != nil {
		return err
	}
	defer closeClient(ring)

	export := func(options backup.Options) (int64, error) {
		return backup.Export(ctx, ring, os.Stdout, c.String("prefix"), options)
	}
	keys, err := runWithProgress(c, "exporting", getStdoutStyle().terminal, export)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Exported %s.\n", formatCount(keys, "key"))
	return nil
}

func runImport(ctx context.Context, c *cli.Command) error {
	file, size, err := openInputFile(c, "JSON Lines")
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	ring, err := dialRing(ctx, c)
	if err != nil {
		return err
	}
	defer closeClient(ring)

	result, err := runWithProgress(c, "importing", isTerminal(file), func(options backup.Options) (backup.Result, error) {
		return backup.Import(ctx, ring, file, size, options)
	})
	incomplete := errors.Is(err, backup.ErrIncomplete)
	switch {
	case incomplete && !c.Bool("allow-partial"):
		return usageErrorf("%w (imported %s); import the complete file, or pass --allow-partial if this is intended",
			err, formatCount(result.Imported, "key"))
	case err != nil && !incomplete:
		return wrapImportError(err, result.Imported)
	case result == backup.Result{}:
		fmt.Fprintln(os.Stderr, "Warning: the input is empty. Either the export had no keys, or it failed before its first record.")
	}
	return printResult(c, result, func(r *report) {
		r.writeLine("Imported %s.", formatCount(result.Imported, "key"))
		if result.Skipped > 0 {
			r.writeLine("Skipped %s, expired or about to expire.", formatCount(result.Skipped, "record"))
		}
	})
}

// wrapImportError adds the number of keys that a failed import has stored to err.
func wrapImportError(err error, stored int64) error {
	_, unreadable := errors.AsType[*os.PathError](err)
	if unreadable || errors.Is(err, node.ErrInvalid) {
		return usageErrorf("%w (imported %s before it)", err, formatCount(stored, "key"))
	}
	// Even if the failed put had no effect, concurrent puts may have been applied.
	return fmt.Errorf("%w; %w: imported at least %s, and it is safe to import the file again",
		err, node.ErrOutcomeUnknown, formatCount(stored, "key"))
}

// runWithProgress runs transfer and reports its progress, unless its records use the
// terminal too (onTerminal), where the progress bar would overwrite them.
func runWithProgress[T any](c *cli.Command, title string, onTerminal bool, transfer func(backup.Options) (T, error)) (T, error) {
	options := backup.Options{Timeout: c.Duration("timeout")}
	if !onTerminal {
		reporter := newProgressReporter(title)
		defer reporter.stop()
		options.Progress = func(keys int64, done float64) { reporter.update(done, formatCount(keys, "key")) }
	}
	return transfer(options)
}
