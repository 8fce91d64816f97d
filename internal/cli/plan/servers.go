package plan

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rondo/rondo/hashring"
)

const (
	maxServers = 100_000
	// These keep shares, and load-to-share ratios, well within the range of float64.
	minWeight, maxWeight = 1e-6, 1e12
)

// twemproxyServer matches the HOST:PORT:WEIGHT of a twemproxy configuration.
var twemproxyServer = regexp.MustCompile(`^((?:[^:]+|\[.+\]):\d+):(\d+)$`)

// ParseServers parses a count, or a list of names and weights such as "a,b=2,c=0.5". schemeName selects
// the range that the error for an invalid weight names.
func ParseServers(text, schemeName string) ([]hashring.Server, error) {
	if isNumeric(text) {
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 || count > maxServers {
			return nil, fmt.Errorf("cannot have %q servers; use 1 to %d", text, maxServers)
		}
		return newServers(count, nil), nil
	}
	if strings.Count(text, ",") >= maxServers {
		return nil, fmt.Errorf("cannot have %d servers; use 1 to %d", strings.Count(text, ",")+1, maxServers)
	}
	var servers []hashring.Server
	seen := map[string]bool{}
	for item := range strings.SplitSeq(text, ",") {
		server, err := parseServer(strings.TrimSpace(item), schemeName)
		if err != nil {
			return nil, err
		}
		if seen[server.Name] {
			return nil, fmt.Errorf("server %q is named twice", server.Name)
		}
		servers, seen[server.Name] = append(servers, server), true
	}
	return servers, nil
}

// isNumeric also matches invalid counts, so that "-5" is not parsed as a name.
func isNumeric(text string) bool {
	return strings.Trim(strings.TrimLeft(text, "+-"), "0123456789") == ""
}

func parseServer(item, schemeName string) (hashring.Server, error) {
	name, weightText, weighted := strings.Cut(item, "=")
	isInvalidRune := func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, isInvalidRune) {
		return hashring.Server{}, fmt.Errorf("%q is not NAME or NAME=WEIGHT, with a printable name and no spaces", item)
	}
	if parts := twemproxyServer.FindStringSubmatch(name); parts != nil && !weighted {
		return hashring.Server{}, fmt.Errorf("%q looks like HOST:PORT:WEIGHT; write %s=%s, or %s=1 if all of it is the name", item, parts[1], parts[2], name)
	}
	if !weighted {
		return hashring.Server{Name: name, Weight: 1}, nil
	}
	weight, err := strconv.ParseFloat(weightText, 64)
	if err != nil || !(weight >= minWeight && weight <= maxWeight) {
		if schemeName == "libmemcached" {
			return hashring.Server{}, fmt.Errorf("server %q has weight %q; libmemcached takes an integer from 1 to %d", name, weightText, uint32(math.MaxUint32))
		}
		return hashring.Server{}, fmt.Errorf("server %q has weight %q; use a number from %v to %v", name, weightText, minWeight, maxWeight)
	}
	return hashring.Server{Name: name, Weight: weight}, nil
}

// newServers returns count servers of weight 1 with unused names, numbered from len(existing).
func newServers(count int, existing []hashring.Server) []hashring.Server {
	usedNames := make(map[string]bool, len(existing))
	for _, server := range existing {
		usedNames[server.Name] = true
	}
	servers := make([]hashring.Server, 0, count)
	for i := len(existing); len(servers) < count; i++ {
		if name := "server-" + strconv.Itoa(i); !usedNames[name] {
			servers = append(servers, hashring.Server{Name: name, Weight: 1})
		}
	}
	return servers
}
