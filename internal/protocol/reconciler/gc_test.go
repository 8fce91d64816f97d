package reconciler

import (
	"testing"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

func TestReplicaGCDeletesOnlyUnneededCopies(t *testing.T) {
	for name, test := range map[string]struct {
		roles       string
		peer        keyspace.PeerID
		failed      string
		isDeleted   bool
		hasOrphaned bool
	}{
		"fully replicated elsewhere": {roles: "abc//abcde", peer: "d", isDeleted: true},
		"a holder":                   {roles: "abd//abcde", peer: "d"},
		"a learner":                  {roles: "abc/d/abcde", peer: "d"},
		"too few holders":            {roles: "ab//abcde", peer: "e", hasOrphaned: true},
		"a transfer is running":      {roles: "abd/c/abcde", peer: "e", hasOrphaned: true},
		"a holder is down":           {roles: "abc//abcde", peer: "e", failed: "b", hasOrphaned: true},
		"a desired holder":           {roles: "abd//abcde", peer: "c", hasOrphaned: true},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, test.roles)
			c.failPeers(test.failed)
			p, entry := c.peer(test.peer), store.Entry{Point: keyspace.PointOf("key"), Key: "key"}
			p.Loop.Disk.Batch().Put(entry)
			p.Open() // it is not the leader, so the view does not change
			c.Advance(2 * maxGCDelay)
			if _, found, _ := p.fake.Store.Peek(entry.Point, entry.Key); found == test.isDeleted || p.HasNoOrphanedData() == test.hasOrphaned {
				t.Errorf("deleted = %v, orphaned = %v, expected %v, %v", !found, !p.HasNoOrphanedData(), test.isDeleted, test.hasOrphaned)
			}
		})
	}
}
