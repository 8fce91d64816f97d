package dashboard

import (
	"github.com/rondo/rondo/internal/gateway/httpapi"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// An overview is the response that the dashboard polls.
type overview struct {
	Self keyspace.PeerID `json:"self"`
	Ring node.Ring       `json:"ring"`
	// Shares holds each peer's target fraction of all copies, by weight, in the order of Ring.Peers.
	Shares []float64 `json:"shares"`
	Demo   bool      `json:"demo"`
	// Down is the demo's peers that can be restarted.
	Down []keyspace.PeerID `json:"down"`
}

func newOverviewHandler(demo Demo) func(*httpapi.RequestContext) error {
	return httpapi.WithRing(func(rc *httpapi.RequestContext, ring node.Node) error { return sendOverview(rc, ring, demo) })
}

func sendOverview(rc *httpapi.RequestContext, ring node.Node, demo Demo) (err error) {
	o := overview{Self: ring.ID(), Down: []keyspace.PeerID{}}
	if demo != nil {
		o.Demo, o.Down = true, append(o.Down, demo.Down()...)
	}
	o.Ring, err = ring.Ring(rc.StartTimeout())
	if err != nil {
		return err
	}
	weights := make([]float64, len(o.Ring.Peers))
	for i, peer := range o.Ring.Peers {
		weights[i] = peer.Weight
	}
	copies := float64(min(o.Ring.Copies, len(weights)))
	for _, share := range placement.Shares(weights, copies) {
		o.Shares = append(o.Shares, share/copies)
	}
	return rc.SendJSON(o)
}
