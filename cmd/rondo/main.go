// Command rondo runs a peer of a Rondo ring, or acts as a client. It only parses
// flags and formats output: package node implements the operations.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/urfave/cli/v3"
)

// newCommands returns every command, in the order of the help page. A command's
// ArgsUsage, such as "KEY [VALUE]" or "PEER...", also determines its argument
// count and how its arguments are completed.
func newCommands() []*cli.Command {
	return slices.Concat(
		groupCommands("Run peers", newStartCommand(), newDemoCommand(), newKeygenCommand()),
		groupCommands("Use keys", newPutCommand(), newGetCommand(), newDelCommand(), newIncrCommand(), newTxnCommand(),
			newKeysCommand(), newExportCommand(), newImportCommand()),
		groupCommands("Look after a ring", newStatusCommand(), newRingCommand(), newLookupCommand(), newWaitCommand(),
			newCheckCommand(), newLeaveCommand(), newForgetCommand(), newBenchCommand()),
		groupCommands("Without a ring", newPlanCommand(), newSimCommand(), newCompletionCommand(), newCompleteCommand(),
			newVersionCommand(), newHelpCommand()),
	)
}

func main() {
	if err := runApp(context.Background(), newApp(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, getStderrStyle().applyAttribute(red, "rondo:"), escapeUnprintable(err.Error()))
		os.Exit(getExitCode(err))
	}
}

func newApp() *cli.Command {
	app := &cli.Command{
		Name:                          "rondo",
		Commands:                      newCommands(),
		HideHelp:                      true, // newHelpCommand replaces it, and "help" must be usable as a key
		CustomRootCommandHelpTemplate: appHelpTemplate,
		OnUsageError: func(_ context.Context, c *cli.Command, err error, _ bool) error {
			return usageErrorf("%w; see rondo %s --help", err, c.Name)
		},
	}
	for _, command := range app.Commands {
		command.CustomHelpTemplate = commandHelpTemplate
	}
	return app
}

// runApp validates and normalizes args before it passes them to urfave/cli.
func runApp(ctx context.Context, app *cli.Command, args []string) error {
	command, args, err := cutCommand(app, args)
	if err != nil {
		return err
	}
	args, err = normalizeArgs(command, args)
	if err != nil {
		return err
	}
	if args[0] == command.Name { // false for --help, which must work despite an invalid environment variable
		if err := checkEnvVars(command); err != nil {
			return err
		}
	}
	return app.Run(ctx, append([]string{app.Name}, args...))
}
