package replica

import (
	"slices"
	"testing"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/internal/testutil/fakepeer"
	"github.com/rondo/rondo/keyspace"
)

const (
	clientID        = "client"
	clientSessionID = 7
)

// A cluster has the replicas a to d, without routers or reconcilers. The test sends requests and sets views.
type cluster struct {
	fakehost.Network
	t          *testing.T
	a, b, c, d *testPeer
	peers      []*testPeer
	lastSeq    uint64
}

type testPeer struct {
	*fakepeer.Peer
	*Replica
	t *testing.T
}

// newCluster returns a cluster without a view.
func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t}
	for _, id := range []keyspace.PeerID{"a", "b", "c", "d"} {
		c.peers = append(c.peers, newTestPeer(t, c.AddHost(id)))
	}
	c.a, c.b, c.c, c.d = c.peers[0], c.peers[1], c.peers[2], c.peers[3]
	return c
}

// startCluster returns a cluster with roles in epoch 1.
func startCluster(t *testing.T, roles string) *cluster {
	c := newCluster(t)
	c.setView(1, roles, c.peers...)
	return c
}

func newTestPeer(t *testing.T, host *fakehost.Host) *testPeer {
	p := &testPeer{Peer: fakepeer.New(t, host, "abcd"), t: t}
	p.openReplica()
	return p
}

func (p *testPeer) restart() {
	p.Restart()
	p.openReplica()
}

func (p *testPeer) openReplica() {
	var err error
	p.Replica, err = New(Dependencies{Loop: p.Loop, Table: p.Table, Health: p.Health, History: p.History, Copies: 3, MinCopies: 2}, p.Records(PagePrefix))
	if err != nil {
		p.t.Fatal(err)
	}
	p.OnReceive, p.OnInvalidate = p.receive, p.Replica.Invalidate
	p.OnNotify = func(notification eventloop.Notification) {
		if change, ok := notification.(health.PeerChanged); ok {
			p.HandlePeerChanged(change)
		}
	}
	p.Open()
}

func (p *testPeer) receive(sender keyspace.PeerID, message any) {
	from := fakepeer.ReplicaID(sender)
	switch m := message.(type) {
	case *Request:
		p.HandleRequest(sender, m)
	case *Append:
		p.Follower.HandleAppend(from, m)
	case *Ack:
		p.Owner.HandleAck(from, m)
	case *ScanResponse:
		p.Owner.HandleScanResponse(from, m)
	case *Release:
		p.HandleRelease(m)
	case *Heartbeat:
		p.HandleHeartbeat(m)
	case *ReleaseVotes:
		p.HandleReleaseVotes(m)
	case *ReleaseReservations:
		p.Owner.HandleReleaseReservations(m)
	case *LeaseRequest:
		p.Grants.HandleLeaseRequest(from, m)
	case *LeaseResponse:
		p.Leases.HandleLeaseResponse(from, m)
	case *LeaseRevocation:
		p.HandleLeaseRevocation(from, m)
	}
	p.EndStep()
}

// expectStored checks the durable value of key. An empty expected value means that the key is absent.
func (p *testPeer) expectStored(key, expected string) {
	p.t.Helper()
	if entry, _, _ := p.Store.Peek(keyspace.PointOf(key), key); string(entry.Value) != expected {
		p.t.Fatalf("%s stores %q = %q, expected %q", string(p.Loop.Self), key, entry.Value, expected)
	}
}

func (p *testPeer) expectBacklog(expected Backlog) {
	p.t.Helper()
	if actual := p.Backlog(); actual != expected {
		p.t.Fatalf("Backlog of %s = %+v, expected %+v", string(p.Loop.Self), actual, expected)
	}
}

// setView has peers learn a view of the whole ring.
func (c *cluster) setView(epoch uint64, roles string, peers ...*testPeer) view.ArcView {
	arcView := view.ArcView{View: fakepeer.ParseView(epoch, roles)}
	for _, p := range peers {
		p.Table.Learn(arcView)
	}
	c.Run()
	return arcView
}

// send delivers request to p. Unless they are set, it uses the next Seq, and the epoch and boot ID of p.
func (c *cluster) send(p *testPeer, request Request) *Request {
	c.lastSeq++
	request.Session, request.Point = clientSessionID, keyspace.PointOf(request.Key)
	if request.Seq == 0 {
		request.Seq = c.lastSeq
	}
	if request.Epoch == 0 {
		request.Epoch = view.EpochOf(p.Table.Known(request.Point))
	}
	if request.BootID == 0 {
		request.BootID = p.Health.BootID(p.Loop.Self)
	}
	p.receive(clientID, &request)
	c.Run()
	return &request
}

var deleteCommand = command.Command{Kind: command.KindDelete}

func newPut(value string) command.Command {
	return command.Command{Kind: command.KindPut, Value: []byte(value), Expiry: command.Expiry{Mode: command.ExpiryNever}}
}

func newIncrement(delta int64) command.Command {
	return command.Command{Kind: command.KindIncrement, Number: delta}
}

func newWrite(key string, first command.Command, rest ...command.Command) Request {
	return Request{Op: OpWrite, Key: key, Commands: command.NewList(first, rest...)}
}

func (c *cluster) put(p *testPeer, key, value string) *Request {
	return c.send(p, newWrite(key, newPut(value)))
}

func (c *cluster) getKey(p *testPeer) { c.send(p, Request{Op: OpGet, Key: "key"}) }

func (c *cluster) queryOutcome(p *testPeer, write *Request) {
	c.send(p, Request{Op: OpQueryOutcome, Key: write.Key, QueriedSeq: write.Seq})
}

// commitValue writes key at a, and waits until no data replica has a dirty flag.
func (c *cluster) commitValue(key, value string) {
	c.t.Helper()
	c.put(c.a, key, value)
	c.expectReplies(StatusOK)
	c.Advance(lazyCommitIndexDelay)
}

// expectReplies requires the replies since its last call to have the expected statuses, and returns them.
func (c *cluster) expectReplies(expected ...Status) []*Reply {
	c.t.Helper()
	c.Run()
	replies := c.Sent.Take[*Reply](clientID)
	var actual []Status
	for _, reply := range replies {
		actual = append(actual, reply.Status)
	}
	if !slices.Equal(actual, expected) {
		c.t.Fatalf("reply statuses = %v, expected %v", actual, expected)
	}
	return replies
}

func (c *cluster) expectValue(expected string) {
	c.t.Helper()
	if value := c.expectReplies(StatusOK)[0].Results.First.Value; string(value) != expected {
		c.t.Fatalf("Result.Value = %q, expected %q", value, expected)
	}
}

// expectAbsent requires one reply, to a get of an absent key, and returns its result.
func (c *cluster) expectAbsent() *command.Result {
	c.t.Helper()
	result := &c.expectReplies(StatusOK)[0].Results.First
	if result.Status != command.StatusNotFound {
		c.t.Fatalf("result = %+v, expected StatusNotFound", result)
	}
	return result
}
