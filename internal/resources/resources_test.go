package resources

import (
	"math"
	"testing"
)

func TestBudgetFitsTheLimits(t *testing.T) {
	for fileLimit := 256; fileLimit < 1<<20; fileLimit += fileLimit / 7 {
		b := ComputeBudget(fileLimit, 64<<30)
		if used := reservedFiles + b.StoreFiles + b.RingConnections + b.ClientConnections + 2*SurplusConnections; used > fileLimit {
			t.Errorf("%+v uses %d of %d files", b, used, fileLimit)
		}
	}
	for memoryBytes := int64(256 << 20); memoryBytes < 1<<40; memoryBytes += memoryBytes / 7 {
		b := ComputeBudget(math.MaxInt32, memoryBytes)
		clientBytes := int64(b.SharedBytes + b.ClientBytes + b.ClientConnections*ExemptBytes)
		if clientBytes > b.RuntimeBytes || b.RuntimeBytes+b.StoreCacheBytes >= memoryBytes {
			t.Errorf("%+v does not fit in %d bytes", b, memoryBytes)
		}
	}
}

func TestDocumentedBudgets(t *testing.T) {
	if b := ComputeBudget(1024, 6<<30); b.ClientConnections != 400 {
		t.Errorf("1,024 files give %+v", b)
	}
	b, maximum := ComputeBudget(24_000, 12<<30), ComputeBudget(math.MaxInt32, math.MaxInt64)
	maximum.RuntimeBytes = b.RuntimeBytes
	if b != maximum {
		t.Errorf("got %+v, expected %+v", b, maximum)
	}
}
