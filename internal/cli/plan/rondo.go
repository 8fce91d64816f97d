package plan

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/rondo/rondo/hashring"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/placement/ideal"
	"github.com/rondo/rondo/keyspace"
)

const (
	// Position selection takes time quadratic in a peer's position count, and in the ring's.
	maxPeerPositions = 1 << 10
	maxRingPositions = 1 << 18
	// With MaxLoad closer to 1, most peers always exceed the bound, and each balancing
	// step makes all neighbors query the ring again.
	minMaxLoad = 1.01
)

// maxTicks is about ten times what most rings need to converge. Tests lower it.
var maxTicks = 5000

// buildRondo joins the servers one at a time as peers, with their names as peer IDs.
func buildRondo(ctx context.Context, s *simulation) (before, after layout, err error) {
	if s.MaxLoad < minMaxLoad {
		return before, after, fmt.Errorf("max-load %v takes too long to balance; the rondo scheme is planned with %v or more", s.MaxLoad, minMaxLoad)
	}
	if err := s.checkPointCount(maxPeerPositions, maxRingPositions); err != nil {
		return before, after, err
	}
	r := ideal.New(placement.Config{Copies: s.Copies, VNodes: s.VNodes, MaxLoad: s.MaxLoad})
	before, err = s.applyChange(ctx, r, s.Servers, nil)
	if err != nil || s.Add+s.Remove == 0 {
		return before, before, err
	}
	after, err = s.applyChange(ctx, r, s.added, s.removedServers())
	return before, after, err
}

// applyChange adds joining, removes leaving, and then balances the ring.
func (s *simulation) applyChange(ctx context.Context, r *ideal.Ring, joining, leaving []hashring.Server) (layout, error) {
	for i, server := range joining {
		if err := s.reportProgress(ctx, float64(i)/float64(len(joining)), "choosing positions"); err != nil {
			return layout{}, err
		}
		r.Join(placement.Peer{ID: keyspace.PeerID(server.Name), Weight: server.Weight})
	}
	for _, server := range leaving {
		r.Leave(keyspace.PeerID(server.Name))
	}
	return s.runBalancer(ctx, r)
}

// runBalancer runs the balancer until it converges or reaches maxTicks, and returns the layout.
func (s *simulation) runBalancer(ctx context.Context, r *ideal.Ring) (layout, error) {
	busy := true
	for tick := 0; busy && tick < maxTicks; tick++ {
		if err := s.reportProgress(ctx, 0, "balancing"); err != nil {
			return layout{}, err
		}
		busy = r.Tick()
	}
	positions, holders := r.Positions(), r.Holders()
	arcShares := map[string]float64{}
	for i, position := range positions {
		arc := keyspace.Arc{From: positions[(i+len(positions)-1)%len(positions)].Point, To: position.Point}
		for _, id := range holders(position.Point) {
			arcShares[string(id)] += arc.Share()
		}
	}
	return layout{
		unsettled: busy,
		arcShares: arcShares,
		appendHolders: func(dst []string, key string) []string {
			for _, id := range holders(keyspace.PointOf(key)) {
				dst = append(dst, string(id))
			}
			return dst
		},
		points: func(yield func(Point) bool) {
			for _, position := range positions {
				at := hashring.Point(binary.BigEndian.Uint32(position.Point[:]))
				if !yield(Point{position.Point.String(), string(position.Peer), at}) {
					return
				}
			}
		},
	}, nil
}
