package sim

import (
	"fmt"
	"strconv"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/store"
)

// A Workload is some clients that each make one request after another.
type Workload struct {
	Clients     int
	Keys        int
	Pause       time.Duration   // the mean time between two requests of a client
	PickMachine func() *Machine // chooses the machine for each request
	// TxnClients more clients run transactions and other operations on TxnKeys lists.
	TxnClients, TxnKeys int
	CancelChance        float64 // of each call to a coordinator

	// What the clients saw.
	Answered, Failed int
	MaxLatency       time.Duration

	world    *World
	running  int
	stopping bool
	paused   bool
	idle     []int // clients that wait for resume
	written  int
	firstKey int
	versions map[string]store.Version
	lists    *listGroup
}

// Start starts the clients.
func (l *Workload) Start(w *World) *Workload {
	l.world, l.running, l.versions = w, l.Clients+l.TxnClients, map[string]store.Version{}
	l.lists = w.addListGroup(l.TxnKeys)
	for client := range l.running {
		l.scheduleRequest(client)
	}
	return l
}

// Stop runs the world until every client has its last answer.
func (l *Workload) Stop() {
	l.stopping = true
	l.world.RunUntil(time.Hour, func() bool { return l.running == 0 })
}

// pause suspends new requests, so that long waits simulate fewer events.
func (l *Workload) pause() { l.paused = true }

func (l *Workload) resume() {
	idle := l.idle
	l.paused, l.idle = false, nil
	for _, client := range idle {
		l.scheduleRequest(client)
	}
}

// Key returns the name of the i-th key.
func (l *Workload) Key(i int) string { return "k" + strconv.Itoa(l.firstKey+i) }

// useNewKeys moves the clients to keys without a history.
func (l *Workload) useNewKeys() {
	l.firstKey += l.Keys
	l.lists = l.world.addListGroup(l.TxnKeys)
}

func (l *Workload) scheduleRequest(client int) {
	w := l.world
	if l.stopping {
		l.running--
		return
	}
	if l.paused {
		l.idle = append(l.idle, client)
		return
	}
	w.After(w.sampleLatency(l.Pause), func() {
		call := w.now
		finish := func(outcome history.Outcome) {
			if outcome >= history.Unavailable {
				l.Failed++
			} else {
				l.Answered++
			}
			l.MaxLatency = max(l.MaxLatency, w.now-call)
			l.scheduleRequest(client)
		}
		if client >= l.Clients {
			l.lists.startRandomOperation(client, l.PickMachine(), l.CancelChance, finish)
			return
		}
		l.PickMachine().Do(l.chooseOp(client), func(op history.Op) {
			if !op.Version.IsZero() {
				l.versions[op.Key] = op.Version
			}
			finish(op.Outcome)
		})
	})
}

// chooseOp deletes only odd keys, because the invariant checker accepts a missing key on disk after any delete.
func (l *Workload) chooseOp(client int) history.Op {
	r := l.world.rand
	key := r.IntN(l.Keys)
	op := history.Op{Client: client, Key: l.Key(key)}
	if r.IntN(2) == 0 {
		return op
	}
	op.Kind = pick(r, history.Put, history.Increment, history.Increment, history.PutIfVersion)
	if key%2 == 1 && r.IntN(3) == 0 {
		op.Kind = pick(r, history.Delete, history.PutIfAbsent)
	}
	l.written++
	switch op.Kind {
	case history.Increment:
		op.By = int64(l.written)
	case history.Delete:
	default:
		op.Value, op.IfVersion = fmt.Sprint(l.written, "000000"), l.versions[op.Key]
	}
	return op
}
