package rpc

import (
	"context"
	"errors"
	"testing"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/transport"
)

var (
	callerMethod = Method[None, []byte]{Name: "caller"}
	failMethod   = Method[int, None]{Name: "fail"}
	failures     = []error{apierror.ErrInvalid, apierror.ErrOutcomeUnknown, apierror.ErrUnavailable}
)

func newTestMux() *Mux {
	mux := new(Mux)
	mux.HandleWithoutArgs(callerMethod, func(ctx context.Context) ([]byte, error) { return []byte(Caller(ctx)), nil })
	mux.Handle(failMethod, func(_ context.Context, index int) (None, error) { return None{}, failures[index] })
	return mux
}

// A fakeNetwork passes each request to a function.
type fakeNetwork func(request []byte) ([]byte, error)

func (fakeNetwork) RingID() uint64 { return 7 }

func (f fakeNetwork) RoundTrip(_ context.Context, _ keyspace.PeerID, request []byte) ([]byte, error) {
	return f(request)
}

// Running peers depend on these names. Some send null for absent arguments.
func TestServeWireFormat(t *testing.T) {
	for _, c := range []struct {
		ringID            uint64
		request, expected string
	}{
		{7, `{"Method":"caller","Ring":7,"Args":null}`, `{"Result":"AQ=="}`},
		{7, `{"Method":"caller","Ring":7,"Args":{}}`, `{"Result":"AQ=="}`},
		{7, `{"Method":"fail","Ring":7,"Args":0}`, `{"Error":"invalid input","Invalid":true}`},
		{7, `{"Method":"fail","Ring":7,"Args":1}`, `{"Error":"outcome unknown","OutcomeUnknown":true}`},
		{7, `{"Method":"fail","Ring":7,"Args":2}`, `{"Error":"unavailable"}`},
		{7, `{"Method":"other","Ring":7,"Args":{}}`, `{"Error":"unknown RPC method \"other\"; the peer may run an older version of Rondo","Invalid":true}`},
		{8, `{"Method":"caller","Ring":7,"Args":{}}`, `{"Error":"the peer belongs to another ring, or has not joined one yet"}`},
		{0, `{"Method":"caller","Ring":0,"Args":{}}`, `{"Error":"the peer belongs to another ring, or has not joined one yet"}`},
	} {
		response := newTestMux().Serve(t.Context(), c.ringID, "\x01", []byte(c.request))
		testutil.AssertEqual(t, "the response to "+c.request, string(response), c.expected)
	}
}

func TestErrorsKeepTheirKind(t *testing.T) {
	network := fakeNetwork(func(request []byte) ([]byte, error) { return newTestMux().Serve(t.Context(), 7, "", request), nil })
	for index, expected := range failures {
		_, err := failMethod.Call(t.Context(), network, "", index)
		for _, kind := range failures {
			if errors.Is(err, kind) != errors.Is(expected, kind) || IsNoResponse(err) {
				t.Errorf("the handler returned %q, and the call %#v", expected, err)
			}
		}
	}
}

func TestCallWithoutValidResponse(t *testing.T) {
	for _, c := range []struct {
		response        string
		err             error
		mayHaveExecuted bool
	}{
		{"", errors.New("connection refused"), false},
		{"", transport.ErrNoAnswer, true},
		{"{", nil, true},
		{`{"Result":1}`, nil, true},
	} {
		network := fakeNetwork(func([]byte) ([]byte, error) { return []byte(c.response), c.err })
		_, err := callerMethod.Call(t.Context(), network, "", None{})
		if !IsNoResponse(err) || !errors.Is(err, apierror.ErrUnavailable) || MayHaveExecuted(err) != c.mayHaveExecuted {
			t.Errorf("%+v returned %v, for which MayHaveExecuted is %t", c, err, MayHaveExecuted(err))
		}
	}
}
