package sim

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/rondo/rondo/internal/history"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

// A keyRecord tracks the results that clients have received for one key.
type keyRecord struct {
	key   string
	point keyspace.Point
	// committed is the latest version that a write or a read has returned.
	committed store.Version
	// deletesBegun and deletesEnded count deletes and expiries. One with an unknown outcome never ends.
	deletesBegun, deletesEnded int
	writes                     []ackedWrite
	storedValues               map[string]bool // every value that any disk was given
}

type ackedWrite struct {
	version store.Version
	deleted bool
	epoch   uint64 // the latest when it was acknowledged, and so not before the one that committed it
}

func (ic *invariantChecker) recordOf(key string) *keyRecord {
	k := ic.byKey[key]
	if k == nil {
		k = &keyRecord{key: key, point: keyspace.PointOf(key), storedValues: map[string]bool{}}
		ic.byKey[key], ic.keys = k, append(ic.keys, k)
	}
	return k
}

// isOlder reports whether disk has an older state of the key than version. Once a delete
// has begun, a missing key does not count as older.
func (k *keyRecord) isOlder(disk *memstore.Store, version store.Version) bool {
	entry, found, _ := disk.Get(k.point, k.key) // it cannot fail
	return entry.Version.Compare(version) < 0 && (found || k.deletesBegun == 0)
}

func (ic *invariantChecker) recordStoredValues(batch *store.Batch) {
	for _, change := range batch.Changes() {
		if k := ic.byKey[change.Entry.Key]; k != nil && change.Kind == store.ChangePut {
			k.storedValues[string(change.Entry.Value)] = true
		}
	}
}

// mayHaveExecuted reports whether some disk was given a value that op could have written.
func (ic *invariantChecker) mayHaveExecuted(op history.Op) bool {
	k := ic.byKey[op.Key]
	switch {
	case k == nil || op.Kind == history.Delete:
		return true
	case op.Kind != history.Increment:
		return k.storedValues[op.Value]
	}
	for value := range k.storedValues {
		sum, err := strconv.ParseInt(value, 10, 64)
		if err == nil && (sum == op.By || k.storedValues[strconv.FormatInt(sum-op.By, 10)]) {
			return true
		}
	}
	return false
}

// recordRequest notes a request, and returns the check of its reply.
func (ic *invariantChecker) recordRequest(request *replica.Request) func(*replica.Reply) {
	if !request.Op.IsWrite() && request.Op != replica.OpGet {
		return func(*replica.Reply) {}
	}
	k, members := ic.recordOf(request.Key), ic.countMembers()
	deletesEnded := k.deletesEnded
	isDelete := request.Commands.First.Kind == command.KindDelete
	if isDelete || request.Commands.First.Expiry.Mode == command.ExpiryRelative {
		k.deletesBegun++
	}
	return func(reply *replica.Reply) {
		if isDelete && reply.Status != replica.StatusInDoubt {
			k.deletesEnded++
		}
		version := reply.Results.First.Version
		if toOutcome(reply) != history.OK {
			return
		}
		forced := ic.forced.At(k.point)
		if version.Epoch < forced.epoch {
			return // the reply may be from before the forced view
		}
		ic.checkCommitted(k, version)
		if request.Op.IsWrite() {
			k.writes = append(k.writes, ackedWrite{version, isDelete, ic.latest.At(k.point).Epoch})
			ic.checkNoStaleLease(k, version)
		}
		if request.Op.IsWrite() && k.deletesBegun == deletesEnded { // no delete overlaps it
			ic.checkMinCopies(k, version, min(members, ic.countMembers()))
		}
	}
}

// checkCommitted checks that version is durable on every data replica of its view.
func (ic *invariantChecker) checkCommitted(k *keyRecord, version store.Version) {
	if version.Compare(k.committed) > 0 {
		k.committed = version
	}
	if v := ic.latest.At(k.point); v.Epoch == k.committed.Epoch {
		ic.checkStored(k, v.DataReplicas(), "is a member")
	} else {
		ic.checkStored(k, v.Holders, "is a holder")
	}
}

func (ic *invariantChecker) checkStored(k *keyRecord, members []view.ReplicaID, role string) {
	for _, m := range members {
		if machine := ic.byID[m.Peer]; !ic.lost[m.Store] && k.isOlder(machine.durable(), k.committed) {
			ic.failf("%s %s, but its disk lacks version %v of %q, which a client has seen", machine.Name, role, k.committed, k.key)
		}
	}
}

// countMembers counts the peers that have been a holder, and still belong to the ring with that disk.
func (ic *invariantChecker) countMembers() (count int) {
	for _, m := range ic.joined {
		if !ic.lost[m.Store] && !ic.leaving[m.Peer] && !ic.isReplaced(m) {
			count++
		}
	}
	return count
}

// checkMinCopies checks that an acknowledged write is on enough disks, whatever the views say.
func (ic *invariantChecker) checkMinCopies(k *keyRecord, version store.Version, members int) {
	if slices.ContainsFunc(ic.byEpoch[version.Epoch].At(k.point).DataReplicas(), ic.isLost) {
		return // the write may have been on that disk
	}
	disks := 0
	for _, m := range ic.Machines {
		if entry, _, _ := m.durable().Get(k.point, k.key); entry.Version.Compare(version) >= 0 {
			disks++
		}
	}
	if required := min(cmp.Or(ic.MinCopies, peer.DefaultMinCopies), ic.Copies, members); disks < required {
		ic.failf("version %v of %q was acknowledged on %d of %d required disks", version, k.key, disks, required)
	}
}

// checkNoStaleLease checks that no peer could answer a read with less than an acknowledged write.
func (ic *invariantChecker) checkNoStaleLease(k *keyRecord, version store.Version) {
	for _, m := range ic.Machines {
		if p := m.process; m.Peer() != nil && p.ring == ic.ring {
			if p.peer.Replica.Reader.Begin(new(replica.LeasedRead), k.point, k.key, p.clock()) && k.isOlder(m.store, version) {
				ic.failf("%s has a lease on %q, but lacks version %v, which was acknowledged", m.Name, k.key, version)
			}
		}
	}
}
