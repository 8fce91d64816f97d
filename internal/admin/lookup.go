package admin

import (
	"context"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

func lookUpKey(key string, lookUp func(keyspace.Point) (report.Lookup, error)) (report.Lookup, error) {
	if err := server.CheckKeySize("key", key); err != nil {
		return report.Lookup{}, err
	}
	return lookUp(keyspace.PointOf(key))
}

// Lookup implements node.Admin.
func (s *Service) Lookup(ctx context.Context, key string) (report.Lookup, error) {
	return lookUpKey(key, func(point keyspace.Point) (report.Lookup, error) { return s.lookUpPoint(ctx, point) })
}

func (s *Service) lookUpPoint(ctx context.Context, point keyspace.Point) (report.Lookup, error) {
	origin, result, err := s.server.LookUp(ctx, point)
	if err != nil {
		return report.Lookup{}, err
	}
	if len(result.Successors) == 0 {
		return report.Lookup{}, apierror.Unavailablef("the lookup timed out without finding an owner; the ring is changing or unreachable")
	}
	owner := result.Successors[0]
	lookup := report.Lookup{Point: point, Owner: owner.Peer, Hops: len(result.Path), Path: append([]keyspace.Position{origin}, result.Path...)}
	if last := &lookup.Path[lookup.Hops]; last.Peer == owner.Peer {
		*last = owner
	} else {
		lookup.Path = append(lookup.Path, owner)
	}
	lookup.Holders, err = holdersMethod.Call(ctx, s.server.Network(), owner.Peer, point)
	if err != nil {
		lookup.Holders, err = s.handleHolders(ctx, point) // the owner may be reachable only through a relay
	}
	return lookup, err
}

func (s *Service) handleHolders(_ context.Context, point keyspace.Point) ([]keyspace.PeerID, error) {
	holders := []keyspace.PeerID{}
	s.server.ReadState(func(p *peer.Peer) {
		if v := p.Table.Known(point); v != nil {
			holders = view.PeerIDs(v.Holders)
		}
	})
	return holders, nil
}
