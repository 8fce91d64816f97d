package main

import (
	"context"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/rondo/rondo/internal/textfile"
)

// trimSpaceConfig is the Config of string slice flags, so that "a, b" equals "a,b".
var trimSpaceConfig = cli.StringConfig{TrimSpace: true}

// newEnvSource returns a flag's environment variable source: RONDO_LOG_LEVEL for --log-level.
func newEnvSource(flag string) cli.ValueSourceChain {
	return cli.EnvVars("RONDO_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_")))
}

// checkEnvVars validates the environment variables of a command's flags, and unsets the
// empty ones. So "RONDO_DATA=" selects the default, as templates and compose files
// intend, where urfave/cli would use an empty directory name.
func checkEnvVars(command *cli.Command) error {
	for _, flag := range command.Flags {
		for _, name := range flag.(cli.DocGenerationFlag).GetEnvVars() {
			var err error
			if value := os.Getenv(name); value == "" {
				err = os.Unsetenv(name)
			} else {
				err = checkValue(flag, name, value)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// findFlag returns the command's flag of that name, or nil.
func findFlag(command *cli.Command, name string) cli.Flag {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	doc, ok := flag.(cli.DocGenerationFlag)
	return ok && doc.TakesValue()
}

func isRepeatable(flag cli.Flag) bool {
	return flag.(cli.DocGenerationMultiValueFlag).IsMultiValueFlag()
}

// checkValue validates value. Its error names the expected type, where urfave/cli would
// give only the parser's error. source is the flag or variable name to show in it.
func checkValue(flag cli.Flag, source, value string) error {
	var (
		kind string
		err  error
		ok   = true
	)
	switch flag.(type) {
	case *cli.BoolFlag:
		kind = "true or false"
		_, err = strconv.ParseBool(value)
	case *cli.DurationFlag:
		kind = "a duration such as 30s or 2h"
		_, err = time.ParseDuration(value)
	case *cli.Float64Flag:
		number, err := strconv.ParseFloat(value, 64)
		kind, ok = "a number such as 1.5", err == nil && !math.IsInf(number, 0) && !math.IsNaN(number)
	case *cli.IntFlag:
		kind, ok = "a whole number such as 10", isDecimalInt(value)
	case *cli.Uint64Flag:
		number, _ := strconv.ParseUint(value, 10, 64)
		kind, ok = "a whole number from 0 up", strconv.FormatUint(number, 10) == value
	case *cli.IntSliceFlag:
		kind = "whole numbers such as 10,100"
		for part := range strings.SplitSeq(value, ",") {
			ok = ok && isDecimalInt(strings.TrimSpace(part))
		}
	}
	if err != nil || !ok {
		return usageErrorf("%s takes %s, not %q", source, kind, value)
	}
	return nil
}

// isDecimalInt accepts only the canonical decimal form, as urfave/cli would parse 010 as octal.
func isDecimalInt(text string) bool {
	number, _ := strconv.Atoi(text)
	return strconv.Itoa(number) == text
}

// requirePositive returns a flag Action that rejects values <= 0. Package node would
// treat 0 as unset.
func requirePositive[T int | float64 | time.Duration](flag string) func(context.Context, *cli.Command, T) error {
	return func(_ context.Context, _ *cli.Command, value T) error {
		if value > 0 {
			return nil
		}
		return usageErrorf("--%s must be above zero, not %v", flag, value)
	}
}

// readFlagFile returns the contents of the small text file that a flag names.
func readFlagFile(c *cli.Command, flag string) ([]byte, error) {
	text, err := textfile.Read(c.String(flag))
	if err != nil {
		return nil, usageErrorf("--%s: %w", flag, err)
	}
	return text, nil
}
