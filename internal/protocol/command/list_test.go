package command

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/rondo/rondo/store"
)

func newRandomBytes(random *rand.Rand, length int) []byte {
	data := make([]byte, length)
	for i := range data {
		data[i] = '1' + byte(random.IntN(9))
	}
	return data
}

// newRandomValue returns a value whose spare capacity is not zero.
func newRandomValue(random *rand.Rand, maxLength int) []byte {
	return newRandomBytes(random, 2*maxLength)[:random.IntN(maxLength)]
}

func newRandomList(random *rand.Rand) List {
	kinds := []Kind{KindAppend, KindSetRange, Kind(random.UintN(uint(KindExpire) + 1))}
	commands := make([]Command, 1+random.IntN(6))
	for i := range commands {
		commands[i] = Command{
			Kind: kinds[random.IntN(len(kinds))], Value: newRandomValue(random, 5), Number: random.Int64N(20), End: random.Int64N(20) - 5,
			Expiry:          Expiry{ExpiryMode(random.UintN(uint(expiryModeCount))), random.Int64N(3 * now)},
			ReturnsOldValue: random.IntN(4) == 0,
		}
	}
	return NewList(commands[0], commands[1:]...)
}

// executeOnCopies runs each command on its own copy of the value, so that no two commands share memory.
func executeOnCopies(list *List, state State) (final State, values [][]byte) {
	for i := range list.Len() {
		c, result := *list.At(i), Result{}
		c.Value, state.Value = bytes.Clone(c.Value), bytes.Clone(state.Value)
		c.Execute(&state, &result)
		values = append(values, bytes.Clone(result.Value))
	}
	return state, values
}

func TestRandomListsPatchOldValueWithoutModifyingIt(t *testing.T) {
	patchCount := 0
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		list, state := newRandomList(random), newAbsentState()
		if random.IntN(8) > 0 {
			state.Exists, state.Value = true, newRandomValue(random, 16)
		}
		inputs := [][]byte{state.Value}
		for i := range list.Len() {
			inputs = append(inputs, list.At(i).Value[:cap(list.At(i).Value)])
		}
		inputsBefore, old := bytes.Join(inputs, nil), store.Entry{Value: state.Value}
		expected, expectedValues := executeOnCopies(&list, state)

		var results Results
		if outcome := list.Execute(&state, &results, MaxResultSize); outcome != OutcomeOK || !bytes.Equal(state.Value, expected.Value) {
			t.Fatalf("seed %d: outcome %d with value %q, expected OutcomeOK with %q", seed, outcome, state.Value, expected.Value)
		}
		if inputsAfter := bytes.Join(inputs, nil); !bytes.Equal(inputsAfter, inputsBefore) {
			t.Fatalf("seed %d: the old value and the arguments changed from %q to %q", seed, inputsBefore, inputsAfter)
		}
		for i, expectedValue := range expectedValues {
			if value := results.At(i).Value; !bytes.Equal(value, expectedValue) {
				t.Fatalf("seed %d: result %d = %q, expected %q", seed, i, value, expectedValue)
			}
		}
		if offset, data, ok := state.Patch(); ok && state.Changed {
			patchCount++
			if patched := old.Patched(&store.Entry{Value: data}, offset); !state.Exists || !bytes.Equal(patched.Value, state.Value) {
				t.Fatalf("seed %d: %q with %q at %d = %q, expected %q", seed, old.Value, data, offset, patched.Value, state.Value)
			}
		}
	}
	if patchCount < 1000 {
		t.Errorf("%d lists produced a patch, expected at least 1000", patchCount)
	}
}

func TestListWithoutNeedsStateIgnoresState(t *testing.T) {
	blindCount := 0
	for seed := range uint64(2000) {
		list := newRandomList(rand.New(rand.NewPCG(seed, 0)))
		if list.NeedsState() {
			continue
		}
		blindCount++
		states := [2]State{newAbsentState(), newState("5", now+1)}
		var results [2]Results
		for i := range states {
			list.Execute(&states[i], &results[i], MaxResultSize)
			results[i].First.Found = false
		}
		if !reflect.DeepEqual(states[0], states[1]) || !reflect.DeepEqual(results[0], results[1]) {
			t.Fatalf("seed %d: states = %+v and results = %+v, expected equal pairs", seed, states, results)
		}
	}
	if blindCount == 0 {
		t.Error("NeedsState is true for every list")
	}
}

func TestListOutcome(t *testing.T) {
	increment, extend := Command{Kind: KindIncrement}, Command{Kind: KindSetRange, Number: MaxValueSize - 1, Value: []byte("v")}
	largeFloat := Command{Kind: KindIncrementFloat, Value: []byte("1e4900")}
	for name, test := range map[string]struct {
		commands      []Command
		maxResultSize int
		expected      Outcome
	}{
		"optional failure":     {[]Command{increment, {}}, 4, OutcomeOK},
		"required failure":     {[]Command{{}, {Kind: KindIncrement, Required: true}}, 4, OutcomeFailed},
		"results at the limit": {[]Command{{}, {}}, 8, OutcomeOK},
		"results above it":     {[]Command{{}, {}}, 7, OutcomeTooLarge},
		"repeated allocation":  {slices.Repeat([]Command{extend, {Kind: KindDelete}}, 5), 1, OutcomeTooLarge},
		"long floats":          {slices.Repeat([]Command{{Kind: KindDelete}, largeFloat}, 100), MaxResultSize, OutcomeTooLarge},
	} {
		list := NewList(test.commands[0], test.commands[1:]...)
		if outcome := list.Execute(new(newState("text", 0)), new(Results), test.maxResultSize); outcome != test.expected {
			t.Errorf("%s: outcome = %d, expected %d", name, outcome, test.expected)
		}
	}
}

func TestIsSupportedEnforcesLimits(t *testing.T) {
	tooLong := make([]byte, MaxValueSize+1)
	largest := Command{Kind: KindPut, Value: tooLong[1:], Expected: tooLong[1:]}
	for name, test := range map[string]struct {
		list     List
		expected bool
	}{
		"maximum length":    {NewList(Command{}, make([]Command, MaxListLength-1)...), true},
		"too many commands": {NewList(Command{}, make([]Command, MaxListLength)...), false},
		"maximum size":      {NewList(largest), true},
		"too many bytes":    {NewList(largest, Command{Value: []byte("v")}), false},
		"too long a value":  {NewList(Command{Value: tooLong}), false},
		"unknown kind":      {NewList(Command{}, Command{Kind: KindExpire + 1}), false},
	} {
		if actual := test.list.IsSupported(); actual != test.expected {
			t.Errorf("%s: IsSupported = %v, expected %v", name, actual, test.expected)
		}
	}
}
