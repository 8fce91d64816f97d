package server_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

func TestMemoryLimitAppliesToTheNextWrite(t *testing.T) {
	t.Parallel()
	const maxMemory, valueSize = 1 << 20, 10_000
	r := nodetest.NewRing(t, 0)
	n, value := r.StartPeer(node.Config{MaxMemory: maxMemory}), strings.Repeat("v", valueSize)
	r.WaitUntilSettled()
	for range 3 {
		keyCount := 0
		for ; ; keyCount++ {
			_, err := n.Put(r.Ctx, strconv.Itoa(keyCount), []byte(value))
			if errors.Is(err, node.ErrFull) {
				break
			}
			r.AssertNoError(err)
			if keyCount*valueSize > maxMemory {
				t.Fatalf("a put succeeded with %d bytes stored and a MaxMemory of %d", keyCount*valueSize, maxMemory)
			}
		}
		for i := range keyCount {
			r.AssertNoError(n.Delete(r.Ctx, strconv.Itoa(i)))
		}
		r.PutValue(n, "0", value)
	}
}
