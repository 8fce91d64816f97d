package loadgen

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
)

// keyPadding pads a key's index as valkey-benchmark does, so that both can use the same keys.
const keyPadding = "000000000000"

// A Store is the key-value store under test.
type Store interface {
	// Get reads the whole value and discards it. A missing key is an error.
	Get(ctx context.Context, key string) error
	Put(ctx context.Context, key string, value []byte) error
}

// A Workload describes the load: its keys, value size and read fraction.
type Workload struct {
	Prefix    string
	Keys      int
	ValueSize int     // in bytes
	Reads     float64 // the fraction of requests, from 0 to 1
	Zipf      float64 // the exponent, or zero for a uniform distribution
}

// Key returns the key with index i.
func (w Workload) Key(i int) string {
	number := strconv.Itoa(i)
	return w.Prefix + keyPadding[min(len(number), len(keyPadding)):] + number
}

// Value returns random bytes, which no store can compress.
func (w Workload) Value() []byte {
	value := make([]byte, 0, w.ValueSize+8)
	for len(value) < w.ValueSize {
		value = binary.LittleEndian.AppendUint64(value, rand.Uint64())
	}
	return value[:w.ValueSize]
}

// newValueGenerator returns a generator of mostly distinct values, so that a store cannot
// compress across values. Each is a slice of one random buffer, at a random offset.
func (w Workload) newValueGenerator() func() []byte {
	const offsetCount = 1 << 20
	buffer := Workload{ValueSize: w.ValueSize + offsetCount}.Value()
	return func() []byte { return buffer[rand.IntN(offsetCount):][:w.ValueSize:w.ValueSize] }
}

// Run runs this workload according to plan. Clients are assigned to stores round-robin.
func (w Workload) Run(ctx context.Context, plan Plan, stores ...Store) *Result {
	value, ranks := w.newValueGenerator(), newZipf(w.Zipf, w.Keys)
	return Run(ctx, plan, func(client int) RequestFunc {
		store, random := stores[client%len(stores)], rand.New(rand.NewPCG(rand.Uint64(), 0))
		return func(ctx context.Context) (Kind, error) {
			i := random.IntN(w.Keys)
			if w.Zipf > 0 {
				i = ranks.sampleRank(random)
			}
			if random.Float64() < w.Reads {
				return Read, store.Get(ctx, w.Key(i))
			}
			return Write, store.Put(ctx, w.Key(i), value())
		}
	})
}

// Fill puts every key, with up to clients concurrent requests.
func (w Workload) Fill(ctx context.Context, store Store, clients int) error {
	value := w.newValueGenerator()
	_, err := w.forEachChunk(ctx, clients, 1, func(i, _ int) error { return store.Put(ctx, w.Key(i), value()) })
	return err
}

// forEachChunk calls process concurrently on ranges of key indexes until a call fails or
// ctx is canceled. It returns the number of keys that it dispatched.
func (w Workload) forEachChunk(ctx context.Context, workers, size int, process func(from, to int) error) (int, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var next atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for ctx.Err() == nil {
				from := int(next.Add(int64(size))) - size
				if from >= w.Keys {
					return
				}
				if err := process(from, min(from+size, w.Keys)); err != nil {
					cancel(err)
				}
			}
		})
	}
	group.Wait()
	return min(int(next.Load()), w.Keys), context.Cause(ctx)
}
