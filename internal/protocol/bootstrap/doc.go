// Package bootstrap decides which ring a starting peer belongs to, so that one set of peers forms one ring.
//
// A [Joiner] sends a [Hello] to every address of every seed. If one has a ring, the peer joins it.
// Otherwise a peer that has no seeds, or is among its own, is a candidate to found one. It first
// listens for [ListenPeriod], as it may be a member that has lost its disk: the [Inviter] of each
// running peer keeps probing the addresses of lost members. Among candidates the lowest peer ID
// founds, once every seed has given it a vote. An address counts only if the peer that responds listens
// on it or announces it, so no ring is founded through a load balancer.
//
// [FindDuplicate] detects that another process already runs with the peer's identity.
//
// Like the rest of the protocol, the package does no I/O: see [Dialer].
package bootstrap
