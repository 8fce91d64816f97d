package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/transport"
)

// A Network carries encoded calls.
type Network interface {
	// RingID returns the caller's ring, or zero.
	RingID() uint64
	// RoundTrip sends request to a peer, which may be the local one, and returns its response.
	RoundTrip(ctx context.Context, to keyspace.PeerID, request []byte) ([]byte, error)
}

// Call runs m on the peer to.
func (m Method[A, R]) Call(ctx context.Context, network Network, to keyspace.PeerID, args A) (result R, err error) {
	encodedArgs, err := json.Marshal(args)
	if err != nil {
		return result, apierror.WrapInvalid(err)
	}
	data, _ := json.Marshal(request{Method: m.Name, Ring: network.RingID(), Args: encodedArgs}) // cannot fail: the fields are scalars and valid JSON
	data, err = network.RoundTrip(ctx, to, data)
	if err != nil {
		return result, newNoResponseError(err)
	}
	var decoded response
	if err := json.Unmarshal(data, &decoded); err != nil {
		return result, newMalformedResponseError(to, err)
	}
	if err := decoded.decodeError(); err != nil {
		return result, err
	}
	if err := json.Unmarshal(decoded.Result, &result); err != nil {
		return result, newMalformedResponseError(to, err)
	}
	return result, nil
}

func (r *response) decodeError() error {
	switch {
	case r.Invalid:
		return apierror.WrapInvalid(errors.New(r.Error))
	case r.OutcomeUnknown:
		return apierror.Wrap(apierror.ErrOutcomeUnknown, errors.New(r.Error))
	case r.Error != "":
		return apierror.Unavailablef("%s", r.Error)
	default:
		return nil
	}
}

var errNoResponse = apierror.Wrap(apierror.ErrUnavailable, errors.New("no valid response"))

func newNoResponseError(cause error) error { return apierror.Wrap(errNoResponse, cause) }

func newMalformedResponseError(from keyspace.PeerID, cause error) error {
	return newNoResponseError(fmt.Errorf("%w: malformed response from %v: %w", transport.ErrNoAnswer, from, cause))
}

// IsNoResponse reports whether a call failed without a valid response.
func IsNoResponse(err error) bool { return errors.Is(err, errNoResponse) }

// MayHaveExecuted reports whether the request of a call without a response may have been delivered.
func MayHaveExecuted(err error) bool { return errors.Is(err, transport.ErrNoAnswer) }
