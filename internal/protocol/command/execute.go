package command

import (
	"bytes"
	"math"
	"strconv"
)

// Execute runs the command on state, and fills in result.
func (c *Command) Execute(state *State, result *Result) {
	*result = Result{Found: state.Exists}
	if c.ReturnsOldValue || c.Kind == KindGet {
		result.Value = state.readRange(0, len(state.Value))
	}
	switch {
	case c.Conditions != 0 && !c.checkConditions(state):
		result.Status = StatusConditionFailed
	case !state.Exists && kindTable[c.Kind].needsKey:
		result.Status = StatusNotFound
	default:
		result.Status = c.apply(state, result)
	}
	result.Version, result.Expires = state.Version, state.Expires
}

func (c *Command) apply(state *State, result *Result) Status {
	switch c.Kind {
	case KindGet:
	case KindStat:
		result.Number = int64(len(state.Value))
	case KindGetRange:
		result.Value = state.readRange(resolveRange(c.Number, c.End, int64(len(state.Value))))
	case KindGetTTL:
		result.Number = max(0, state.Expires-state.Now)
	case KindPut:
		state.replaceValue(c.Value)
		state.setExpiry(c.Expiry)
	case KindDelete:
		state.remove()
	case KindIncrement:
		return c.increment(state, result)
	case KindIncrementFloat:
		return c.incrementFloat(state, result)
	case KindAppend:
		return writeRange(state, int64(len(state.Value)), c.Value, result)
	case KindSetRange:
		if len(c.Value) > 0 {
			return writeRange(state, c.Number, c.Value, result)
		}
		result.Number = int64(len(state.Value))
	case KindExpire:
		state.markChanged()
		state.setExpiry(c.Expiry)
	}
	return StatusOK
}

func (c *Command) checkConditions(state *State) bool {
	var met Conditions
	add := func(condition Conditions, isMet bool) {
		if isMet {
			met |= condition
		}
	}
	next, isVolatile := state.resolveExpiry(c.Expiry)
	add(IfAbsent, !state.Exists)
	add(IfPresent, state.Exists)
	add(IfVersion, state.Version == c.Version && !c.Version.IsZero() && (state.Exists || c.Conditions&IfAbsent != 0))
	add(IfValue, state.Exists && bytes.Equal(state.Value, c.Expected))
	add(IfExpiry, state.Exists && state.Expires == c.End)
	add(IfPersistent, state.Expires == 0)
	add(IfVolatile, state.Expires != 0)
	add(IfLater, state.Expires != 0 && (!isVolatile || next > state.Expires))
	add(IfEarlier, isVolatile && (state.Expires == 0 || next < state.Expires))
	return c.Conditions&^met == 0
}

// resolveRange converts the inclusive offsets of KindGetRange to slice bounds, as Redis does.
func resolveRange(first, last, length int64) (start, end int) {
	if first < 0 && last < 0 && first > last {
		return 0, 0
	}
	if first < 0 {
		first = max(0, first+length)
	}
	if last < 0 {
		last = max(0, last+length)
	}
	last = min(last, length-1)
	if first > last {
		return 0, 0
	}
	return int(first), int(last + 1)
}

func writeRange(state *State, offset int64, data []byte, result *Result) Status {
	if offset < 0 || offset > int64(MaxValueSize-len(data)) {
		return StatusValueTooLong
	}
	state.writeAt(int(offset), data)
	result.Number = int64(len(state.Value))
	return StatusOK
}

func (c *Command) increment(state *State, result *Result) Status {
	n, isInteger := ParseInteger(state.Value)
	switch {
	case state.Exists && !isInteger:
		return StatusNotInteger
	case c.Number > 0 && n > math.MaxInt64-c.Number || c.Number < 0 && n < math.MinInt64-c.Number:
		return StatusOverflow
	}
	result.Number = n + c.Number
	state.replaceValue(strconv.AppendInt(nil, result.Number, 10))
	state.setExpiry(c.Expiry)
	return StatusOK
}

func (c *Command) incrementFloat(state *State, result *Result) Status {
	current := state.Value
	if !state.Exists {
		current = []byte("0")
	}
	sum, status := addFloats(current, c.Value)
	state.workBytes += floatWorkFactor * min(len(current)+len(c.Value)+len(sum), 3*maxFloatText)
	if status == StatusOK {
		result.Value = sum
		state.replaceValue(sum)
	}
	return status
}
