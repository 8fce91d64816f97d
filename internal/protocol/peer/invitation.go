package peer

import (
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// RingInfo describes the peer's ring.
func (p *Peer) RingInfo() bootstrap.RingInfo { return p.Membership.RingInfo(p.config.Bootstrap.Memory) }

// IsAlone reports whether the peer is connected to no other ring member.
func (p *Peer) IsAlone() bool { return p.Ring.IsAlone() }

// handleHello answers a peer or a client that has dialed this one's address.
func (p *Peer) handleHello(from keyspace.PeerID, hello bootstrap.Hello) bootstrap.Reply {
	if !p.membershipSaved {
		// If this peer crashed before saving its membership, others would have joined a ring that it does not know.
		return bootstrap.Reply{Starting: true}
	}
	reply := bootstrap.Reply{Ring: p.RingInfo()}
	if hello.Locate != "" {
		reply.Located = p.dialer.Addresses(hello.Locate)
	}
	if hello.LostMember && hello.Ring.ID != p.Membership.Ring {
		p.considerInvitation(from, hello.Ring)
	}
	return reply
}

// considerInvitation abandons a ring that was founded at a lost member's address while all other
// members were down. It does so only if the ring has no key and no other member, so no data is lost.
func (p *Peer) considerInvitation(from keyspace.PeerID, ring bootstrap.RingInfo) {
	if !p.isOnlyMember() || !p.config.Bootstrap.FixedAddress || p.config.Bootstrap.CheckRing(ring) != nil {
		return
	}
	writes := p.Replica.Owner.WriteCounter()
	var entries []store.Entry
	p.Loop.Disk.Sync(func() {
		p.Loop.Disk.Read(func(reader store.Reader) (err error) {
			entries, _, err = reader.Scan(keyspace.Arc{}, store.Limit{Entries: 1, KeysOnly: true})
			return err
		}, func() {
			if len(entries) > 0 || p.Replica.Owner.WriteCounter() != writes || !p.isOnlyMember() {
				return
			}
			p.config.Log.Warn().Str("ring", ring.Name()).Stringer("by", from).Msg("invited to the ring that had a member at this address; leaving the empty new ring")
			p.history.Erase(keyspace.Arc{})
			p.Membership = Membership{Ring: ring.ID, Copies: ring.Copies, Peer: p.Loop.Self}
			p.reset([]keyspace.PeerID{from})
		})
	})
}

func (p *Peer) isOnlyMember() bool {
	return p.barrier.open && p.Ring.IsAlone() && len(p.Table.Roster()) == 1 && !p.Inviter.HasLostMembers() && !p.Reconciler.IsDraining()
}
