// Package codec reads and writes the protocol buffer encoding for plain Go
// values. A type lists its fields once, in rising order, and that one method
// both encodes and decodes:
//
//	func (b *Ballot) Fields(c *codec.Coder) {
//		c.Uint(1, &b.Round)
//		c.Uint(2, &b.Nonce)
//	}
//
// So the protocol works on points, arcs and views as they are, with no generated
// twin of each type to convert and validate. Zero values are left out and
// unknown fields are skipped, so a later version may add fields.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rondo/rondo/keyspace"
)

// maxElements limits the nested messages in one input, because an empty one takes two bytes on the
// wire but far more in memory. Legitimate frames stay well below it.
const maxElements = 1 << 18

// MaxCounter is the upper bound on a received counter that the receiver increments, so that it cannot
// overflow.
const MaxCounter = 1 << 63

// A Message can list its fields.
type Message interface{ Fields(*Coder) }

// A Coder is either encoding or decoding.
type Coder struct {
	buf          []byte // output when encoding; remaining input when decoding
	decoding     bool
	elementCount int
	err          error

	// Mention, if not nil, is called with each peer ID that is encoded.
	Mention func(keyspace.PeerID)
}

// Append encodes m onto buf.
func Append(buf []byte, m Message) []byte {
	c := Coder{buf: buf}
	m.Fields(&c)
	return c.buf
}

// Decode fills in the zero message m. Its byte slices point into data.
func Decode(data []byte, m Message) error {
	c := Coder{buf: data, decoding: true}
	m.Fields(&c)
	c.skipRemaining()
	return c.err
}

// Decoding reports whether c is decoding rather than encoding.
func (c *Coder) Decoding() bool { return c.decoding }

// Require fails decoding with errorText unless ok. It has no effect when encoding.
func (c *Coder) Require(ok bool, errorText string) {
	if !ok && c.decoding {
		c.fail(errors.New(errorText))
	}
}

func (c *Coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.buf = nil
}

// consume drops n bytes, or fails if n is one of protowire's error codes.
func (c *Coder) consume(n int) {
	if n < 0 {
		c.fail(protowire.ParseError(n))
		return
	}
	c.buf = c.buf[n:]
}

// Peek returns the number of the next field to decode, or zero if none is left.
func (c *Coder) Peek() int {
	number, _, _ := protowire.ConsumeTag(c.buf)
	return int(number)
}

// seek moves past the tag of field if it comes next, after any unknown ones.
func (c *Coder) seek(field int, expected protowire.Type) bool {
	// Most tags are one byte, and name this field or a later one.
	switch {
	case len(c.buf) == 0:
		return false
	case c.buf[0] >= 0x80:
	case int(c.buf[0]) == field<<3|int(expected):
		c.buf = c.buf[1:]
		return true
	case int(c.buf[0]>>3) > field:
		return false
	}
	return c.seekSlow(field, expected)
}

func (c *Coder) seekSlow(field int, expected protowire.Type) bool {
	for len(c.buf) > 0 {
		number, kind, n := protowire.ConsumeTag(c.buf)
		if int(number) > field {
			return false
		}
		c.consume(n)
		switch {
		case c.err != nil:
		case int(number) < field:
			c.consume(protowire.ConsumeFieldValue(number, kind, c.buf))
		case kind == expected:
			return true
		default:
			c.fail(fmt.Errorf("field %d has wire type %d, expected %d", field, kind, expected))
		}
	}
	return false
}

func (c *Coder) skipRemaining() { c.seek(int(protowire.MaxValidNumber), protowire.BytesType) }

// countElements returns how many elements of a list come next.
func (c *Coder) countElements(field int) (n int) {
	for lookahead := (Coder{buf: c.buf}); n < maxElements; n++ {
		if _, found := lookahead.readBytes(field); !found {
			break
		}
	}
	return n
}

func (c *Coder) readBytes(field int) ([]byte, bool) {
	if !c.seek(field, protowire.BytesType) {
		return nil, false
	}
	data, n := protowire.ConsumeBytes(c.buf)
	c.consume(n)
	return slices.Clip(data), c.err == nil
}

func (c *Coder) writeTag(field int, kind protowire.Type) {
	c.buf = binary.AppendUvarint(c.buf, uint64(field)<<3|uint64(kind))
}

// Group codes the fields that body lists as one nested message, and reports
// whether it was there.
func (c *Coder) Group(field int, body func()) bool {
	if c.decoding {
		return c.readGroup(field, body)
	}
	c.writeTag(field, protowire.BytesType)
	start := len(c.buf)
	c.buf = append(c.buf, 0)
	body()
	size := uint64(len(c.buf) - start - 1)
	if size < 0x80 {
		c.buf[start] = byte(size)
		return true
	}
	end, width := len(c.buf), protowire.SizeVarint(size)
	c.buf = append(c.buf, make([]byte, width-1)...)
	copy(c.buf[start+width:], c.buf[start+1:end])
	binary.PutUvarint(c.buf[start:], size)
	return true
}

func (c *Coder) readGroup(field int, body func()) bool {
	inner, found := c.readBytes(field)
	if !found {
		return false
	}
	c.elementCount++
	c.Require(c.elementCount <= maxElements, "nested message count exceeds maxElements")
	if c.err != nil {
		return false
	}
	remaining := c.buf
	c.buf = inner
	body()
	c.skipRemaining()
	if c.err == nil {
		c.buf = remaining
	}
	return c.err == nil
}
