package main

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
)

// exitInterrupted is the exit code that a shell reports for a process killed by SIGINT.
const exitInterrupted = 128 + int(syscall.SIGINT)

var errInterrupted = errors.New("interrupted")

// cancelOnSignal returns a context that the first SIGINT or SIGTERM cancels. A second
// signal exits the process. It cannot rely on the default action for that, because a
// script's background jobs start with SIGINT ignored.
func cancelOnSignal(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-signals
		cancel(errInterrupted)
		<-signals
		os.Exit(exitInterrupted)
	}()
	return ctx
}

// surviveHangup keeps a peer running when its terminal or the reader of its log goes away, and when a
// log rotator sends SIGHUP.
func surviveHangup(log zerolog.Logger) {
	signal.Ignore(syscall.SIGPIPE) // Go exits on a write to a closed standard error
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	go func() {
		for range hangups {
			log.Info().Msg("ignoring SIGHUP; SIGINT or SIGTERM stops the peer")
		}
	}()
}

// ignoreIfCanceled returns nil if a signal has canceled ctx, and otherwise err.
func ignoreIfCanceled(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}
