package peer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/rollback"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

const membershipRecord = "membership"

// A Membership ties a store to a ring.
type Membership struct {
	Ring   uint64 // drawn by the founder; zero until the peer has a ring
	Copies int
	// Store is zero until the peer first runs, and again after a reset.
	Store uint64
	// Candidates are the indexes of the candidate points that the peer occupies. Positions is the count
	// for which they were first chosen.
	Positions  int
	Candidates []int
	// Peer is the peer ID that the views pair with Store.
	Peer keyspace.PeerID

	// lacksHistory marks the older record format without Peer, whose stores have no recovery.History either.
	lacksHistory bool
}

// RingInfo describes the ring. memory says whether the peer keeps its keys in memory.
func (m *Membership) RingInfo(memory bool) bootstrap.RingInfo {
	return bootstrap.RingInfo{ID: m.Ring, Copies: m.Copies, Memory: memory}
}

// Fields lists the fields for the codec.
func (m *Membership) Fields(c *codec.Coder) {
	c.Uint(1, &m.Ring)
	c.Uint(2, &m.Copies)
	c.Uint(3, &m.Store)
	c.Uint(4, &m.Positions)
	c.Uints(5, &m.Candidates)
	c.String(6, &m.Peer)
}

// LoadMembership returns the membership in a store, which is zero in a new one.
func LoadMembership(saved store.Reader) (m Membership, err error) {
	err = eventloop.LoadRecord(saved, membershipRecord, &m)
	if err == nil && m.Peer == "" && m.Store != 0 {
		m.lacksHistory = true
		m.Peer, err = view.FindSavedPeer(saved, m.Store)
	}
	return m, err
}

// An IdentityError says that a store belongs to another peer ID than the one that opened it.
type IdentityError struct{ Saved, Current keyspace.PeerID }

func (e *IdentityError) Error() string {
	return fmt.Sprintf("the data directory belongs to peer %v, but this peer's ID is %v", e.Saved, e.Current)
}

// CheckIdentity returns an IdentityError unless the store is new or belongs to self.
func (m *Membership) CheckIdentity(self keyspace.PeerID) error {
	if m.Peer != "" && m.Peer != self {
		return &IdentityError{Saved: m.Peer, Current: self}
	}
	return nil
}

// savedRecords are the protocol's records in a store, by component.
type savedRecords struct{ views, pages, checkpoints []store.Record }

func readRecords(saved store.Reader) (savedRecords, error) {
	views, viewsErr := saved.Records(view.RecordPrefix)
	pages, pagesErr := saved.Records(replica.PagePrefix)
	checkpoints, checkpointsErr := saved.Records(rollback.RecordPrefix)
	return savedRecords{views, pages, checkpoints}, cmp.Or(viewsErr, pagesErr, checkpointsErr)
}

// loadViews loads the peer's table and history, and returns its other records. A store that has no ID, or
// belongs to another peer ID, gets a new ID. It keeps its keys with their ranks and intents, and loses all other records.
func (p *Peer) loadViews() (saved savedRecords, err error) {
	l, previous := p.Loop, p.Membership
	saved, err = readRecords(p.config.Store)
	if err != nil {
		return saved, err
	}
	p.record = l.Disk.NewRecord(membershipRecord, &p.Membership)
	p.membershipSaved = previous.Store != 0 && previous.CheckIdentity(l.Self) == nil
	p.Membership.Peer, p.Membership.lacksHistory = l.Self, false
	if !p.membershipSaved {
		p.Membership.Store = l.NewID()
	}
	p.Table = view.NewTable(l, view.ReplicaID{Peer: l.Self, Store: p.Membership.Store}, p)
	p.history, err = recovery.LoadHistory(l, p.Table, p.config.Store)
	if err != nil {
		return saved, err
	}

	savedViews := p.Table
	if !p.membershipSaved {
		savedViews = view.NewTable(l, view.ReplicaID{Peer: previous.Peer, Store: previous.Store}, nil)
	}
	if err := savedViews.Load(saved.views); err != nil {
		return saved, err
	}
	if previous.lacksHistory {
		p.history.Infer(savedViews, previous.Copies)
		p.record.Save()
	}
	if previous.CheckIdentity(l.Self) != nil {
		p.history.Detach(savedViews, false)
		p.Membership.Candidates = nil
	}
	if p.membershipSaved {
		return saved, nil
	}
	for _, record := range slices.Concat(saved.views, saved.checkpoints) {
		l.Disk.Batch().DeleteRecord(record.Name)
	}
	p.record.Save()
	return savedRecords{pages: saved.pages}, nil
}
