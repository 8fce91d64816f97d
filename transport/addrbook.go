package transport

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"github.com/rondo/rondo/keyspace"
)

// maxContacts is far more than a peer learns between two calls of Retain.
const maxContacts = 1 << 16

// An AddrBook holds the newest Contact of each peer. Unlike in libp2p's peerstore, its entries
// never expire. It is safe for concurrent use.
type AddrBook struct {
	self     keyspace.PeerID
	revision atomic.Uint64

	mu      sync.RWMutex
	entries map[keyspace.PeerID]bookEntry
	// configured holds the addresses at which Connect reached peers. Behind a tunnel or a published
	// port, none of a peer's announced addresses may be reachable.
	configured map[keyspace.PeerID]ma.Multiaddr
}

// A bookEntry is a Contact with its addresses parsed. It is immutable.
type bookEntry struct {
	contact   Contact
	endpoints []ma.Multiaddr
}

func newBookEntry(id keyspace.PeerID, seq int64, endpoints []ma.Multiaddr) bookEntry {
	e := bookEntry{Contact{Peer: id, Seq: seq}, endpoints[:min(len(endpoints), maxAddrs)]}
	for _, endpoint := range e.endpoints {
		e.contact.Addrs = append(e.contact.Addrs, endpoint.Bytes())
	}
	return e
}

func newAddrBook(self bookEntry) *AddrBook {
	return &AddrBook{
		self:       self.contact.Peer,
		entries:    map[keyspace.PeerID]bookEntry{self.contact.Peer: self},
		configured: map[keyspace.PeerID]ma.Multiaddr{},
	}
}

// Learn stores a copy of contact if its Seq is higher than the stored one. It skips addresses
// that cannot be dialed, and ignores a contact that has no others.
func (b *AddrBook) Learn(contact Contact) {
	b.mu.RLock()
	keep := b.shouldStore(contact)
	b.mu.RUnlock()
	if !keep {
		return
	}
	if _, err := peer.IDFromBytes([]byte(contact.Peer)); err != nil {
		return
	}
	endpoints := parseEndpoints(contact.Addrs)
	if len(endpoints) == 0 {
		return
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.shouldStore(contact) {
		b.entries[contact.Peer] = newBookEntry(contact.Peer, contact.Seq, endpoints)
		b.revision.Add(1)
	}
}

func (b *AddrBook) shouldStore(contact Contact) bool {
	known, ok := b.entries[contact.Peer]
	if !ok {
		return len(b.entries) < maxContacts
	}
	return contact.Seq > known.contact.Seq && contact.Peer != b.self
}

func parseEndpoints(addrs [][]byte) []ma.Multiaddr {
	var endpoints []ma.Multiaddr
	for _, addr := range addrs[:min(len(addrs), maxAddrs)] {
		if len(addr) > maxAddrSize {
			continue
		}
		if endpoint, err := ma.NewMultiaddrBytes(addr); err == nil && checkDialable(endpoint) == nil {
			endpoints = append(endpoints, endpoint)
		}
	}
	return endpoints
}

// Contact returns the newest contact of a peer, which may be this one. The
// caller must not modify its addresses.
func (b *AddrBook) Contact(id keyspace.PeerID) (Contact, bool) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	e, ok := b.entries[id]
	return e.contact, ok
}

// Contacts returns the contacts of all other peers, in no order.
func (b *AddrBook) Contacts() []Contact {
	b.mu.RLock()
	defer b.mu.RUnlock()
	contacts := make([]Contact, 0, len(b.entries))
	for id, e := range b.entries {
		if id != b.self {
			contacts = append(contacts, e.contact)
		}
	}
	return contacts
}

// Addrs returns a peer's addresses as multiaddrs that end in /p2p/….
func (b *AddrBook) Addrs(id keyspace.PeerID) []string {
	b.mu.RLock()
	endpoints := b.entries[id].endpoints
	b.mu.RUnlock()
	addrs := make([]string, len(endpoints))
	for i, endpoint := range endpoints {
		addrs[i] = Address{endpoint, peer.ID(id)}.String()
	}
	return addrs
}

// Retain removes every other peer for which keep returns false. keep must not call the AddrBook.
func (b *AddrBook) Retain(keep func(keyspace.PeerID) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := len(b.entries)
	maps.DeleteFunc(b.entries, func(id keyspace.PeerID, _ bookEntry) bool { return id != b.self && !keep(id) })
	maps.DeleteFunc(b.configured, func(id keyspace.PeerID, _ ma.Multiaddr) bool { return !keep(id) })
	if len(b.entries) != before {
		b.revision.Add(1)
	}
}

// Revision returns a counter that increases whenever a contact is added, replaced or removed.
func (b *AddrBook) Revision() uint64 { return b.revision.Load() }

func (b *AddrBook) setConfigured(id keyspace.PeerID, endpoint ma.Multiaddr) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.configured[id] = endpoint
}

// endpoints returns the announced and configured endpoints of id.
func (b *AddrBook) endpoints(id keyspace.PeerID) []ma.Multiaddr {
	b.mu.RLock()
	defer b.mu.RUnlock()
	endpoints := slices.Clone(b.entries[id].endpoints)
	if configured, ok := b.configured[id]; ok {
		endpoints = append(endpoints, configured)
	}
	return endpoints
}
