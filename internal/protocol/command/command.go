// Package command defines every operation on one key. A command is a function from its arguments and the
// key's state to a new state and a result. The key's owner executes it and replicates the effect, so the
// gateways and the Go API only translate.
package command

import (
	"math"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/store"
)

// Size limits of one key and value, in bytes.
const (
	MaxKeySize   = 64 << 10
	MaxValueSize = 16 << 20
)

// A Kind is the operation of a Command. Its number is fixed on the wire.
type Kind uint8

// The kinds. Unless its comment says otherwise, a kind sets neither Result.Value nor Result.Number.
const (
	KindGet            Kind = 0 // Result.Value is the value
	KindStat           Kind = 1 // Result.Number is the length of the value
	KindGetRange       Kind = 2 // Result.Value is the bytes from Number through End; negative ones count from the end
	KindGetTTL         Kind = 3 // Result.Number is the remaining milliseconds, if the key expires
	KindPut            Kind = 4
	KindDelete         Kind = 5
	KindIncrement      Kind = 6 // adds Number; Result.Number is the sum
	KindIncrementFloat Kind = 7 // adds the decimal number in Value; Result.Value is the sum
	KindAppend         Kind = 8 // Result.Number is the new length
	KindSetRange       Kind = 9 // writes Value at offset Number; Result.Number is the new length
	KindExpire         Kind = 10
)

type kindProperties struct {
	name         string // empty for a kind that this version does not know
	isWrite      bool
	mayGrow      bool
	returnsValue bool
	needsKey     bool // it fails with StatusNotFound if the key is absent
	needsClock   bool // it is a read whose result depends on the owner's clock
}

var kindTable = [math.MaxUint8 + 1]kindProperties{
	KindGet:            {name: "get", needsKey: true, returnsValue: true},
	KindStat:           {name: "stat"},
	KindGetRange:       {name: "get_range", returnsValue: true},
	KindGetTTL:         {name: "get_ttl", needsClock: true},
	KindPut:            {name: "put", isWrite: true, mayGrow: true},
	KindDelete:         {name: "delete", isWrite: true, needsKey: true},
	KindIncrement:      {name: "increment", isWrite: true, mayGrow: true},
	KindIncrementFloat: {name: "increment_float", isWrite: true, mayGrow: true, returnsValue: true},
	KindAppend:         {name: "append", isWrite: true, mayGrow: true},
	KindSetRange:       {name: "set_range", isWrite: true, mayGrow: true},
	KindExpire:         {name: "expire", isWrite: true, needsKey: true},
}

func (k Kind) String() string { return kindTable[k].name }

// IsWrite reports whether the kind may change a key.
func (k Kind) IsWrite() bool { return kindTable[k].isWrite }

// IsServedByAnyHolder reports whether the kind is a read that needs neither the owner nor its clock.
func (k Kind) IsServedByAnyHolder() bool { return !kindTable[k].isWrite && !kindTable[k].needsClock }

// MayGrow reports whether the kind may make a value larger.
func (k Kind) MayGrow() bool { return kindTable[k].mayGrow }

// Conditions must all hold for a command to take effect. The bits are fixed on the wire.
type Conditions uint64

// The conditions. A key that does not expire counts as expiring later than any other.
const (
	IfAbsent  Conditions = 1 << iota
	IfPresent            // implied by IfValue and IfExpiry
	// IfVersion requires Command.Version. With IfAbsent, that is the version that a read of the absent key
	// returned, so a key that was created and deleted since then fails.
	IfVersion
	IfValue      // the value is Command.Expected
	IfExpiry     // the key expires at Command.End, or never if that is zero
	IfPersistent // the key does not expire
	IfVolatile   // the key expires
	IfLater      // Command.Expiry is later than the key's
	IfEarlier    // Command.Expiry is earlier than the key's

	allConditions = IfEarlier<<1 - 1
)

// An ExpiryMode says how a command sets the key's expiry time. Its number is fixed on the wire.
type ExpiryMode uint8

// The modes.
const (
	ExpiryKeep     ExpiryMode = iota
	ExpiryNever               // removes the expiry time
	ExpiryRelative            // Millis from the execution, by the owner's clock
	ExpiryAbsolute            // Millis is a Unix time
	expiryModeCount
)

// An Expiry is the expiry time that a write sets. A time that has passed deletes the key.
type Expiry struct {
	Mode   ExpiryMode
	Millis int64
}

// A Command is an operation with its arguments. The zero Command is a get.
type Command struct {
	Kind Kind
	// Required makes any status but StatusOK cancel all the commands of its request or transaction.
	Required bool
	// ReturnsOldValue makes a write set Result.Value to the value that it found, even if a condition fails.
	ReturnsOldValue bool
	Conditions      Conditions
	Value           []byte
	Number, End     int64
	Expiry          Expiry
	Version         store.Version
	Expected        []byte
}

// NewCheck returns a command that cancels its transaction unless the key is as in the read that returned seen.
func NewCheck(seen *Result) Command {
	c := Command{Kind: KindStat, Required: true, Conditions: IfVersion, Version: seen.Version}
	if !seen.Found {
		c.Conditions |= IfAbsent
	}
	return c
}

// Size returns the bytes of the command's values.
func (c *Command) Size() int { return len(c.Value) + len(c.Expected) }

// ReturnsValue reports whether the command may set Result.Value.
func (c *Command) ReturnsValue() bool { return c.ReturnsOldValue || kindTable[c.Kind].returnsValue }

// isBlind reports whether the command replaces the key's state without depending on it.
func (c *Command) isBlind() bool {
	return c.Kind == KindPut && c.Conditions == 0 && !c.ReturnsOldValue && c.Expiry.Mode != ExpiryKeep
}

func (c *Command) isSupported() bool {
	return kindTable[c.Kind].name != "" && c.Conditions&^allConditions == 0 && c.Expiry.Mode < expiryModeCount &&
		len(c.Value) <= MaxValueSize
}

// Fields lists the fields for the codec.
func (c *Command) Fields(coder *codec.Coder) {
	coder.Uint(1, &c.Kind)
	coder.Bytes(2, &c.Value)
	coder.Uint(3, &c.Number)
	coder.Uint(4, &c.End)
	coder.Uint(5, &c.Expiry.Mode)
	coder.Uint(6, &c.Expiry.Millis)
	coder.Uint(7, &c.Conditions)
	coder.Uint(8, &c.Version.Epoch)
	coder.Uint(9, &c.Version.Counter)
	coder.Bytes(10, &c.Expected)
	coder.Bool(11, &c.Required)
	coder.Bool(12, &c.ReturnsOldValue)
}

// A Status is the outcome of a command. Any but StatusOK means that it changed nothing. Its number is
// fixed on the wire.
type Status uint8

// The statuses.
const (
	StatusOK Status = iota
	StatusNotFound
	StatusConditionFailed
	StatusNotInteger
	StatusOverflow
	StatusNotFloat
	StatusNotFinite
	StatusValueTooLong // the value would exceed MaxValueSize, or an offset is negative
)

// A Result is what a command returns.
type Result struct {
	Status Status
	Found  bool // the key existed before the command; not set by a put that does not depend on that
	Value  []byte
	Number int64
	// Version and Expires are those of the key after the command. See IfVersion for an absent key's version.
	Version store.Version
	Expires int64
}

// SawSameState reports whether two reads of one key prove that it did not change between them.
func (r *Result) SawSameState(other *Result) bool {
	return r.Found == other.Found && r.Version == other.Version && !r.Version.IsZero()
}

// Fields lists the fields for the codec.
func (r *Result) Fields(c *codec.Coder) {
	c.Uint(1, &r.Status)
	c.Bool(2, &r.Found)
	c.Bytes(3, &r.Value)
	c.Uint(4, &r.Number)
	c.Uint(5, &r.Version.Epoch)
	c.Uint(6, &r.Version.Counter)
	c.Uint(7, &r.Expires)
}
