package node

import (
	"github.com/rondo/rondo/report"
)

// A Lookup is the result and path of one Chord lookup.
// See [report.Lookup] for its fields.
type Lookup = report.Lookup

// A PeerInfo describes one peer in a Ring.
// See [report.PeerInfo] for its fields.
type PeerInfo = report.PeerInfo

// A Status describes one peer.
// See [report.Status] for its fields.
type Status = report.Status

// A MissingPeer is a ring member that does not respond.
// See [report.MissingPeer] for its fields.
type MissingPeer = report.MissingPeer

// A Relay is a peer that is the only path between some others.
// See [report.Relay] for its fields.
type Relay = report.Relay

// A Transfer is an arc that a peer is copying to learners.
// See [report.Transfer] for its fields.
type Transfer = report.Transfer

// A TroubledPeer is another peer that is not up, or is reachable only through a relay.
// See [report.TroubledPeer] for its fields.
type TroubledPeer = report.TroubledPeer

// An UnavailableArc cannot be served until some of the awaited peers return.
// See [report.UnavailableArc] for its fields.
type UnavailableArc = report.UnavailableArc

// Counters are cumulative since the peer started.
// See [report.Counters] for its fields.
type Counters = report.Counters

// A Ring describes every peer that responded, in the order of their ring IDs.
// See [report.Ring] for its fields.
type Ring = report.Ring

// A RingArc is an arc with its view. It has no holders if no reachable peer has its view.
// See [report.RingArc] for its fields.
type RingArc = report.RingArc

// Progress reports the progress of Wait or Leave.
// See [report.Progress] for its fields.
type Progress = report.Progress

// A Check is the result of comparing all copies.
// See [report.Check] for its fields.
type Check = report.Check

// A Difference is an inconsistency in a key, or in an arc when Key is nil.
// See [report.Difference] for its fields.
type Difference = report.Difference

// A Rebuilt is an arc that Forget makes available, or writable, again.
// See [report.Rebuilt] for its fields.
type Rebuilt = report.Rebuilt
