package workload

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

// runWorkload runs clients until the queue of retired keys has overflowed, or a violation is found.
func runWorkload(t *testing.T, wrap func(node.Node) node.Node) (*Workload, Result, error) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	peer := nodetest.StartPeerWithConfig(t, node.Config{VNodes: 1})
	w := Start(Config{Transports: []Transport{NewNodeTransport(wrap(peer))}, Clients: 4, Keys: 2, Timeout: time.Minute})
	testutil.WaitUntilTrue(t, "enough operations", func() bool {
		return w.TotalStats().Completed >= 2*retiredQueueSize*opsPerKey || w.Violation() != nil
	})
	result, err := w.Finish(ctx)
	return w, result, err
}

func TestEveryResultOfCorrectPeerIsChecked(t *testing.T) {
	w, result, err := runWorkload(t, func(n node.Node) node.Node { return n })
	if total := w.TotalStats(); err != nil || total.ErrorCount() > 0 || result.CheckedCount+result.WrittenCount != total.Completed {
		t.Errorf("%+v gave %+v, %v", total, result, err)
	}
}

// A staleCacheNode never invalidates a cached item.
type staleCacheNode struct {
	node.Node
	items sync.Map
}

func (c *staleCacheNode) Get(ctx context.Context, key string) (node.Item, error) {
	item, err := c.Node.Get(ctx, key)
	if err != nil {
		return item, err
	}
	first, _ := c.items.LoadOrStore(key, item)
	return first.(node.Item), nil
}

// A doubleIncrementNode applies one increment in a hundred twice.
type doubleIncrementNode struct {
	node.Node
	calls atomic.Int64
}

func (n *doubleIncrementNode) Increment(ctx context.Context, key string, by int64, _ ...node.WriteOption) (int64, error) {
	if n.calls.Add(1)%100 == 0 {
		by *= 2
	}
	return n.Node.Increment(ctx, key, by)
}

// A wrongOutcomeNode reports the wrong outcome for the put of one write-once key.
type wrongOutcomeNode struct {
	node.Node
	reportedErr error
}

func (n wrongOutcomeNode) Put(ctx context.Context, key string, value []byte, options ...node.WriteOption) (node.Version, error) {
	if string(value) != "7" {
		return n.Node.Put(ctx, key, value, options...)
	}
	if n.reportedErr != nil {
		_, _ = n.Node.Put(ctx, key, value) // the test fails if this put does
	}
	return node.Version{}, n.reportedErr
}

func TestPlantedViolationsAreDetected(t *testing.T) {
	for name, c := range map[string]struct {
		wrap     func(node.Node) node.Node
		expected string
		lost     int
	}{
		"stale read":       {func(n node.Node) node.Node { return &staleCacheNode{Node: n} }, "not linearizable", 0},
		"double increment": {func(n node.Node) node.Node { return &doubleIncrementNode{Node: n} }, "not linearizable", 0},
		"lost write":       {func(n node.Node) node.Node { return wrongOutcomeNode{n, nil} }, "is lost", 1},
		"false rejection":  {func(n node.Node) node.Node { return wrongOutcomeNode{n, node.ErrUnavailable} }, "rejected write", 0},
	} {
		t.Run(name, func(t *testing.T) {
			if _, result, err := runWorkload(t, c.wrap); err == nil || !strings.Contains(err.Error(), c.expected) || result.LostCount != c.lost {
				t.Errorf("got %+v, %v; expected %q", result, err, c.expected)
			}
		})
	}
}
