package transport

import (
	"slices"
	"testing"
)

func TestQueueSplitsFramesByEstimatedSize(t *testing.T) {
	var q queue
	for _, size := range []int{batchSize / 2, batchSize / 2, 1, 2 * batchSize, 0, 1} {
		q.push(nil, size)
	}
	var counts []int
	for messages := range q.drain() {
		counts = append(counts, len(messages))
	}
	if expected := []int{2, 1, 1, 2}; !slices.Equal(counts, expected) {
		t.Errorf("frames have %v messages, expected %v", counts, expected)
	}
}

func TestQueueIsBoundedInCount(t *testing.T) {
	var q queue
	for range maxQueuedMessages + 3 {
		q.push(nil, 0)
	}
	if len(q.messages) != maxQueuedMessages || q.dropped != 3 {
		t.Errorf("kept %d and dropped %d", len(q.messages), q.dropped)
	}
}

func TestQueueReusesItsMemory(t *testing.T) {
	var q queue
	allocations := testing.AllocsPerRun(10, func() {
		for range 100 {
			q.push("message", 7)
		}
		for range q.drain() {
			continue
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each batch", allocations)
	}
}
