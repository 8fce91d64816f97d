package server

import (
	"cmp"
	"slices"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/collections"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/wire"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/transport"
)

const (
	contactsRecord = "contacts"
	// A restarted peer dials all saved contacts concurrently, and needs only one to respond.
	maxSavedContacts = 64
)

// savedContacts let a restarted peer find its ring without a bootstrap address.
type savedContacts struct {
	list           []wire.Contact
	selectContacts func() []wire.Contact
}

func (saved *savedContacts) Fields(c *codec.Coder) {
	if !c.Decoding() {
		saved.list = saved.selectContacts()
	}
	c.List(1, &saved.list, (*wire.Contact).Fields)
}

// loadContacts returns the saved contacts, neighbors first.
func loadContacts(reader store.Reader) ([]wire.Contact, error) {
	var saved savedContacts
	err := eventloop.LoadRecord(reader, contactsRecord, &saved)
	return saved.list, err
}

// saveContactsIfChanged needs the driver's lock.
func (s *Server) saveContactsIfChanged() {
	if revision := s.network.AddrBook().Revision(); revision != s.contactsRevision {
		s.contactsRevision = revision
		s.driver.stepLocked(peer.SaveRecord{Name: contactsRecord, Message: s.contacts})
	}
}

func (s *Server) pruneContactsLoop() {
	for range wake.Every(s.running, pruneInterval) {
		s.driver.withLock(func() {
			s.network.pruneAddressBook(&s.peer.Client, append(s.peer.Report().ReferencedPeers(), keyspace.DistinctPeers(s.peer.Ring.Fingers())...))
			s.driver.stepLocked(peer.SaveRecord{Name: contactsRecord, Message: s.contacts})
		})
	}
}

// selectContacts returns up to maxSavedContacts: neighbors, then the most recently started peers. It adds
// the missing peers, whose addresses no running peer may have.
func (s *Server) selectContacts() (selected []wire.Contact) {
	neighbors := s.peer.Neighbors()
	contacts := s.network.AddrBook().Contacts()
	slices.SortFunc(contacts, func(a, b transport.Contact) int {
		return cmp.Or(collections.CompareBools(slices.Contains(neighbors, b.Peer), slices.Contains(neighbors, a.Peer)), cmp.Compare(b.Seq, a.Seq))
	})
	for index, contact := range contacts {
		if _, isMissing := s.peer.Missing.Find(contact.Peer); index < maxSavedContacts || isMissing {
			selected = append(selected, wire.Contact(contact))
		}
	}
	return selected
}
