// Package admission bounds the connections and the memory of the clients of both gateways.
//
// A connection reserves memory before it allocates. If there is none it waits, and clients that hold
// memory without making progress are evicted for it. See Client.Reserve.
package admission

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/resources"
)

// A Gateway identifies the gateway of a connection.
type Gateway int

// The gateways.
const (
	HTTP Gateway = iota
	Redis
	gatewayCount
)

func (g Gateway) String() string { return [...]string{HTTP: "http", Redis: "resp"}[g] }

// A Config describes a Controller. A zero limit is taken from resources.ProcessBudget.
type Config struct {
	MaxConnections int // of both gateways
	SharedBytes    int // for all clients but the one that has the overdraft
	ClientBytes    int // for one client
	Logger         zerolog.Logger
}

// A Controller admits the clients of both gateways. It is safe for concurrent use, and is a
// prometheus.Collector.
type Controller struct {
	config    Config
	log       zerolog.Logger // rate-limited
	startTime time.Time

	connections connectionTable
	memory      memoryPool

	rejections [gatewayCount][resourceCount]atomic.Int64
	evictions  [gatewayCount][resourceCount]atomic.Int64
}

// NewController returns a Controller without clients. It needs no closing.
func NewController(config Config) *Controller {
	budget := resources.ProcessBudget()
	config.MaxConnections = cmp.Or(config.MaxConnections, budget.ClientConnections)
	config.SharedBytes = cmp.Or(config.SharedBytes, budget.SharedBytes)
	config.ClientBytes = cmp.Or(config.ClientBytes, budget.ClientBytes)
	c := &Controller{config: config, startTime: time.Now()}
	c.log = config.Logger.Sample(&zerolog.BurstSampler{Burst: 3, Period: time.Minute})
	c.memory.holders = map[*Client]struct{}{}
	for gateway := range gatewayCount {
		c.connections.admitted[gateway], c.connections.surplus[gateway] = clientSet{}, clientSet{}
	}
	return c
}

// now returns a monotonic time that is never zero.
func (c *Controller) now() time.Duration { return time.Since(c.startTime) + 1 }

// A Client is one connection. Only one goroutine at a time may reserve and release its memory.
type Client struct {
	// In and Out measure how long the connection waits for its client to send and to read.
	In, Out Transfer

	controller *Controller
	gateway    Gateway
	disconnect func()
	admittedAt time.Duration
	isSurplus  bool
	idleSince  atomic.Int64 // a time of Controller.now, or stateBusy or stateEvicted
	closeOnce  sync.Once

	// memoryPool.mu guards writes of chargedBytes. Another goroutine writes it only during Reserve.
	chargedBytes int
	isEvicted    bool // guarded by memoryPool.mu

	read valueRead
}
