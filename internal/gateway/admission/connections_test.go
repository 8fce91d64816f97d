package admission

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/rondo/rondo/internal/resources"
	"github.com/rondo/rondo/internal/testutil"
)

func countAdmitted(c *Controller, gateway Gateway) (count int) {
	for !c.Admit(gateway, func() {}).IsSurplus() {
		count++
	}
	return count
}

func TestOneGatewayCannotTakeAllConnections(t *testing.T) {
	c := NewController(Config{MaxConnections: 12})
	testutil.AssertEqual(t, "Redis connections", countAdmitted(c, Redis), 10)
	testutil.AssertEqual(t, "HTTP connections", countAdmitted(c, HTTP), 2)
}

func TestLongestIdleConnectionIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewController(Config{MaxConnections: 3})
		var clients [3]*Client
		var evicted [3]bool
		for i := range clients {
			clients[i] = c.Admit(HTTP, func() { evicted[i] = true })
			clients[i].MarkIdle()
			time.Sleep(time.Millisecond)
		}
		testutil.AssertEqual(t, "connections admitted for recently used ones", countAdmitted(c, Redis), 0)
		time.Sleep(minIdleTime)
		clients[0].MarkBusy()
		testutil.AssertEqual(t, "the new connection is surplus", c.Admit(Redis, func() {}).IsSurplus(), false)
		testutil.AssertEqual(t, "evictions", evicted, [3]bool{1: true})
		testutil.AssertEqual(t, "the evicted connection may start a request", clients[1].MarkBusy(), false)
	})
}

func TestSurplusConnectionsAreBounded(t *testing.T) {
	for isIdle, expectedWait := range map[bool]time.Duration{true: surplusIdleTime, false: surplusBusyTime} {
		synctest.Test(t, func(t *testing.T) {
			c := NewController(Config{MaxConnections: 1})
			startTime, openCount := time.Now(), 0
			for range 1 + 2*resources.SurplusConnections {
				openCount++
				if client := c.Admit(HTTP, func() { openCount-- }); isIdle && client.IsSurplus() {
					client.MarkIdle()
				}
			}
			if wait := time.Since(startTime); openCount != 1+resources.SurplusConnections || wait > expectedWait+admitRetryDelay {
				t.Errorf("%d connections are open after %v", openCount, wait)
			}
		})
	}
}
