package plan

import (
	"context"

	"github.com/rondo/rondo/hashring"
)

// A Diagram is a Result with the data for a ring diagram.
type Diagram struct {
	Result Result   `json:"result"`
	Points []Marker `json:"points"` // after the change, clockwise
	Dots   []Marker `json:"dots"`   // the first keys
	// MaxArcLoad is the highest ratio of the ring fraction that a server holds to its share. This, and not
	// the key count, is what the rondo scheme balances. It is 0 for other schemes.
	MaxArcLoad float64 `json:"max_arc_load"`
}

// A Marker is a point or a key, with its owner as an index into the Result's servers.
type Marker struct {
	At     hashring.Point `json:"at"`
	Server int            `json:"server"`
	Moved  bool           `json:"moved,omitempty"` // some copy of the key is on a new server
}

// BuildDiagram is like Simulate, and also returns the ring's points and up to maxKeys keys.
func (params Params) BuildDiagram(ctx context.Context, keys Keys, maxKeys int) (Diagram, error) {
	s, err := params.buildSimulation(ctx, keys.count)
	if err != nil {
		return Diagram{}, err
	}
	diagram := Diagram{Points: []Marker{}}
	if s.newLayout.points != nil {
		for point := range s.newLayout.points {
			diagram.Points = append(diagram.Points, Marker{At: point.At, Server: s.serverIndex[point.Server]})
		}
	}
	for name, expectedKeys := range s.computeShares(s.serversAfterChange()) {
		diagram.MaxArcLoad = max(diagram.MaxArcLoad, s.newLayout.arcShares[name]*float64(keys.count)/expectedKeys)
	}
	pointOf := s.newLayout.pointOf
	if pointOf == nil {
		pointOf = s.hash.Sum
	}
	diagram.Result, err = s.placeKeys(ctx, keys, func(key, owner string, moved bool) {
		if len(diagram.Dots) < maxKeys {
			diagram.Dots = append(diagram.Dots, Marker{pointOf(key), s.serverIndex[owner], moved})
		}
	})
	return diagram, err
}
