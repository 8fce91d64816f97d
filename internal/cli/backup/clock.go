package backup

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

const (
	probePrefix = "rondo-import/"
	// probeTTL outlasts the probe's requests, and removes a key whose delete failed.
	probeTTL = time.Minute
	// maxProbeCandidates finds a key for any owner of more than about 1/10,000 of the ring.
	maxProbeCandidates = 1 << 17
)

// ownerClocks estimates the time at a key's owner, whose clock decides whether the
// key has expired. It sends no request until it is used, and measures each owner once.
type ownerClocks struct {
	ring    node.Node
	options Options
	arcs    func() ([]node.RingArc, error)
	offsets sync.Map // keyspace.PeerID to func() (time.Duration, error)
}

func newOwnerClocks(ctx context.Context, ring node.Node, options Options) *ownerClocks {
	return &ownerClocks{ring: ring, options: options, arcs: sync.OnceValues(func() ([]node.RingArc, error) {
		// Ring waits several seconds for each unresponsive peer, which must not fail with a short Timeout.
		ctx, cancel := context.WithTimeout(ctx, max(options.Timeout, node.DefaultTimeout))
		defer cancel()
		topology, err := ring.Ring(ctx)
		return topology.Arcs, err
	})}
}

// computeTTL returns a lower bound on the time until item expires at its owner.
func (c *ownerClocks) computeTTL(ctx context.Context, item node.Item) (time.Duration, error) {
	arcs, err := c.arcs()
	if err != nil {
		return 0, fmt.Errorf("cannot list the ring's owners to check the expiry: %w", err)
	}
	owner := findOwner(arcs, item.Key)
	getOffset, _ := c.offsets.LoadOrStore(owner, sync.OnceValues(func() (time.Duration, error) {
		return c.measureOffset(ctx, arcs, owner)
	}))
	offset, err := getOffset.(func() (time.Duration, error))()
	if err != nil {
		return 0, fmt.Errorf("cannot read the clock of the key's owner to check the expiry: %w", err)
	}
	return item.Expires.Sub(time.Now().Add(offset)), nil
}

// measureOffset returns an upper bound on the owner's clock minus the local one. The
// owner reveals its clock in the expiry that it computes for a temporary key.
func (c *ownerClocks) measureOffset(ctx context.Context, arcs []node.RingArc, owner keyspace.PeerID) (time.Duration, error) {
	key := findProbeKey(arcs, owner)
	ctx, cancel := c.options.withRequestTimeout(ctx)
	defer cancel()
	sentAt := time.Now()
	if _, err := c.ring.Put(ctx, key, nil, node.WithTTL(probeTTL)); err != nil {
		return 0, err
	}
	probe, err := c.ring.Get(ctx, key)
	_ = c.ring.Delete(ctx, key)                                            // if this fails, the key expires
	return probe.Expires.Add(time.Millisecond - probeTTL).Sub(sentAt), err // expiries are rounded down to milliseconds
}

// findProbeKey returns an unused key of that owner or, failing that, of another.
func findProbeKey(arcs []node.RingArc, owner keyspace.PeerID) (key string) {
	prefix := probePrefix + rand.Text() + "/"
	for i := range maxProbeCandidates {
		key = prefix + strconv.Itoa(i)
		if findOwner(arcs, key) == owner {
			break
		}
	}
	return key
}

// findOwner returns the empty ID if the key's arc has no known holder.
func findOwner(arcs []node.RingArc, key string) keyspace.PeerID {
	point := keyspace.PointOf(key)
	for i := range arcs {
		if arc := &arcs[i]; len(arc.Holders) > 0 && arc.Arc.Contains(point) {
			return arc.Holders[0]
		}
	}
	return ""
}
