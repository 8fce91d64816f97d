package recovery

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

const (
	// changeTimeout bounds one proposal or installation. The next crawl shows its outcome.
	changeTimeout = 2 * time.Second
	// maxRounds bounds the crawls of one forget, whose proposals compete with those of the holders.
	maxRounds = 16
)

var (
	// ErrBusy says that the peer is coordinating another forget.
	ErrBusy = errors.New("another forget is running at this peer; wait for it to end")
	// ErrUnfinished says that some views still included the forgotten peers after maxRounds.
	ErrUnfinished = errors.New("some views still name the peers, as the ring keeps changing")
)

// An UnreachableError lists peers that must run, or be forgotten too.
type UnreachableError struct{ Peers []keyspace.PeerID }

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("some arcs also wait for %v, which may have newer copies; start those peers, or name them too", e.Peers)
}

// A RunningError says that a peer to forget is running.
type RunningError struct{ Peer keyspace.PeerID }

func (e *RunningError) Error() string {
	return fmt.Sprintf("%v is running; to remove a live peer, use rondo leave", e.Peer)
}

// An UnresponsiveError says that a running peer did not report its copies.
type UnresponsiveError struct{ Peer keyspace.PeerID }

func (e *UnresponsiveError) Error() string {
	return fmt.Sprintf("%v is running, but did not report its copies in time", e.Peer)
}

// A Recovered arc was unavailable or read-only, and continues from the copy at Source.
type Recovered struct {
	Arc           keyspace.Arc
	Source        keyspace.PeerID
	MayLoseWrites bool
}

// An Outcome is the result of a forget.
type Outcome struct {
	Recovered []Recovered
	// Started says that some view may have changed, even if Err is set.
	Started bool
	Err     error
}

// A Coordinator runs one forget at a time.
type Coordinator struct {
	Loop      *eventloop.Loop
	Proposer  *view.Proposer
	Health    *health.Monitor
	MinCopies int
	Log       zerolog.Logger

	run      *run
	crawl    *crawl
	installs map[uint64]func() // by request ID
}

type run struct {
	forgotten []keyspace.PeerID
	dryRun    bool
	rounds    int
	recovered keyspace.Map[Recovered] // without their Arc, so that equal adjacent entries coalesce
	started   bool
	done      func(Outcome)
}

// Forget removes peers from every view. With dryRun it only reports what it would recover.
func (c *Coordinator) Forget(peers []keyspace.PeerID, dryRun bool, done func(Outcome)) {
	if c.run != nil {
		done(Outcome{Err: ErrBusy})
		return
	}
	c.run = &run{forgotten: peers, dryRun: dryRun, done: done}
	c.startRound(nil)
}

// Abort ends the running forget, if any, with err.
func (c *Coordinator) Abort(err error) {
	if c.run != nil {
		c.crawl = nil
		c.finish(err)
	}
}

func (c *Coordinator) startRound(summarize []keyspace.Arc) {
	c.run.rounds++
	if c.run.rounds > maxRounds {
		c.finish(ErrUnfinished)
		return
	}
	c.startCrawl(summarize, func(survivors []*State) {
		plan := NewPlan(Input{Survivors: survivors, Forgotten: c.run.forgotten, ClockEpoch: view.ClockEpoch(c.Loop.Now())})
		running := slices.IndexFunc(survivors, func(s *State) bool { return slices.Contains(c.run.forgotten, s.Replica.Peer) })
		switch {
		case len(plan.Unreachable) > 0:
			c.finish(&UnreachableError{plan.Unreachable})
		case running >= 0 && len(plan.Forced) == 0 && !c.run.started:
			c.finish(&RunningError{survivors[running].Replica.Peer})
		case slices.ContainsFunc(plan.Ambiguous, func(arc keyspace.Arc) bool { return !slices.Contains(summarize, arc) }):
			c.startRound(plan.Ambiguous)
		default:
			c.execute(plan, survivors)
		}
	})
}

func (c *Coordinator) execute(plan Plan, survivors []*State) {
	current := c.run
	c.recordPlan(plan)
	pending := len(plan.Forced) + len(plan.Removals) + len(plan.Unlearned)
	if pending == 0 && !current.dryRun {
		for _, s := range survivors {
			c.Loop.Send(s.Replica.Peer, &RemovalNotice{current.forgotten})
		}
	}
	if pending == 0 || current.dryRun {
		c.finish(nil)
		return
	}
	if !current.started {
		c.Log.Warn().Interface("peers", current.forgotten).Int("forced_views", len(plan.Forced)).Msg("force-removing peers")
	}
	current.started = true
	onChangeEnded := func() {
		pending--
		if pending > 0 {
			return
		}
		// The delay lets a holder's competing proposal finish.
		c.Loop.After(c.Loop.Jitter(retryInterval/4), func() {
			if c.run == current {
				c.startRound(nil)
			}
		})
	}
	for _, forced := range plan.Forced {
		c.install(forced, onChangeEnded)
	}
	for _, arcView := range plan.Unlearned {
		c.Loop.Send(arcView.View.Owner().Peer, &view.Update{ArcViews: []view.ArcView{arcView}})
		onChangeEnded()
	}
	for _, removal := range plan.Removals {
		c.Proposer.Propose(removal.Base, removal.Next, changeTimeout, func(bool) { onChangeEnded() })
	}
}

func (c *Coordinator) recordPlan(plan Plan) {
	recovered := &c.run.recovered
	for _, forced := range plan.Forced {
		for arc, earlier := range recovered.In(forced.Arc) {
			recovered.Set(arc, Recovered{Source: forced.View.Owner().Peer, MayLoseWrites: forced.MayLoseWrites || earlier.MayLoseWrites})
		}
	}
	for _, removal := range plan.Removals {
		for arc, earlier := range recovered.In(removal.Base.Arc) {
			if earlier.Source == "" && len(removal.Next.DataReplicas()) < c.MinCopies {
				recovered.Set(arc, Recovered{Source: removal.Next.Owner().Peer})
			}
		}
	}
}

func (c *Coordinator) install(forced ForcedView, done func()) {
	id := c.Loop.NewID()
	if c.installs == nil {
		c.installs = map[uint64]func(){}
	}
	c.installs[id] = done
	c.Loop.Send(forced.View.Owner().Peer, &InstallRequest{ID: id, Forced: forced})
	c.Loop.After(changeTimeout, func() { c.HandleInstallResponse(&InstallResponse{ID: id}) })
}

// HandleInstallResponse ends the wait for one forced view.
func (c *Coordinator) HandleInstallResponse(m *InstallResponse) {
	if done := c.installs[m.ID]; done != nil {
		delete(c.installs, m.ID)
		done()
	}
}

func (c *Coordinator) finish(err error) {
	ended := c.run
	c.run = nil
	outcome := Outcome{Started: ended.started, Err: err}
	for arc, recovered := range ended.recovered.All() {
		if recovered.Source != "" {
			recovered.Arc = arc
			outcome.Recovered = append(outcome.Recovered, recovered)
		}
	}
	ended.done(outcome)
}
