package view

import (
	"encoding/binary"
	"math/rand/v2"

	"github.com/rondo/rondo/keyspace"
)

// maxCachedArcs covers 4,000 peers with 16 positions each. The cache fills only as requests need it.
const maxCachedArcs = 1 << 16

// A cache holds views that do not include this peer. A stale or missing entry only costs a retry.
type cache struct {
	Map
	capacity int // in arcs
}

// evictExcess evicts random arcs down to the capacity. It takes two adjacent ones at a time, because
// evicting one leaves an unknown arc in its place.
func (c *cache) evictExcess(random *rand.Rand) {
	for c.Len() > c.capacity {
		var point keyspace.Point
		binary.BigEndian.PutUint64(point[:], random.Uint64())
		victim, _ := c.Run(point)
		next, _ := c.Run(victim.To.Next())
		c.Set(keyspace.Arc{From: victim.From, To: next.To}, nil)
	}
}
