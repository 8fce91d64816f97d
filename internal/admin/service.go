// Package admin implements node.Admin, which documents the operations, and a peer's metrics.
// A [Service] runs them on a peer in this process, and a [Client] calls a Service through the RPCs in methods.go.
package admin

import (
	"context"

	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/report"
)

// A Service runs the operations on a peer in this process.
type Service struct {
	server        *server.Server
	statusCounter *statusCounter
}

// NewService adds the handlers of the administrative RPCs to local, which must not have started.
func NewService(local *server.Server) *Service {
	s, mux := &Service{server: local, statusCounter: newStatusCounter()}, local.Mux()
	mux.HandleWithoutArgs(readyMethod, func(ctx context.Context) (rpc.None, error) { return rpc.None{}, s.Ready(ctx) })
	statusMethod.handle(s, func(ctx context.Context, _ rpc.None) (report.Status, error) { return s.Status(ctx) })
	mux.Handle(statusOfMethod, s.StatusOf)
	mux.Handle(lookupMethod, s.lookUpPoint)
	mux.Handle(holdersMethod, s.handleHolders)
	reportMethod.handle(s, s.handleReport)
	countMethod.handle(s, s.handleCount)
	mux.HandleWithoutArgs(ringMethod, s.Ring)
	mux.Handle(progressMethod, s.handleProgress)
	mux.HandleWithoutArgs(leaveMethod, s.handleLeave)
	mux.HandleWithoutArgs(checkMethod, s.Check)
	mux.Handle(checksumMethod, s.handleChecksum)
	mux.Handle(forgetMethod, s.handleForget)
	return s
}

// Owned returns the arcs that the peer owns now.
func (s *Service) Owned() []keyspace.Arc { return s.server.Owned() }
