package transport

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rondo/rondo/keyspace"
)

// responseGracePeriod is how long Close waits for responses to be delivered. A peer that is asked
// to leave responds just before it closes.
const responseGracePeriod = 500 * time.Millisecond

// Call sends request to a peer's Handler.Answer, and returns the response. Each is at most
// MaxFrame bytes. Errors are single-line; see also ErrNoAnswer.
func (t *Transport) Call(ctx context.Context, to keyspace.PeerID, request []byte) ([]byte, error) {
	if err := checkFrameSize(uint64(len(request)), MaxFrame); err != nil {
		return nil, err
	}
	r, err := t.acquire(to)
	if err != nil {
		return nil, err
	}
	defer t.release(r)
	ctx, cancel := t.withCloseCancel(ctx)
	defer cancel()

	s, err := t.openStream(ctx, r, purposeCall, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", to, err)
	}
	defer s.release()
	var response []byte
	err = writeBytes(s, request)
	if err == nil {
		response, err = readFrame(s, MaxFrame)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, cmp.Or(context.Cause(ctx), err))
	}
	return response, nil
}

// serveCall handles one incoming Call.
func (t *Transport) serveCall(s *stream) error {
	request, err := readFrame(s, MaxFrame)
	if err != nil {
		return err
	}
	s.unbind()
	defer context.AfterFunc(t.ctx, func() { s.setTimeout(responseGracePeriod) })()

	// The caller resets the stream when it has the response, or cancels.
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	callerGone := make(chan struct{})
	go func() {
		_ = s.waitForEnd()
		cancel()
		close(callerGone)
	}()

	if err := writeBytes(s, t.handler.Answer(ctx, s.peer(), request)); err != nil {
		return err
	}
	<-callerGone
	return nil
}
