package node_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestConditions(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 2).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		assertRejected := func(condition node.WriteOption) {
			r.Helper()
			r.AssertErrorIs(nodetest.ExtractError(n.Put(r.Ctx, key, []byte("9"), condition)), node.ErrConditionFailed)
			r.AssertErrorIs(nodetest.ExtractError(n.Increment(r.Ctx, key, 9, condition)), node.ErrConditionFailed)
		}
		assertRejected(node.IfPresent())
		assertRejected(node.IfValue(nil))
		assertRejected(node.IfVersion(node.Version{}))
		first := r.PutValue(n, key, "1", node.IfAbsent())
		assertRejected(node.IfAbsent())
		assertRejected(node.IfVersion(node.Version{}))
		r.PutValue(n, key, "2", node.IfVersion(first))
		assertRejected(node.IfVersion(first))
		r.AssertErrorIs(n.Delete(r.Ctx, key, node.IfVersion(first)), node.ErrConditionFailed)
		r.AssertValue(n, key, "2")
		assertRejected(node.IfValue([]byte("1")))
		r.PutValue(n, key, "2", node.IfValue([]byte("2")))
		last := r.PutValue(n, key, "3", node.IfPresent())
		r.AssertNoError(n.Delete(r.Ctx, key, node.IfVersion(last)))
		assertRejected(node.IfVersion(last))
		r.AssertErrorIs(nodetest.ExtractError(n.Get(r.Ctx, key)), node.ErrNotFound)
	})
}

func TestExpiryOptions(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 2).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		assertExpiry := func(value string, expected time.Time) {
			r.Helper()
			if got := r.AssertValue(n, key, value).Expires; !got.Equal(expected) {
				r.Fatalf("%s expires at %v, expected %v", value, got, expected)
			}
		}
		never, tomorrow := time.Time{}, time.Now().Add(24*time.Hour).Truncate(time.Millisecond)
		r.PutValue(n, key, "1", node.ExpiresAt(tomorrow))
		assertExpiry("1", tomorrow)
		r.PutValue(n, key, "2", node.KeepTTL())
		assertExpiry("2", tomorrow)
		r.AssertNoError(nodetest.ExtractError(n.Increment(r.Ctx, key, 1)))
		assertExpiry("3", tomorrow)
		r.AssertNoError(nodetest.ExtractError(n.Increment(r.Ctx, key, 1, node.ExpiresAt(never))))
		assertExpiry("4", never)

		before := time.Now().Truncate(time.Millisecond)
		r.AssertNoError(nodetest.ExtractError(n.Increment(r.Ctx, key, 1, node.WithTTL(time.Hour))))
		if from := r.AssertValue(n, key, "5").Expires.Add(-time.Hour); from.Before(before) || from.After(time.Now()) {
			r.Errorf("the TTL counts from %v, which is not during the write", from)
		}
		r.PutValue(n, key, "6")
		assertExpiry("6", never)
	})
}

func TestKeysExpire(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 2).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		for _, option := range []node.WriteOption{node.WithTTL(time.Nanosecond), node.WithTTL(20 * time.Millisecond), node.ExpiresAt(time.Unix(0, 0))} {
			r.PutValue(n, key, "value", option, node.IfAbsent())
			testutil.WaitUntil(r, func() error {
				if item, err := n.Get(r.Ctx, key); !errors.Is(err, node.ErrNotFound) {
					return fmt.Errorf("the key returned %v, %w", item, err)
				}
				return nil
			})
		}
	})
}

func TestConflictingOptionsChangeNothing(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	for _, options := range [][]node.WriteOption{
		{node.WithTTL(0)},
		{node.WithTTL(-time.Second)},
		{node.WithTTL(time.Hour), node.KeepTTL()},
		{node.WithTTL(time.Hour), node.ExpiresAt(time.Time{})},
		{node.IfAbsent(), node.IfPresent()},
		{node.IfAbsent(), node.IfValue(nil)},
		{node.IfValue(make([]byte, node.MaxValueSize+1))},
		{node.IfAbsent(), node.IfVersion(node.Version{Epoch: 1})},
	} {
		r.AssertErrorIs(nodetest.ExtractError(r.Peers[0].Put(r.Ctx, "key", nil, options...)), node.ErrInvalid)
	}
	r.AssertErrorIs(nodetest.ExtractError(r.Peers[0].Get(r.Ctx, "key")), node.ErrNotFound)
}
