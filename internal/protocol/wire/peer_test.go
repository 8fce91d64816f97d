package wire

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/memstore"
)

const (
	stepDuration = 5 * time.Millisecond
	// Far more frames than three peers legitimately send in one step.
	maxFramesPerStep = 10_000
)

var peerIDs = []keyspace.PeerID{"client", "a", "b", "c"}

// A cluster is real peers and a client that exchange encoded frames. It is deterministic, so the IDs
// in a frame captured from one cluster are valid in the next.
type cluster struct {
	t        testing.TB
	now      eventloop.Time
	hosts    []*host
	inFlight []packet
	// intercept, if not nil, may change a frame before it is received.
	intercept  func(*packet)
	callCount  int
	replyCount int
}

type packet struct {
	from, to keyspace.PeerID
	data     []byte
}

// A host is the network and the disk of one peer or client.
type host struct {
	*cluster
	id          keyspace.PeerID
	core        *peer.Core
	completions []func()
	store       *memstore.Store
}

func (h *host) Transmit(to keyspace.PeerID, message any) {
	data := codec.Append(nil, &Frame{Store: h.core.Client().Table.Self.Store, Messages: []any{message}})
	h.inFlight = append(h.inFlight, packet{h.id, to, data})
}

func (*host) Notify(eventloop.Notification) {}
func (*host) Redial(keyspace.PeerID)        {}

func (*host) Resolve(string, func([]bootstrap.Endpoint, error))           {}
func (*host) SendHello(string, bootstrap.Hello, func(bootstrap.Response)) {}
func (*host) Addresses(keyspace.PeerID) []string                          { return nil }

func (h *host) Commit(batch *store.Batch, done func()) {
	_ = h.store.Commit(batch) // it cannot fail
	h.completions = append(h.completions, done)
}

func (h *host) Read(work func(store.Reader) error, done func()) {
	_ = work(h.store) // it cannot fail
	h.completions = append(h.completions, done)
}

func (h *host) Peek(point keyspace.Point, key string) (store.Entry, bool, bool) {
	return h.store.Peek(point, key)
}

func (h *host) step(event peer.Event) {
	at, hasTimer := h.core.Step(h.now, event)
	if hasTimer && at < h.now.Mono-stepDuration {
		h.t.Fatalf("%s has set a timer in the past, on which Tick may spin", string(h.id))
	}
	for len(h.completions) > 0 {
		done := h.completions[0]
		h.completions = h.completions[1:]
		h.step(peer.Completion(done))
	}
}

// startPeer has "a" found the ring, and the others join it.
func (h *host) startPeer(id keyspace.PeerID, seed uint64) {
	h.id, h.core, h.completions = id, peer.NewCore(id, rand.New(rand.NewPCG(seed, 0)), h, h.now), nil
	membership, err := peer.LoadMembership(h.store)
	if err != nil {
		h.t.Fatal(err)
	}
	config := peer.Config{Store: h.store, Membership: membership, VNodes: 2, Weight: 1, MaxLoad: 1.25}
	config.Bootstrap = bootstrap.Config{Saved: membership.RingInfo(false), DefaultCopies: 3}
	if id != "a" {
		config.Known, config.Bootstrap.Saved = []keyspace.PeerID{"a"}, bootstrap.RingInfo{ID: 1, Copies: 3}
	}
	h.step(peer.Join{Config: config})
	if h.core.Peer() == nil {
		h.t.Fatalf("%s cannot start", string(id))
	}
}

func newCluster(t testing.TB, intercept func(*packet)) *cluster {
	c := &cluster{t: t, now: eventloop.Time{Wall: 1e18}, intercept: intercept}
	client := &host{cluster: c, id: peerIDs[0]}
	client.core = peer.NewCore(client.id, rand.New(rand.NewPCG(0, 0)), client, c.now)
	client.step(peer.Connect{})
	client.step(peer.SetSeeds{Peers: peerIDs[1:2]})
	c.hosts = []*host{client}
	for i, id := range peerIDs[1:] {
		h := &host{cluster: c, store: memstore.New(0)}
		c.hosts = append(c.hosts, h)
		h.startPeer(id, uint64(i+1))
		c.run(300 * time.Millisecond)
	}
	return c
}

func (c *cluster) deliver(p packet) {
	frame, err := decode(p.data)
	if i := slices.Index(peerIDs, p.to); err == nil && i >= 0 && i < len(c.hosts) {
		c.hosts[i].step(&peer.Receive{From: view.ReplicaID{Peer: p.from, Store: frame.Store}, Messages: frame.Messages})
	}
}

func (c *cluster) run(d time.Duration) {
	for ; d > 0; d -= stepDuration {
		c.now = c.now.Add(stepDuration)
		packets := c.inFlight
		c.inFlight = nil
		if len(packets) > maxFramesPerStep {
			c.t.Fatalf("%d frames in one step", len(packets))
		}
		for _, p := range packets {
			if c.intercept != nil {
				c.intercept(&p)
			}
			c.deliver(p)
		}
		for _, h := range c.hosts {
			h.step(peer.Tick{})
		}
		if c.now.Mono%(4*stepDuration) == 0 {
			c.startCall()
		}
		if c.now.Mono%(60*stepDuration) == 0 {
			c.startTxn(c.hosts[0], 0)
			c.startTxn(c.hosts[1], 1)
		}
	}
}

// startTxn increments the keys firstKey and firstKey+1 atomically.
func (c *cluster) startTxn(h *host, firstKey int) {
	c.callCount++
	call := &txn.Call{Deadline: c.now.Mono + time.Second, Done: func(outcome txn.Outcome) {
		if outcome == txn.OutcomeOK {
			c.replyCount++
		}
	}}
	for i := range 2 {
		key := fmt.Sprint("txn", firstKey+i)
		call.Participants = append(call.Participants, txn.Participant{
			Key: key, Point: keyspace.PointOf(key), Commands: command.NewList(command.Command{Kind: command.KindIncrement, Number: 1}),
		})
	}
	h.step(peer.StartTxn{Call: call})
}

func (c *cluster) startCall() {
	c.callCount++
	requests := []struct {
		op   replica.Op
		kind command.Kind
	}{
		{replica.OpWrite, command.KindPut}, {op: replica.OpGet}, {replica.OpWrite, command.KindIncrement}, {op: replica.OpScan},
		{op: replica.OpGetStale}, {replica.OpWrite, command.KindDelete}, {replica.OpWrite, command.KindSetRange},
	}
	key, h, request := fmt.Sprint(c.callCount%5), c.hosts[c.callCount%len(c.hosts)], requests[c.callCount%len(requests)]
	h.step(&peer.StartCalls{Calls: []*router.Call{{
		Request:  replica.Request{Op: request.op, Point: keyspace.PointOf(key), Key: key, Commands: command.NewList(command.Command{Kind: request.kind, Value: []byte("1")})},
		Deadline: c.now.Mono + time.Second,
		Done: func(reply *replica.Reply) {
			if reply.Status.IsFinal() {
				c.replyCount++
			}
		},
	}}})
}

// restart restarts all peers, which also verifies that they can load their persisted state.
func (c *cluster) restart() {
	for i, h := range c.hosts[1:] {
		h.startPeer(h.id, uint64(100+i))
	}
	c.run(300 * time.Millisecond)
}

// The other tests here would pass on peers that did nothing.
func TestPeersServeThroughFrames(t *testing.T) {
	c := newCluster(t, func(p *packet) {
		if _, err := decode(p.data); err != nil {
			t.Fatalf("a real frame is rejected: %v", err)
		}
	})
	c.run(time.Second)
	if c.replyCount < c.callCount-3 {
		t.Errorf("%d of %d calls were answered", c.replyCount, c.callCount)
	}
	for _, h := range c.hosts {
		if v := h.core.Client().Table.Known(keyspace.PointOf("0")); v == nil || len(v.Holders) != 3 {
			t.Errorf("%s knows %v", string(h.id), v)
		}
	}
}

func FuzzPeer(f *testing.F) {
	seen := map[reflect.Type]bool{}
	var seeds []packet
	newCluster(f, func(p *packet) { seeds = append(seeds, *p) }).run(time.Second)
	// Use the last frame of each kind, which best matches the cluster state at delivery.
	for _, p := range slices.Backward(seeds) {
		if frame, err := decode(p.data); err == nil && !seen[reflect.TypeOf(frame.Messages[0])] {
			seen[reflect.TypeOf(frame.Messages[0])] = true
			f.Add(uint8(slices.Index(peerIDs, p.from)), uint8(slices.Index(peerIDs, p.to)), p.data)
		}
	}
	f.Fuzz(func(t *testing.T, from, to uint8, data []byte) {
		p := packet{peerIDs[int(from)%len(peerIDs)], peerIDs[int(to)%len(peerIDs)], data}
		if _, err := decode(data); err != nil || p.from == p.to {
			return
		}
		c := newCluster(t, nil)
		c.deliver(p)
		c.run(300 * time.Millisecond)
		c.restart()
	})
}
