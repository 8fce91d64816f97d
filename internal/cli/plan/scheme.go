package plan

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/protocol/placement"
)

// maxRingPoints allows maxServers servers with the default number of points.
const maxRingPoints = 1 << 24

// A Point is one of a server's positions on a ring.
type Point struct {
	Text   string         `json:"point"` // the full-width point
	Server string         `json:"server"`
	At     hashring.Point `json:"-"` // its first 32 bits
}

// A layout maps keys to servers, for one scheme and one set of servers.
type layout struct {
	appendHolders func(dst []string, key string) []string // appends to dst; called once per key
	points        iter.Seq[Point]                         // nil if there is no ring
	pointOf       func(key string) hashring.Point         // nil if a key's point is the simulation's hash of it
	unsettled     bool
	arcShares     map[string]float64 // the fraction of the ring that each server holds; only for rondo
}

type scheme struct {
	name            string
	build           func(context.Context, *simulation) (before, after layout, err error)
	fixedHash       string // empty if the hash is configurable
	defaultVNodes   int    // 0 if the scheme does not support VNodes
	supportsCopies  bool
	supportsMaxLoad bool
}

var schemes = []scheme{
	{name: "modulo", build: newStatelessBuilder(buildModulo)},
	{name: "ring", build: newStatelessBuilder(buildRing), defaultVNodes: hashring.DefaultVNodes, supportsCopies: true},
	{name: "ketama", build: newStatelessBuilder(buildKetama), fixedHash: "md5", supportsCopies: true},
	{name: "libmemcached", build: newStatelessBuilder(buildLibmemcached), fixedHash: "md5"},
	{name: "bounded", build: newStatelessBuilder(buildBounded), defaultVNodes: hashring.DefaultVNodes, supportsMaxLoad: true},
	{name: "rondo", build: buildRondo, fixedHash: "sha1", defaultVNodes: placement.DefaultVNodes, supportsCopies: true, supportsMaxLoad: true},
}

// Schemes returns the names of the schemes.
func Schemes() (names []string) {
	for _, s := range schemes {
		names = append(names, s.name)
	}
	return names
}

// newStatelessBuilder is for schemes whose layout depends only on the servers, not on their history.
func newStatelessBuilder(build func(*simulation, []hashring.Server) (layout, error)) func(context.Context, *simulation) (layout, layout, error) {
	return func(ctx context.Context, s *simulation) (before, after layout, err error) {
		before, err = build(s, s.Servers)
		err = cmp.Or(err, ctx.Err())
		if err == nil {
			after, err = build(s, s.serversAfterChange())
		}
		return before, after, err
	}
}

func buildModulo(s *simulation, servers []hashring.Server) (layout, error) {
	if slices.ContainsFunc(servers, func(server hashring.Server) bool { return server.Weight != 1 }) {
		return layout{}, errors.New("the modulo scheme takes no weights")
	}
	return layout{appendHolders: func(dst []string, key string) []string {
		return append(dst, servers[s.hash.Sum(key)%hashring.Point(len(servers))].Name)
	}}, nil
}

func buildRing(s *simulation, servers []hashring.Server) (layout, error) {
	r, err := s.newRing(servers)
	return s.newRingLayout(r), err
}

func buildKetama(s *simulation, servers []hashring.Server) (layout, error) {
	r, err := hashring.NewKetama(servers...)
	return s.newRingLayout(r), err
}

func buildLibmemcached(s *simulation, servers []hashring.Server) (layout, error) {
	r, err := hashring.NewLibmemcached(servers...)
	return s.newRingLayout(r), err
}

// buildBounded places the keys in order, with capacities computed for the final key count.
func buildBounded(s *simulation, servers []hashring.Server) (layout, error) {
	r, err := s.newRing(servers)
	if err != nil {
		return layout{}, err
	}
	b, err := hashring.NewBounded(r, s.MaxLoad-1)
	if err != nil {
		return layout{}, err
	}
	b.Expect(s.keyCount)
	return layout{points: s.newRingLayout(r).points, appendHolders: func(dst []string, key string) []string {
		server, _ := b.Acquire(key) // the ring is not empty
		return append(dst, server)
	}}, nil
}

func (s *simulation) newRing(servers []hashring.Server) (*hashring.Ring, error) {
	if err := s.checkPointCount(maxRingPoints, maxRingPoints); err != nil {
		return nil, err
	}
	return hashring.New(hashring.Config{Hash: s.hash, VNodes: s.VNodes}, servers...)
}

func (s *simulation) newRingLayout(r *hashring.Ring) layout {
	return layout{
		appendHolders: func(dst []string, key string) []string { return r.AppendN(dst, key, s.Copies) },
		pointOf:       func(key string) hashring.Point { return r.Snapshot().PointOf(key) },
		points: func(yield func(Point) bool) {
			for point, server := range r.Snapshot().Points() {
				if !yield(Point{strconv.FormatUint(uint64(point), 10), server, point}) {
					return
				}
			}
		},
	}
}
