//go:build unix

package resources

import (
	"math"
	"syscall"
)

// ReadFileLimit returns the soft RLIMIT_NOFILE, which Go has raised to the hard limit at startup.
func ReadFileLimit() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return math.MaxInt32
	}
	return int(min(limit.Cur, math.MaxInt32))
}
