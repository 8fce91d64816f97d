package command

import (
	"math"
	"slices"

	"github.com/rondo/rondo/store"
)

// A State is one key as commands see and change it. Commands never overwrite the bytes of the initial
// Value, but they append to its spare capacity.
type State struct {
	Exists  bool
	Value   []byte
	Version store.Version
	Expires int64 // Unix milliseconds, or zero for never

	// Now is the Unix time in milliseconds, and NextVersion the version that a change assigns.
	Now         int64
	NextVersion store.Version

	Changed bool
	// LastExpiry is the last Command.Expiry that took effect.
	LastExpiry Expiry

	isReplaced           bool // Value does not derive from the initial value
	patchStart, patchEnd int  // otherwise, the bytes that were written
	isPrivate            bool // nothing else refers to Value
	workBytes            int  // estimates the time spent, as bytes copied
}

// Patch returns the part of Value that was written. ok is false if the key was created, replaced or deleted.
func (s *State) Patch() (offset int, data []byte, ok bool) {
	if s.isReplaced {
		return 0, nil, false
	}
	return s.patchStart, s.Value[s.patchStart:s.patchEnd:s.patchEnd], true
}

func (s *State) markChanged() { s.Changed, s.Version = true, s.NextVersion }

func (s *State) replaceValue(value []byte) {
	s.Exists, s.Value, s.isReplaced, s.isPrivate = true, slices.Clip(value), true, false
	s.markChanged()
}

func (s *State) remove() {
	s.replaceValue(nil)
	s.Exists, s.Expires, s.LastExpiry = false, 0, Expiry{Mode: ExpiryNever}
}

// writeAt overwrites or extends the value, with zeros before offset if needed.
func (s *State) writeAt(offset int, data []byte) {
	end := offset + len(data)
	if offset < len(s.Value) && !s.isPrivate {
		s.Value, s.isPrivate = append(make([]byte, 0, max(len(s.Value), end)), s.Value...), true
		s.workBytes += len(s.Value)
	}
	if end > len(s.Value) {
		if end > cap(s.Value) {
			s.workBytes += end
		}
		s.Value = append(s.Value, make([]byte, end-len(s.Value))...)
	}
	copy(s.Value[offset:], data)
	if s.patchStart == s.patchEnd {
		s.patchStart, s.patchEnd = offset, end
	} else {
		s.patchStart, s.patchEnd = min(s.patchStart, offset), max(s.patchEnd, end)
	}
	s.isReplaced = s.isReplaced || !s.Exists
	s.Exists = true
	s.markChanged()
}

// readRange returns Value[start:end], which later commands leave unchanged. A short part does not keep the
// whole value in memory.
func (s *State) readRange(start, end int) []byte {
	if s.isPrivate || end-start < len(s.Value)/2 {
		return slices.Clone(s.Value[start:end])
	}
	return s.Value[start:end:end]
}

// resolveExpiry returns the time that expiry denotes, and whether it denotes one.
func (s *State) resolveExpiry(expiry Expiry) (at int64, isVolatile bool) {
	switch expiry.Mode {
	case ExpiryKeep:
		return s.Expires, s.Expires != 0
	case ExpiryRelative:
		return s.Now + min(expiry.Millis, math.MaxInt64-max(s.Now, 0)), true
	case ExpiryAbsolute:
		return expiry.Millis, true
	default:
		return 0, false
	}
}

func (s *State) setExpiry(expiry Expiry) {
	if expiry.Mode == ExpiryKeep {
		return
	}
	at, isVolatile := s.resolveExpiry(expiry)
	if isVolatile && at <= s.Now {
		s.remove()
	} else {
		s.Expires, s.LastExpiry = at, expiry
	}
}
