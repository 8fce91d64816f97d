package hashring_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/testutil"
)

type serverPoint struct {
	point  hashring.Point
	server string
}

// computeReferencePoints is the unoptimized reference implementation of a ring.
func computeReferencePoints(config hashring.Config, weights map[string]float64) (points []serverPoint) {
	for name, weight := range weights {
		for i := range max(1, int(math.Round(float64(config.VNodes)*weight))) {
			points = append(points, serverPoint{config.Hash.Sum(fmt.Sprintf("%s-%d", name, i)), name})
		}
	}
	slices.SortFunc(points, func(a, b serverPoint) int {
		return cmp.Or(cmp.Compare(a.point, b.point), cmp.Compare(a.server, b.server))
	})
	return points
}

// listServersClockwise returns the distinct servers from p onwards.
func listServersClockwise(points []serverPoint, p hashring.Point) (servers []string) {
	first := max(0, slices.IndexFunc(points, func(v serverPoint) bool { return v.point >= p }))
	for _, v := range slices.Concat(points[first:], points[:first]) {
		if !slices.Contains(servers, v.server) {
			servers = append(servers, v.server)
		}
	}
	return servers
}

func collectPoints(s *hashring.Snapshot) (points []serverPoint) {
	for point, server := range s.Points() {
		points = append(points, serverPoint{point, server})
	}
	return points
}

func TestRingMatchesReferenceAcrossChanges(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		config := hashring.Config{Hash: hashes[random.IntN(len(hashes))], VNodes: 1 + random.IntN(20)}
		ring, weights := newRing(t, config), map[string]float64{}
		for range 25 {
			name := "s" + strconv.Itoa(random.IntN(9))
			if random.IntN(3) == 0 {
				ring.Remove(name)
				delete(weights, name)
			} else {
				weights[name] = []float64{0.01, 0.5, 1, 3}[random.IntN(4)]
				testutil.RequireNoError(t, ring.Add(hashring.Server{Name: name, Weight: weights[name]}))
			}
			points := computeReferencePoints(config, weights)
			if got := collectPoints(ring.Snapshot()); !slices.Equal(got, points) {
				t.Fatalf("seed %d: points %v, expected %v", seed, got, points)
			}
			// A label is a key that falls exactly on a server's point.
			for _, key := range append(newKeys(20), "", name+"-0") {
				expected, n := listServersClockwise(points, config.Hash.Sum(key)), random.IntN(11)
				if got, ok := ring.Lookup(key); ok != (expected != nil) || ok && got != expected[0] {
					t.Fatalf("seed %d: Lookup(%q) = %q, %v; expected the first of %v", seed, key, got, ok, expected)
				}
				if got := ring.AppendN([]string{name}, key, n); !slices.Equal(got[1:], expected[:min(n, len(expected))]) {
					t.Fatalf("seed %d: AppendN(%q, %d) = %v, of %v", seed, key, n, got[1:], expected)
				}
			}
		}
	}
}

func newRing(t testing.TB, config hashring.Config, servers ...hashring.Server) *hashring.Ring {
	t.Helper()
	ring, err := hashring.New(config, servers...)
	testutil.RequireNoError(t, err)
	return ring
}

func newServers(n int) []hashring.Server {
	list := make([]hashring.Server, n)
	for i := range list {
		list[i].Name = "s" + strconv.Itoa(i)
	}
	return list
}

func newKeys(n int) []string {
	list := make([]string, n)
	for i := range list {
		list[i] = strconv.Itoa(i)
	}
	return list
}

func countKeysPerServer(ring *hashring.Ring, keys []string) map[string]int {
	counts := map[string]int{}
	for _, key := range keys {
		server, _ := ring.Lookup(key)
		counts[server]++
	}
	return counts
}
