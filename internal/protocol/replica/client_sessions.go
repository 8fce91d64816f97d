package replica

import (
	"time"
)

// An owner evicts a client session after this long without an attempt.
const clientSessionIdleTimeout = time.Minute

// A clientSessionTable rejects delayed and duplicate attempts by admitting only increasing sequence
// numbers. It is not persisted, because an owner that restarts changes the epoch.
type clientSessionTable struct {
	byID map[uint64]*clientSession
	// lowWatermark is the highest seq of any evicted session, and applies to all unknown sessions.
	// Sequence numbers track the wall clock, so a new session is usually above it.
	lowWatermark uint64
}

type clientSession struct {
	seq        uint64
	fencedSeq  uint64 // transactions up to this sequence number may not prepare
	lastUsedAt time.Duration
}

func (s *clientSessionTable) getOrCreate(id uint64) *clientSession {
	session := s.byID[id]
	if session == nil {
		session = &clientSession{seq: s.lowWatermark, fencedSeq: s.lowWatermark}
		s.byID[id] = session
	}
	return session
}

// admit accepts attempt seq of session id, or returns the value that seq had to exceed.
func (s *clientSessionTable) admit(id, seq uint64, now time.Duration) (lowWatermark uint64, ok bool) {
	session := s.getOrCreate(id)
	session.lastUsedAt = now
	if seq <= session.seq {
		return session.seq, false
	}
	session.seq = seq
	return 0, true
}

// fence keeps transaction id, and the earlier ones of its session, from preparing at this owner.
func (s *clientSessionTable) fence(id TxnID, now time.Duration) {
	session := s.getOrCreate(id.Session)
	session.fencedSeq, session.lastUsedAt = max(session.fencedSeq, id.Seq), now
}

// fencedSeq returns the value that the sequence number of a transaction of session id must exceed.
func (s *clientSessionTable) fencedSeq(id uint64) uint64 {
	if session := s.byID[id]; session != nil {
		return session.fencedSeq
	}
	return s.lowWatermark
}

func (s *clientSessionTable) evictIdle(now time.Duration) {
	for id, session := range s.byID {
		if now-session.lastUsedAt > clientSessionIdleTimeout {
			s.lowWatermark = max(s.lowWatermark, session.seq, session.fencedSeq)
			delete(s.byID, id)
		}
	}
}
