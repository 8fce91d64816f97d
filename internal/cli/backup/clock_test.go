package backup

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func formatExpiringLine(key string, expires time.Time) string {
	return fmt.Sprintf(`{"key":%q,"value":"imported","expires":%q}`+"\n", key, expires.Format(time.RFC3339Nano))
}

// A skewedRing reports two owners, of which one has a clock offset.
type skewedRing struct {
	node.Node
	skewedArc  keyspace.Arc
	offset     time.Duration
	probeCount atomic.Int64
}

func (r *skewedRing) Ring(context.Context) (node.Ring, error) {
	return node.Ring{Arcs: []node.RingArc{
		{Arc: r.skewedArc, Holders: []keyspace.PeerID{"skewed"}},
		{Arc: keyspace.Arc{From: r.skewedArc.To, To: r.skewedArc.From}, Holders: []keyspace.PeerID{"exact"}},
	}}, nil
}

func (r *skewedRing) Get(ctx context.Context, key string) (node.Item, error) {
	r.probeCount.Add(1)
	item, err := r.Node.Get(ctx, key)
	if r.skewedArc.Contains(keyspace.PointOf(key)) {
		item.Expires = item.Expires.Add(r.offset)
	}
	return item, err
}

func TestExpiryUsesEachOwnersClock(t *testing.T) {
	for _, offset := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		peer := nodetest.StartPeer(t)
		ring := &skewedRing{Node: peer, offset: offset, skewedArc: keyspace.Arc{To: keyspace.Point{0: 0x80}}}
		var file strings.Builder
		var skewedCount int64
		const keyCount = 40
		for i := range keyCount {
			key := fmt.Sprint(i)
			// Expired by one of the two clocks only.
			file.WriteString(formatExpiringLine(key, time.Now().Add(offset/2)))
			if ring.skewedArc.Contains(keyspace.PointOf(key)) {
				skewedCount++
			}
		}
		expected := Result{Imported: keyCount - skewedCount, Skipped: skewedCount}
		if offset < 0 {
			expected = Result{Imported: skewedCount, Skipped: keyCount - skewedCount}
		}
		if result, err := importText(t, ring, file.String()); err != nil || result != expected || ring.probeCount.Load() != 2 {
			t.Errorf("offset %v: Import = %+v, %v after %d probes; expected %+v after 2", offset, result, err, ring.probeCount.Load(), expected)
		}
	}
}

func TestOnlyRecordWithEnoughTTLOverwrites(t *testing.T) {
	peer := nodetest.StartPeer(t)
	for ttl, expected := range map[time.Duration]string{-time.Hour: "live", minOverwriteTTL - time.Second: "live", time.Hour: "imported"} {
		version, err := peer.Put(t.Context(), "k", []byte("live"))
		if err != nil {
			t.Fatal(err)
		}
		_, importErr := importText(t, peer, formatExpiringLine("k", time.Now().Add(ttl)))
		item, err := peer.Get(t.Context(), "k")
		if err := errors.Join(importErr, err); err != nil || string(item.Value) != expected || (item.Version == version) != (expected == "live") {
			t.Errorf("TTL %v: got %+v, %v; expected %q", ttl, item, err, expected)
		}
	}
	result, err := importText(t, peer, formatExpiringLine("absent", time.Now().Add(minOverwriteTTL-time.Second)))
	if err != nil || result != (Result{Imported: 1}) {
		t.Errorf("short TTL for an absent key: Import = %+v, %v", result, err)
	}
}

// A deadlineRing records the deadline of the last put.
type deadlineRing struct {
	node.Node
	deadline time.Time
}

func (r *deadlineRing) Put(ctx context.Context, key string, value []byte, options ...node.WriteOption) (node.Version, error) {
	r.deadline, _ = ctx.Deadline()
	return r.Node.Put(ctx, key, value, options...)
}

func TestPutIsNotRetriedBeyondExpiry(t *testing.T) {
	ring, expires := &deadlineRing{Node: nodetest.StartPeer(t)}, time.Now().Add(time.Minute)
	_, err := Import(t.Context(), ring, strings.NewReader(formatExpiringLine("k", expires)), 0, Options{Timeout: time.Hour})
	if err != nil || ring.deadline.Sub(expires) > time.Second {
		t.Errorf("Import = %v with deadline %v, expected at most %v", err, ring.deadline, expires)
	}
}
