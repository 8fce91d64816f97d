// Package kv runs commands for the Go API and the gateways: as a transaction, which may read before it
// decides what to write, or as an ordered pipeline. It turns them into calls of package txn.
package kv

import (
	"context"
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/keyspace"
)

// Limits of one transaction. MaxBytes applies to its keys and values, and separately to what it reads.
const (
	MaxKeys  = replica.MaxParticipants
	MaxBytes = 64 << 20
)

// A Coordinator runs calls in the core. See server.Coordinator.
type Coordinator interface {
	Run(ctx context.Context, call *txn.Call, deadline time.Time) (txn.Outcome, error)
	Release(*txn.Claim)
}

// A PeerDescriber formats peer IDs with their addresses.
type PeerDescriber interface {
	DescribePeers(...keyspace.PeerID) string
}

// A Client is safe for concurrent use.
type Client struct {
	Coordinator Coordinator
	Peers       PeerDescriber
	Reader      *server.LeasedReader // nil without a local store
	// Observe, unless nil, is called with steps that have their results.
	Observe func(steps []Step, startTime time.Time)
}

// A Provider has a Client. Every node.Node that Start or Dial returns is one.
type Provider interface{ KVClient() *Client }

// A Step is one command on one key.
type Step struct {
	Key string // in its stored form; see store.QualifyKey
	// Command's values must not be modified afterwards, as the ring may retain them.
	Command command.Command
	// Continues makes the step atomic with the previous one, in a pipeline.
	Continues bool

	// Result is valid if Err is nil. Its Value may be shared with the store, and must not be modified.
	Result command.Result
	// Err is set in a pipeline, on every step of an atomic group that has failed.
	Err error
}

// Options bound the time and the memory of a call. The zero Options set no bound of their own.
type Options struct {
	// FailedPeerTimeout is how long failed peers may block the call.
	FailedPeerTimeout time.Duration
	// KeyLimit is the size for which the caller has memory, for each step that returns a value. With a larger
	// one, the key is read again after Reserve, unless that is nil, has accepted the additional bytes.
	KeyLimit int
	Reserve  func(extraBytes int) error
}

// reduceTimeout subtracts the time since startTime from FailedPeerTimeout, unless that is zero.
func (o *Options) reduceTimeout(startTime time.Time) {
	if o.FailedPeerTimeout > 0 {
		o.FailedPeerTimeout = max(time.Millisecond, o.FailedPeerTimeout-time.Since(startTime))
	}
}

type optionsKey struct{}

// WithOptions returns a context that passes options through an interface that has no parameter for them.
func WithOptions(ctx context.Context, options Options) context.Context {
	return context.WithValue(ctx, optionsKey{}, &options)
}

// OptionsFrom returns the options of WithOptions, or the zero Options.
func OptionsFrom(ctx context.Context) Options {
	if options, ok := ctx.Value(optionsKey{}).(*Options); ok {
		return *options
	}
	return Options{}
}

func (c *Client) observe(steps []Step, startTime time.Time) {
	if c.Observe != nil {
		c.Observe(steps, startTime)
	}
}
