package main

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

func TestStalledLogDropsAndReportsSurplusLines(t *testing.T) {
	reader, writer := io.Pipe()
	w := newLogWriter(writer)
	writeLine := func() { testutil.Must(w.Write([]byte("line\n")))(t) }
	writeLine()
	testutil.WaitUntilTrue(t, "the first line to block", func() bool { return len(w.queue) == 0 })
	for range maxQueuedLogLines + 7 {
		writeLine()
	}
	testutil.AssertEqual(t, "dropped lines", w.droppedCount.Load(), 7)

	lines := bufio.NewScanner(reader)
	for range 1 + maxQueuedLogLines {
		lines.Scan()
		testutil.AssertEqual(t, "queued line", lines.Text(), "line")
	}
	lines.Scan()
	if !strings.Contains(lines.Text(), `"lines":7`) {
		t.Errorf("the last line is %q, expected a count of 7 dropped lines", lines.Text())
	}
}
