package history

import (
	"testing"
	"time"

	"github.com/rondo/rondo/store"
)

func TestCheck(t *testing.T) {
	v := func(counter uint64) store.Version { return store.Version{Epoch: 1, Counter: counter} }
	a, b := Op{Kind: Put, Value: "a", Version: v(1)}, Op{Kind: Put, Value: "b", Version: v(2)}
	getA, getB := Op{Value: "a", Version: v(1)}, Op{Value: "b", Version: v(2)}
	unknownPutB := Op{Kind: Put, Value: "b", Outcome: Unknown}
	for name, c := range map[string]struct {
		sequentialOps  []Op
		isLinearizable bool
	}{
		"plain":                          {[]Op{a, getA, b, getB, {Kind: Delete}, {Outcome: NotFound}}, true},
		"stale read":                     {[]Op{a, b, getA}, false},
		"lost write":                     {[]Op{a, {Outcome: NotFound}}, false},
		"revived key":                    {[]Op{a, {Kind: Delete}, getA}, false},
		"unknown write is applied late":  {[]Op{a, unknownPutB, getA, getB}, true},
		"unknown write is never applied": {[]Op{a, unknownPutB, getA}, true},
		"unknown write is undone":        {[]Op{a, unknownPutB, getB, getA}, false},
		"unavailable write happened":     {[]Op{a, {Kind: Put, Value: "b", Outcome: Unavailable}, getB}, false},
		"increment ran once":             {[]Op{{Kind: Increment, By: 2, Sum: 2}, {Value: "2"}}, true},
		"increment ran twice":            {[]Op{{Kind: Increment, By: 2, Sum: 2}, {Value: "4"}}, false},
		"swap":                           {[]Op{a, {Kind: PutIfVersion, IfVersion: v(1), Value: "b", Version: v(2)}, getB}, true},
		"swap of an old version":         {[]Op{a, b, {Kind: PutIfVersion, IfVersion: v(1), Value: "c"}}, false},
		"swap wrongly rejected":          {[]Op{a, {Kind: PutIfVersion, IfVersion: v(1), Outcome: ConditionFailed}}, false},
		"two puts-if-absent succeed":     {[]Op{{Kind: PutIfAbsent, Value: "a"}, {Kind: PutIfAbsent, Value: "b"}}, false},
		"version decreases":              {[]Op{b, {Kind: Delete}, a}, false},
	} {
		var h History
		for i, op := range c.sequentialOps {
			op.Call, op.Return = time.Duration(2*i), time.Duration(2*i+1)
			h.Add(op)
		}
		if err := h.Check(0); (err == nil) != c.isLinearizable {
			t.Errorf("%s: got %v, expected linearizable = %v", name, err, c.isLinearizable)
		}
	}
}
