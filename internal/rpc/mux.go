package rpc

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/keyspace"
)

// A Mux passes each request to the handler of its method. The zero Mux has no handlers.
type Mux struct {
	handlers map[string]handler
}

type handler struct {
	anyRing bool
	run     func(context.Context, json.RawMessage) (any, error)
}

// Handle makes run the handler of method. It must not be called concurrently with Serve.
func (m *Mux) Handle[A, R any](method Method[A, R], run func(context.Context, A) (R, error)) {
	if m.handlers == nil {
		m.handlers = map[string]handler{}
	}
	m.handlers[method.Name] = handler{method.AnyRing, func(ctx context.Context, encodedArgs json.RawMessage) (any, error) {
		var args A
		if err := json.Unmarshal(encodedArgs, &args); err != nil {
			return nil, apierror.WrapInvalid(err)
		}
		return run(ctx, args)
	}}
}

// HandleWithoutArgs is Handle for a method without arguments.
func (m *Mux) HandleWithoutArgs[R any](method Method[None, R], run func(context.Context) (R, error)) {
	m.Handle(method, func(ctx context.Context, _ None) (R, error) { return run(ctx) })
}

type callerKey struct{}

// Caller returns the peer that sent the request, given the context of a handler.
func Caller(ctx context.Context) keyspace.PeerID {
	caller, _ := ctx.Value(callerKey{}).(keyspace.PeerID)
	return caller
}

// Serve returns the response to the request in data. ringID is the ring of the local peer, or zero.
func (m *Mux) Serve(ctx context.Context, ringID uint64, from keyspace.PeerID, data []byte) []byte {
	var reply response
	result, err := m.dispatchRequest(context.WithValue(ctx, callerKey{}, from), ringID, data)
	if err == nil {
		reply.Result, err = json.Marshal(result)
	}
	if err != nil {
		reply = response{Error: err.Error(), Invalid: errors.Is(err, apierror.ErrInvalid), OutcomeUnknown: errors.Is(err, apierror.ErrOutcomeUnknown)}
	}
	data, _ = json.Marshal(reply) // cannot fail: the fields are scalars and valid JSON
	return data
}

func (m *Mux) dispatchRequest(ctx context.Context, ringID uint64, data []byte) (any, error) {
	var decoded request
	if err := json.Unmarshal(data, &decoded); err != nil {
		return nil, apierror.WrapInvalid(err)
	}
	handler, found := m.handlers[decoded.Method]
	switch {
	case !found:
		return nil, apierror.Invalidf("unknown RPC method %q; the peer may run an older version of Rondo", decoded.Method)
	case !handler.anyRing && (ringID == 0 || ringID != decoded.Ring):
		return nil, errors.New("the peer belongs to another ring, or has not joined one yet")
	default:
		return handler.run(ctx, decoded.Args)
	}
}
