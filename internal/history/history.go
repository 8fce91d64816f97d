// Package history checks that a history of operations on keys is linearizable, and that one of transactions
// is strictly serializable.
package history

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/rondo/rondo/store"
)

// A Kind is an operation's type.
type Kind uint8

// The kinds of operation.
const (
	Get Kind = iota
	Put
	PutIfAbsent
	PutIfVersion
	Delete
	Increment
)

// An Outcome is an operation's result status.
type Outcome uint8

// The outcomes.
const (
	OK Outcome = iota
	NotFound
	ConditionFailed
	NotInteger
	Unavailable // it changed nothing
	Unknown     // it may take effect at any time after its call, or never
)

func (o Outcome) String() string {
	return [...]string{"ok", "not found", "condition failed", "not an integer", "unavailable", "unknown"}[o]
}

// An Op is one operation, from its call to its return.
type Op struct {
	Client       int
	Key          string
	Kind         Kind
	Value        string        // that was put, or that a get found
	By, Sum      int64         // of an increment
	IfVersion    store.Version // of PutIfVersion
	Version      store.Version // that a put made or a get found; zero if not known
	Outcome      Outcome
	Call, Return time.Duration // on one clock
}

func (op Op) String() string {
	kind := [...]string{"get", "put", "put-if-absent", "put-if-version " + op.IfVersion.String(), "delete", "increment"}[op.Kind]
	value := strconv.Quote(op.Value)
	if op.Kind == Increment {
		value = fmt.Sprintf("by %d to %d", op.By, op.Sum)
	}
	return fmt.Sprintf("%v..%v client %d: %s %s: %v, version %v", op.Call, op.Return, op.Client, kind, value, op.Outcome, op.Version)
}

// A History is the operations on keys that did not exist before it. It is safe
// for concurrent use, and the zero History is empty.
type History struct {
	mu    sync.Mutex
	byKey map[string][]Op
}

// Add records an operation that has ended.
func (h *History) Add(op Op) {
	if op.Outcome == Unavailable || op.Outcome == Unknown && op.Kind == Get {
		return // if such a write was applied anyway, a read of its value fails the check
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byKey == nil {
		h.byKey = map[string][]Op{}
	}
	h.byKey[op.Key] = append(h.byKey[op.Key], op)
}

// Check returns an error that lists the operations of the first key that is not
// linearizable. The timeout is for each key, and zero means none.
func (h *History) Check(timeout time.Duration) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(h.byKey)) {
		switch ops := h.byKey[key]; checkOps(ops, timeout) {
		case porcupine.Illegal:
			return fmt.Errorf("key %q is not linearizable; its history up to the violation ends:\n%s", key, formatViolation(ops, timeout))
		case porcupine.Unknown:
			return fmt.Errorf("key %q: the check did not finish within %v", key, timeout) // caused by many unknown outcomes
		case porcupine.Ok:
		}
	}
	return nil
}

func checkOps(ops []Op, timeout time.Duration) porcupine.CheckResult {
	readValues := map[string]bool{}
	onlyGetsAndPuts := true // no operation depends on a value that it does not show
	for _, op := range ops {
		if op.Kind == Get && op.Outcome == OK {
			readValues[op.Value] = true
		}
		onlyGetsAndPuts = onlyGetsAndPuts && (op.Kind == Get || op.Kind == Put)
	}
	operations := make([]porcupine.Operation, 0, len(ops))
	for i := range ops {
		op := &ops[i]
		end := int64(op.Return)
		if op.Outcome == Unknown {
			if onlyGetsAndPuts && !readValues[op.Value] {
				continue // no read observed it, so it can be omitted
			}
			end = math.MaxInt64
		}
		operations = append(operations, porcupine.Operation{Input: op, Call: int64(op.Call), Return: end})
	}
	return porcupine.CheckOperationsTimeout(model, operations, timeout)
}

// formatViolation formats the last operations of the shortest non-linearizable prefix of ops.
func formatViolation(ops []Op, timeout time.Duration) string {
	ops = slices.SortedStableFunc(slices.Values(ops), func(a, b Op) int { return int(a.Return - b.Return) })
	end, _ := slices.BinarySearchFunc(ops, 0, func(last Op, _ int) int {
		var prefix []Op
		for _, op := range ops {
			if op.Return > last.Return {
				op.Outcome = Unknown
			}
			if op.Call <= last.Return && (op.Outcome != Unknown || op.Kind != Get) {
				prefix = append(prefix, op)
			}
		}
		if checkOps(prefix, timeout) == porcupine.Illegal {
			return 1
		}
		return -1
	})
	const maxShownOps = 12
	var text strings.Builder
	for _, op := range ops[max(0, end+1-maxShownOps):min(end+1, len(ops))] {
		fmt.Fprintf(&text, "  %v\n", op)
	}
	return text.String()
}
