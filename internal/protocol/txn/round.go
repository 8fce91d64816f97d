package txn

import (
	"slices"

	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
)

// maxRoundCalls bounds the router calls that one round has at a time, and the idle ones that are kept.
const maxRoundCalls = 4096

// A round runs one router call for each of count participants, concurrently.
type round struct {
	count int
	// build fills in the call for a participant, or returns false to skip it.
	build   func(index int, call *router.Call) bool
	onReply func(index int, reply *replica.Reply)
	onDone  func() // called once, after the last reply

	coordinator *Coordinator
	nextIndex   int
	running     []*slot
	isAdvancing bool // a call may end within Router.Start
	isDone      bool
}

// A slot is a reusable router call.
type slot struct {
	router.Call
	round        *round
	index        int
	runningIndex int
}

func (c *Coordinator) startRound(r *round) {
	r.coordinator = c
	r.running = make([]*slot, 0, min(r.count, maxRoundCalls))
	r.advance()
}

func (c *Coordinator) takeSlot() *slot {
	if last := len(c.freeSlots) - 1; last >= 0 {
		s := c.freeSlots[last]
		c.freeSlots = c.freeSlots[:last]
		return s
	}
	s := new(slot)
	s.Done = func(reply *replica.Reply) { s.round.handleReply(s, reply) }
	return s
}

func (c *Coordinator) recycleSlot(s *slot) {
	*s = slot{Done: s.Done}
	if len(c.freeSlots) < maxRoundCalls {
		c.freeSlots = append(c.freeSlots, s)
	}
}

func (r *round) advance() {
	if r.isAdvancing || r.isDone {
		return
	}
	r.isAdvancing = true
	for r.nextIndex < r.count && len(r.running) < maxRoundCalls {
		s := r.coordinator.takeSlot()
		s.round, s.index, s.runningIndex = r, r.nextIndex, len(r.running)
		r.nextIndex++
		if r.build(s.index, &s.Call) {
			r.running = append(r.running, s)
			r.coordinator.router.Start(&s.Call)
		} else {
			r.coordinator.recycleSlot(s)
		}
	}
	r.isAdvancing = false
	if len(r.running) == 0 {
		r.isDone = true
		r.onDone()
	}
}

func (r *round) handleReply(s *slot, reply *replica.Reply) {
	last := r.running[len(r.running)-1]
	r.running[s.runningIndex], last.runningIndex = last, s.runningIndex
	r.running = r.running[:len(r.running)-1]
	index := s.index
	r.coordinator.recycleSlot(s)
	r.coordinator.ticket = max(r.coordinator.ticket, reply.Ticket)
	r.onReply(index, reply)
	r.advance()
}

// stop starts no more calls, and reports whether that leaves out a participant.
func (r *round) stop() (isIncomplete bool) {
	isIncomplete, r.nextIndex = r.nextIndex < r.count, r.count
	return isIncomplete
}

// cancel ends the round now.
func (r *round) cancel() {
	r.stop()
	for len(r.running) > 0 {
		r.coordinator.router.Cancel(&r.running[len(r.running)-1].Call)
	}
}

// isBlocked reports whether failed peers block some call.
func (r *round) isBlocked() bool {
	return slices.ContainsFunc(r.running, func(s *slot) bool { return s.IsBlocked() })
}
