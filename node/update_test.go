package node_test

import (
	"errors"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func newAppendFunc(text string) func(node.Item, bool) ([]byte, error) {
	return func(item node.Item, _ bool) ([]byte, error) { return append(item.Value, text...), nil }
}

func TestUpdateRetriesAfterConflict(t *testing.T) {
	t.Parallel()
	nodetest.NewRing(t, 1).RunLocalAndRemote(func(r *nodetest.Ring, n node.Node, key string) {
		for _, conflictingValue := range []string{"created", "replaced"} {
			runCount := 0
			version, err := n.Update(r.Ctx, key, func(item node.Item, found bool) ([]byte, error) {
				if item.Key != key || found != (runCount > 0 || conflictingValue == "replaced") {
					r.Errorf("change got %+v, %t", item, found)
				}
				if runCount++; runCount == 1 { // a later run has reserved the key, so this put would wait
					r.PutValue(n, key, conflictingValue)
				}
				return append(item.Value, '!'), nil
			})
			r.AssertNoError(err)
			if item := r.AssertValue(n, key, conflictingValue+"!"); item.Version != version {
				r.Errorf("Update returned %v, and the key has %v", version, item.Version)
			}
		}
	})
}

func TestUpdateThatFailsWritesNothing(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	n := r.Peers[0]
	r.PutValue(n, "key", "old")
	// A conflict returns the same error, but from change it must abort the update.
	r.AssertErrorIs(nodetest.ExtractError(n.Update(r.Ctx, "key", func(node.Item, bool) ([]byte, error) {
		return []byte("new"), node.ErrConditionFailed
	})), node.ErrConditionFailed)
	r.AssertErrorIs(nodetest.ExtractError(n.Update(r.Ctx, "key", newAppendFunc("!"), node.IfPresent())), node.ErrInvalid)
	err := nodetest.ExtractError(n.Update(r.NewShortContext(), "key", func(node.Item, bool) ([]byte, error) {
		r.PutValue(n, "key", "old")
		return []byte("new"), nil
	}))
	if !errors.Is(err, node.ErrOutcomeUnknown) { // the deadline may fall within a put
		r.AssertErrorIs(err, node.ErrUnavailable)
	}
	r.AssertValue(n, "key", "old")
}

func TestUpdateKeepsTheExpiryAndExpireKeepsTheValue(t *testing.T) {
	t.Parallel()
	r := nodetest.NewRing(t, 1)
	n, soon, later := r.Peers[0], time.Now().Add(time.Hour), time.Now().Add(2*time.Hour)
	assertItem := func(value string, expires time.Time) {
		t.Helper()
		if got := r.AssertValue(n, "key", value).Expires; !got.Equal(expires.Truncate(time.Millisecond)) {
			t.Fatalf("the key expires at %v, expected %v", got, expires)
		}
	}
	r.AssertErrorIs(nodetest.ExtractError(n.Expire(r.Ctx, "key", node.ExpiresAt(soon))), node.ErrNotFound)
	r.AssertNoError(nodetest.ExtractError(n.Update(r.Ctx, "key", newAppendFunc("a"), node.ExpiresAt(soon))))
	r.AssertNoError(nodetest.ExtractError(n.Update(r.Ctx, "key", newAppendFunc("b"))))
	assertItem("ab", soon)
	version, err := n.Expire(r.Ctx, "key", node.ExpiresAt(later))
	r.AssertNoError(err)
	assertItem("ab", later)
	r.AssertNoError(nodetest.ExtractError(n.Expire(r.Ctx, "key", node.IfVersion(version))))
	assertItem("ab", time.Time{})
}
