package admission

import (
	"sync"
	"time"

	"github.com/rondo/rondo/internal/resources"
)

const (
	// A connection that was used more recently than minIdleTime is not closed for a new one, because
	// its next request may already be in transit.
	minIdleTime = 500 * time.Millisecond
	// A surplus connection has surplusIdleTime to send its request, and surplusBusyTime for the whole
	// exchange, before a newer one may replace it.
	surplusIdleTime = 25 * time.Millisecond
	surplusBusyTime = 500 * time.Millisecond
	admitRetryDelay = 5 * time.Millisecond
)

// Values of Client.idleSince.
const (
	stateBusy    = 0
	stateEvicted = -1
)

type clientSet map[*Client]struct{}

type connectionTable struct {
	mu                sync.Mutex
	admitted, surplus [gatewayCount]clientSet
}

// GatewayLimit returns the number of connections that one gateway may have. It leaves a sixth of the
// total to the other.
func (c *Controller) GatewayLimit() int { return c.config.MaxConnections - c.config.MaxConnections/6 }

// Admit registers a new connection, which starts busy. At the limit it evicts the longest-idle
// connection, or else returns a surplus Client. It blocks for at most surplusBusyTime.
//
// disconnect evicts the connection: it must close the socket without blocking on the client, and may be
// called from any goroutine.
func (c *Controller) Admit(gateway Gateway, disconnect func()) *Client {
	client := &Client{controller: c, gateway: gateway, disconnect: disconnect}
	for {
		admitted, victim := c.tryAdmit(client)
		if victim != nil {
			victim.disconnect()
		}
		if admitted {
			return client
		}
		time.Sleep(admitRetryDelay)
	}
}

func (c *Controller) tryAdmit(client *Client) (admitted bool, victim *Client) {
	table, now := &c.connections, c.now()
	table.mu.Lock()
	defer table.mu.Unlock()
	client.admittedAt = now
	own := table.admitted[client.gateway]
	var candidates []clientSet // of which one must close
	if len(own) >= c.GatewayLimit() {
		candidates = []clientSet{own}
	} else if len(table.admitted[HTTP])+len(table.admitted[Redis]) >= c.config.MaxConnections {
		candidates = table.admitted[:]
	}
	victim = removeLongestIdle(now-minIdleTime, candidates...)
	if victim != nil {
		c.evictions[victim.gateway][resourceConnections].Add(1)
	}
	if victim != nil || candidates == nil {
		own[client] = struct{}{}
		return true, victim
	}

	surplus := table.surplus[client.gateway]
	if len(surplus) >= resources.SurplusConnections {
		victim = removeSurplus(now, surplus)
		if victim == nil {
			return false, nil
		}
	}
	client.isSurplus = true
	surplus[client] = struct{}{}
	return true, victim
}

// removeLongestIdle removes and returns the client that has been idle longest, if that was before cutoff.
func removeLongestIdle(cutoff time.Duration, sets ...clientSet) (victim *Client) {
	earliest := int64(cutoff)
	for _, set := range sets {
		for client := range set {
			if since := client.idleSince.Load(); since > stateBusy && since < earliest {
				victim, earliest = client, since
			}
		}
	}
	if victim == nil || !victim.idleSince.CompareAndSwap(earliest, stateEvicted) {
		return nil
	}
	for _, set := range sets {
		delete(set, victim)
	}
	return victim
}

func removeSurplus(now time.Duration, surplus clientSet) *Client {
	if victim := removeLongestIdle(now-surplusIdleTime, surplus); victim != nil {
		return victim
	}
	for client := range surplus {
		if now-client.admittedAt > surplusBusyTime {
			delete(surplus, client)
			return client
		}
	}
	return nil
}

// IsSurplus reports whether the connection is beyond the limit. It may then only get the response to one
// probe, or a rejection.
func (client *Client) IsSurplus() bool { return client.isSurplus }

// RecordRejection counts and logs the rejection of a surplus connection.
func (client *Client) RecordRejection() {
	c := client.controller
	c.rejections[client.gateway][resourceConnections].Add(1)
	c.log.Warn().Stringer("gateway", client.gateway).Int("limit", c.config.MaxConnections).Int("gateway_limit", c.GatewayLimit()).
		Msg("rejected a client at the connection limit, which follows from the process's open-file and memory limits")
}

// MarkIdle lets a new connection replace this one, until MarkBusy.
func (client *Client) MarkIdle() {
	client.idleSince.CompareAndSwap(stateBusy, int64(client.controller.now()))
}

// MarkBusy reverses MarkIdle. It returns false if the connection has been evicted, and must start no request.
func (client *Client) MarkBusy() bool {
	since := client.idleSince.Load()
	return since != stateEvicted && client.idleSince.CompareAndSwap(since, stateBusy)
}

// Close unregisters the connection. It may be called repeatedly, from any goroutine, and releases no memory.
func (client *Client) Close() {
	client.closeOnce.Do(func() {
		table := &client.controller.connections
		table.mu.Lock()
		defer table.mu.Unlock()
		delete(table.admitted[client.gateway], client)
		delete(table.surplus[client.gateway], client)
	})
}
