package admin

import (
	"context"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/keyspace"
)

// A route reaches peer through the relay via, or directly if via is empty.
type route struct{ peer, via keyspace.PeerID }

// A relayableMethod is an RPC that a third peer can forward, so that it reaches every peer that messages do.
type relayableMethod[Args, Result any] struct{ rpc.Method[Args, Result] }

type relayArgs[Args any] struct {
	To   keyspace.PeerID `json:"To"`
	Args Args            `json:"Args"`
}

func (m relayableMethod[Args, Result]) relayed() rpc.Method[relayArgs[Args], Result] {
	return rpc.Method[relayArgs[Args], Result]{Name: "relay " + m.Name}
}

func (m relayableMethod[Args, Result]) call(ctx context.Context, s *Service, r route, args Args) (Result, error) {
	if r.via == "" {
		return m.Call(ctx, s.server.Network(), r.peer, args)
	}
	return m.relayed().Call(ctx, s.server.Network(), r.via, relayArgs[Args]{r.peer, args})
}

// handle adds handler to the peer of s, and makes that peer forward the method.
func (m relayableMethod[Args, Result]) handle(s *Service, handler func(context.Context, Args) (Result, error)) {
	s.server.Mux().Handle(m.Method, handler)
	s.server.Mux().Handle(m.relayed(), func(ctx context.Context, args relayArgs[Args]) (result Result, err error) {
		if s.getPeerStatus(args.To).State == health.StateSuspected {
			return result, apierror.Unavailablef("the relay cannot reach %v", args.To)
		}
		return m.Call(ctx, s.server.Network(), args.To, args.Args)
	})
}

func (s *Service) getPeerStatus(id keyspace.PeerID) (status health.PeerStatus) {
	s.server.ReadState(func(p *peer.Peer) { status = p.Health.PeerStatus(id) })
	return status
}
