package replica

import (
	"testing"

	"github.com/rondo/rondo/internal/protocol/health"
)

func TestFullReplicaBlocksOnlyWritesThatGrowTheData(t *testing.T) {
	c := startCluster(t, "abc//abc")
	c.commitValue("key", "value")
	c.a.SetPeerState("c", health.StateFull)
	c.put(c.a, "other", "value")
	c.expectReplies(StatusRejected) // the next view will omit c
	c.a.SetPeerState("b", health.StateFull)
	c.put(c.a, "other", "value")
	c.expectReplies(StatusNoSpace)

	for _, value := range []string{"equal", "less", "longer"} {
		c.put(c.a, "key", value)
	}
	c.expectReplies(StatusOK, StatusOK, StatusNoSpace)
	c.c.expectStored("key", "less")
	c.send(c.a, newWrite("key", deleteCommand))
	c.put(c.a, "key", "")
	c.expectReplies(StatusOK, StatusNoSpace)
}
