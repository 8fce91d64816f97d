package server

import (
	"time"

	"github.com/rondo/rondo/keyspace"
)

// A Lifecycle is the part of a node.Node that a Server or a Client implements itself.
// Its unexported method lets this module, and no other, reach the Server behind a Node.
type Lifecycle interface {
	ID() keyspace.PeerID
	Addrs() []string
	Done() <-chan struct{}
	Close() error
	localServer() *Server
}

func (s *Server) localServer() *Server { return s }
func (*Client) localServer() *Server   { return nil }

// Of returns the Server behind a node.Node from node.Start, and otherwise nil.
func Of(node any) *Server {
	if lifecycle, ok := node.(Lifecycle); ok {
		return lifecycle.localServer()
	}
	return nil
}

// Crash stops the peer behind a node.Node without notifying the others, like SIGKILL.
// It is for tests and the demo. It closes any other Node.
func Crash(node interface{ Close() error }) error {
	if s := Of(node); s != nil {
		s.shutdown(nil)
	}
	return node.Close()
}

// ShiftClock adds offset to the wall clock of the peer's core. It is for tests.
func (s *Server) ShiftClock(offset time.Duration) { s.driver.clockOffset.Add(int64(offset)) }
