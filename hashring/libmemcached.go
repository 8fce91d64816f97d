package hashring

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const memcachedDefaultPort = 11211

var hostNamePattern = regexp.MustCompile(`^[\w.-]+$`)

// NewLibmemcached returns a ring that places keys as libmemcached does with
// MEMCACHED_BEHAVIOR_KETAMA_WEIGHTED. A name is "host", "host:port", "[IPv6]:port"
// or the path of a Unix socket, and a weight is an integer.
//
// Add the servers in the client's order: unlike in other rings, the first one added
// wins a point that several share. The limits of [NewKetama] apply too.
func NewLibmemcached(servers ...Server) (*Ring, error) {
	return newRing(layout{hash: MD5, dialect: dialectLibmemcached}, servers)
}

// countLibmemcachedDigests computes in float32, as libmemcached does. The rounding error
// is part of the dialect: 25 equal servers get 39 digests each, not 40.
func countLibmemcachedDigests(weight float64, total totalWeight) float64 {
	fraction := float32(weight) / float32(total.sum)
	// The conversions round each product, which the compiler may otherwise fuse.
	return math.Floor(float64(float32(float32(fraction*ketamaDigests) * float32(total.serverCount))))
}

// formatLibmemcachedName returns the name that libmemcached hashes: it omits the default
// port, and has no brackets. ok is false if the host or the port is invalid.
func formatLibmemcachedName(name string) (hashed string, ok bool) {
	if strings.HasPrefix(name, "/") {
		return name + ":0", true
	}
	if !strings.HasPrefix(name, "[") && strings.Count(name, ":") != 1 {
		return name, isValidHost(name)
	}
	if strings.HasSuffix(name, "]") {
		name += ":" + strconv.Itoa(memcachedDefaultPort)
	}
	host, portText, err := net.SplitHostPort(name)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	switch {
	case err != nil || portErr != nil || !isValidHost(host) || port == 0:
		return "", false
	case port == memcachedDefaultPort:
		return host, true
	}
	return host + ":" + strconv.FormatUint(port, 10), true
}

// isValidHost reports whether host is a host name or a bare IP address.
func isValidHost(host string) bool {
	if hostNamePattern.MatchString(host) {
		return true
	}
	_, err := netip.ParseAddr(host)
	return err == nil
}

// checkLibmemcachedDuplicates rejects two names of one server, such as "a" and "a:11211".
func checkLibmemcachedDuplicates(servers []Server) error {
	namesByHashedName := make(map[string]string, len(servers))
	for _, server := range servers {
		hashed, _ := formatLibmemcachedName(server.Name)
		if other, found := namesByHashedName[hashed]; found {
			return fmt.Errorf("server %q is named twice: %q is the same server to libmemcached", other, server.Name)
		}
		namesByHashedName[hashed] = server.Name
	}
	return nil
}

func checkLibmemcachedServer(server Server) error {
	if _, ok := formatLibmemcachedName(server.Name); !ok {
		return fmt.Errorf("server %q is not HOST, HOST:PORT or a socket path, with a port from 1 to 65535", server.Name)
	}
	if server.Weight != math.Trunc(server.Weight) || server.Weight > math.MaxUint32 {
		return fmt.Errorf("server %q has weight %v; libmemcached takes an integer from 1 to %d", server.Name, server.Weight, uint32(math.MaxUint32))
	}
	return nil
}

// computeRanks returns the rank of each of servers in the order of addition. Those that s
// already has come first, and the others follow in the order of added.
func (s *Snapshot) computeRanks(servers, added []Server) []int {
	nextRank := 0
	for _, rank := range s.ranks {
		nextRank = max(nextRank, rank+1)
	}
	ranks := make([]int, len(servers))
	for i, server := range added {
		index, _ := slices.BinarySearchFunc(servers, server, compareNames)
		ranks[index] = nextRank + i
	}
	for old, server := range s.servers {
		if index, found := slices.BinarySearchFunc(servers, server, compareNames); found {
			ranks[index] = s.ranks[old]
		}
	}
	return ranks
}

// sortCollisions orders vnodes that share a point by the ranks of their servers.
func sortCollisions(vnodes []vnode, ranks []int) {
	slices.SortFunc(vnodes, func(a, b vnode) int {
		return cmp.Or(cmp.Compare(a.point(), b.point()), cmp.Compare(ranks[a.server()], ranks[b.server()]))
	})
}
