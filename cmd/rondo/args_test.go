package main

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v3"
)

func TestNormalizeArgs(t *testing.T) {
	for input, expected := range map[string]string{
		"put k v --ttl 5s":            "put --ttl=5s -- k v",
		"put --if-absent k -ttl=5s v": "put --if-absent -ttl=5s -- k v",
		"put --json -- --ttl --":      "put --json -- --ttl --",
		"put k --if-version -- -":     "put --if-version=-- -- k -",
		"incr k -5":                   "incr -- k -5",
		"get help":                    "get -- help",
		"get k surplus -h":            "help get",
		"forget a --yes b c":          "forget --yes -- a b c",
	} {
		args := strings.Fields(input)
		got, err := normalizeArgs(newApp().Command(args[0]), args[1:])
		if err != nil || strings.Join(got, " ") != expected {
			t.Errorf("normalizeArgs(%q) = %q, %v, expected %q", input, got, err, expected)
		}
	}
}

// urfave/cli must accept every command line that normalizeArgs accepts, and parse the same arguments.
func FuzzCommandLine(f *testing.F) {
	for _, input := range []string{"put k --ttl 5s -- -v", "sim --peers 10,20 -seed=3 --story=1 costs", "start --weight 1e3", "-h get", "get --=x", "put \t-- \t-x"} {
		f.Add(input)
	}
	f.Fuzz(func(t *testing.T, input string) {
		app, args := newApp(), strings.Split(input, " ")
		listCompletions(app, args[:len(args)-1], args[len(args)-1])
		command, remaining, err := cutCommand(app, args)
		if err != nil {
			return
		}
		normalized, err := normalizeArgs(command, remaining)
		if err != nil || normalized[0] == "help" {
			return
		}
		command.OnUsageError = func(_ context.Context, _ *cli.Command, err error, _ bool) error {
			t.Errorf("urfave/cli rejected the normalized arguments %q: %v", normalized, err)
			return err
		}
		command.Before, command.Action = nil, func(_ context.Context, c *cli.Command) error {
			if expected := splitArgs(command, remaining).args; !slices.Equal(c.Args().Slice(), expected) {
				t.Errorf("%q has the arguments %q, expected %q", normalized, c.Args().Slice(), expected)
			}
			return nil
		}
		_ = runApp(t.Context(), app, args) // a flag's Action may still reject its value
	})
}

func TestStringSliceFlagsAreTrimmed(t *testing.T) {
	for _, command := range newCommands() {
		for _, flag := range command.Flags {
			if list, ok := flag.(*cli.StringSliceFlag); ok && list.Config != trimSpaceConfig {
				t.Errorf("--%s of %s does not trim its items", list.Name, command.Name)
			}
		}
	}
}

func TestEveryStartFlagHasEnvVar(t *testing.T) {
	for _, flag := range newStartFlags() {
		sources := newEnvSource(flag.Names()[0])
		if got, expected := flag.(cli.DocGenerationFlag).GetEnvVars(), sources.EnvKeys(); !slices.Equal(got, expected) {
			t.Errorf("--%s has the variables %v, expected %v", flag.Names()[0], got, expected)
		}
	}
}
