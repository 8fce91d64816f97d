package main

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/BurntSushi/toml"
	"github.com/urfave/cli/v3"
)

func newConfigFlag() cli.Flag {
	return &cli.StringFlag{
		Name: "config", Sources: newEnvSource("config"),
		Usage: "read these flags from a TOML `FILE`; a flag or a variable overrides it",
	}
}

// applyConfigFile sets the flags that neither the command line nor the
// environment has set.
func applyConfigFile(ctx context.Context, c *cli.Command) error {
	if !c.IsSet("config") {
		return nil
	}
	text, err := readFlagFile(c, "config")
	if err != nil {
		return err
	}
	path := c.String("config")
	var settings map[string]any
	if err := toml.Unmarshal(text, &settings); err != nil {
		return usageErrorf("%s: %w", path, err)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := applySetting(c, name, settings[name]); err != nil {
			return usageErrorf("%s: setting %q: %w", path, name, err)
		}
	}
	// urfave/cli does not run the Action of a flag that was assigned through Set.
	for _, flag := range c.Flags {
		if flag.IsSet() {
			if err := flag.(cli.ActionableFlag).RunAction(ctx, c); err != nil {
				return err
			}
		}
	}
	return nil
}

func applySetting(c *cli.Command, name string, setting any) error {
	flag := findFlag(c, name)
	if flag == nil || name == "config" {
		return fmt.Errorf("unknown name; see rondo %s --help", c.Name)
	}
	values, isList := setting.([]any)
	if isList && !isRepeatable(flag) {
		return fmt.Errorf("expected one value, not the list %v", values)
	}
	if !isList {
		values = []any{setting}
	}
	if c.IsSet(name) {
		return nil
	}
	for _, value := range values {
		switch value.(type) {
		case string, bool, int64, float64:
		default:
			return fmt.Errorf("expected a string, a number, true or false, not %v", value)
		}
		text := fmt.Sprint(value)
		if err := checkValue(flag, name, text); err != nil {
			return err
		}
		if err := c.Set(name, text); err != nil {
			return err
		}
	}
	return nil
}
