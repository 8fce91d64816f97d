package sim

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/keyspace"
)

const (
	listKeyPrefix = "list"
	// paddingBytes makes a list long enough for its appends to be replicated as patches.
	paddingBytes = 1100
)

// A listGroup is some keys that transactions use together, and their history. A value is a list of
// elements, each followed by spaces. Only the keys with an odd index are deleted.
type listGroup struct {
	world        *World
	keys         []string
	needsPadding []bool // the key should be long, and was short when it was last read
	isPadded     []bool
	elementCount int
	txns         []history.Txn
	// rolledBackAt is when forget first forced a view that may have lost writes of some key, or zero.
	rolledBackAt time.Duration
}

func (w *World) addListGroup(keyCount int) *listGroup {
	g := &listGroup{world: w}
	for range keyCount {
		g.keys = append(g.keys, fmt.Sprintf("%s%d", listKeyPrefix, w.rand.Uint32()))
		g.isPadded = append(g.isPadded, w.chance(0.4))
	}
	g.needsPadding = slices.Clone(g.isPadded)
	w.listGroups = append(w.listGroups, g)
	return g
}

// newElement returns the access and the bytes that append a unique element to the key at index.
func (g *listGroup) newElement(index int) (history.Access, []byte) {
	g.elementCount++
	element, spaceCount := fmt.Sprint(g.elementCount), 1
	if g.needsPadding[index] {
		g.needsPadding[index], spaceCount = false, paddingBytes
	}
	return history.Access{Kind: history.AppendElement, Key: g.keys[index], Element: element}, []byte(element + strings.Repeat(" ", spaceCount))
}

// toReadAccess returns the access that has found value at the key at index.
func (g *listGroup) toReadAccess(index int, value []byte) history.Access {
	g.needsPadding[index] = g.isPadded[index] && len(value) < paddingBytes
	return history.Access{Key: g.keys[index], List: strings.Fields(string(value))}
}

// recordCall adds a transaction with an unknown outcome to the history, and returns the function that completes it.
func (g *listGroup) recordCall(client int, through *Machine, accesses []history.Access) (recordReturn func(history.Outcome, []history.Access)) {
	w, index := g.world, len(g.txns)
	g.txns = append(g.txns, history.Txn{Client: client, Accesses: accesses, Outcome: history.Unknown, Call: w.now, Return: w.now})
	return func(outcome history.Outcome, accesses []history.Access) {
		t := &g.txns[index]
		t.Outcome, t.Accesses, t.Return = outcome, accesses, w.now
		if w.Trace != nil {
			w.tracef("through %s: %v", through.Name, *t)
		}
	}
}

// recordReads adds reads that began at call and have just returned to the history, as one transaction.
func (g *listGroup) recordReads(client int, through *Machine, call time.Duration, indexes []int, results []command.Result) {
	var accesses []history.Access
	for i, index := range indexes {
		accesses = append(accesses, g.toReadAccess(index, results[i].Value))
	}
	recordReturn := g.recordCall(client, through, nil)
	g.txns[len(g.txns)-1].Call = call
	recordReturn(history.OK, accesses)
}

func (g *listGroup) recordPossibleWriteLoss(arc keyspace.Arc, at time.Duration) {
	if (g.rolledBackAt == 0 || at < g.rolledBackAt) && slices.ContainsFunc(g.keys, func(key string) bool { return arc.Contains(keyspace.PointOf(key)) }) {
		g.rolledBackAt = at
	}
}

// checkHistory checks strict serializability. The history of all keys ends where a forget warned that one may
// lose writes, because a lost vote aborts its transaction at the other keys.
func (g *listGroup) checkHistory() error {
	var h history.TxnHistory
	for _, t := range g.txns {
		if end := g.rolledBackAt; end != 0 && t.Return >= end {
			if t.Call >= end {
				continue
			}
			t.Outcome = history.Unknown
		}
		h.Add(t)
	}
	return h.Check()
}
