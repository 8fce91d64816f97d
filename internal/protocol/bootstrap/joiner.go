package bootstrap

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/keyspace"
)

// ListenPeriod is how long a candidate waits for an invitation. It spans three inviteIntervals.
const ListenPeriod = 1300 * time.Millisecond

// The delay between two rounds doubles between these.
const (
	MinRetryDelay = 20 * time.Millisecond
	MaxRetryDelay = 500 * time.Millisecond
)

// A Config describes a starting peer.
type Config struct {
	Seeds []string
	// Saved is the ring in the peer's store, if any.
	Saved RingInfo
	// HasContacts says that the store knows other members of that ring.
	HasContacts bool
	// Copies is the number that the operator asked for, or zero. A founder then uses DefaultCopies.
	Copies, DefaultCopies int
	// MinCopies is the number of disks that the operator asked each write to reach, or zero.
	MinCopies int
	Memory    bool
	// FixedAddress says that an earlier peer may have listened at this one's address.
	FixedAddress bool
	Log          zerolog.Logger
}

// CheckRing returns why a peer with this configuration cannot be a member of ring, or nil.
func (c *Config) CheckRing(ring RingInfo) error {
	switch {
	case ring.Memory && !c.Memory:
		return fmt.Errorf("ring %s keeps its keys in memory, and this peer would keep them on disk; start it with --memory", ring.Name())
	case !ring.Memory && c.Memory:
		return fmt.Errorf("ring %s keeps its keys on disk, so a peer with --memory cannot hold copies for it; start it with --data", ring.Name())
	case c.Copies != 0 && c.Copies != ring.Copies:
		return fmt.Errorf("the ring keeps %d copies, not %d; only its founder chooses that number", ring.Copies, c.Copies)
	case c.MinCopies > ring.Copies:
		return fmt.Errorf("--min-copies is %d, but the ring keeps only %d copies", c.MinCopies, ring.Copies)
	default:
		return nil
	}
}

// A Result is the ring that a peer joins or founds.
type Result struct {
	Ring    RingInfo
	Founded bool
	Peers   []keyspace.PeerID // members that answered
}

// A Joiner finds or founds the ring of one peer.
type Joiner struct {
	loop   *eventloop.Loop
	dialer Dialer
	config Config
	done   func(Result, error) // nil once it has ended

	startedAt  time.Duration
	retryDelay time.Duration
	waitReason string

	candidate bool
	// seedsResolved says that a round has shown whether the peer is among its own seeds.
	seedsResolved bool
	campaigning   bool
	vote          vote
	invitation    *Result
}

// NewJoiner returns a joiner that does nothing until Start.
func NewJoiner(l *eventloop.Loop, dialer Dialer, config Config) *Joiner {
	return &Joiner{loop: l, dialer: dialer, config: config, retryDelay: MinRetryDelay, candidate: len(config.Seeds) == 0}
}

// Start calls done once the peer has a ring, or with an error that only the operator can correct.
func (j *Joiner) Start(done func(Result, error)) {
	j.done, j.startedAt = done, j.loop.Now().Mono
	if saved := j.config.Saved; saved.ID != 0 {
		startRound(j.loop, j.dialer, j.config.Seeds, Hello{Ring: saved}, GracePeriod, j.rejoin)
		return
	}
	j.nextRound()
}

// WaitReason says what the joiner is waiting for.
func (j *Joiner) WaitReason() string {
	return cmp.Or(j.waitReason, "no bootstrap peer has replied yet")
}

func (j *Joiner) finish(result Result, err error) {
	if done := j.done; done != nil {
		j.done = nil
		done(result, cmp.Or(err, j.config.CheckRing(result.Ring)))
	}
}

// rejoin completes the start of a peer that has a ring. A seed of another ring is an error only if the
// peer has no other contact, as its operator then meant it to join that ring.
func (j *Joiner) rejoin(r *round) {
	result := Result{Ring: j.config.Saved}
	var conflicts []error
	for _, response := range r.responses() {
		switch {
		case response.Permanent:
			conflicts = append(conflicts, response.Err)
		case response.Ring.ID == result.Ring.ID:
			result.Peers = append(result.Peers, response.Peer)
		case response.HasRing():
			conflicts = append(conflicts, fmt.Errorf("bootstrap peer %s belongs to another ring (%s) than this data directory (%s)",
				response.Address, response.Ring.Name(), result.Ring.Name()))
		}
	}
	if len(conflicts) > 0 && len(result.Peers) == 0 && !j.config.HasContacts {
		j.finish(result, fmt.Errorf("%w; check --bootstrap and --data", conflicts[0]))
		return
	}
	for _, conflict := range conflicts {
		j.config.Log.Warn().Err(conflict).Msg("ignoring a bootstrap address")
	}
	j.finish(result, nil)
}

func (j *Joiner) nextRound() {
	if j.done == nil {
		return
	}
	requestsVote, votedFor := j.campaigning, j.vote.grantee
	startRound(j.loop, j.dialer, j.config.Seeds, Hello{RequestsVote: requestsVote}, HelloTimeout, func(r *round) {
		if j.done == nil {
			return
		}
		// Replies from before a new vote may show the ring of a founder that has lost its disk since.
		if j.vote.grantee != votedFor {
			j.loop.After(MinRetryDelay, j.nextRound)
			return
		}
		j.tryJoin(r)
		if j.done != nil {
			j.tryFound(r, requestsVote)
		}
	})
}

// tryJoin ends the search if the round or an invitation shows a ring.
func (j *Joiner) tryJoin(r *round) {
	var result Result
	var firstAddress string
	j.seedsResolved = !slices.ContainsFunc(r.seeds, func(seed seedResult) bool { return seed.err != nil })
	for _, response := range r.responses() {
		j.candidate = j.candidate || response.Self && !response.Indirect
		switch {
		case response.Permanent:
			j.finish(result, response.Err)
			return
		case !response.HasRing():
		case result.Ring.ID != 0 && result.Ring.ID != response.Ring.ID:
			j.finish(result, fmt.Errorf("bootstrap peer %s belongs to another ring (%s) than %s (%s); list the peers of one ring only",
				response.Address, response.Ring.Name(), firstAddress, result.Ring.Name()))
			return
		default:
			result.Ring, result.Peers, firstAddress = response.Ring, append(result.Peers, response.Peer), response.Address
		}
	}
	if result.Ring.ID != 0 {
		j.finish(result, nil)
	}
	j.acceptInvitation()
}

// acceptInvitation applies only to a candidate. Any other peer joins the ring of its seeds, which its
// operator chose.
func (j *Joiner) acceptInvitation() {
	if j.invitation != nil && j.candidate && j.done != nil {
		j.config.Log.Info().Stringer("by", j.invitation.Peers[0]).Msg("invited to an existing ring")
		j.finish(*j.invitation, nil)
	}
}

func (j *Joiner) tryFound(r *round, requestedVotes bool) {
	if err := j.checkEligible(r); err != nil {
		j.campaigning = false
		if reason := err.Error(); reason != j.waitReason {
			j.waitReason = reason
			j.config.Log.Warn().Str("reason", reason).Msg("waiting for a bootstrap peer")
		}
		j.retry()
		return
	}
	if remaining := ListenPeriod - j.loop.Since(j.startedAt); remaining > 0 && j.config.FixedAddress {
		j.loop.After(min(remaining, MaxRetryDelay), j.nextRound)
		return
	}
	voters := slices.DeleteFunc(r.responses(), func(response Response) bool { return response.Self || response.Err != nil })
	elected := !slices.ContainsFunc(voters, func(response Response) bool { return !response.Voted })
	switch {
	case len(voters) == 0, elected && requestedVotes && j.campaigning && j.loop.Since(r.startedAt) <= HelloTimeout:
		j.foundRing(voters)
	case j.campaigning:
		j.retry()
	default:
		j.campaigning = true
		j.nextRound()
	}
}

func (j *Joiner) retry() {
	j.loop.After(j.retryDelay, j.nextRound)
	j.retryDelay = min(2*j.retryDelay, MaxRetryDelay)
}

// checkEligible returns why this peer may not found a ring after a round that showed none.
func (j *Joiner) checkEligible(r *round) error {
	if err := r.findSilentSeed(); err != nil {
		return err
	}
	for _, response := range r.responses() {
		if response.Err == nil && !response.Self && (!j.candidate || response.Candidate && response.Peer < j.loop.Self) {
			return fmt.Errorf("%s has no ring yet", response.Address)
		}
	}
	if !j.candidate || j.vote.isHeld(j.loop.Now().Mono) {
		return errors.New("another peer is founding the ring")
	}
	return nil
}

// foundRing creates a new ring. If config.Copies is zero it uses a voter's value, as the operator does
// not choose the founder.
func (j *Joiner) foundRing(voters []Response) {
	copies := j.config.Copies
	for _, voter := range voters {
		copies = cmp.Or(copies, voter.Ring.Copies)
	}
	ring := RingInfo{ID: j.loop.NewID(), Copies: cmp.Or(copies, j.config.DefaultCopies), Memory: j.config.Memory}
	j.finish(Result{Ring: ring, Founded: true}, nil)
}

// HandleHello answers another peer, or a client.
func (j *Joiner) HandleHello(from keyspace.PeerID, hello Hello) Reply {
	if j.done == nil || j.config.Saved.ID != 0 {
		return Reply{Starting: true}
	}
	reply := Reply{Ring: RingInfo{Copies: j.config.Copies}, Candidate: j.candidate || !j.seedsResolved}
	switch {
	case hello.Ring.ID != 0 && j.config.FixedAddress:
		j.invitation = &Result{Ring: hello.Ring, Peers: []keyspace.PeerID{from}}
		j.acceptInvitation()
	case hello.RequestsVote && (!j.campaigning || from < j.loop.Self):
		reply.Voted = j.vote.request(from, j.loop.Now().Mono)
		if reply.Voted {
			j.campaigning = false
		}
	}
	return reply
}
