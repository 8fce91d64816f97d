// Package server runs the protocol's core on libp2p, a store and the real clock. A [Server] is a peer in this
// process, and a [Client] is a connection to peers elsewhere.
//
// Each has a driver (driver.go), which passes events to the core under one lock. The core's effects go to
// network.go, dialer.go and storage.go. Requests on keys enter as a [Batch], unless a [LeasedReader] serves them.
package server
