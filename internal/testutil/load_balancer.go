package testutil

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// StartLoadBalancer forwards each TCP connection to the host:port that pickBackend returns for its
// index, until the test ends. For an empty result, the connection hangs. It returns its own host:port.
func StartLoadBalancer(t testing.TB, pickBackend func(connectionIndex int) string) string {
	t.Helper()
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))(t)
	var workers sync.WaitGroup
	t.Cleanup(func() {
		RequireNoError(t, listener.Close())
		workers.Wait()
	})
	workers.Go(func() {
		for index := 0; ; index++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			backend := pickBackend(index)
			workers.Go(func() { forwardConnection(t.Context(), client, backend) })
		}
	})
	return listener.Addr().String()
}

func forwardConnection(ctx context.Context, client net.Conn, address string) {
	closeClient := func() { _ = client.Close() }
	defer closeClient()
	defer context.AfterFunc(ctx, closeClient)()
	if address == "" {
		_, _ = io.Copy(io.Discard, client)
		return
	}
	backend, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	var responses sync.WaitGroup
	responses.Go(func() {
		_, _ = io.Copy(client, backend)
		closeClient()
	})
	_, _ = io.Copy(backend, client)
	_ = backend.Close()
	responses.Wait()
}
