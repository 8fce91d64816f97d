// Package placement decides which of its candidate points a peer occupies, so
// that every peer holds close to its share of the ring.
//
// Each point is held by the next Copies distinct peers clockwise. A peer's load
// is the fraction of the ring that it holds, and its share is the load that its
// weight entitles it to. A joining peer calls [Config.Choose]. After that it
// ticks a [Pacer], and calls [Config.Balance] when the Pacer says so.
//
// Both minimize one objective function over the whole ring, its cost:
//
//	Σ weight · (load / weight)^16
//
// A position moves load between only a few peers, so its effect on the cost follows
// from their loads and weights alone. No peer needs the ring's total weight to compare
// two placements, and all peers rank them alike, so sequential steps cannot cycle.
// Shares only determine when to stop, and for that the mean over the known peers is
// accurate enough.
//
// The package does no I/O and reads no clock or randomness.
package placement
