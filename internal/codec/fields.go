package codec

import (
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rondo/rondo/keyspace"
)

// Uint codes an integer. Negative ones work, and take ten bytes. A value above 255 saturates a uint8.
func (c *Coder) Uint[T ~uint8 | ~uint64 | ~int | ~int64](field int, v *T) {
	if !c.decoding {
		if *v != 0 {
			c.writeTag(field, protowire.VarintType)
			c.buf = protowire.AppendVarint(c.buf, uint64(*v))
		}
	} else if c.seek(field, protowire.VarintType) {
		value, n := protowire.ConsumeVarint(c.buf)
		c.consume(n)
		*v = T(value)
		if uint64(*v) != value {
			*v = ^T(0) // truncation would turn an unknown enum value into a known one
		}
	}
}

// Bool codes a flag.
func (c *Coder) Bool(field int, v *bool) {
	var bit uint8
	if *v {
		bit = 1
	}
	c.Uint(field, &bit)
	if c.decoding {
		*v = bit != 0
	}
}

// Float codes a finite number that is not negative.
func (c *Coder) Float(field int, v *float64) {
	bits := math.Float64bits(*v)
	c.Uint(field, &bits)
	if c.decoding {
		*v = math.Float64frombits(bits)
		c.Require(*v >= 0 && *v <= math.MaxFloat64, "float is negative, infinite or NaN")
	}
}

// Bytes codes a byte slice, which is decoded without a copy.
func (c *Coder) Bytes(field int, v *[]byte) {
	if c.decoding {
		*v, _ = c.readBytes(field)
	} else if len(*v) > 0 {
		c.writeTag(field, protowire.BytesType)
		c.buf = protowire.AppendBytes(c.buf, *v)
	}
}

// String codes a string of any bytes.
func (c *Coder) String[T ~string](field int, v *T) {
	if c.decoding {
		data, _ := c.readBytes(field)
		*v = T(data)
	} else if len(*v) > 0 {
		c.writeTag(field, protowire.BytesType)
		c.buf = protowire.AppendString(c.buf, string(*v))
	}
}

// Peer codes a peer ID, and passes it to Mention when encoding.
func (c *Coder) Peer(field int, v *keyspace.PeerID) {
	c.String(field, v)
	if !c.decoding && *v != "" && c.Mention != nil {
		c.Mention(*v)
	}
}

// Point codes a point.
func (c *Coder) Point(field int, v *keyspace.Point) {
	if !c.decoding {
		c.writeTag(field, protowire.BytesType)
		c.buf = protowire.AppendBytes(c.buf, v[:])
	} else if data, found := c.readBytes(field); found {
		c.Require(len(data) == len(v), "point length is not 20 bytes")
		copy(v[:], data)
	}
}

// Arc codes an arc.
func (c *Coder) Arc(field int, v *keyspace.Arc) {
	c.Group(field, func() {
		c.Point(1, &v.From)
		c.Point(2, &v.To)
	})
}

// Position lists the fields of a position, for use in a group or a list.
func Position(v *keyspace.Position, c *Coder) {
	c.Point(1, &v.Point)
	c.Peer(2, &v.Peer)
}

// Nested codes a message inside another.
func (c *Coder) Nested(field int, m Message) { c.Group(field, func() { m.Fields(c) }) }

// Optional codes a message that may be nil.
func (c *Coder) Optional[T any](field int, v **T, fields func(*T, *Coder)) {
	if c.decoding || *v != nil {
		c.Group(field, func() {
			if c.decoding {
				*v = new(T)
			}
			fields(*v, c)
		})
	}
}

// List codes a slice, with each element as a nested message.
func (c *Coder) List[T any](field int, v *[]T, fields func(*T, *Coder)) {
	if !c.decoding {
		for i := range *v {
			c.Group(field, func() { fields(&(*v)[i], c) })
		}
		return
	}
	*v = slices.Grow(*v, c.countElements(field))
	for more := true; more; {
		more = c.Group(field, func() {
			var zero T
			*v = append(*v, zero)
			fields(&(*v)[len(*v)-1], c)
		})
	}
}

// Uints codes a slice of integers.
func (c *Coder) Uints[T ~uint64 | ~int](field int, v *[]T) {
	c.List(field, v, func(element *T, c *Coder) { c.Uint(1, element) })
}

// Strings codes a slice of strings.
func (c *Coder) Strings[T ~string](field int, v *[]T) {
	c.List(field, v, func(element *T, c *Coder) { c.String(1, element) })
}
