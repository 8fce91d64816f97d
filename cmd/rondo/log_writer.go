package main

import (
	"bytes"
	"io"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	// maxQueuedLogLines bounds the memory that a stalled reader of the log can hold.
	maxQueuedLogLines = 1024
	// A line waits this long to be written, so that a crash right after it does not lose it.
	logWriteTimeout = 50 * time.Millisecond
)

// A logWriter keeps a stalled or closed log from stopping the peer, which logs inside its event loop.
// zerolog's diode does not fit: it counts dropped lines only once its reader has resumed.
type logWriter struct {
	queue        chan logLine
	pendingCount atomic.Int64 // lines that are queued or being written
	droppedCount atomic.Int64
}

type logLine struct {
	data    []byte // nil in a flush
	written chan struct{}
}

func newLogWriter(out io.Writer) *logWriter {
	w := &logWriter{queue: make(chan logLine, maxQueuedLogLines)}
	go w.writeLoop(out)
	return w
}

// Write waits for the line only if no earlier one is pending, so a stall delays one line.
func (w *logWriter) Write(data []byte) (int, error) {
	isBacklogged := w.pendingCount.Add(1) > 1
	if queued := w.enqueue(bytes.Clone(data), !isBacklogged); !queued {
		w.pendingCount.Add(-1)
		w.droppedCount.Add(1)
	}
	return len(data), nil
}

// flush waits up to logWriteTimeout for the pending lines.
func (w *logWriter) flush() { w.enqueue(nil, true) }

func (w *logWriter) enqueue(data []byte, wait bool) (queued bool) {
	line := logLine{data, make(chan struct{})}
	select {
	case w.queue <- line:
	default:
		return false
	}
	if wait {
		select {
		case <-line.written:
		case <-time.After(logWriteTimeout):
		}
	}
	return true
}

func (w *logWriter) writeLoop(out io.Writer) {
	warnings, reportedCount := zerolog.New(out).With().Timestamp().Logger(), int64(0)
	for line := range w.queue {
		if line.data != nil {
			_, err := out.Write(line.data)
			if err != nil {
				w.droppedCount.Add(1)
			} else if droppedCount := w.droppedCount.Load(); droppedCount > reportedCount && len(w.queue) == 0 {
				warnings.Warn().Int64("lines", droppedCount-reportedCount).Msg("dropped log lines while standard error was not writable")
				reportedCount = droppedCount
			}
			w.pendingCount.Add(-1)
		}
		close(line.written)
	}
}
