package history

import (
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	noTxn = -1
	never = time.Duration(math.MaxInt64)
)

// A keyHistory is what the committed transactions have observed of one key. Transactions are indexes.
type keyHistory struct {
	key           string
	writes        map[string]*write // by element
	orderedWrites []*write
	generations   []*generation
	absentReaders []int
	observers     []int // that know the key's list
	// unseenDeleteAt is the earliest call of a delete whose effect is not known, or never.
	unseenDeleteAt time.Duration
}

type write struct {
	element    string
	txn        int
	generation *generation // nil unless a list with element was observed
}

// A generation is a list from its creation to its deletion.
type generation struct {
	writes        []*write // the longest observed list
	reads         []prefixRead
	deleter       int // or noTxn
	deletedLength int
}

// A prefixRead says that a transaction began with the first length elements of a generation.
type prefixRead struct{ txn, length int }

// A listInference finds the transactions that committed, and the order of each key's writes.
type listInference struct {
	txns        []Txn
	keys        []*keyHistory
	byKey       map[string]*keyHistory
	isCommitted []bool
	queue       []int // committed transactions that are yet to be replayed
}

func inferLists(txns []Txn) (*listInference, error) {
	l := &listInference{txns: txns, byKey: map[string]*keyHistory{}, isCommitted: make([]bool, len(txns))}
	for index := range txns {
		if err := l.indexWrites(index); err != nil {
			return nil, err
		}
	}
	for ; len(l.queue) > 0; l.queue = l.queue[1:] {
		if err := l.replayTxn(l.queue[0]); err != nil {
			return nil, fmt.Errorf("%w\n  %v", err, txns[l.queue[0]])
		}
	}
	for index, t := range txns {
		for _, a := range t.Accesses {
			if k := l.byKey[a.Key]; a.Kind == DeleteList && t.Outcome == Unknown && !l.isCommitted[index] {
				k.unseenDeleteAt = min(k.unseenDeleteAt, t.Call)
			}
		}
	}
	return l, nil
}

func (l *listInference) indexWrites(index int) error {
	for _, a := range l.txns[index].Accesses {
		k := l.byKey[a.Key]
		if k == nil {
			k = &keyHistory{key: a.Key, writes: map[string]*write{}, unseenDeleteAt: never}
			l.byKey[a.Key], l.keys = k, append(l.keys, k)
		}
		if a.Kind != AppendElement {
			continue
		}
		if k.writes[a.Element] != nil {
			return fmt.Errorf("invalid history: element %q is appended to key %q twice", a.Element, a.Key)
		}
		w := &write{element: a.Element, txn: index}
		k.writes[a.Element], k.orderedWrites = w, append(k.orderedWrites, w)
	}
	if l.txns[index].Outcome == OK {
		l.markCommitted(index)
	}
	return nil
}

func (l *listInference) markCommitted(index int) {
	if !l.isCommitted[index] {
		l.isCommitted[index], l.queue = true, append(l.queue, index)
	}
}

// A keyState is a key within one transaction.
type keyState struct {
	isKnown bool
	list    []string // only the transaction's own appends, unless isKnown
}

func (l *listInference) replayTxn(index int) error {
	states := map[string]keyState{}
	for _, a := range l.txns[index].Accesses {
		state, err := l.replayAccess(index, a, states[a.Key])
		if err != nil {
			return fmt.Errorf("key %q: %w", a.Key, err)
		}
		states[a.Key] = state
	}
	return nil
}

func (l *listInference) replayAccess(index int, a Access, state keyState) (next keyState, err error) {
	k := l.byKey[a.Key]
	switch a.Kind {
	case AppendElement:
		state.list = append(slices.Clip(state.list), a.Element)
		if state.isKnown {
			err = l.observeList(k, state.list)
		}
		return state, err
	case DeleteList:
		return keyState{isKnown: true}, l.recordDelete(k, index, state)
	default:
		initialLength := len(a.List) - len(state.list)
		if initialLength < 0 || state.isKnown && initialLength > 0 || !slices.Equal(a.List[initialLength:], state.list) {
			return state, fmt.Errorf("a read contradicts the earlier accesses of its transaction, which left %v", state.list)
		}
		if err = l.observeList(k, a.List); err == nil && !state.isKnown {
			err = l.recordInitialRead(k, index, a.List[:initialLength], a.ReadAt)
		}
		return keyState{true, a.List}, err
	}
}

func (l *listInference) recordDelete(k *keyHistory, index int, state keyState) error {
	switch {
	case !state.isKnown:
		k.unseenDeleteAt = min(k.unseenDeleteAt, l.txns[index].Call)
	case len(state.list) > 0:
		g := k.writes[state.list[0]].generation
		if g.deleter != noTxn {
			return fmt.Errorf("one list was deleted twice:\n  %v", l.txns[g.deleter])
		}
		g.deleter, g.deletedLength = index, len(state.list)
	}
	return nil
}

func (l *listInference) recordInitialRead(k *keyHistory, index int, list []string, readAt time.Duration) error {
	k.observers = append(k.observers, index)
	if len(list) > 0 {
		g := k.writes[list[0]].generation
		g.reads = append(g.reads, prefixRead{index, len(list)})
		return nil
	}
	k.absentReaders = append(k.absentReaders, index)
	if readAt == 0 {
		return nil
	}
	// A key that was created and deleted again leaves no trace in the dependencies.
	for _, w := range k.orderedWrites {
		if creator := l.txns[w.txn]; creator.Outcome == OK && creator.Call > readAt && creator.Return < l.txns[index].Call {
			return fmt.Errorf("it was created after the absent read at %v, and the version check passed:\n  %v", readAt, creator)
		}
	}
	return nil
}

// observeList records that k has had the value list.
func (l *listInference) observeList(k *keyHistory, list []string) error {
	if len(list) == 0 {
		return nil
	}
	var g *generation
	if first := k.writes[list[0]]; first != nil {
		g = first.generation
	}
	if g == nil {
		g = &generation{deleter: noTxn}
		k.generations = append(k.generations, g)
	}
	for i, element := range list {
		if i < len(g.writes) {
			if other := g.writes[i]; other.element != element {
				return fmt.Errorf("lists diverge at index %d, with %q and %q:\n  %v", i, other.element, element, l.txns[other.txn])
			}
			continue
		}
		switch w := k.writes[element]; {
		case w == nil:
			return fmt.Errorf("no transaction appended %q", element)
		case w.generation != nil:
			return fmt.Errorf("%q was appended twice:\n  %v", element, l.txns[w.txn])
		case l.txns[w.txn].Outcome != OK && l.txns[w.txn].Outcome != Unknown:
			return fmt.Errorf("%q is from a transaction that reported no change:\n  %v", element, l.txns[w.txn])
		default:
			w.generation, g.writes = g, append(g.writes, w)
			l.markCommitted(w.txn)
		}
	}
	return nil
}
