package transport

import (
	"bytes"
	"slices"
	"testing"

	ma "github.com/multiformats/go-multiaddr"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/keyspace"
)

func newContact(id keyspace.PeerID, seq int64, addrs ...string) Contact {
	contact := Contact{Peer: id, Seq: seq}
	for _, addr := range addrs {
		contact.Addrs = append(contact.Addrs, ma.StringCast(addr).Bytes())
	}
	return contact
}

func TestAddrBookKeepsNewestUsableContact(t *testing.T) {
	const first, second = "/ip4/192.0.2.1/tcp/1", "/dns4/peer.test/tcp/2"
	self, other := newPeer(t, newListenConfig()), newPeer(t, Config{}).ID()
	book := self.AddrBook()
	for _, step := range []struct {
		name     string
		contact  Contact
		expected string
		revision uint64
	}{
		{"new", newContact(other, 5, first), first, 1},
		{"older", newContact(other, 4, second), first, 1},
		{"same seq", newContact(other, 5, second), first, 1},
		{"unusable", newContact(other, 9, "/ip4/0.0.0.0/tcp/1"), first, 1},
		{"garbage", Contact{other, 9, [][]byte{nil, {0xff}}}, first, 1},
		{"bad peer", newContact("junk", 9, second), first, 1},
		{"about this peer", newContact(self.ID(), 9, second), first, 1},
		{"newer", newContact(other, 6, "/unix/socket", second), second, 2},
	} {
		book.Learn(step.contact)
		got := book.Addrs(other)
		if !slices.Equal(got, []string{step.expected + "/p2p/" + other.String()}) || book.Revision() != step.revision {
			t.Fatalf("%s: got %v at revision %d", step.name, got, book.Revision())
		}
	}

	book.Learn(newContact(other, 7, slices.Repeat([]string{first}, 2*maxAddrs)...))
	if n := len(book.Addrs(other)); n != maxAddrs {
		t.Errorf("kept %d addresses", n)
	}
	book.Retain(func(keyspace.PeerID) bool { return false })
	if _, ok := book.Contact(other); ok || len(self.Addrs()) == 0 || book.Revision() != 4 {
		t.Error("Retain must forget the other peer, keep this one, and count as a change")
	}
}

func FuzzContact(f *testing.F) {
	var id keyspace.PeerID
	if err := id.UnmarshalText([]byte(testPeerID)); err != nil {
		f.Fatal(err)
	}
	f.Add(appendContact(nil, newContact(id, 1, "/ip4/127.0.0.1/tcp/1", "/dns/peer.test/tcp/2")))
	f.Fuzz(func(t *testing.T, data []byte) {
		contact, err := parseContact(id, data)
		if err != nil {
			return
		}
		if again := appendContact(nil, contact); !bytes.Equal(again, data) {
			t.Fatalf("written back as %x", again)
		}
		book := newAddrBook(bookEntry{})
		book.Learn(contact)
		for _, addr := range book.Addrs(id) {
			_, err := ParseAddress(addr)
			testutil.RequireNoError(t, err)
		}
	})
}
