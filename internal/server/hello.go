package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/transport"
)

var helloMethod = rpc.Method[bootstrap.Hello, bootstrap.Reply]{Name: "hello", AnyRing: true}

// sendHello dials address, and requests the ring of the peer that listens there.
func (n *network) sendHello(ctx context.Context, address transport.Address, hello bootstrap.Hello) bootstrap.Response {
	ctx, cancel := context.WithTimeout(ctx, bootstrap.HelloTimeout)
	defer cancel()
	response := bootstrap.Response{Address: address.String()}
	hello.Address = response.Address
	response.Peer, response.Err = n.Connect(ctx, address)
	switch {
	case response.Err == nil:
		response.Reply, response.Err = helloMethod.Call(ctx, n, response.Peer, hello)
	case errors.Is(response.Err, transport.ErrSelf):
		response.Self, response.Err = true, nil
		response.Indirect = !n.IsOwnAddress(ctx, address)
	default:
		response.Permanent = errors.Is(response.Err, transport.ErrWrongRingKey) || errors.Is(response.Err, transport.ErrVersion)
	}
	return response
}

func (s *Server) handleHello(ctx context.Context, hello bootstrap.Hello) (reply bootstrap.Reply, err error) {
	from := rpc.Caller(ctx)
	running := s.driver.step(peer.Hello{From: from, Hello: hello, Done: func(r bootstrap.Reply) { reply = r }})
	if !running {
		return reply, apierror.ErrClosed
	}
	switch {
	case hello.Ring.ID == 0 || reply.Ring.ID == 0 || hello.Ring.ID == reply.Ring.ID:
	case hello.LostMember:
		s.splitWarnings.Warn().Stringer("peer", from).Str("its_ring", hello.Ring.Name()).
			Msg("another ring had a member at this address; if this peer was meant to rejoin it, export its keys, start it with a new --data directory, and import them")
	default:
		s.network.warnings.Warn().Stringer("peer", from).Str("its_ring", hello.Ring.Name()).Err(errOtherRing).Msg("rejecting a peer")
	}
	if address, err := transport.ParseAddress(hello.Address); err == nil && reply.Ring.ID == 0 {
		reply.Indirect = !s.network.IsOwnAddress(ctx, address)
	}
	reply.Incarnation = s.incarnation
	return reply, nil
}

// sendHellos probes all addresses concurrently. Once one reports a ring, the others are canceled after grace.
func (n *network) sendHellos(ctx context.Context, addresses []transport.Address, grace time.Duration) []bootstrap.Response {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	responses := make([]bootstrap.Response, len(addresses))
	var probes sync.WaitGroup
	for i, address := range addresses {
		probes.Go(func() {
			responses[i] = n.probeSeed(ctx, address)
			if responses[i].HasRing() {
				time.AfterFunc(grace, cancel)
			}
		})
	}
	probes.Wait()
	return responses
}

// newNoRingError returns the error for responses of which none has a ring.
func newNoRingError(responses []bootstrap.Response) error {
	for _, response := range responses {
		if response.Permanent {
			return apierror.WrapInvalid(response.Err)
		}
	}
	for _, response := range responses {
		if response.Err == nil {
			return fmt.Errorf("the peer at %s %w; its log says what it waits for", response.Address, apierror.ErrNoRing)
		}
	}
	return apierror.Unavailablef("%s", responses[0].Err)
}
