package sim

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"github.com/rondo/rondo/internal/history"
)

const (
	// Long enough for a slow disk to count as recovered, and the load to be balanced.
	convergenceTimeout = 3 * time.Minute
	checkTimeout       = time.Minute
	coldKeys           = 12 // written by the operator only, and read only at the end
)

// A Result summarizes a trial.
type Result struct {
	Peers, Faults, Answered, Failed, ViewChanges, Events int
	Duration                                             time.Duration
}

// RunTrial generates a ring, clients, faults and operator actions from seed, and runs them. It
// checks the invariants throughout, and then that the ring converges, that every key is
// on its holders, and that the history is strictly serializable.
func RunTrial(seed uint64, trace io.Writer) (result Result, err error) {
	w := NewWorld(randomOptions(seed, trace))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("at %v: panic: %v", w.now, cause)
		}
		if err != nil {
			w.traceState()
			err = fmt.Errorf("seed %d: %s", seed, w.withNames(err.Error()))
		}
		result.Peers, result.ViewChanges, result.Events, result.Duration = len(w.Peers()), w.ViewChanges(), w.Events, w.now
	}()
	w.traceOptions()
	o := &operator{World: w, nemesis: newNemesis(w)}
	if err := o.deploy(); err != nil {
		return result, err
	}
	o.nemesis.start()
	end := w.now + w.sampleDuration(time.Second, 5*time.Second)
	o.run()
	w.Run(max(0, end-w.now))
	o.nemesis.stop()
	o.load.Stop()
	result = Result{Faults: o.nemesis.faults + o.procedures, Answered: o.load.Answered, Failed: o.load.Failed}
	if err := o.checkFinalState(); err != nil {
		return result, err
	}
	return result, w.CheckHistory()
}

func randomOptions(seed uint64, trace io.Writer) Options {
	r := rand.New(rand.NewPCG(seed, 1))
	pickFaultRate := func() float64 { return pick(r, 0, 0, 0.003, 0.03) }
	o := Options{
		Seed: seed, Trace: trace,
		Copies:    pick(r, 3, 3, 3, 3, 3, 2, 4, 1),
		Positions: pick(r, 1, 1, 2, 3),
		Delay:     pick(r, 200*time.Microsecond, 2*time.Millisecond, 15*time.Millisecond),
		Sync:      pick(r, 100*time.Microsecond, 3*time.Millisecond, 20*time.Millisecond),
		Loss:      pickFaultRate(), Duplication: pickFaultRate(), Reordering: pickFaultRate(),
		Drift:  pick(r, 0, 0.035), // leases allow 8% between two clocks
		Skew:   pick(r, 0, 100*time.Millisecond, time.Hour),
		Encode: r.IntN(10) == 0,
		// With so few positions, balancing would rarely reach placement.DefaultMaxLoad within a trial.
		MaxLoad:       pick(r, 1.1, 1.5, 1.5, 3),
		Memory:        r.IntN(10) == 0,
		MaxPreemption: pick(r, time.Millisecond, 200*time.Millisecond),
	}
	o.MinCopies = pick(r, 0, 0, 0, 0, 0, 0, 1, o.Copies)
	return o
}

// checkFinalState lets the ring settle, and reads every key.
func (o *operator) checkFinalState() error {
	w := o.World
	w.Loss, w.Duplication, w.Reordering = 0, 0, 0
	for settled := false; !settled; {
		// The convergence check may pass just before a final view change.
		o.repair()
		o.unblockIntents()
		changes := w.ViewChanges()
		if err := w.readAll(o.load); err != nil {
			return err
		}
		settled = changes == w.ViewChanges() && w.PendingReason() == ""
		if w.now > 10*convergenceTimeout {
			return errors.New("the views never stop changing")
		}
	}
	if err := w.WaitUntilQuiet(); err != nil {
		return err
	}
	return o.checkMissingPeers()
}

func (w *World) readAll(load *Workload) (err error) {
	if w.failure != nil {
		return w.failure
	}
	left := coldKeys + load.Keys
	for i := range left {
		key := load.Key(i - coldKeys)
		if i < coldKeys {
			key = coldKey(i)
		}
		pick(w.rand, w.Peers()...).Do(history.Op{Key: key}, func(op history.Op) {
			left--
			if op.Outcome >= history.Unavailable {
				err = fmt.Errorf("%q is unavailable in a settled ring", key)
			}
		})
	}
	w.RunUntil(time.Hour, func() bool { return left == 0 })
	for _, g := range w.listGroups {
		if !g.readEachKey() {
			err = fmt.Errorf("one of %q is unavailable in a settled ring", g.keys)
		}
	}
	w.Run(100 * time.Millisecond)
	return cmp.Or(w.failure, err)
}
