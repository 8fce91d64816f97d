// Package peer assembles the protocol's components into a [Core]: the deterministic part of one process.
//
// A core has one entry and one exit. Every input is an [Event], which its [Driver] passes to [Core.Step].
// Every effect is a call of that Driver. Package server drives a core with libp2p, a store and the real
// clock, and package sim with fakes.
//
// Within a step, dispatch.go passes each message to its component, and notify.go each notification that a
// component publishes to the others.
package peer
