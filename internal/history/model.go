package history

import (
	"strconv"

	"github.com/anishathalye/porcupine"

	"github.com/rondo/rondo/store"
)

// A register models one key, independently of the code under test.
type register struct {
	exists  bool
	value   string
	version store.Version // zero until an operation has observed it
	latest  store.Version // the highest observed; versions increase, also across deletes
}

var model = porcupine.Model{
	Init: func() any { return register{} },
	Step: func(state, input, _ any) (bool, any) {
		next, ok := state.(register).step(input.(*Op))
		return ok, next
	},
}

// step always applies an op with an unknown outcome: if it had no effect, it can be ordered last.
func (r register) step(op *Op) (register, bool) {
	outcome, next := r.apply(op)
	switch {
	case op.Outcome == Unknown:
		return next, true
	case op.Outcome == ConditionFailed && op.Kind == PutIfVersion && r.version.IsZero():
		return r, true
	case op.Outcome != outcome:
		return r, false
	case outcome != OK:
		return r, true
	case op.Kind == Get && op.Value != r.value, op.Kind == Increment && strconv.FormatInt(op.Sum, 10) != next.value:
		return r, false
	default:
		return next.observeVersion(op.Version)
	}
}

func (r register) apply(op *Op) (Outcome, register) {
	written := register{exists: true, value: op.Value, latest: r.latest}
	switch {
	case !r.exists && (op.Kind == Get || op.Kind == Delete):
		return NotFound, r
	case op.Kind == Get:
		return OK, r
	case op.Kind == Delete:
		return OK, register{latest: r.latest}
	case op.Kind == PutIfAbsent && r.exists, op.Kind == PutIfVersion && !r.mayHaveVersion(op.IfVersion):
		return ConditionFailed, r
	case op.Kind == Increment:
		n, err := strconv.ParseInt(r.value, 10, 64)
		if err != nil && r.exists {
			return NotInteger, r
		}
		written.value = strconv.FormatInt(n+op.By, 10)
	}
	return OK, written
}

func (r register) mayHaveVersion(v store.Version) bool {
	_, ok := r.observeVersion(v)
	return r.exists && !v.IsZero() && ok
}

func (r register) observeVersion(v store.Version) (register, bool) {
	if v.IsZero() || v == r.version {
		return r, true
	}
	ok := r.version.IsZero() && v.Compare(r.latest) > 0
	r.version, r.latest = v, v
	return r, ok
}
