package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/urfave/cli/v3"
)

// urfave/cli's default templates say "options" for flags, sort the groups by name, and omit help.
const (
	appHelpTemplate = `Rondo is a linearizable Chord distributed hash table.

Usage: rondo COMMAND [ARGUMENTS] [FLAGS]
{{$group := ""}}{{range .Commands}}{{if not .Hidden}}{{if ne .Category $group}}{{$group = .Category}}
{{$group}}:
{{end}}  {{printf "%-12s" .Name}}{{.Usage}}
{{end}}{{end}}
To try it, run rondo demo. For a command's flags, run rondo COMMAND --help.
`
	commandHelpTemplate = `rondo {{.Name}}: {{.Usage}}

Usage: rondo {{.Name}}{{with .ArgsUsage}} {{.}}{{end}}{{if .Flags}} [FLAGS]{{end}}
{{with .Description}}
{{.}}
{{end}}{{with .Flags}}
Flags:
{{range .}}  {{.}}
{{end}}{{end}}`
)

func init() { cli.FlagStringer = formatFlagHelp }

func newHelpCommand() *cli.Command {
	return &cli.Command{
		Name:      "help",
		Usage:     "list the commands, or explain one",
		ArgsUsage: "[COMMAND]",
		Action:    runHelp,
	}
}

func runHelp(ctx context.Context, c *cli.Command) error {
	if !c.Args().Present() {
		return cli.ShowRootCommandHelp(c.Root())
	}
	command, _, err := cutCommand(c.Root(), c.Args().Slice())
	if err != nil {
		return err
	}
	return cli.ShowCommandHelp(ctx, c.Root(), command.Name)
}

// groupCommands lists commands under heading on the help page.
func groupCommands(heading string, commands ...*cli.Command) []*cli.Command {
	for _, command := range commands {
		command.Category = heading
	}
	return commands
}

// formatFlagHelp returns a flag's line of the help page, with tab-separated columns.
func formatFlagHelp(flag cli.Flag) string {
	doc := flag.(cli.DocGenerationFlag)
	line := strings.TrimSpace(getFlagName(flag)+" "+getPlaceholder(flag)) + "\t" + getFlagUsage(flag)
	if isRepeatable(flag) {
		line += "; repeatable"
	}
	if text := cmp.Or(doc.GetDefaultText(), strings.Trim(doc.GetValue(), `"`)); doc.TakesValue() && text != "" {
		line += " (default: " + text + ")"
	}
	if names := doc.GetEnvVars(); len(names) > 0 {
		line += " [$" + names[0] + "]"
	}
	return line
}

func getFlagName(flag cli.Flag) string { return "--" + flag.Names()[0] }

func getFlagUsage(flag cli.Flag) string {
	return strings.ReplaceAll(flag.(cli.DocGenerationFlag).GetUsage(), "`", "")
}

// getPlaceholder returns the name of a flag's value: the backquoted word in its usage.
func getPlaceholder(flag cli.Flag) string {
	_, rest, _ := strings.Cut(flag.(cli.DocGenerationFlag).GetUsage(), "`")
	name, _, _ := strings.Cut(rest, "`")
	return name
}
