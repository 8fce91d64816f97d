package view

import (
	"fmt"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// RecordPrefix is the name of the table's snapshot record, and the prefix of its delta records. Each
// record has views together with their votes, as a vote may only be deleted atomically with storing a
// later view.
const RecordPrefix = "views"

// maxDeltas is the number of delta records between two snapshots.
const maxDeltas = 64

// A savedTable is a snapshot or a delta: arc views and all their votes. It encodes each ReplicaID once.
type savedTable struct {
	replicas []ReplicaID
	arcViews []savedArcView
	votes    []Vote
}

type savedArcView struct {
	arc   keyspace.Arc
	epoch uint64
	roles [4][]int // holders, learners, voters and inactive peers, as indexes into replicas
}

func (s *savedTable) Fields(c *codec.Coder) {
	c.List(1, &s.replicas, (*ReplicaID).Fields)
	c.List(2, &s.arcViews, func(p *savedArcView, c *codec.Coder) {
		c.Arc(1, &p.arc)
		c.Uint(2, &p.epoch)
		for i := range p.roles {
			c.Uints(3+i, &p.roles[i])
			for _, member := range p.roles[i] {
				c.Require(member >= 0 && member < len(s.replicas), "saved view has a replica index out of range")
			}
		}
		c.Require(p.epoch > 0 && len(p.roles[0]) > 0 && len(p.roles[2]) > 0, "invalid view: epoch is out of range, or holders or voters are empty")
	})
	c.List(3, &s.votes, (*Vote).Fields)
}

func (t *Table) votesIn(arc keyspace.Arc) (votes []Vote) {
	for arc, v := range t.votes.In(arc) {
		if v != (vote{}) {
			votes = append(votes, Vote{arc, v})
		}
	}
	return votes
}

// markDirty adds the views and votes in arc to the next commit.
func (t *Table) markDirty(arc keyspace.Arc) {
	if !t.writePending {
		t.writePending = true
		t.loop.Disk.BeforeCommit(t.writeRecord)
	}
	t.dirty.Set(arc, true)
}

func (t *Table) writeRecord(batch *store.Batch) {
	name := RecordPrefix
	if t.deltaCount < maxDeltas {
		name = deltaName(t.deltaCount)
		t.deltaCount++
	} else {
		for ; t.deltaCount > 0; t.deltaCount-- {
			batch.DeleteRecord(deltaName(t.deltaCount - 1))
		}
		t.dirty.Set(keyspace.Arc{}, true)
	}
	var saved savedTable
	for arc, changed := range t.dirty.All() {
		if changed {
			saved.add(t.local.Select(arc, Any), t.votesIn(arc))
		}
	}
	batch.PutRecord(name, codec.Append(nil, &saved))
	t.writePending = false
	t.dirty.Set(keyspace.Arc{}, false)
}

func deltaName(i int) string { return fmt.Sprintf("%s/%04x", RecordPrefix, i) }

func (s *savedTable) add(arcViews []ArcView, votes []Vote) {
	s.votes = append(s.votes, votes...)
	for _, arcView := range arcViews {
		saved, v := savedArcView{arc: arcView.Arc, epoch: arcView.View.Epoch}, arcView.View
		for i, replicas := range [...][]ReplicaID{v.Holders, v.Learners, v.Voters, v.Inactive} {
			saved.roles[i] = make([]int, len(replicas))
			for j, m := range replicas {
				saved.roles[i][j] = s.indexOf(m)
			}
		}
		s.arcViews = append(s.arcViews, saved)
	}
}

func (s *savedTable) indexOf(m ReplicaID) int {
	if i := indexOfReplica(s.replicas, m); i >= 0 {
		return i
	}
	s.replicas = append(s.replicas, m)
	return len(s.replicas) - 1
}

// Load fills an empty table from its records, in the order of their names.
func (t *Table) Load(records []store.Record) error {
	for _, record := range records {
		var saved savedTable
		if err := codec.Decode(record.Data, &saved); err != nil {
			return fmt.Errorf("reading %q: %w", record.Name, err)
		}
		t.restore(&saved)
		if record.Name != RecordPrefix {
			t.deltaCount++
		}
	}
	t.atBoot = Map{t.local.Clone()}
	return nil
}

// FindSavedPeer returns the peer ID that the saved views pair with storeID, or "" if there is none.
func FindSavedPeer(saved store.Reader, storeID uint64) (keyspace.PeerID, error) {
	records, err := saved.Records(RecordPrefix)
	if err != nil {
		return "", err
	}
	var table Table
	if err := table.Load(records); err != nil {
		return "", err
	}
	for _, arcView := range table.local.Select(keyspace.Arc{}, Any) {
		for _, m := range arcView.View.Roster() {
			if m.Store == storeID {
				return m.Peer, nil
			}
		}
	}
	return "", nil
}

func (t *Table) restore(saved *savedTable) {
	for _, arcView := range saved.arcViews {
		var roles [4][]ReplicaID
		for i, indexes := range arcView.roles {
			for _, member := range indexes {
				roles[i] = append(roles[i], saved.replicas[member])
			}
		}
		t.local.Merge(ArcView{arcView.arc, &View{arcView.epoch, roles[0], roles[1], roles[2], roles[3]}}, nil)
		t.votes.Set(arcView.arc, vote{})
	}
	for _, v := range saved.votes {
		t.votes.Set(v.Arc, v.vote)
	}
}
