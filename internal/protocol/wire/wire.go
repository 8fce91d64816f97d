// Package wire encodes protocol messages into frames and decodes them.
package wire

import (
	"reflect"
	"slices"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/balancer"
	"github.com/rondo/rondo/internal/protocol/convergence"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/missing"
	"github.com/rondo/rondo/internal/protocol/reconciler"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/rollback"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// kinds maps wire numbers to message types. A number is never reused. Unknown kinds are skipped, so a
// later version may add more.
var kinds = [...]kind{
	1:  newDataKind[replica.Request](),
	2:  newDataKind[replica.Reply](),
	3:  newDataKind[replica.Append](),
	4:  newDataKind[replica.Ack](),
	5:  newDataKind[replica.ScanResponse](),
	6:  newDataKind[replica.Release](),
	7:  newDataKind[rollback.Checkpoint](), // must stay ordered with the data messages that it precedes
	8:  newControlKind[replica.LeaseRequest](),
	9:  newControlKind[replica.LeaseResponse](),
	10: newControlKind[replica.LeaseRevocation](),
	11: newControlKind[health.Ping](),
	12: newControlKind[health.Nack](),
	13: newControlKind[rollback.LastSeenCheckpoint](),
	14: newControlKind[view.Digest](),
	// 15 is relayKind.
	16: newControlKind[view.Prepare](),
	17: newControlKind[view.Accept](),
	18: newControlKind[view.VoteResponse](),
	19: newControlKind[view.Update](),
	20: newControlKind[view.UpdateAck](),
	21: newControlKind[locator.Query](),
	22: newKind(stabilizeFields, false),
	23: newKind(neighborsFields, false),
	24: newKind(findSuccessorRequestFields, false),
	25: newKind(findSuccessorResponseFields, false),
	26: newControlKind[convergence.Report](),
	27: newControlKind[balancer.PredecessorLists](),
	28: newControlKind[balancer.Load](),
	29: newControlKind[balancer.NeighborhoodRequest](),
	30: newControlKind[balancer.NeighborhoodResponse](),
	31: newControlKind[view.Broadcast](),
	32: newControlKind[rollback.ControlCheckpoint](),
	33: newControlKind[reconciler.UsageRequest](),
	34: newControlKind[reconciler.UsageResponse](),
	35: newControlKind[recovery.StateRequest](),
	36: newControlKind[recovery.State](),
	37: newControlKind[recovery.InstallRequest](),
	38: newControlKind[recovery.InstallResponse](),
	39: newControlKind[recovery.RemovalNotice](),
	40: newControlKind[missing.Update](),
	41: newControlKind[replica.Heartbeat](),
	42: newDataKind[replica.ReleaseVotes](),
	43: newDataKind[replica.ReleaseReservations](), // must not overtake the requests of its holder
}

const (
	relayKind = 15
	// defaultSizeBytes is the size estimate for a message without a Size method.
	defaultSizeBytes = 256
)

type kind struct {
	new    func() any
	fields func(message any, c *codec.Coder)
	isData bool
}

type message[T any] interface {
	*T
	codec.Message
}

func newKind[T any](fields func(*T, *codec.Coder), isData bool) kind {
	return kind{func() any { return new(T) }, func(m any, c *codec.Coder) { fields(m.(*T), c) }, isData}
}

func newControlKind[T any, M message[T]]() kind { return newKind(callFields[T, M], false) }
func newDataKind[T any, M message[T]]() kind    { return newKind(callFields[T, M], true) }

func callFields[T any, M message[T]](m *T, c *codec.Coder) { M(m).Fields(c) }

var kindNumbers = func() map[reflect.Type]int {
	numbers := map[reflect.Type]int{}
	for number, k := range kinds {
		if k.new != nil {
			numbers[reflect.TypeOf(k.new())] = number
		}
	}
	return numbers
}()

// EstimateSize returns the approximate encoded size of message, and whether it is a data message
// (potentially large or frequent). Data messages use a separate link, so that they never delay pings.
func EstimateSize(message any) (size int, isData bool) {
	if relay, ok := message.(*health.Relay); ok {
		message = relay.Message
	}
	size = defaultSizeBytes
	if sized, ok := message.(interface{ Size() int }); ok {
		size = sized.Size()
	}
	return size, kinds[kindNumbers[reflect.TypeOf(message)]].isData
}

// A Contact is a peer's address record.
type Contact struct {
	Peer  keyspace.PeerID
	Seq   int64
	Addrs [][]byte
}

// Fields lists the fields for the codec.
func (t *Contact) Fields(c *codec.Coder) {
	c.String(1, &t.Peer)
	c.Uint(2, &t.Seq)
	c.List(3, &t.Addrs, func(addr *[]byte, c *codec.Coder) { c.Bytes(1, addr) })
}

// A Frame is a batch of messages from one sender.
type Frame struct {
	Ring     uint64
	Store    uint64 // of the sender; zero for a client
	Messages []any
	// Contacts has the addresses of the peers that Messages reference, so that the receiver can dial them.
	// When encoding, it is filled from LookupContact, if not nil.
	Contacts      []Contact
	LookupContact func(keyspace.PeerID) (Contact, bool)

	mentioned map[keyspace.PeerID]bool
}

// Fields lists the fields for the codec.
func (f *Frame) Fields(c *codec.Coder) {
	c.Uint(1, &f.Ring)
	c.Uint(2, &f.Store)
	if f.LookupContact != nil {
		c.Mention = f.addContact
	}
	c.List(3, &f.Messages, func(m *any, c *codec.Coder) {
		if relay, ok := (*m).(*health.Relay); ok || c.Decoding() && c.Peek() == relayKind {
			*m = relayFields(relay, c)
		} else {
			messageFields(m, c)
		}
	})
	if c.Decoding() {
		f.Messages = slices.DeleteFunc(f.Messages, func(m any) bool { return m == nil })
	}
	c.List(4, &f.Contacts, (*Contact).Fields)
}

func (f *Frame) addContact(peer keyspace.PeerID) {
	if f.mentioned == nil {
		f.mentioned = map[keyspace.PeerID]bool{}
	}
	if !f.mentioned[peer] {
		f.mentioned[peer] = true
		if contact, ok := f.LookupContact(peer); ok {
			f.Contacts = append(f.Contacts, contact)
		}
	}
}

// messageFields codes any message but a relay, so relays cannot nest.
func messageFields(m *any, c *codec.Coder) {
	var number int
	if c.Decoding() {
		number = c.Peek()
		if number <= 0 || number >= len(kinds) || kinds[number].new == nil {
			return
		}
		*m = kinds[number].new()
	} else {
		number = kindNumbers[reflect.TypeOf(*m)]
	}
	c.Group(number, func() { kinds[number].fields(*m, c) })
}

func relayFields(r *health.Relay, c *codec.Coder) any {
	if r == nil {
		r = new(health.Relay)
	}
	c.Group(relayKind, func() {
		c.Peer(1, &r.From)
		c.Uint(2, &r.Store)
		c.Peer(3, &r.To)
		c.Group(4, func() { messageFields(&r.Message, c) })
		c.Require(r.From != "" && r.To != "", "Relay.From or Relay.To is empty")
	})
	if r.Message == nil {
		return nil
	}
	return r
}
