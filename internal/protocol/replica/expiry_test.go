package replica

import (
	"strconv"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

func storeExpiredKeys(t *testing.T, p *testPeer, count int) {
	var b store.Batch
	for i := range count {
		key := strconv.Itoa(i)
		b.Put(store.Entry{Point: keyspace.PointOf(key), Key: key, Expires: 1})
	}
	if err := p.Store.Commit(&b); err != nil {
		t.Fatal(err)
	}
}

func TestExpiryRunsAsFastAsItsDeletesCommit(t *testing.T) {
	c := startCluster(t, "abc//abc")
	storeExpiredKeys(t, c.a, 10*expiryBatchSize)
	c.Advance(gcInterval + 50*time.Millisecond)
	if usage, _ := c.a.Store.Usage(keyspace.Arc{}); usage.Keys > 0 {
		t.Errorf("%d expired keys remain", usage.Keys)
	}
}

func TestLaggingExpiryLimitsWrites(t *testing.T) {
	c := startCluster(t, "abc//abc")
	storeExpiredKeys(t, c.a, 4*expiryBatchSize)
	c.Hold = fakehost.Match[*Ack]("c", "a") // so that each batch takes maxExpiryBatchWait
	for i := 0; !c.a.Owner.expiry.limitsWrites; i++ {
		if c.Advance(10 * time.Millisecond); i > 300 {
			t.Fatal("writes are not limited")
		}
	}
	for i := range writesPerExpiryBatch + 5 {
		c.put(c.a, "new"+strconv.Itoa(i), "value")
	}
	if queued := c.a.Backlog().Queued; queued != 5 {
		t.Fatalf("%d writes are queued, expected 5", queued)
	}
	c.Release()
	c.Advance(maxQueueDelay / 2)
	if c.a.Owner.expiry.limitsWrites {
		t.Error("writes are still limited")
	}
	c.a.expectStored("new"+strconv.Itoa(writesPerExpiryBatch+4), "value")
}

func TestDirtyFlagOfFormat2IsEscaped(t *testing.T) {
	const key = "\xff\xc0\x01a"
	c := newCluster(t)
	page := codec.Append(nil, &savedPage{legacyKeys: []string{key}})
	if err := c.a.loadPages([]store.Record{{Name: PagePrefix + "01", Data: page}}, true); err != nil {
		t.Fatal(err)
	}
	if flag := c.a.dirty.flags[store.QualifyKey(0, key)]; flag == nil || flag.point != keyspace.PointOf(key) {
		t.Errorf("got flags %v, expected the escaped key at its old point", c.a.dirty.flags)
	}
}
