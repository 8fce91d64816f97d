package view

import (
	"testing"

	"github.com/rondo/rondo/keyspace"
)

func TestCacheEvictsToCapacityAndKeepsLocalViews(t *testing.T) {
	const capacity, arcCount = 16, 100
	a, base := startVoter(t)
	removal := ArcView{secondHalf, parseView(2, "xyz//xyz")}
	a.Learn(removal)
	a.cache.capacity = capacity
	newArcView := func(i int) ArcView {
		return ArcView{keyspace.Arc{From: keyspace.Point{byte(0x80 + i)}, To: keyspace.Point{byte(0x81 + i)}}, parseView(uint64(3+i), "xyz//xyz")}
	}
	for i := range arcCount {
		a.Learn(newArcView(i))
		if local, cached := a.Size(); local != 2 || cached > capacity || i < capacity-1 && cached != i+2 {
			t.Fatalf("after %d arcs: Size = %d, %d, expected 2 local arcs, and eviction only above %d cached arcs", i+1, local, cached, capacity)
		}
	}
	for i := range arcCount {
		learned := newArcView(i)
		if known := a.Known(learned.Arc.To); !known.Equal(learned.View) && !known.Equal(removal.View) {
			t.Errorf("arc %d: Known = %v, expected its cached view or the local view", i, known)
		}
	}
	if !a.IsCurrent(base) {
		t.Errorf("local view = %v, expected %v", a.Local().At(base.Arc.To), base.View)
	}
}

func TestCacheIgnoresOlderEpoch(t *testing.T) {
	a, _ := startVoter(t)
	for _, epoch := range []uint64{2, 4, 3, 4} {
		a.Learn(ArcView{firstHalf, parseView(epoch, "xyz//xyz")})
	}
	a.host.EndStep()
	var learnedEpochs []uint64
	for _, notification := range a.host.Notifications {
		if learned, ok := notification.(Learned); ok {
			learnedEpochs = append(learnedEpochs, learned.View.Epoch)
		}
	}
	if epoch := a.Known(firstHalf.To).Epoch; epoch != 4 || len(learnedEpochs) != 2 {
		t.Errorf("known epoch = %d, Learned epochs = %v, expected 4 and [2 4]", epoch, learnedEpochs)
	}
}
