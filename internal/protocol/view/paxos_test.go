package view

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

var (
	firstHalf  = keyspace.Arc{To: keyspace.Point{0x80}}
	secondHalf = keyspace.Arc{From: firstHalf.To}
)

// A cluster is the voters of one view. The test delivers each message and completes each sync.
type cluster struct {
	t       *testing.T
	random  *rand.Rand
	base    *View
	voters  []*voter
	queue   fakehost.Messages
	decided keyspace.Map[*View]
}

type voter struct {
	*Table
	host                *fakehost.Host
	cluster             *cluster
	acceptor            *Acceptor
	proposer            *Proposer
	gossip              *Gossip
	skipsAgreementCheck bool // the test learns views that were never proposed, until the next start
}

func newCluster(t *testing.T, seed uint64, base string) *cluster {
	c := &cluster{t: t, random: rand.New(rand.NewPCG(seed, 0)), base: parseView(1, base)}
	for _, m := range c.base.Voters {
		v := c.newVoter(m.Peer)
		c.voters = append(c.voters, v)
		v.restart()
	}
	return c
}

func (c *cluster) newVoter(id keyspace.PeerID) *voter {
	v := &voter{cluster: c, host: fakehost.New(id, c.random.Uint64())}
	v.host.HoldCommits = true
	return v
}

// restart discards the unsynced state of v, and loads the rest from its store.
func (v *voter) restart() {
	v.host.Crash()
	l := v.host.Loop
	v.Table, v.skipsAgreementCheck = NewTable(l, ReplicaID{Peer: l.Self, Store: 1}, v), false
	v.acceptor, v.proposer, v.gossip = NewAcceptor(l, v.Table), NewProposer(l, v.Table), NewGossip(l, v.Table)
	if err := v.Load(v.host.Records(RecordPrefix)); err != nil {
		v.cluster.t.Fatal(err)
	}
	v.Learn(ArcView{View: v.cluster.base})
}

func (c *cluster) checkAgreement(arc keyspace.Arc, v *View) {
	if v.Equal(c.base) {
		return
	}
	for _, other := range c.decided.In(arc) {
		if other != nil && !other.Equal(v) {
			c.t.Fatalf("both %s and %s were decided for %v", formatRoles(other), formatRoles(v), arc)
		}
	}
	c.decided.Set(arc, v)
}

func (v *voter) Invalidate(arc keyspace.Arc, _ *View) {
	if !v.skipsAgreementCheck {
		v.cluster.checkAgreement(arc, v.Local().At(arc.To))
	}
}

// sync makes every change of v durable.
func (v *voter) sync() {
	v.loop.Disk.Sync(func() {})
	for v.host.EndStep(); v.host.IsCommitting(); {
		v.host.CompleteCommit()
	}
}

// collectSent moves the messages that the voters have sent to the queue, and returns its length.
func (c *cluster) collectSent() int {
	for _, v := range c.voters {
		c.queue, v.host.Sent = append(c.queue, v.host.Sent...), nil
	}
	return len(c.queue)
}

func (c *cluster) voter(id keyspace.PeerID) *voter {
	return c.voters[slices.Index(PeerIDs(c.base.Voters), id)]
}

func (c *cluster) deliver(e fakehost.Envelope) {
	v, from := c.voter(e.To), ReplicaID{Peer: e.From, Store: 1}
	switch m := e.Message.(type) {
	case *Prepare:
		v.acceptor.HandlePrepare(from, m)
	case *Accept:
		v.acceptor.HandleAccept(from, m)
	case *VoteResponse:
		v.proposer.HandleVoteResponse(from, m)
	case *Update:
		v.gossip.HandleUpdate(from, m)
	}
	v.host.EndStep()
}

// deliverAll drains the queue. It drops messages that are not addressed to peers, or for which drop is true.
func (c *cluster) deliverAll(peers string, drop func(message any) bool) {
	for c.collectSent() > 0 {
		e := c.queue[0]
		c.queue = c.queue[1:]
		if strings.Contains(peers, string(e.To)) && (drop == nil || !drop(e.Message)) {
			c.deliver(e)
			c.voter(e.To).sync()
		}
	}
}

// propose returns the slice to which the outcomes are appended.
func (c *cluster) propose(by keyspace.PeerID, arc keyspace.Arc, next string) *[]bool {
	outcomes := new([]bool)
	c.voter(by).proposer.Propose(ArcView{arc, c.base}, parseView(2, next), time.Second, func(decided bool) { *outcomes = append(*outcomes, decided) })
	return outcomes
}

func isAcceptance(message any) bool {
	voted, ok := message.(*VoteResponse)
	return ok && voted.Accepted
}

func TestMajorityDecides(t *testing.T) {
	c := newCluster(t, 1, "abc//abcde")
	outcomes := c.propose("a", firstHalf, "a/d/ade")
	c.deliverAll("ade", nil)
	if !slices.Equal(*outcomes, []bool{true}) {
		t.Errorf("outcomes = %v, expected [true]", *outcomes)
	}
	if local := c.voter("e").Local(); formatRoles(local.At(firstHalf.To)) != "a/d/ade" || !local.At(secondHalf.To).Equal(c.base) {
		t.Errorf("a voter has %v", local.Select(keyspace.Arc{}, Any))
	}
}

func TestProposalTimesOutWithoutRequiredPromises(t *testing.T) {
	for name, p := range map[string]struct{ next, alive string }{
		"a majority of voters":     {"ab//ab", "ab"},
		"a majority of new voters": {"abc//abc", "ade"},
		"a new holder":             {"b//bde", "ade"},
	} {
		c := newCluster(t, 1, "abc//abcde")
		outcomes, a := c.propose("a", firstHalf, p.next), c.voter("a")
		c.deliverAll(p.alive, nil)
		a.host.Advance(time.Second)
		if !slices.Equal(*outcomes, []bool{false}) || a.proposer.IsProposing(firstHalf) {
			t.Errorf("without %s: outcomes %v", name, *outcomes)
		}
	}
}

func TestChosenViewSurvivesProposerFailureAndRestart(t *testing.T) {
	c := newCluster(t, 1, "abc//abc")
	c.propose("a", firstHalf, "ab//abc")
	c.deliverAll("ab", isAcceptance)
	c.voter("b").restart()
	// The first ballot may be rejected, which raises the proposer's round.
	for range 2 {
		c.propose("c", keyspace.Arc{}, "cb//cba")
		c.deliverAll("bc", nil)
	}
	if first, second := formatRoles(c.decided.At(firstHalf.To)), formatRoles(c.decided.At(secondHalf.To)); first != "ab//abc" || second != "cb//cba" {
		t.Errorf("decided %s where a view was chosen, and %s elsewhere", first, second)
	}
}

func TestHighestVoteWinsWhicheverPromiseComesFirst(t *testing.T) {
	for _, order := range []string{"ab", "ba"} {
		c := newCluster(t, 1, "abc//abc")
		early, late := order[:1], order[1:]
		proposeInRound := func(round uint64, by string) {
			c.voter(keyspace.PeerID(by)).proposer.round = round
			c.propose(keyspace.PeerID(by), firstHalf, by+"//abc")
		}
		// The early proposer gets its promises, and then only its own vote.
		proposeInRound(1, early)
		var accept any
		c.deliverAll("abc", func(m any) (held bool) {
			_, held = m.(*Accept)
			if held {
				accept = m
			}
			return held
		})
		c.queue = fakehost.Messages{{From: keyspace.PeerID(early), To: keyspace.PeerID(early), Message: accept}}
		c.deliverAll(early, nil)

		proposeInRound(2, late)
		c.deliverAll(late+"c", isAcceptance)
		proposeInRound(3, early)
		c.deliverAll("ab", nil)
		if got := formatRoles(c.decided.At(firstHalf.To)); got != late+"//abc" {
			t.Errorf("decided %s, although %s's view was chosen", got, late)
		}
	}
}

func TestLateProposerLearnsDecision(t *testing.T) {
	c := newCluster(t, 1, "abc//abc")
	c.propose("a", firstHalf, "ab//abc")
	c.deliverAll("ab", nil)
	c.propose("c", firstHalf, "cb//cba")
	c.deliverAll("bc", nil)
	if got := formatRoles(c.voter("c").Local().At(firstHalf.To)); got != "ab//abc" {
		t.Errorf("local view = %s", got)
	}
}

// Proposers compete for overlapping arcs, while messages are dropped, duplicated and reordered, and
// voters crash.
func TestOnlyOneViewIsDecidedForEachPoint(t *testing.T) {
	const seeds = 500
	arcs := []keyspace.Arc{{}, firstHalf, secondHalf, {From: keyspace.Point{0xc0}, To: keyspace.Point{0x40}}}
	decisions := 0
	for seed := range uint64(seeds) {
		c := newCluster(t, seed, "abc//abc")
		for range 300 {
			v := c.voters[c.random.IntN(len(c.voters))]
			switch percentile := c.random.IntN(100); {
			case percentile < 5:
				c.propose(v.Self.Peer, arcs[c.random.IntN(len(arcs))], string(v.Self.Peer)+"//abc")
			case percentile < 8:
				v.restart()
			case percentile < 40:
				v.host.CompleteCommit()
			case c.collectSent() > 0:
				i := c.random.IntN(len(c.queue))
				e := c.queue[i]
				if percentile < 90 {
					c.queue = slices.Delete(c.queue, i, i+1)
				}
				// Drop every Update: learning a decision would end the competition.
				if _, isUpdate := e.Message.(*Update); !isUpdate && percentile > 44 {
					c.deliver(e)
				}
			}
		}
		if c.decided.At(firstHalf.To) != nil {
			decisions++
		}
	}
	if decisions < seeds/4 {
		t.Errorf("only %d of %d runs decided anything", decisions, seeds)
	}
}

func TestTablePersistsOnlyLocalViews(t *testing.T) {
	c := newCluster(t, 1, "abc//abc")
	a := c.voter("a")
	a.skipsAgreementCheck = true
	removal, foreign := ArcView{firstHalf, parseView(3, "bcd//bcd")}, ArcView{firstHalf, parseView(4, "cde//cde")}
	for _, arcView := range []ArcView{removal, foreign, {firstHalf, parseView(2, "ab//abc")}} {
		a.Learn(arcView)
	}
	if got := a.Known(firstHalf.To); !got.Equal(foreign.View) {
		t.Errorf("Known = %v", got)
	}
	a.sync()
	a.restart()
	if got := a.Known(firstHalf.To); !got.Equal(removal.View) {
		t.Errorf("after a restart Known = %v", got)
	}
	if !a.PredatesBoot(ArcView{secondHalf, c.base}) || a.PredatesBoot(ArcView{secondHalf, parseView(2, "abc//abc")}) {
		t.Error("expected PredatesBoot to be true for epoch 1, and false for epoch 2")
	}
	if !a.WasDataReplicaAtBoot(secondHalf) || a.WasDataReplicaAtBoot(firstHalf) {
		t.Error("expected WasDataReplicaAtBoot to be true for secondHalf only")
	}
}

func TestEqualAdjacentViewsCoalesce(t *testing.T) {
	var views Map
	thirds := []keyspace.Arc{{To: keyspace.Point{1}}, {From: keyspace.Point{2}}, {From: keyspace.Point{1}, To: keyspace.Point{2}}}
	for _, arc := range thirds {
		views.Merge(ArcView{arc, parseView(2, "ab//abc")}, nil)
	}
	if views.Len() != 1 {
		t.Errorf("got %v", views.Select(keyspace.Arc{}, Any))
	}
}
