package main

import (
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"
)

// cutCommand returns the command that args[0] names, and the remaining arguments.
func cutCommand(app *cli.Command, args []string) (*cli.Command, []string, error) {
	if len(args) == 0 {
		return app.Command("help"), nil, nil
	}
	name := args[0]
	switch {
	case isHelpFlag(name):
		name = "help"
	case name == "--version", name == "-v":
		name = "version"
	case isFlag(name):
		return nil, nil, usageErrorf("flags go after the command, as in rondo COMMAND %s; see rondo --help", name)
	}
	command := app.Command(name)
	if command == nil {
		return nil, nil, usageErrorf("unknown command %q; see rondo --help", name)
	}
	return command, args[1:], nil
}

// A commandLine is the arguments after a command's name, classified but not yet validated.
type commandLine struct {
	flags          []string // as "--name=value" if the flag has a value
	args           []string
	incompleteFlag string // a trailing flag whose value is missing
	flagsEnded     bool   // by "--"
}

func splitArgs(command *cli.Command, args []string) (line commandLine) {
	for _, arg := range args {
		switch {
		case line.incompleteFlag != "":
			line.flags, line.incompleteFlag = append(line.flags, line.incompleteFlag+"="+arg), ""
		case line.flagsEnded || !isFlag(arg):
			line.args = append(line.args, arg)
		case arg == "--":
			line.flagsEnded = true
		case takesValue(findFlagByArg(command, arg)):
			line.incompleteFlag = arg
		default:
			line.flags = append(line.flags, arg)
		}
	}
	return line
}

// normalizeArgs validates the arguments after a command's name, and reorders them as
// "name flags -- arguments". urfave/cli trims each argument before it classifies it,
// so it would otherwise parse a value such as " -x" or " --" as a flag.
func normalizeArgs(command *cli.Command, args []string) ([]string, error) {
	line := splitArgs(command, args)
	if slices.ContainsFunc(line.flags, isHelpFlag) {
		return []string{"help", command.Name}, nil
	}
	for _, flag := range line.flags {
		if err := checkFlag(command, flag); err != nil {
			return nil, err
		}
	}
	if line.incompleteFlag != "" {
		return nil, usageErrorf("%s needs a value", line.incompleteFlag)
	}
	if err := checkArgCount(command, line.args); err != nil {
		return nil, err
	}
	return slices.Concat([]string{command.Name}, line.flags, []string{"--"}, line.args), nil
}

// isFlag treats "-" and negative numbers as positional arguments.
func isFlag(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && (arg[1] < '0' || arg[1] > '9')
}

func isHelpFlag(arg string) bool { return arg == "--help" || arg == "-help" || arg == "-h" }

// findFlagByArg returns the flag for an argument "--name" or "-name", or nil.
func findFlagByArg(command *cli.Command, name string) cli.Flag {
	return findFlag(command, strings.TrimPrefix(name[1:], "-"))
}

func checkFlag(command *cli.Command, arg string) error {
	name, value, hasValue := strings.Cut(arg, "=")
	flag := findFlagByArg(command, name)
	if flag == nil {
		return usageErrorf("unknown flag %s; see rondo %s --help, or put -- before an argument that starts with a dash",
			name, command.Name)
	}
	if !hasValue {
		return nil
	}
	return checkValue(flag, name, value)
}

// checkArgCount validates args against command.ArgsUsage, so that help and validation agree.
func checkArgCount(command *cli.Command, args []string) error {
	names := strings.Fields(command.ArgsUsage)
	usage := strings.TrimSpace("rondo " + command.Name + " " + command.ArgsUsage)
	switch {
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return usageErrorf("missing argument %s; usage: %s", strings.TrimSuffix(names[len(args)], "..."), usage)
	case len(args) > len(names) && !strings.Contains(command.ArgsUsage, "..."):
		return usageErrorf("surplus argument %q; usage: %s", args[len(names)], usage)
	}
	return nil
}

// getFileArg returns the [FILE] argument. isFile is false if it is omitted or "-",
// which selects a standard stream.
func getFileArg(c *cli.Command) (path string, isFile bool) {
	return c.Args().First(), c.Args().Present() && c.Args().First() != "-"
}

// openInputFile returns the [FILE] argument or standard input, and its size, which is 0 unless it is a
// regular file. contents names the input in a hint.
func openInputFile(c *cli.Command, contents string) (file *os.File, size int64, err error) {
	if path, isFile := getFileArg(c); !isFile {
		printStdinHint(contents)
		file = os.Stdin
	} else {
		file, err = os.Open(path)
		if err != nil {
			return nil, 0, usageError{err}
		}
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	return file, size, nil
}
