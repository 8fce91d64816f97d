package command

import (
	"math"
	"reflect"
	"strconv"
	"testing"

	"github.com/rondo/rondo/store"
)

const now = 1000

var (
	absentVersion = store.Version{Epoch: 2, Counter: 1}
	storedVersion = store.Version{Epoch: 2, Counter: 3}
	nextVersion   = store.Version{Epoch: 2, Counter: 4}
	never         = Expiry{Mode: ExpiryNever}
)

func newState(value string, expires int64) State {
	return State{Exists: true, Value: []byte(value), Version: storedVersion, Expires: expires, Now: now, NextVersion: nextVersion}
}

func newAbsentState() State { return State{Version: absentVersion, Now: now, NextVersion: nextVersion} }

func expireAt(millis int64) Expiry { return Expiry{ExpiryAbsolute, millis} }

// An effect is the result of a command and the state after it, without versions.
type effect struct {
	status      Status
	resultValue string
	number      int64

	isChanged, isDeleted bool
	value                string
	expires              int64
}

func newWriteEffect(value string, expires, number int64) effect {
	return effect{isChanged: true, value: value, expires: expires, number: number}
}

func TestExecute(t *testing.T) {
	absent, five, text, v := newAbsentState(), newState("5", now+1), newState("hello", 0), []byte("v")
	deleted, notFound, tooLong := effect{isChanged: true, isDeleted: true}, effect{status: StatusNotFound}, effect{status: StatusValueTooLong}
	for name, test := range map[string]struct {
		state    State
		command  Command
		expected effect
	}{
		"get":                {five, Command{}, effect{resultValue: "5"}},
		"get an empty value": {newState("", 0), Command{}, effect{}},
		"get an absent key":  {absent, Command{}, notFound},
		"stat":               {text, Command{Kind: KindStat}, effect{number: 5}},
		"stat an absent key": {absent, Command{Kind: KindStat}, effect{}},
		"get TTL":            {five, Command{Kind: KindGetTTL}, effect{number: 1}},

		"range":               {text, Command{Kind: KindGetRange, Number: 1, End: 3}, effect{resultValue: "ell"}},
		"range from the end":  {text, Command{Kind: KindGetRange, Number: -3, End: -1}, effect{resultValue: "llo"}},
		"range at the limits": {text, Command{Kind: KindGetRange, Number: math.MinInt64, End: math.MaxInt64}, effect{resultValue: "hello"}},
		"reversed range":      {text, Command{Kind: KindGetRange, Number: -10, End: -20}, effect{}},
		"range after the end": {text, Command{Kind: KindGetRange, Number: 5, End: 9}, effect{}},
		"range of absent key": {absent, Command{Kind: KindGetRange, End: -1}, effect{}},

		"put keeps the expiry":   {five, Command{Kind: KindPut, Value: v}, newWriteEffect("v", now+1, 0)},
		"put removes the expiry": {five, Command{Kind: KindPut, Value: v, Expiry: never}, newWriteEffect("v", 0, 0)},
		"put with a TTL":         {five, Command{Kind: KindPut, Value: v, Expiry: Expiry{ExpiryRelative, 50}}, newWriteEffect("v", now+50, 0)},
		"put with maximum TTL":   {five, Command{Kind: KindPut, Value: v, Expiry: Expiry{ExpiryRelative, math.MaxInt64}}, newWriteEffect("v", math.MaxInt64, 0)},
		"put with a past expiry": {five, Command{Kind: KindPut, Value: v, Expiry: expireAt(now)}, deleted},
		"put returns old value":  {text, Command{Kind: KindPut, Value: v, ReturnsOldValue: true}, effect{resultValue: "hello", isChanged: true, value: "v"}},
		"failed put returns old value": {
			text, Command{Kind: KindPut, ReturnsOldValue: true, Conditions: IfAbsent}, effect{status: StatusConditionFailed, resultValue: "hello"},
		},

		"delete":               {five, Command{Kind: KindDelete}, deleted},
		"delete an absent key": {absent, Command{Kind: KindDelete}, notFound},
		"expire":               {five, Command{Kind: KindExpire, Expiry: expireAt(2000)}, newWriteEffect("5", 2000, 0)},
		"expire never":         {five, Command{Kind: KindExpire, Expiry: never}, newWriteEffect("5", 0, 0)},
		"expire at time zero":  {five, Command{Kind: KindExpire, Expiry: expireAt(0)}, deleted},
		"expire an absent key": {absent, Command{Kind: KindExpire, Expiry: never}, notFound},

		"increment":               {five, Command{Kind: KindIncrement, Number: -7}, newWriteEffect("-2", now+1, -2)},
		"increment an absent key": {absent, Command{Kind: KindIncrement, Number: 3, Expiry: expireAt(2000)}, newWriteEffect("3", 2000, 3)},
		"increment empty value":   {newState("", 0), Command{Kind: KindIncrement}, effect{status: StatusNotInteger}},
		"increment by a float":    {five, Command{Kind: KindIncrementFloat, Value: []byte("0.5")}, effect{resultValue: "5.5", isChanged: true, value: "5.5", expires: now + 1}},
		"float on an absent key":  {absent, Command{Kind: KindIncrementFloat, Value: []byte("2")}, effect{resultValue: "2", isChanged: true, value: "2"}},
		"float on text":           {text, Command{Kind: KindIncrementFloat, Value: []byte("2")}, effect{status: StatusNotFloat}},

		"append":                   {five, Command{Kind: KindAppend, Value: v}, newWriteEffect("5v", now+1, 2)},
		"empty append creates key": {absent, Command{Kind: KindAppend}, newWriteEffect("", 0, 0)},
		"set range":                {text, Command{Kind: KindSetRange, Number: 1, Value: v}, newWriteEffect("hvllo", 0, 5)},
		"set range pads":           {absent, Command{Kind: KindSetRange, Number: 2, Value: v}, newWriteEffect("\x00\x00v", 0, 3)},
		"set an empty range":       {text, Command{Kind: KindSetRange, Number: 9}, effect{number: 5}},
		"negative offset":          {text, Command{Kind: KindSetRange, Number: -1, Value: v}, tooLong},
		"offset at the size limit": {text, Command{Kind: KindSetRange, Number: MaxValueSize, Value: v}, tooLong},
		"offset at the int limit":  {text, Command{Kind: KindSetRange, Number: math.MaxInt64, Value: v}, tooLong},
	} {
		state, expectedVersion := test.state, nextVersion
		var result Result
		test.command.Execute(&state, &result)
		actual := effect{status: result.Status, resultValue: string(result.Value), number: result.Number, isChanged: state.Changed}
		if state.Changed {
			actual.isDeleted, actual.value, actual.expires = !state.Exists, string(state.Value), state.Expires
		} else {
			expectedVersion = test.state.Version
			if state.Exists != test.state.Exists || string(state.Value) != string(test.state.Value) || state.Expires != test.state.Expires {
				t.Errorf("%s: state = %+v, but Changed is false", name, state)
			}
		}
		if actual != test.expected {
			t.Errorf("%s: effect = %+v, expected %+v", name, actual, test.expected)
		}
		if result.Found != test.state.Exists || result.Version != expectedVersion || result.Expires != state.Expires {
			t.Errorf("%s: result = %+v, expected Found %v, Version %v, Expires %d", name, result, test.state.Exists, expectedVersion, state.Expires)
		}
	}
}

func TestConditions(t *testing.T) {
	states := []State{newAbsentState(), newState("", 0), newState("5", 2000)}
	for name, test := range map[string]struct {
		command  Command
		expected [3]bool // for the absent, persistent and volatile state
	}{
		"absent":                    {Command{Conditions: IfAbsent}, [3]bool{true, false, false}},
		"present":                   {Command{Conditions: IfPresent}, [3]bool{false, true, true}},
		"version":                   {Command{Conditions: IfVersion, Version: storedVersion}, [3]bool{false, true, true}},
		"version of another epoch":  {Command{Conditions: IfVersion, Version: store.Version{Epoch: 1, Counter: 3}}, [3]bool{}},
		"version implies present":   {Command{Conditions: IfVersion, Version: absentVersion}, [3]bool{}},
		"check of an absent key":    {NewCheck(&Result{Version: absentVersion}), [3]bool{true, false, false}},
		"check of an older absence": {NewCheck(&Result{Version: storedVersion}), [3]bool{}},
		"value":                     {Command{Conditions: IfValue, Expected: []byte("5")}, [3]bool{false, false, true}},
		"empty value":               {Command{Conditions: IfValue}, [3]bool{false, true, false}},
		"expiry":                    {Command{Conditions: IfExpiry, End: 2000}, [3]bool{false, false, true}},
		"no expiry":                 {Command{Conditions: IfExpiry}, [3]bool{false, true, false}},
		"persistent":                {Command{Conditions: IfPersistent}, [3]bool{true, true, false}},
		"volatile":                  {Command{Conditions: IfVolatile}, [3]bool{false, false, true}},
		"later":                     {Command{Conditions: IfLater, Expiry: expireAt(2001)}, [3]bool{false, false, true}},
		"equal is not later":        {Command{Conditions: IfLater, Expiry: expireAt(2000)}, [3]bool{}},
		"never is later":            {Command{Conditions: IfLater, Expiry: never}, [3]bool{false, false, true}},
		"earlier":                   {Command{Conditions: IfEarlier, Expiry: expireAt(1999)}, [3]bool{true, true, true}},
		"equal is not earlier":      {Command{Conditions: IfEarlier, Expiry: expireAt(2000)}, [3]bool{true, true, false}},
		"never is not earlier":      {Command{Conditions: IfEarlier, Expiry: never}, [3]bool{}},
		"all must hold":             {Command{Conditions: IfPresent | IfPersistent}, [3]bool{false, true, false}},
	} {
		test.command.Kind = KindPut
		for i, state := range states {
			var result Result
			test.command.Execute(&state, &result)
			if expected := test.expected[i]; state.Changed != expected || (result.Status == StatusOK) != expected {
				t.Errorf("%s, state %d: Changed = %v with status %d, expected %v", name, i, state.Changed, result.Status, expected)
			}
		}
	}
}

func TestZeroVersionProvesNothing(t *testing.T) {
	var state State
	var result Result
	if new(NewCheck(new(Result))).Execute(&state, &result); result.Status != StatusConditionFailed || result.SawSameState(&result) {
		t.Errorf("status = %d and SawSameState = %v, expected StatusConditionFailed and false", result.Status, result.SawSameState(&result))
	}
}

func TestIncrementDetectsOverflowAtInt64Limits(t *testing.T) {
	for _, test := range []struct {
		value, delta int64
		expected     Result
	}{
		{math.MaxInt64 - 1, 1, Result{Number: math.MaxInt64}},
		{math.MaxInt64, 1, Result{Status: StatusOverflow}},
		{math.MinInt64 + 1, -1, Result{Number: math.MinInt64}},
		{math.MinInt64, -1, Result{Status: StatusOverflow}},
		{0, math.MinInt64, Result{Number: math.MinInt64}},
		{-1, math.MinInt64, Result{Status: StatusOverflow}},
		{math.MinInt64, math.MaxInt64, Result{Number: -1}},
	} {
		var result Result
		(&Command{Kind: KindIncrement, Number: test.delta}).Execute(new(newState(strconv.FormatInt(test.value, 10), 0)), &result)
		if actual := (Result{Status: result.Status, Number: result.Number}); !reflect.DeepEqual(actual, test.expected) {
			t.Errorf("%d + %d = %+v, expected %+v", test.value, test.delta, actual, test.expected)
		}
	}
}
