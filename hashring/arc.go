package hashring

import (
	"encoding/binary"

	"github.com/rondo/rondo/keyspace"
)

// A Point is a 32-bit coordinate on the ring.
type Point uint32

// An Arc is the points in (From, To], clockwise. When From equals To it is the
// whole ring.
type Arc struct{ From, To Point }

// Contains reports whether p lies in a.
func (a Arc) Contains(p Point) bool { return a.widen().Contains(p.widen()) }

// Share returns the fraction of the ring that a covers.
func (a Arc) Share() float64 { return a.widen().Share() }

func (a Arc) widen() keyspace.Arc { return keyspace.Arc{From: a.From.widen(), To: a.To.widen()} }

// widen maps p to the same fraction of the 160-bit ring.
func (p Point) widen() (wide keyspace.Point) {
	binary.BigEndian.PutUint32(wide[:], uint32(p))
	return wide
}
