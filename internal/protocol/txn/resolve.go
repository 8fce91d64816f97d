package txn

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/internal/protocol/view"
)

// initVoteCall sets up op on one participant. If failed peers block it, a later recovery repeats it.
func initVoteCall(call *router.Call, op replica.Op, vote replica.VoteID, location replica.Location) {
	call.Request = replica.Request{Op: op, Vote: vote, Point: location.Point, Epoch: location.Epoch}
	call.FailedPeerTimeout = blockedTimeout
}

// maxOwnedCommits bounds the work that one OpCommitOwned causes in an event loop.
const maxOwnedCommits = 1024

// commitByOwner is commit with one request for each owner, for intents that nobody has resolved yet. Each intent is
// committed only once, so if the owners' counts add up, none is left.
func (c *Coordinator) commitByOwner(id replica.TxnID, locations replica.Locations, done func()) {
	if locations.Len() > maxOwnedCommits {
		c.commit(id, locations, done)
		return
	}
	var owners []view.ReplicaID
	var routes []replica.Location // one for each of owners
	for i := range locations.Len() {
		if v := c.table.Known(locations.At(i).Point); v != nil && !slices.Contains(owners, v.Owner()) {
			owners, routes = append(owners, v.Owner()), append(routes, locations.At(i))
		}
	}
	commitCount := 0
	r := &round{count: len(routes)}
	r.build = func(index int, call *router.Call) bool {
		initVoteCall(call, replica.OpCommitOwned, replica.VoteID{Txn: id}, routes[index])
		return true
	}
	r.onReply = func(_ int, reply *replica.Reply) { commitCount += reply.CommitCount }
	r.onDone = func() {
		if commitCount == locations.Len() {
			c.releaseVotes(id, locations)
			done()
		} else {
			c.commit(id, locations, done)
		}
	}
	c.startRound(r)
}

func (c *Coordinator) releaseVotes(id replica.TxnID, locations replica.Locations) {
	c.releases.addForLocations(id, c.table, locations, selectDataReplicas)
	c.scheduleTick()
}

// commit applies every intent of a committed transaction. Its votes are released only if all are resolved,
// because recovery takes a missing vote for a no.
func (c *Coordinator) commit(id replica.TxnID, locations replica.Locations, done func()) {
	isResolved := true
	c.startRound(&round{
		count: locations.Len(),
		build: func(index int, call *router.Call) bool {
			initVoteCall(call, replica.OpCommit, replica.VoteID{Txn: id, Index: index}, locations.At(index))
			return true
		},
		onReply: func(_ int, reply *replica.Reply) {
			isResolved = isResolved && reply.Status.IsFinal() && reply.Status != replica.StatusUnsupported
		},
		onDone: func() {
			if isResolved {
				c.releaseVotes(id, locations)
			}
			done()
		},
	})
}

// abort deletes the intents of an aborted transaction, at the participants for which mayHaveIntent is true.
func (c *Coordinator) abort(id replica.TxnID, locations replica.Locations, mayHaveIntent func(index int) bool, done func()) {
	c.startRound(&round{
		count: locations.Len(),
		build: func(index int, call *router.Call) bool {
			initVoteCall(call, replica.OpAbort, replica.VoteID{Txn: id, Index: index}, locations.At(index))
			return mayHaveIntent(index)
		},
		onReply: ignoreReply, onDone: done,
	})
}

func ignoreReply(int, *replica.Reply) {}

// Recover finishes a transaction whose coordinator seems to have stopped. That coordinator may still run, and so
// may other recoveries.
func (c *Coordinator) Recover(abandoned replica.Abandoned) {
	id := abandoned.Txn
	if c.recovering[id] {
		return
	}
	c.recovering[id] = true
	done := func() { delete(c.recovering, id) }
	if abandoned.OwnsAnchor {
		c.recoverAll(id, abandoned.Locations, done)
	} else {
		c.recoverLocal(abandoned, done)
	}
}

// recoverAll decides a transaction from the votes of its participants, and resolves them all.
func (c *Coordinator) recoverAll(id replica.TxnID, locations replica.Locations, done func()) {
	var statuses statusSet
	r := &round{count: locations.Len()}
	r.build = func(index int, call *router.Call) bool {
		initVoteCall(call, replica.OpPinVote, replica.VoteID{Txn: id, Index: index}, locations.At(index))
		return true
	}
	r.onReply = func(_ int, reply *replica.Reply) {
		statuses |= 1 << reply.Status
		if reply.Status == replica.StatusCommitted || reply.Status == replica.StatusNotFound {
			r.stop()
		}
	}
	r.onDone = func() {
		switch {
		case statuses.has(replica.StatusCommitted) || statuses.isOK():
			c.RecoveryCount++
			c.commit(id, locations, done)
		case statuses.has(replica.StatusNotFound):
			c.RecoveryCount++
			c.abort(id, locations, func(int) bool { return true }, done)
		default:
			done()
		}
	}
	c.startRound(r)
}

// recoverLocal cleans up this peer's part of a transaction whose anchor has no vote. While the anchor has one,
// its owner recovers the whole transaction.
func (c *Coordinator) recoverLocal(abandoned replica.Abandoned, done func()) {
	id, isMissing := abandoned.Txn, false
	c.startRound(&round{
		count: 1,
		build: func(_ int, call *router.Call) bool {
			initVoteCall(call, replica.OpQueryVote, replica.VoteID{Txn: id}, abandoned.Locations.At(0))
			return true
		},
		onReply: func(_ int, reply *replica.Reply) { isMissing = reply.Status == replica.StatusNotFound },
		onDone: func() {
			if !isMissing {
				done()
				return
			}
			c.loop.Send(c.loop.Self, &replica.ReleaseVotes{IDs: []replica.TxnID{id}})
			c.startRound(&round{count: len(abandoned.Owned), onReply: ignoreReply, onDone: done, build: func(index int, call *router.Call) bool {
				intent := &abandoned.Owned[index]
				initVoteCall(call, replica.OpAbort, intent.Vote, replica.Location{Point: intent.Point})
				return true
			}})
		},
	})
}
