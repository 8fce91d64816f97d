package main

import (
	"context"
	"embed"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/cli/plan"
)

// The scripts only relay the output of __complete, which unlike urfave/cli's own
// completion knows the valid values of each flag and argument.
//
//go:embed completion
var completionScripts embed.FS

var shells = []string{"bash", "zsh", "fish"}

// completeFilesDirective makes a completion script use the shell's file name completion.
const completeFilesDirective = ":files"

func newCompletionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print the script that completes commands in bash, zsh or fish",
		ArgsUsage: "SHELL",
		Description: "Put the line for your shell in its start-up file:\n" +
			"  ~/.bashrc                    eval \"$(rondo completion bash)\"\n" +
			"  ~/.zshrc, after compinit     eval \"$(rondo completion zsh)\"\n" +
			"  ~/.config/fish/config.fish   rondo completion fish | source",
		Action: runCompletion,
	}
}

func runCompletion(_ context.Context, c *cli.Command) error {
	script, err := completionScripts.ReadFile("completion/rondo." + c.Args().First())
	if err != nil {
		return usageErrorf("SHELL is one of %s, not %q", strings.Join(shells, ", "), c.Args().First())
	}
	_, err = os.Stdout.Write(script)
	return err
}

func newCompleteCommand() *cli.Command {
	return &cli.Command{
		Name:      "__complete",
		Usage:     "print what the last word may become, one a line, with any description after a tab",
		ArgsUsage: "WORD...",
		Hidden:    true,
		Action: func(_ context.Context, c *cli.Command) error {
			args := c.Args().Slice()
			for _, line := range listCompletions(c.Root(), args[:len(args)-1], args[len(args)-1]) {
				if _, err := fmt.Println(line); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

// listCompletions returns the completions of word, given the preceding arguments.
func listCompletions(app *cli.Command, preceding []string, word string) []string {
	if len(preceding) == 0 {
		return completeValue(app, "COMMAND", "", word)
	}
	command, args, err := cutCommand(app, preceding)
	if err != nil {
		return nil
	}
	line := splitArgs(command, args)
	switch flagArg, _, hasValue := strings.Cut(word, "="); {
	case line.incompleteFlag != "":
		return completeValue(app, getPlaceholder(findFlagByArg(command, line.incompleteFlag)), "", word)
	case line.flagsEnded || !isFlag(word) && word != "-":
		if names := strings.Fields(command.ArgsUsage); len(line.args) < len(names) {
			return completeValue(app, strings.Trim(names[len(line.args)], "[]."), "", word)
		}
	case !hasValue:
		lines := []string{"--help\texplain this command"}
		for _, flag := range command.Flags {
			lines = append(lines, getFlagName(flag)+"\t"+getFlagUsage(flag))
		}
		return filterCompletions(lines, "", word)
	case findFlagByArg(command, flagArg) != nil:
		return completeValue(app, getPlaceholder(findFlagByArg(command, flagArg)), flagArg+"=", word)
	}
	return nil
}

// completeValue returns the completions of the value whose help placeholder is name.
func completeValue(app *cli.Command, name, prefix, word string) []string {
	var lines []string
	switch name {
	case "FILE", "DIR", "KEYS":
		return []string{completeFilesDirective}
	case "COMMAND":
		for _, command := range app.Commands { // VisibleCommands omits help
			if !command.Hidden {
				lines = append(lines, command.Name+"\t"+command.Usage)
			}
		}
	case "SHELL":
		lines = shells
	case "LEVEL":
		lines = logLevels
	case "SCHEME":
		lines = plan.Schemes()
	case "EXPERIMENT":
		lines = slices.Sorted(maps.Keys(simExperiments))
	}
	return filterCompletions(lines, prefix, word)
}

// filterCompletions prepends prefix to each line, and returns those that start with word.
func filterCompletions(lines []string, prefix, word string) (matches []string) {
	for _, line := range lines {
		if strings.HasPrefix(prefix+line, word) {
			matches = append(matches, prefix+line)
		}
	}
	return matches
}
