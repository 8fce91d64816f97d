package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/protocol/placement"
)

// maxCopies exceeds any practical value, and bounds the search for distinct servers.
const maxCopies = 16

// A simulation is a validated Params with its defaults applied.
type simulation struct {
	Params
	scheme
	hash        hashring.Hash
	added       []hashring.Server
	serverIndex map[string]int // server name to index in allServers
	keyCount    int

	oldLayout, newLayout layout // before and after the change
}

func (params Params) newSimulation(keyCount int) (*simulation, error) {
	i := slices.Index(Schemes(), params.Scheme)
	if i < 0 {
		return nil, fmt.Errorf("unknown scheme %q; choose one of %s", params.Scheme, strings.Join(Schemes(), ", "))
	}
	s := &simulation{Params: params, scheme: schemes[i], keyCount: keyCount}
	var err error
	s.hash, err = hashring.ParseHash(cmp.Or(params.Hash, s.fixedHash, hashring.XXHash.String()))
	if err != nil {
		return nil, err
	}
	s.Hash = s.hash.String()
	if err := cmp.Or(s.checkSettings(), s.checkChange()); err != nil {
		return nil, err
	}
	s.VNodes, s.Copies = cmp.Or(params.VNodes, s.defaultVNodes), cmp.Or(params.Copies, 1)
	s.MaxLoad = cmp.Or(params.MaxLoad, placement.DefaultMaxLoad)
	s.added = newServers(params.Add, params.Servers)
	s.serverIndex = map[string]int{}
	for i, server := range s.allServers() {
		s.serverIndex[server.Name] = i
	}
	return s, nil
}

func (s *simulation) checkSettings() error {
	switch {
	case s.fixedHash != "" && s.Hash != s.fixedHash:
		return fmt.Errorf("the %s scheme always hashes with %s, but hash is %s", s.Scheme, s.fixedHash, s.Hash)
	case s.VNodes != 0 && s.defaultVNodes == 0:
		return fmt.Errorf("the %s scheme takes no number of virtual nodes, but vnodes is %d", s.Scheme, s.VNodes)
	case s.Copies > 1 && !s.supportsCopies:
		return fmt.Errorf("the %s scheme keeps only one copy, but copies is %d", s.Scheme, s.Copies)
	case s.MaxLoad != 0 && !s.supportsMaxLoad:
		return fmt.Errorf("the %s scheme has no bound on load, but max-load is %v; only bounded and rondo have one", s.Scheme, s.MaxLoad)
	case s.VNodes < 0:
		return fmt.Errorf("cannot have %d virtual nodes", s.VNodes)
	case s.Copies < 0 || s.Copies > maxCopies:
		return fmt.Errorf("cannot keep %d copies; use 1 to %d", s.Copies, maxCopies)
	case s.MaxLoad != 0 && !(s.MaxLoad >= 1):
		return fmt.Errorf("max-load %v is below the mean; use 1 or more", s.MaxLoad)
	}
	return nil
}

func (s *simulation) checkChange() error {
	switch n := len(s.Servers); {
	case s.Add < 0 || s.Add > maxServers-n:
		return fmt.Errorf("cannot add %d servers; use 0 to %d", s.Add, maxServers-n)
	case s.Remove < 0 || s.Remove > n:
		return fmt.Errorf("cannot remove %d of %d servers", s.Remove, n)
	case n == 0 || n+s.Add == s.Remove:
		return fmt.Errorf("cannot remove all %d servers, as at least one must hold the keys", n)
	}
	return nil
}

func (s *simulation) allServers() []hashring.Server { return slices.Concat(s.Servers, s.added) }

func (s *simulation) removedServers() []hashring.Server { return s.Servers[len(s.Servers)-s.Remove:] }

// serversAfterChange returns the remaining servers followed by the added ones.
func (s *simulation) serversAfterChange() []hashring.Server {
	return slices.Concat(s.Servers[:len(s.Servers)-s.Remove], s.added)
}

// checkPointCount rejects a ring that would take too much time or memory to build.
func (s *simulation) checkPointCount(maxPerServer, maxTotal int) error {
	total := 0.0
	for _, server := range s.allServers() {
		points := server.Weight * float64(s.VNodes)
		total += points
		if points > float64(maxPerServer) || total > float64(maxTotal) {
			return fmt.Errorf("the %s scheme is planned with at most %d points a server and %d in all; lower the weights, virtual nodes or servers",
				s.Scheme, maxPerServer, maxTotal)
		}
	}
	return nil
}
