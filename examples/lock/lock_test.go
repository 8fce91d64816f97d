//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/examples/internal/harness"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

func TestMain(m *testing.M) { harness.Main(m, main) }

func expectText(ring *harness.Ring, name, expected string) {
	ring.RequireNoError(editDocument(ring.Ctx, ring, name, time.Hour, func(_ context.Context, text string) (string, error) {
		if text != expected {
			return "", fmt.Errorf("%s is %q, expected %q", name, text, expected)
		}
		return text, nil
	}))
}

func TestProgram(t *testing.T) {
	ring := harness.StartRing(t)
	args := harness.BuildProgramCommand("-peers", ring.Addresses(), "motd", "echo", "hello")
	// It has the default timeouts, which a slow machine may exceed.
	ring.WaitUntil(func() error { return exec.CommandContext(ring.Ctx, args[0], args[1:]...).Run() })
	if err := editDocument(ring.Ctx, ring, "motd", time.Hour, newCommandEditor("printf", `\377`)); err == nil {
		t.Error("invalid UTF-8 was accepted")
	}
	expectText(ring, "motd", "hello\n")
}

func TestEditsAreMutuallyExclusiveThroughRestartsAndCrash(t *testing.T) {
	ring := harness.StartRing(t)
	// This holder stalls for the whole scenario, so its token meets those of later epochs.
	stale, err := lock{ring, "lock/counter", time.Millisecond}.acquire(ring.Ctx)
	ring.RequireNoError(err)

	var edits atomic.Int64
	ring.RunWithFaults(3, func(ctx context.Context, _, _ int) error {
		// No lock expires, so a fenced editor indicates a mutual exclusion violation.
		if err := editDocument(ctx, ring, "counter", time.Hour, newCommandEditor("sh", "-c", "cat; printf x")); err != nil {
			return err
		}
		edits.Add(1)
		time.Sleep(2 * retryInterval) // the lock is not fair, so the others need a gap
		return nil
	})
	if err := (document{ring, "document/counter"}).write(ring.Ctx, stale, "stale"); !errors.Is(err, errFenced) {
		t.Errorf("the stalled holder's write gave %v", err)
	}
	expectText(ring, "counter", strings.Repeat("x", int(edits.Load())))
}

func TestFormerHolderIsFenced(t *testing.T) {
	ring := harness.StartRing(t)
	l, doc := lock{ring, "lock/plan", time.Hour}, document{ring, "document/plan"}
	var next node.Version
	err := editDocument(ring.Ctx, ring, "plan", time.Hour, func(ctx context.Context, _ string) (_ string, err error) {
		// The lock expires unnoticed, and the next holder gets as far as reading.
		_, err = ring.Expire(ctx, l.key, node.WithTTL(time.Millisecond))
		if err != nil {
			return "", err
		}
		next, err = l.acquire(ctx)
		if err != nil {
			return "", err
		}
		_, err = doc.read(ctx, next)
		return "stale", err
	})
	if !errors.Is(err, errFenced) {
		t.Errorf("the former holder's edit gave %v", err)
	}
	ring.RequireNoError(ring.Delete(ring.Ctx, l.key, node.IfVersion(next))) // it was still the next holder's
	expectText(ring, "plan", "")
}

func TestLockIsRenewedUntilLost(t *testing.T) {
	ring := harness.StartRing(t)
	// A machine can be too slow for any one TTL, so it doubles until there are two renewals.
	for ttl, renewals := 100*time.Millisecond, 0; renewals < 2; ttl *= 2 {
		err := lock{ring, "lock", ttl}.hold(ring.Ctx, func(ctx context.Context, lastVersion node.Version) error {
			renewals = 0
			if err := testutil.Poll(ctx, func() error {
				if item, err := ring.Get(ctx, "lock"); err == nil && item.Version != lastVersion && !item.Expires.IsZero() {
					lastVersion, renewals = item.Version, renewals+1
				}
				if renewals < 2 {
					return errors.New("the lock is not renewed")
				}
				return nil
			}); err != nil {
				return err
			}
			if _, err := ring.Put(ring.Ctx, "lock", []byte("taken over")); err != nil {
				return err
			}
			_, err := newCommandEditor("sleep", "1000")(ctx, "")
			return err
		})
		ring.RequireNoError(ring.Ctx.Err())
		if !errors.Is(err, errLockLost) {
			t.Fatalf("holding gave %v, expected %v", err, errLockLost)
		}
	}
}
