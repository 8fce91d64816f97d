package testutil

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// RequireNoError ends the test if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must is RequireNoError for a call that also returns a value: Must(os.Open(path))(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		RequireNoError(t, err)
		return value
	}
}

// AssertEqual marks the test as failed unless actual equals expected.
func AssertEqual[T comparable](t testing.TB, description string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s is %v, expected %v", description, actual, expected)
	}
}

// IsCI reports whether this is a CI run, in which no test may be skipped.
func IsCI() bool { return os.Getenv("CI") == "true" }

// RequirePrerequisite skips the test if missing is not nil. In CI it fails the test instead.
func RequirePrerequisite(t testing.TB, missing error) {
	t.Helper()
	if missing != nil && !IsCI() {
		t.Skip(missing)
	}
	RequireNoError(t, missing)
}

// RequireProgram returns the path of the first of names that is on PATH. If there is none, it acts as
// RequirePrerequisite does.
func RequireProgram(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	RequirePrerequisite(t, fmt.Errorf("this test needs %s on PATH; .ci/run installs it", names[0]))
	return ""
}
