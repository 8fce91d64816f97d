//go:build unix

package pebblestore_test

import (
	"flag"
	"math/rand/v2"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/storetest"
	"github.com/rondo/rondo/store/pebblestore"
)

var (
	keyCount  = flag.Int("keys", 2_000_000, "keys in the store of BenchmarkLargeStore")
	valueSize = flag.Int("value-size", 100, "bytes in each value of BenchmarkLargeStore")
)

func readCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	storetest.AssertNoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkLargeStore reports CPU time, background work included, which other load on the machine
// affects less than wall time.
func BenchmarkLargeStore(b *testing.B) {
	directory := b.TempDir()
	var s *pebblestore.Store
	reopen := func() {
		if s != nil {
			storetest.AssertNoError(b, s.Close())
		}
		var err error
		s, err = pebblestore.Open(directory, pebblestore.Options{})
		storetest.AssertNoError(b, err)
	}
	defer func() { storetest.AssertNoError(b, s.Close()) }()
	measure := func(name string, count int, run func()) {
		start := readCPUTime(b)
		run()
		b.ReportMetric(float64((readCPUTime(b)-start).Nanoseconds())/1000/float64(count), "cpu-µs/"+name)
	}
	values := storetest.MakeEntry(0, 1<<20+*valueSize).Value
	makeEntry := func(i int) store.Entry {
		key := "key:" + strconv.Itoa(i)
		return store.Entry{Point: keyspace.PointOf(key), Key: key, Value: values[rand.IntN(1<<20):][:*valueSize], Version: store.Version{Epoch: 1, Counter: rand.Uint64N(1 << 30)}}
	}
	measurePuts := func(name string, count int, selectKey func(int) int) {
		measure(name, count, func() {
			var batch store.Batch
			for i := range count {
				if batch.Put(makeEntry(selectKey(i))); batch.Len() > 64<<10 / *valueSize || i == count-1 {
					storetest.AssertNoError(b, s.Commit(&batch))
					batch.Reset()
				}
			}
			for i := range 256 { // a scan drains the write buffer
				_, _, err := s.Scan(keyspace.Arc{From: keyspace.Point{byte(i)}, To: keyspace.Point{byte(i + 1)}}, store.Limit{Entries: 1})
				storetest.AssertNoError(b, err)
			}
		})
	}
	for b.Loop() {
		reopen()
		measurePuts("insert", *keyCount, func(i int) int { return i })
		measurePuts("overwrite", *keyCount/2, func(int) int { return rand.IntN(*keyCount) })
		reopen()
		measurePuts("overwrite-after-restart", *keyCount/2, func(int) int { return rand.IntN(*keyCount) })
		reopen()
		getCount := min(*keyCount, 50_000)
		measure("get", getCount, func() {
			for range getCount {
				e := makeEntry(rand.IntN(*keyCount))
				_, found, err := s.Get(e.Point, e.Key)
				storetest.AssertEqual(b, "found", found && err == nil, true)
			}
		})
		const countCalls = 3
		measure("count", countCalls, func() {
			for i := range 16 * countCalls { // a peer of three owns 16 arcs of this size
				from := makeEntry(i).Point
				_, err := s.Usage(keyspace.Arc{From: from, To: from.Add(keyspace.Point{256 / 48})})
				storetest.AssertNoError(b, err)
			}
		})
	}
}
