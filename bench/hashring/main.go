// Hashring compares the lookups of Rondo's hashring with those of three other
// libraries, all hashing with xxHash, on one goroutine and on one for each core.
package main

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// keyCount is enough keys that branches cannot be predicted, and that lookups
	// reach all over a large ring.
	keyCount = 100_000
	// rounds is how many passes are timed. The median counts: the best of a
	// parallel run is the one whose goroutines happened not to contend.
	rounds = 25
)

func main() {
	keys, cores := generateNames("user:%d", keyCount), runtime.GOMAXPROCS(0)
	for _, n := range []int{100, 10_000} {
		servers := generateNames("cache-%d.example.com:11211", n)
		fmt.Printf("%-28s %19s %19s\n", fmt.Sprint(n, " servers"), "1 goroutine", fmt.Sprint(cores, " goroutines"))
		var rondoSerial, rondoParallel float64
		for i, library := range libraries {
			pass := library.build(servers, keys)
			serial, parallel := measure(pass, 1), measure(pass, cores)
			if i == 0 {
				rondoSerial, rondoParallel = serial, parallel
			}
			fmt.Printf("  %-26s %8.1f ns %6.2fx %8.1f ns %6.2fx\n", library.name, serial, serial/rondoSerial, parallel, parallel/rondoParallel)
		}
	}
}

func generateNames(format string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf(format, i)
	}
	return names
}

// measure returns the nanoseconds that one lookup takes with that many concurrent goroutines.
func measure(pass pass, goroutines int) float64 {
	runtime.GC()
	times := make([]time.Duration, rounds)
	for i := range times {
		var group sync.WaitGroup
		start := time.Now()
		for range goroutines {
			group.Go(func() {
				if pass() == 0 {
					panic("the lookups found no servers")
				}
			})
		}
		group.Wait()
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return float64(times[rounds/2].Nanoseconds()) / keyCount
}
