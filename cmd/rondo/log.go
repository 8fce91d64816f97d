package main

import (
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	"github.com/urfave/cli/v3"
)

var logLevels = []string{"trace", "debug", "info", "warn", "error"}

func newLogLevelFlag(level zerolog.Level) cli.Flag {
	return &cli.StringFlag{
		Name: "log-level", Sources: newEnvSource("log-level"), Value: level.String(),
		Usage: "the lowest `LEVEL` to log: " + strings.Join(logLevels, ", "),
	}
}

// newLogger logs to standard error: in console format on a terminal, and otherwise as JSON. Flush
// the writer before exit.
func newLogger(c *cli.Command) (zerolog.Logger, *logWriter, error) {
	name := c.String("log-level")
	level, err := zerolog.ParseLevel(name)
	if err != nil || !slices.Contains(logLevels, level.String()) {
		return zerolog.Nop(), nil, usageErrorf("--log-level is one of %s, not %q", strings.Join(logLevels, ", "), name)
	}
	var out io.Writer = os.Stderr
	if style := getStderrStyle(); style.terminal {
		out = newConsoleWriter(out, style)
	}
	zerolog.TimeFieldFormat = time.RFC3339Nano // a failover takes less than a second
	writer := newLogWriter(out)
	return zerolog.New(writer).Level(level).With().Timestamp().Logger(), writer, nil
}

func newConsoleWriter(out io.Writer, style style) io.Writer {
	return zerolog.ConsoleWriter{
		Out: out, NoColor: !style.color, TimeFormat: "15:04:05.000",
		// ConsoleWriter quotes the other fields, but does not escape the message.
		FormatPrepare: func(event map[string]any) error {
			if message, ok := event[zerolog.MessageFieldName].(string); ok {
				event[zerolog.MessageFieldName] = escapeUnprintable(message)
			}
			return nil
		},
	}
}
