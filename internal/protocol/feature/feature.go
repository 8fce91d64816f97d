// Package feature names the optional parts of the protocol.
//
// A peer advertises its features in every ping, and uses one only with peers that have it. So a version
// that adds a feature can replace an earlier one peer by peer.
package feature

// A Set has one bit for each feature. A bit is never reused.
type Set uint64

const (
	// SnapshotEnd says that the peer applies replica.RecordSnapshotEnd.
	SnapshotEnd Set = 1 << 0

	// All has every feature of this version.
	All = SnapshotEnd
)

// Has reports whether s includes all of required.
func (s Set) Has(required Set) bool { return required&^s == 0 }
