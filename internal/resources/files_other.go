//go:build !unix

package resources

import "math"

// ReadFileLimit returns a value that limits nothing, because the platform has no RLIMIT_NOFILE.
func ReadFileLimit() int { return math.MaxInt32 }
