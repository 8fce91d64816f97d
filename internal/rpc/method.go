// Package rpc has the typed calls that carry hellos and administrative requests. They are rare and may be
// slow, so each is sent as JSON on its own stream, separate from the protocol's links.
package rpc

import (
	"encoding/json"
)

// A Method is an RPC with arguments of type A and a result of type R.
type Method[A, R any] struct {
	// Name identifies the method on the wire.
	Name string
	// AnyRing lets callers from outside the peer's ring call it, also before the peer has a ring.
	AnyRing bool
}

// None is the type of absent arguments or results.
type None struct{}

type request struct {
	Method string          `json:"Method"`
	Ring   uint64          `json:"Ring"`
	Args   json.RawMessage `json:"Args"`
}

type response struct {
	Result json.RawMessage `json:"Result,omitempty"`
	Error  string          `json:"Error,omitempty"`
	// If neither flag is set, the error is ErrUnavailable.
	Invalid        bool `json:"Invalid,omitempty"`
	OutcomeUnknown bool `json:"OutcomeUnknown,omitempty"`
}
