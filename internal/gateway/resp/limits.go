package resp

import (
	"time"

	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/node"
)

// docs/operations.md lists these limits for users.
const (
	maxArgs         = 1 << 20
	maxRequestBytes = 2*node.MaxValueSize + 1<<20 // SET with IFEQ carries two values
	maxLineBytes    = 64 << 10
	// An oversized argument is discarded up to this size, which is Valkey's limit, so that the client gets an
	// error reply instead of a connection reset.
	maxSkippedBytes = 512 << 20

	// Before authentication, a request only needs to be large enough for HELLO.
	maxUnauthenticatedArgs     = 10
	maxUnauthenticatedArgBytes = 16 << 10

	maxBatchSteps = 1024 // unless one command has more
	// A value's size is unknown until it is read. A connection therefore starts with initialReadLimit reads
	// per batch, and adapts the limit to maxBatchBytes divided by the largest value seen. A value over
	// its share of that is read separately.
	initialReadLimit = 64
	maxBatchBytes    = node.MaxValueSize

	maxReplyBytes  = kv.MaxBytes // for MGET, KEYS and EXEC, whose replies are fully buffered
	maxQueuedBytes = kv.MaxBytes // for one MULTI

	bufferSize       = 16 << 10
	growthFactor     = 4         // the read buffer grows to this multiple of the bytes received
	maxRetainedBytes = 256 << 10 // a larger buffer is released after use
	maxPooledBytes   = 4 << 20
)

// Clients time out after 3 s or more, and some then retry a write automatically. A request for a key whose
// peers have failed times out earlier, with an error that clients return to the application.
const failedPeerTimeout = 2500 * time.Millisecond

// limits holds the limits that tests override.
type limits struct {
	maxUnreadBytes int           // a connection with more unread reply bytes stops executing requests
	stallTimeout   time.Duration // for a client to read admission.ProgressBytes of its replies, and for a wait for memory
	authTimeout    time.Duration // for the TLS handshake and authentication
	shutdownGrace  time.Duration // for in-flight commands at Close
	// replyDelay is how long replies may be buffered while a pipeline runs. Only a write detects
	// a closed connection, whose remaining commands could otherwise run minutes later.
	replyDelay time.Duration
}

var defaultLimits = limits{
	maxUnreadBytes: 64 << 20, stallTimeout: time.Minute, authTimeout: 10 * time.Second,
	shutdownGrace: 2 * time.Second, replyDelay: time.Second,
}
