package httpapi

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/node"
)

// A delayedRing starts an increment only once its context has ended, or delay has passed.
type delayedRing struct {
	node.Node
	delay time.Duration
}

func (r delayedRing) Increment(ctx context.Context, key string, by int64, options ...node.WriteOption) (int64, error) {
	_ = testutil.Sleep(ctx, r.delay) // Increment reports the end of ctx
	return r.Node.Increment(ctx, key, by, options...)
}

// sendAndHalfClose returns the status of the response to request.
func sendAndHalfClose(t *testing.T, address, request string) int {
	conn := testutil.Must(net.Dial("tcp", address))(t)
	defer conn.Close()
	testutil.Must(io.WriteString(conn, request))(t)
	testutil.RequireNoError(t, conn.(*net.TCPConn).CloseWrite())
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	testutil.RequireNoError(t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestRequestOutlivesClientEOFByHalfCloseTimeout(t *testing.T) {
	for delay, expected := range map[time.Duration]int{halfCloseTimeout / 20: 200, 8 * halfCloseTimeout: 503} {
		s := startServer(t, delayedRing{nodetest.StartPeer(t), delay}, Config{})
		testutil.AssertEqual(t, "status after "+delay.String(), sendAndHalfClose(t, s.Addr, "POST /v1/incr/n HTTP/1.1\r\nHost: localhost\r\n\r\n"), expected)
	}
}

func TestEncodedValueIsRejected(t *testing.T) {
	s := startServer(t, nodetest.StartPeer(t), Config{})
	put := func(encoding string) int {
		return sendAndHalfClose(t, s.Addr, "PUT /v1/keys/k HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1\r\nContent-Encoding: "+encoding+"\r\n\r\nx")
	}
	testutil.AssertEqual(t, "status with gzip", put("gzip"), 415)
	s.ExpectStatus(404, "GET /v1/keys/k", "")
	testutil.AssertEqual(t, "status with identity", put("identity"), 204)
}
