package command

import (
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/collections"
)

// The limits of a List bound the time that it takes in the event loop, and the size of its messages.
const (
	MaxListLength = 2048
	MaxListSize   = 2 * MaxValueSize // a put with IfValue
	MaxResultSize = MaxValueSize
	maxWorkBytes  = 4 * MaxValueSize
)

// itemOverheadBytes is a conservative estimate of the encoded size of a command or result without values.
const itemOverheadBytes = 32

// A List is commands that run atomically and in order on one key. The zero List is one get.
type List struct{ collections.NonEmpty[Command] }

// NewList returns a list of first and rest.
func NewList(first Command, rest ...Command) (l List) {
	l.First, l.Rest = first, rest
	return l
}

// ContainsKind reports whether match accepts the kind of some command.
func (l *List) ContainsKind(match func(Kind) bool) bool {
	for i := range l.Rest {
		if match(l.Rest[i].Kind) {
			return true
		}
	}
	return match(l.First.Kind)
}

// IsServedByAnyHolder reports whether that is true of every command.
func (l *List) IsServedByAnyHolder() bool {
	return !l.ContainsKind(func(k Kind) bool { return !k.IsServedByAnyHolder() })
}

// NeedsState reports whether the results or the effect depend on the state of the key.
func (l *List) NeedsState() bool { return !l.First.isBlind() }

// Size returns the bytes of the commands' values.
func (l *List) Size() (size int) {
	for i := range l.Len() {
		size += l.At(i).Size()
	}
	return size
}

// EncodedSize estimates the size on the wire.
func (l *List) EncodedSize() int { return l.Size() + itemOverheadBytes*l.Len() }

// IsSupported reports whether this version knows every command, and the list is within its limits.
func (l *List) IsSupported() bool {
	for i := range l.Len() {
		if !l.At(i).isSupported() {
			return false
		}
	}
	return l.Len() <= MaxListLength && l.Size() <= MaxListSize
}

// Fields codes the first command as field, and the others as field+1.
func (l *List) Fields(c *codec.Coder, field int) {
	c.Group(field, func() { l.First.Fields(c) })
	c.List(field+1, &l.Rest, (*Command).Fields)
}

// An Outcome says whether a List takes effect.
type Outcome uint8

// The outcomes. After any but OutcomeOK, the state must be discarded, and later results are zero.
const (
	OutcomeOK       Outcome = iota
	OutcomeFailed           // a required command has failed
	OutcomeTooLarge         // the values of the results exceed the limit, or the commands copy too many bytes
)

// Execute runs the commands on state, and fills in results, whose values may have maxResultSize bytes.
func (l *List) Execute(state *State, results *Results, maxResultSize int) Outcome {
	if len(l.Rest) > 0 {
		results.Rest = make([]Result, len(l.Rest))
	}
	size := 0
	for i := range l.Len() {
		c, result := l.At(i), results.At(i)
		c.Execute(state, result)
		size += len(result.Value)
		switch {
		case size > maxResultSize || state.workBytes > maxWorkBytes:
			return OutcomeTooLarge
		case c.Required && result.Status != StatusOK:
			return OutcomeFailed
		}
	}
	return OutcomeOK
}

// Results has one result for each command of a List.
type Results struct{ collections.NonEmpty[Result] }

// Size returns the bytes of the results' values.
func (r *Results) Size() (size int) {
	for i := range r.Len() {
		size += len(r.At(i).Value)
	}
	return size
}

// EncodedSize estimates the size on the wire.
func (r *Results) EncodedSize() int { return r.Size() + itemOverheadBytes*r.Len() }

// Fields codes the first result as field, and the others as field+1.
func (r *Results) Fields(c *codec.Coder, field int) {
	c.Group(field, func() { r.First.Fields(c) })
	c.List(field+1, &r.Rest, (*Result).Fields)
}
