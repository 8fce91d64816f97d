//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/rondo/rondo/internal/testutil"
)

// waitTimeout bounds a start, a stop or a wait for a ring to settle.
const waitTimeout = 10 * time.Minute

// A harness is the run of one section. Like a test, it aborts at the first setup
// error, and then runs its cleanups.
type harness struct {
	options
	ctx       context.Context
	section   string
	directory string
	table     *table
	cleanups  []func()
}

// An abortPanic is the panic that ends a section.
type abortPanic struct{ error }

func runSection(ctx context.Context, section section, o options, t *table) (err error) {
	h := &harness{options: o, ctx: ctx, section: section.name, table: t}
	h.directory, err = os.MkdirTemp("", section.name+"-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(h.directory)) }()
	return h.runScoped(func() { section.run(h) })
}

// runScoped runs do and then the cleanups that it added, and returns the error that aborted it.
func (h *harness) runScoped(do func()) (err error) {
	outer := len(h.cleanups)
	defer func() {
		for ; len(h.cleanups) > outer; h.cleanups = h.cleanups[:len(h.cleanups)-1] {
			h.cleanups[len(h.cleanups)-1]()
		}
		switch cause := recover().(type) {
		case nil:
		case abortPanic:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	do()
	return nil
}

func (h *harness) addCleanup(cleanup func()) { h.cleanups = append(h.cleanups, cleanup) }

func abortOnError(err error) {
	if err != nil {
		panic(abortPanic{err})
	}
}

func must[T any](value T, err error) T {
	abortOnError(err)
	return value
}

func (h *harness) logProgress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s %s: %s\n", time.Now().Format(time.TimeOnly), h.section, fmt.Sprintf(format, args...))
}

// addSetting adds a line to those printed above the table.
func (h *harness) addSetting(format string, args ...any) {
	h.table.settings = append(h.table.settings, h.section+": "+fmt.Sprintf(format, args...))
}

func (h *harness) duration() time.Duration { return time.Duration(h.seconds) * time.Second }

func (h *harness) sleep(d time.Duration) { abortOnError(testutil.Sleep(h.ctx, d)) }
