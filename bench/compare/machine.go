//go:build linux

package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

func describeMachine() string {
	text := fmt.Sprintf("Clients and servers share %d cores (%s), %s, load %s at the start.", runtime.NumCPU(),
		readProcField("cpuinfo", "model name"), runtime.Version(), strings.Fields(readProcField("loadavg", "") + " ?")[0])
	var fs unix.Statfs_t
	if unix.Statfs(os.TempDir(), &fs) == nil && fs.Type == unix.TMPFS_MAGIC {
		text += " THE DATA IS ON A TMPFS, where syncs are free: set TMPDIR to a directory on a disk."
	}
	return text
}

// readProcField returns what follows name in a file under /proc, or nothing.
func readProcField(file, name string) string {
	text, _ := os.ReadFile("/proc/" + file)
	for line := range strings.Lines(string(text)) {
		if rest, found := strings.CutPrefix(line, name); found {
			return strings.Trim(rest, " \t:\n")
		}
	}
	return ""
}

// readMaxMemory returns the largest VmRSS, or VmHWM for the peak, in MiB.
func readMaxMemory(field string, processes ...*process) (maxMiB float64) {
	for _, p := range processes {
		text := readProcField(fmt.Sprintf("%d/status", p.cmd.Process.Pid), field)
		maxMiB = max(maxMiB, must(strconv.ParseFloat(strings.TrimSuffix(text, " kB"), 64))/1024)
	}
	return maxMiB
}

// readCPUTime reads the processes' clocks, as the 10 ms ticks of /proc are too coarse for idle ones.
func readCPUTime(processes ...*process) (sum time.Duration) {
	for _, p := range processes {
		var t unix.Timespec
		abortOnError(unix.ClockGettime(int32(^p.cmd.Process.Pid<<3|2), &t)) // as clock_getcpuclockid(3) makes it
		sum += time.Duration(t.Nano())
	}
	return sum
}
