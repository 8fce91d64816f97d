//go:build unix

package e2e

import (
	"bytes"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"

	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/pebblestore"
)

// contents maps every key that a ring should hold to its value.
type contents map[string]string

func makeContents(count int, value string) contents {
	c := contents{}
	for i := range count {
		c[fmt.Sprint("key", i)] = fmt.Sprint(value, i)
	}
	return c
}

func (r *ring) putKeys(entryPeer *cluster.Peer, c contents) {
	r.t.Helper()
	client := r.dial(entryPeer)
	defer client.Close()
	r.putKeysWithClient(client, c)
}

func (r *ring) putKeysWithClient(client node.Node, c contents) {
	r.t.Helper()
	var ops []node.Op
	for key, value := range c {
		ops = append(ops, node.Op{Kind: node.OpPut, Key: key, Value: []byte(value)})
	}
	r.mustRunBatch(client, ops)
}

func (r *ring) mustRunBatch(client node.Node, ops []node.Op) {
	r.t.Helper()
	client.Batch(r.ctx, ops)
	for _, op := range ops {
		r.requireNoError(op.Err)
	}
}

func (r *ring) expectKeys(entryPeer *cluster.Peer, expected contents) {
	r.t.Helper()
	client := r.dial(entryPeer)
	defer client.Close()
	r.expectKeysWithClient(client, expected)
}

func (r *ring) expectKeysWithClient(client node.Node, expected contents) {
	r.t.Helper()
	var ops []node.Op
	for key := range expected {
		ops = append(ops, node.Op{Kind: node.OpGet, Key: key})
	}
	client.Batch(r.ctx, ops)
	for _, op := range ops {
		if op.Err != nil || string(op.Item.Value) != expected[op.Key] {
			r.t.Fatalf("%q is %.40q (%v), expected %.40q", op.Key, op.Item.Value, op.Err, expected[op.Key])
		}
	}
}

// mutateKeys overwrites and deletes keys by their rank in sorted order, in the ring
// and in expected. A stride of 0 disables that kind of write.
func (r *ring) mutateKeys(entryPeer *cluster.Peer, expected contents, overwriteStride, deleteStride int) {
	r.t.Helper()
	var ops []node.Op
	for rank, key := range slices.Sorted(maps.Keys(expected)) {
		switch {
		case deleteStride > 0 && rank%deleteStride == 0:
			delete(expected, key)
			ops = append(ops, node.Op{Kind: node.OpDelete, Key: key})
		case overwriteStride > 0 && rank%overwriteStride == 0:
			expected[key] += "+"
			ops = append(ops, node.Op{Kind: node.OpPut, Key: key, Value: []byte(expected[key])})
		}
	}
	client := r.dial(entryPeer)
	defer client.Close()
	r.mustRunBatch(client, ops)
}

// expectExactContents compares a full scan with expected, so it also detects deleted
// keys that have reappeared. It then reads each key.
func (r *ring) expectExactContents(entryPeer *cluster.Peer, expected contents) {
	r.t.Helper()
	client := r.dial(entryPeer)
	defer client.Close()
	missing := maps.Clone(expected)
	var stale, unexpected []string
	for item, err := range client.Items(r.ctx, node.Query{Values: true}) {
		r.requireNoError(err)
		if value, found := expected[item.Key]; !found {
			unexpected = append(unexpected, item.Key)
		} else if value != string(item.Value) {
			stale = append(stale, item.Key)
		}
		delete(missing, item.Key)
	}
	if differing := slices.Concat(slices.Sorted(maps.Keys(missing)), stale, unexpected); len(differing) > 0 {
		r.t.Fatalf("scan through %s: %d missing, %d stale and %d unexpected keys, such as %q; expected %d keys",
			entryPeer.Name, len(missing), len(stale), len(unexpected), differing[0], len(expected))
	}
	r.expectKeysWithClient(client, expected)
}

// verifyRing waits for convergence, and checks that the ring holds exactly expected, in equal copies on the correct peers.
func (r *ring) verifyRing(expected contents) {
	r.t.Helper()
	r.waitUntil(func() error { return checkPlacement(r.waitForConvergence(), expected) })
	running := r.RunningPeers()
	client := r.dial(running[len(running)-1])
	defer client.Close()
	r.expectKeysWithClient(client, expected)
	check, err := client.Check(r.ctx)
	r.requireNoError(err)
	if len(check.Differences) > 0 {
		r.t.Fatalf("copies differ: %+v", check.Differences)
	}
}

func checkPlacement(topology node.Ring, expected contents) error {
	held := computePlacement(topology, expected)
	for _, p := range topology.Peers {
		if int(p.KeysHeld) != len(held[p.Peer]) {
			return fmt.Errorf("%v holds %d keys, expected %d", p.Peer, p.KeysHeld, len(held[p.Peer]))
		}
		for _, key := range held[p.Peer] {
			i := slices.IndexFunc(topology.Arcs, func(a node.RingArc) bool { return a.Arc.Contains(sha1.Sum([]byte(key))) })
			if !slices.Contains(topology.Arcs[i].Holders, p.Peer) {
				return fmt.Errorf("%v is not a holder of %q", p.Peer, key)
			}
		}
	}
	return nil
}

// computePlacement computes which keys each peer should hold, from the positions alone.
func computePlacement(topology node.Ring, c contents) map[keyspace.PeerID][]string {
	var positions []keyspace.Position
	for _, p := range topology.Peers {
		for _, point := range p.Positions {
			positions = append(positions, keyspace.Position{Point: point, Peer: p.Peer})
		}
	}
	slices.SortFunc(positions, func(a, b keyspace.Position) int { return bytes.Compare(a.Point[:], b.Point[:]) })
	held := map[keyspace.PeerID][]string{}
	for _, key := range slices.Sorted(maps.Keys(c)) {
		point := sha1.Sum([]byte(key))
		first := max(0, slices.IndexFunc(positions, func(p keyspace.Position) bool { return bytes.Compare(p.Point[:], point[:]) >= 0 }))
		successors := keyspace.DistinctPeers(slices.Concat(positions[first:], positions[:first]))
		for _, peer := range successors[:min(len(successors), node.DefaultCopies)] {
			held[peer] = append(held[peer], key)
		}
	}
	return held
}

// listKeysOnDisk lists the data directory of a peer that is down.
func (r *ring) listKeysOnDisk(p *cluster.Peer) (keys []string) {
	r.t.Helper()
	opened, err := pebblestore.Open(p.Data, pebblestore.Options{})
	r.requireNoError(err)
	defer opened.Close()
	entries, _, err := opened.Scan(keyspace.Arc{}, store.Limit{KeysOnly: true})
	r.requireNoError(err)
	for _, e := range entries {
		keys = append(keys, e.Key)
	}
	slices.Sort(keys)
	return keys
}
