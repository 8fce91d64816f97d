package view

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

func TestBroadcastStopsAtRetransmitLimit(t *testing.T) {
	a, _ := startVoter(t)
	next := ArcView{firstHalf, parseView(2, "ab//abc")}
	a.gossip.HandleLearned(Learned{next, true})
	for i := range retransmitLimit {
		if m := a.gossip.TakeBroadcast(); !reflect.DeepEqual(m, &Broadcast{[]ArcView{next}}) {
			t.Fatalf("broadcast %d = %v, expected %v", i, m, next)
		}
	}
	if m := a.gossip.TakeBroadcast(); m != nil {
		t.Errorf("broadcast after retransmitLimit = %v, expected nil", m)
	}
}

func TestBroadcastOmitsNewTransientAndSupersededViews(t *testing.T) {
	for name, learned := range map[string]Learned{
		"replaces no view": {ArcView{secondHalf, parseView(2, "ab//abc")}, false},
		"has learners":     {ArcView{secondHalf, parseView(2, "ab/d/abc")}, true},
		"is superseded":    {ArcView{firstHalf, parseView(2, "ab//abc")}, true},
	} {
		a, _ := startVoter(t)
		a.Learn(ArcView{firstHalf, parseView(3, "ac//abc")})
		a.gossip.HandleLearned(learned)
		if m := a.gossip.TakeBroadcast(); m != nil {
			t.Errorf("a view that %s is broadcast: %v", name, m)
		}
	}
}

func TestBroadcastQueueDropsOldest(t *testing.T) {
	a, _ := startVoter(t)
	for i := range uint64(maxBroadcasts + 1) {
		a.gossip.HandleLearned(Learned{ArcView{firstHalf, parseView(2+i, "ab//abc")}, true})
	}
	if views := a.gossip.TakeBroadcast().ArcViews; len(views) != maxBroadcasts || views[0].View.Epoch != 3 {
		t.Errorf("%d views from epoch %d, expected %d from epoch 3", len(views), views[0].View.Epoch, maxBroadcasts)
	}
}

func TestBroadcastUpdatesCacheEntriesAndAddsNone(t *testing.T) {
	loop := fakehost.New("a", 1).Loop
	table := NewTable(loop, newReplicaID('a'), nil)
	table.Learn(ArcView{firstHalf, parseView(1, "xy//xyz")})
	NewGossip(loop, table).HandleBroadcast(&Broadcast{[]ArcView{{firstHalf, parseView(2, "yz//xyz")}, {secondHalf, parseView(2, "xz//xyz")}}})
	if cached, uncached := table.Known(firstHalf.To), table.Known(secondHalf.To); cached.Epoch != 2 || uncached != nil {
		t.Errorf("Known = %v and %v, expected epoch 2 and nil", cached, uncached)
	}
}

func TestDigestMismatchExchangesViewsInBothDirections(t *testing.T) {
	c := newCluster(t, 1, "abc//abc")
	a, b := c.voter("a"), c.voter("b")
	a.gossip.HandleDigest(b.Self, b.gossip.Digest(a.Self))
	a.expectSent[Update]("b")

	knownToA, knownToB := ArcView{firstHalf, parseView(2, "ab//abc")}, ArcView{secondHalf, parseView(3, "ba//abc")}
	a.Learn(knownToA)
	b.Learn(knownToB)
	a.gossip.HandleDigest(b.Self, b.gossip.Digest(a.Self))
	c.deliverAll("ab", nil)
	if !a.IsCurrent(knownToB) || !b.IsCurrent(knownToA) || *a.gossip.Digest(b.Self) != *b.gossip.Digest(a.Self) {
		t.Errorf("a has %v and b has %v, expected equal views and digests", a.LocalArcs(), b.LocalArcs())
	}
}

func TestUpdateIsAcknowledgedOnlyAfterSync(t *testing.T) {
	a, _ := startVoter(t)
	a.gossip.HandleUpdate(replicaB, &Update{ArcViews: []ArcView{{firstHalf, parseView(2, "ab//abc")}}, Delivery: 9})
	a.expectSent[UpdateAck]("b")
	a.host.CompleteCommit()
	a.expectSent("b", UpdateAck{9})
}

func TestDeliverWaitsForHolderLiveDataReplicasAndMajority(t *testing.T) {
	const timeout = time.Second
	for name, test := range map[string]struct {
		acked, down string
		delivered   bool
	}{
		"all conditions hold":  {"bcde", "", true},
		"a holder is down":     {"bdef", "c", true},
		"a learner has no ack": {"bcefg", "", false},
		"every holder is down": {"defg", "bc", false},
		"a minority of voters": {"bcd", "", false},
		"duplicate acks":       {"bcdbc", "", false},
	} {
		a, _ := startVoter(t)
		var results [][]ArcView
		isDown := func(m ReplicaID) bool { return slices.Contains(parseReplicas(test.down), m) }
		a.gossip.Deliver([]ArcView{{keyspace.Arc{}, parseView(2, "bc/d/bcefg")}}, isDown, timeout, func(missed []ArcView) { results = append(results, missed) })
		for _, m := range parseReplicas(test.acked) {
			for _, e := range a.host.Sent {
				if e.To == m.Peer {
					a.gossip.HandleUpdateAck(m, &UpdateAck{e.Message.(*Update).Delivery})
				}
			}
		}
		if doneEarly := len(results) > 0; doneEarly != test.delivered {
			t.Errorf("%s: done before the timeout = %v, expected %v", name, doneEarly, test.delivered)
		}
		a.host.Advance(timeout)
		if len(results) != 1 || (len(results[0]) == 0) != test.delivered {
			t.Errorf("%s: missed views of each done call = %v, expected one call with delivered = %v", name, results, test.delivered)
		}
	}
}
