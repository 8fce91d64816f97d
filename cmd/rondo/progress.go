package main

import (
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// A progressReporter shows the progress of a long-running command on standard error.
type progressReporter interface {
	// update sets the completed fraction (0 if unknown) and a short status.
	update(done float64, status string)
	// stop removes the progress bar, if any. Call it before printing the result.
	stop()
}

func newProgressReporter(title string) progressReporter {
	if getStderrStyle().terminal {
		return newBarReporter(title)
	}
	return &lineReporter{title: title, lastLineAt: time.Now()}
}

// progressLineInterval limits log volume. A command that finishes sooner prints no progress.
const progressLineInterval = 2 * time.Second

// A lineReporter writes at most one line per progressLineInterval, for logs.
type lineReporter struct {
	title      string
	lastLineAt time.Time
}

func (r *lineReporter) update(done float64, status string) {
	if time.Since(r.lastLineAt) >= progressLineInterval {
		r.lastLineAt = time.Now()
		fmt.Fprintf(os.Stderr, "%s: %s\n", r.title, formatCaption(done, status))
	}
}

func (r *lineReporter) stop() {}

// barWidth leaves most of an 80-column line to the status.
const barWidth = 22

// A barReporter redraws a progress bar on one terminal line.
type barReporter struct {
	container *mpb.Progress
	bar       *mpb.Bar
	caption   atomic.Value // a string, which mpb's goroutine reads
}

func newBarReporter(title string) *barReporter {
	r := &barReporter{container: mpb.New(mpb.WithOutput(os.Stderr))}
	r.caption.Store("")
	// A bar created with total 0 never completes automatically, so its value can decrease.
	r.bar = r.container.AddBar(0, mpb.BarWidth(barWidth),
		mpb.PrependDecorators(decor.Name(title)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return r.caption.Load().(string) })))
	r.bar.SetTotal(barWidth, false)
	return r
}

func (r *barReporter) update(done float64, status string) {
	r.caption.Store(formatCaption(done, status))
	r.bar.SetCurrent(int64(done * barWidth))
}

func (r *barReporter) stop() {
	r.bar.Abort(true)
	r.container.Wait()
}

func formatCaption(done float64, status string) string {
	if done == 0 {
		return escapeUnprintable(status)
	}
	return formatPercent(done) + " done; " + escapeUnprintable(status)
}
