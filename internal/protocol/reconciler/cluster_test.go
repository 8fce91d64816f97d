package reconciler

import (
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/locator"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/internal/testutil/fakepeer"
	"github.com/rondo/rondo/keyspace"
)

// testArc ends at the position of a, which b to e follow in order. No other arc has a view.
var testArc = keyspace.Arc{From: keyspace.Point{5}, To: keyspace.Point{1}}

// A cluster runs Chord, Paxos and a reconciler on each peer. It is their Replication.
type cluster struct {
	fakehost.Network
	t     *testing.T
	peers []*testPeer

	isCopied      bool
	rejectedEpoch uint64
}

func (c *cluster) NeedsEpoch(arcView view.ArcView) bool { return arcView.View.Epoch == c.rejectedEpoch }
func (c *cluster) IsCopied(view.ArcView) bool           { return c.isCopied }
func (*cluster) HasRecentRequests() bool                { return false }
func (*cluster) ListIntentPoints() []keyspace.Point     { return nil }
func (*cluster) DeleteIntents(keyspace.Arc)             {}

type testPeer struct {
	*Reconciler
	fake     *fakepeer.Peer
	acceptor *view.Acceptor
}

// newCluster returns a converged ring, in which testArc has roles in epoch 1. The reconcilers are not open.
func newCluster(t *testing.T, roles string) *cluster {
	const ids = "abcde"
	c := &cluster{t: t}
	for i, id := range ids {
		fake := fakepeer.New(t, c.AddHost(keyspace.PeerID(id)), ids)
		fake.StartRing(keyspace.Point{byte(i + 1)})
		l, table := fake.Loop, fake.Table
		p := &testPeer{fake: fake, acceptor: view.NewAcceptor(l, table), Reconciler: New(Dependencies{
			Loop: l, Table: table, Health: fake.Health, Ring: fake.Ring, History: fake.History, Log: zerolog.Nop(),
			Proposer: view.NewProposer(l, table), Gossip: view.NewGossip(l, table), Locator: locator.New(l, table, fake.Health, fake.Ring),
			Replication: c, Copies: 3, MinCopies: 2,
		})}
		fake.OnReceive, fake.OnNotify = p.receive, func(n eventloop.Notification) { c.notify(p, n) }
		c.peers = append(c.peers, p)
		if i > 0 {
			fake.JoinRing("a")
		}
		table.Learn(view.ArcView{Arc: testArc, View: fakepeer.ParseView(1, roles)})
		c.Run()
	}
	c.Advance(5 * time.Second)
	return c
}

// startCluster returns open reconcilers whose view matches the ring.
func startCluster(t *testing.T) *cluster {
	c := newCluster(t, "abc//abcde")
	for _, p := range c.peers {
		p.Open()
	}
	c.Run()
	return c
}

func (c *cluster) peer(id keyspace.PeerID) *testPeer { return c.peers[id[0]-'a'] }

func (p *testPeer) receive(sender keyspace.PeerID, message any) {
	from := fakepeer.ReplicaID(sender)
	switch m := message.(type) {
	case chord.Message:
		p.Ring.Handle(sender, m)
	case *view.Prepare:
		p.acceptor.HandlePrepare(from, m)
	case *view.Accept:
		p.acceptor.HandleAccept(from, m)
	case *view.VoteResponse:
		p.Proposer.HandleVoteResponse(from, m)
	case *view.Update:
		p.Gossip.HandleUpdate(from, m)
	case *view.UpdateAck:
		p.Gossip.HandleUpdateAck(from, m)
	}
}

func (c *cluster) notify(p *testPeer, notification eventloop.Notification) {
	switch n := notification.(type) {
	case view.Changed:
		p.HandleViewChanged(n.Arc)
	case fakepeer.RingChanged:
		p.HandleRingChanged()
	case health.PeerChanged:
		if n.Peer == p.Loop.Self {
			c.announceState(n.Peer, n.State)
		} else if n.State == health.StateSuspected {
			p.Ring.Suspect(n.Peer)
		}
		p.HandlePeerChanged(n.Peer)
	}
}

func (c *cluster) announceState(id keyspace.PeerID, state health.State) {
	for _, p := range c.peers {
		if p.Loop.Self != id {
			p.fake.SetPeerState(id, state)
		}
	}
}

// failPeers disconnects the peers in ids, and has the others suspect them.
func (c *cluster) failPeers(ids string) {
	c.Hold = func(e fakehost.Envelope) bool { return strings.ContainsAny(string(e.From+e.To), ids) }
	for _, id := range ids {
		c.announceState(keyspace.PeerID(id), health.StateSuspected)
	}
}

// expectView checks the view of testArc at a peer.
func (c *cluster) expectView(at keyspace.PeerID, epoch uint64, roles string) {
	c.t.Helper()
	if v := c.peer(at).Table.Known(testArc.To); v.Epoch != epoch || fakepeer.FormatRoles(v) != roles {
		c.t.Fatalf("view at %s = %s in epoch %d, expected %s in epoch %d", string(at), fakepeer.FormatRoles(v), v.Epoch, roles, epoch)
	}
}
