package hashring_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/testutil"
)

// A memcachedServer holds the arguments of memcached_server_add_with_weight.
type memcachedServer struct {
	host   string
	port   int
	weight uint32
}

func (s memcachedServer) toServer() hashring.Server {
	if strings.HasPrefix(s.host, "/") {
		return hashring.Server{Name: s.host, Weight: float64(s.weight)}
	}
	return hashring.Server{Name: net.JoinHostPort(s.host, strconv.Itoa(s.port)), Weight: float64(s.weight)}
}

func toServers(list []memcachedServer) (servers []hashring.Server) {
	for _, server := range list {
		servers = append(servers, server.toServer())
	}
	return servers
}

// A referenceProgram is the path of the compiled testdata/libmemcached.c.
type referenceProgram string

func buildReferenceProgram(t *testing.T) referenceProgram {
	t.Helper()
	compiler, path := testutil.RequireProgram(t, "gcc", "cc"), filepath.Join(t.TempDir(), "libmemcached")
	probe := exec.CommandContext(t.Context(), compiler, "-E", "-x", "c", "-")
	probe.Stdin = strings.NewReader("#include <libmemcached/memcached.h>\n")
	if err := probe.Run(); err != nil {
		testutil.RequirePrerequisite(t, fmt.Errorf("this test needs the package libmemcached-dev; .ci/run installs it: %w", err))
	}
	if output, err := exec.CommandContext(t.Context(), compiler, "-o", path, "testdata/libmemcached.c", "-lmemcached").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return referenceProgram(path)
}

// lookUpKeys returns, for each of counts in ascending order, the library's server for each key
// when it has servers[:count].
func (p referenceProgram) lookUpKeys(t *testing.T, servers []memcachedServer, keys []string, counts ...int) [][]string {
	t.Helper()
	var input strings.Builder
	for i, server := range servers {
		fmt.Fprintf(&input, "server %s %d %d\n", server.host, server.port, server.weight)
		if slices.Contains(counts, i+1) {
			input.WriteString("key " + strings.Join(keys, "\nkey ") + "\n")
		}
	}
	command := exec.CommandContext(t.Context(), string(p))
	command.Stdin = strings.NewReader(input.String())
	var names []string
	all := toServers(servers)
	for index := range strings.FieldsSeq(string(testutil.Must(command.Output())(t))) {
		names = append(names, all[testutil.Must(strconv.Atoi(index))(t)].Name)
	}
	if len(names) != len(keys)*len(counts) {
		t.Fatalf("the program printed %d results, expected %d", len(names), len(keys)*len(counts))
	}
	return slices.Collect(slices.Chunk(names, len(keys)))
}

func countMismatches(ring *hashring.Ring, keys, expected []string) (count int) {
	for i, key := range keys {
		if actual, _ := ring.Lookup(key); actual != expected[i] {
			count++
		}
	}
	return count
}

func TestAgainstLibmemcached(t *testing.T) {
	program := buildReferenceProgram(t)
	// One wrong digest among 100 servers misplaces one key in 4,000.
	keys := newKeys(4000)
	var counts []int
	for i := range 100 {
		counts = append(counts, i+1)
	}
	newList := func(newServer func(i int, host string) memcachedServer) (servers []memcachedServer) {
		for i := range counts {
			servers = append(servers, newServer(i, fmt.Sprintf("10.0.0.%d", i+1)))
		}
		return servers
	}
	random := rand.New(rand.NewPCG(1, 0))
	lists := map[string][]memcachedServer{
		"default port":  newList(func(_ int, host string) memcachedServer { return memcachedServer{host, 11211, 1} }),
		"other port":    newList(func(_ int, host string) memcachedServer { return memcachedServer{host, 11212, 1} }),
		"small weights": newList(func(i int, host string) memcachedServer { return memcachedServer{host, 11211 + i%2, uint32(1 + i%3)} }),
		"large weights": newList(func(_ int, host string) memcachedServer { return memcachedServer{host, 11211, max(1, random.Uint32())} }),
		"IPv6 and sockets": newList(func(i int, _ string) memcachedServer {
			hosts := []string{"fd00::%d", "/run/memcached-%d.sock", "cache-%d.example"}
			return memcachedServer{fmt.Sprintf(hosts[i%3], i), 11211 + i%2, 1 + random.Uint32N(1000)}
		}),
	}
	for name, servers := range lists {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ring := testutil.Must(hashring.NewLibmemcached())(t)
			for i, expected := range program.lookUpKeys(t, servers, keys, counts...) {
				testutil.RequireNoError(t, ring.Add(servers[i].toServer()))
				testutil.AssertEqual(t, fmt.Sprintf("the mismatch count at %d servers", i+1), countMismatches(ring, keys, expected), 0)
			}
		})
	}

	t.Run("ketama differs only by rounding on other ports", func(t *testing.T) {
		servers, ring := lists["other port"], newKetama(t)
		var differing []int
		for i, expected := range program.lookUpKeys(t, servers, keys, counts...) {
			testutil.RequireNoError(t, ring.Add(servers[i].toServer()))
			if countMismatches(ring, keys, expected) > 0 {
				differing = append(differing, i+1)
			}
		}
		if documented := []int{25, 47, 50, 55, 61, 71, 94, 100}; !slices.Equal(differing, documented) {
			t.Errorf("ketama differs at the server counts %v, expected %v", differing, documented)
		}
	})

	t.Run("the first server added wins a collision", func(t *testing.T) {
		a, b := findCollidingServers(t)
		for _, servers := range [][]memcachedServer{{a, b}, {b, a}} {
			expected := program.lookUpKeys(t, servers, keys, 2)[0]
			ring := testutil.Must(hashring.NewLibmemcached(toServers(servers)...))(t)
			testutil.AssertEqual(t, "the mismatch count", countMismatches(ring, keys, expected), 0)
			testutil.RequireNoError(t, ring.Add(servers[0].toServer()))
			testutil.AssertEqual(t, "the mismatch count after a repeated Add", countMismatches(ring, keys, expected), 0)
			ring.Remove(servers[0].toServer().Name)
			testutil.RequireNoError(t, ring.Add(servers[0].toServer()))
			if countMismatches(ring, keys, expected) == 0 {
				t.Error("no key moved when the order of the servers was reversed")
			}
		}
	})
}

// findCollidingServers returns two servers that share a point.
func findCollidingServers(t *testing.T) (a, b memcachedServer) {
	t.Helper()
	points := collectPoints(newKetama(t, newServers(1000)...).Snapshot())
	for i := 1; i < len(points); i++ {
		if points[i].point == points[i-1].point && points[i].server != points[i-1].server {
			return memcachedServer{points[i-1].server, 11211, 1}, memcachedServer{points[i].server, 11211, 1}
		}
	}
	t.Fatal("no two of 1000 servers share a point")
	return a, b
}

func TestLibmemcachedNames(t *testing.T) {
	listPoints := func(name string) (points []hashring.Point) {
		for point := range testutil.Must(hashring.NewLibmemcached(hashring.Server{Name: name}))(t).Snapshot().Points() {
			points = append(points, point)
		}
		return points
	}
	for name, equivalent := range map[string]string{"a": "a:11211", "a:011212": "a:11212", "::1": "[::1]:11211", "[::1]": "[::1]:11211"} {
		if !slices.Equal(listPoints(name), listPoints(equivalent)) {
			t.Errorf("%s and %s have different points", name, equivalent)
		}
		ring := testutil.Must(hashring.NewLibmemcached(hashring.Server{Name: name}))(t)
		if err := ring.Add(hashring.Server{Name: equivalent}); err == nil || !strings.Contains(err.Error(), "named twice") {
			t.Errorf("adding %s to %s gives %v, expected a duplicate", equivalent, name, err)
		}
	}
	for _, server := range []hashring.Server{
		{Name: "a:"}, {Name: ":1"}, {Name: "a:0"}, {Name: "a:65536"}, {Name: "a:http"}, {Name: "[::1"},
		{Name: "memcached://a:11211"}, {Name: "a;b"}, {Name: "a;b:1"},
		{Name: "a", Weight: 1.5}, {Name: "a", Weight: 1 << 32},
	} {
		if _, err := hashring.NewLibmemcached(server); err == nil || !strings.Contains(err.Error(), server.Name) {
			t.Errorf("%v gives %v, expected an error that names the server", server, err)
		}
	}
}

func FuzzLibmemcachedServer(f *testing.F) {
	f.Add("[::1]:11211", 3.0)
	f.Fuzz(func(t *testing.T, name string, weight float64) {
		ring, err := hashring.NewLibmemcached(hashring.Server{Name: name, Weight: weight})
		if err != nil {
			return
		}
		if owner, _ := ring.Lookup("key"); owner != name {
			t.Errorf("the only server is %q, but the owner is %q", name, owner)
		}
	})
}
