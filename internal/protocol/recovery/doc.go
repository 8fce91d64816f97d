// Package recovery implements forget: it removes peers that are permanently lost, and recovers
// the arcs that lost their quorum with them.
//
// Each peer keeps a [History] of the last view in which it held each arc. A [Coordinator]
// collects the state of every running peer, and [NewPlan] decides what to do. An arc that has a
// quorum drops the forgotten peers by Paxos, like any other view change. An arc without one gets
// a forced view whose only holder is the survivor with the newest complete copy. That survivor
// installs the view only if its state is still the one that it reported.
package recovery
