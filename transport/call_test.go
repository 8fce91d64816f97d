package transport

import (
	"context"
	"testing"

	"github.com/rondo/rondo/internal/testutil"
)

func TestCall(t *testing.T) {
	a, b := startPair(t)
	for request, expected := range map[string]string{"hello": "HELLO", "": ""} {
		response, err := a.Call(t.Context(), b.ID(), []byte(request))
		if err != nil || string(response) != expected {
			t.Errorf("Call(%q) = %q, %v", request, response, err)
		}
	}
	_, err := a.Call(t.Context(), b.ID(), make([]byte, MaxFrame+1))
	expectError(t, err, errFrameTooLarge, "")
	_, err = a.Call(t.Context(), newPeer(t, Config{}).ID(), nil)
	expectError(t, err, errNoAddress, "")
	expectNoEvent(t, a.broken)

	testutil.RequireNoError(t, a.Close())
	_, err = a.Call(t.Context(), b.ID(), nil)
	expectError(t, err, errClosed, "")
}

func TestCancelingCallCancelsHandlerContext(t *testing.T) {
	a, b := newPeer(t, Config{}).serve(), newPeer(t, newListenConfig())
	callCtx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 1)
	b.onAnswer = func(ctx context.Context, _ []byte) []byte {
		cancel()
		<-ctx.Done()
		ended <- ctx.Err()
		return nil
	}
	a.learn(b.serve())
	_, err := a.Call(callCtx, b.ID(), nil)
	expectError(t, err, ErrNoAnswer, context.Canceled.Error())
	expectEvent(t, ended, context.Canceled)
}

func TestResponseIsDeliveredDuringClose(t *testing.T) {
	a, b := newPeer(t, Config{}).serve(), newPeer(t, newListenConfig())
	closed := make(chan error, 1)
	b.onAnswer = func(ctx context.Context, _ []byte) []byte {
		go func() { closed <- b.Close() }()
		<-ctx.Done()
		return []byte("goodbye")
	}
	a.learn(b.serve())
	if response, err := a.Call(t.Context(), b.ID(), nil); err != nil || string(response) != "goodbye" {
		t.Errorf("got %q, %v", response, err)
	}
	testutil.RequireNoError(t, receiveEvent(t, closed))
}
