//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/rondo/rondo/examples/internal/harness"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

func TestMain(m *testing.M) { harness.Main(m, main) }

func TestProgram(t *testing.T) {
	ring := harness.StartRing(t)
	b := bank{ring}
	ring.RequireNoError(errors.Join(b.openAccount(ring.Ctx, "ada", 100), b.openAccount(ring.Ctx, "alan", 0)))
	runProgram := func(args ...string) (output []byte) {
		args = harness.BuildProgramCommand(append([]string{"-peers", ring.Addresses()}, args...)...)
		// It has the default timeouts, which a slow machine may exceed.
		ring.WaitUntil(func() (err error) {
			output, err = exec.CommandContext(ring.Ctx, args[0], args[1:]...).Output()
			return err
		})
		return output
	}
	runProgram("transfer", "rent", "ada", "alan", "30")
	for expected, err := range map[error]error{
		nil:                  b.transferFunds(ring.Ctx, "rent", "ada", "alan", 30),
		errReusedID:          b.transferFunds(ring.Ctx, "rent", "ada", "alan", 31),
		errInsufficientFunds: b.transferFunds(ring.Ctx, "car", "ada", "alan", 71),
		node.ErrNotFound:     b.transferFunds(ring.Ctx, "gift", "ada", "nobody", 1),
	} {
		if !errors.Is(err, expected) {
			t.Errorf("got %v, expected %v", err, expected)
		}
	}
	testutil.AssertEqual(t, "the audit", string(runProgram("audit", "ada", "alan")), "ada 70\nalan 30\ntotal 100\n")
}

func TestTotalIsExactThroughRestartsAndCrash(t *testing.T) {
	const openingBalance = 100
	ring := harness.StartRing(t)
	b, names := bank{ring}, []string{"a", "b", "c", "d"}
	for _, name := range names {
		ring.RequireNoError(b.openAccount(ring.Ctx, name, openingBalance))
	}
	changes := make([]atomic.Int64, len(names))
	ring.RunWithFaults(3, func(ctx context.Context, client, number int) error {
		order, amount := rand.Perm(len(names)), 1+rand.Int64N(openingBalance)
		switch err := b.transferFunds(ctx, fmt.Sprint(client, "-", number), names[order[0]], names[order[1]], amount); {
		case err == nil:
			changes[order[0]].Add(-amount)
			changes[order[1]].Add(amount)
		case !errors.Is(err, errInsufficientFunds):
			return err
		}
		balances, total, err := b.readBalances(ctx, names...)
		if expected := int64(openingBalance * len(names)); err == nil && (total != expected || slices.Min(balances) < 0) {
			return fmt.Errorf("the balances are %v, expected a total of %d and none below 0", balances, expected)
		}
		return err
	})
	balances, _, err := b.readBalances(ring.Ctx, names...)
	ring.RequireNoError(err)
	for i, name := range names {
		testutil.AssertEqual(t, "the balance of "+name, balances[i], openingBalance+changes[i].Load())
	}
}
