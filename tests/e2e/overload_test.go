//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

// clientTimeout is below the minute after which a gateway closes any idle or stalled connection.
const clientTimeout = 45 * time.Second

// startGatewayPeer starts a peer under "ulimit -n 1024".
func (r *ring) startGatewayPeer() (peer *cluster.Peer, httpAddress, redisAddress string) {
	r.Command = []string{"sh", "-c", `ulimit -n 1024 && exec "$0" start "$@"`, cluster.BinaryPath()}
	peer, httpAddress, redisAddress = r.addPeers(1)[0], testutil.FreeAddress(), testutil.FreeAddress()
	peer.Flags = []string{"--http", httpAddress, "--resp", redisAddress}
	r.startPeers(peer)
	return peer, httpAddress, redisAddress
}

type rawClient struct {
	net.Conn
	in *bufio.Reader
}

// sendRaw opens a connection that lasts until the test ends. A write error surfaces in the next reply.
func (r *ring) sendRaw(address, request string) rawClient {
	conn := testutil.Must(net.DialTimeout("tcp", address, clientTimeout))(r.t)
	r.t.Cleanup(func() { _ = conn.Close() })
	r.requireNoError(conn.SetDeadline(time.Now().Add(clientTimeout)))
	_, _ = io.WriteString(conn, request)
	return rawClient{conn, bufio.NewReader(conn)}
}

// readLine returns the text of the error if there is no line.
func (c rawClient) readLine() string {
	line, err := c.in.ReadString('\n')
	if err != nil {
		return err.Error()
	}
	return strings.TrimSpace(line)
}

func encodeRedisSet(key string, valueSize int) string {
	return fmt.Sprintf("*3\r\n$3\r\nSET\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(key), key, valueSize, generateRandomString(valueSize))
}

func (r *ring) expectProbesToSucceed(httpAddress string) {
	client := http.Client{Timeout: clientTimeout, Transport: &http.Transport{DisableKeepAlives: true}}
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		response, err := client.Get("http://" + httpAddress + path)
		r.requireNoError(err)
		r.requireNoError(response.Body.Close())
		testutil.AssertEqual(r.t, "the status of "+path, response.StatusCode, http.StatusOK)
	}
}

func TestSurplusRedisClientsLeaveTheStoreItsDescriptors(t *testing.T) {
	r := newLoopbackRing(t)
	peer, httpAddress, redisAddress := r.startGatewayPeer()
	first := r.sendRaw(redisAddress, "")
	for range 1100 {
		r.sendRaw(redisAddress, "")
	}
	if reply := r.sendRaw(redisAddress, "PING\r\n").readLine(); reply != "-ERR max number of clients reached" {
		t.Fatalf("a surplus client got %q", reply)
	}
	for i := range 5 { // enough for a new log and new tables
		testutil.Must(io.WriteString(first, encodeRedisSet(fmt.Sprint(i), node.MaxValueSize)))(t)
		testutil.AssertEqual(t, "the reply to SET", first.readLine(), "+OK")
	}
	r.expectProbesToSucceed(httpAddress)
	testutil.Must(r.dial(peer).Put(r.ctx, "k", nil))(t)
}

func TestProbesPassIdleHTTPConnections(t *testing.T) {
	r := newLoopbackRing(t)
	_, httpAddress, _ := r.startGatewayPeer()
	for i := range 1100 {
		if line := r.sendRaw(httpAddress, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").readLine(); line != "HTTP/1.1 200 OK" {
			t.Fatalf("connection %d got %q", i, line)
		}
	}
	r.expectProbesToSucceed(httpAddress)
}

func TestQueuedTransactionsShareOneBound(t *testing.T) {
	const commandCount, clientCount = 57, 6 // more than the memory for large requests
	r := newLoopbackRing(t)
	_, _, redisAddress := r.startGatewayPeer()
	request := "MULTI\r\n" + strings.Repeat(encodeRedisSet("k", 1<<20), commandCount)
	var clients []rawClient
	for range clientCount {
		client := r.sendRaw(redisAddress, request)
		for range 1 + commandCount {
			client.readLine()
		}
		clients = append(clients, client)
	}
	openCount := 0
	for _, client := range clients {
		_, _ = io.WriteString(client, "PING\r\n")
		if client.readLine() == "+QUEUED" {
			openCount++
		}
	}
	if openCount == 0 || openCount == clientCount {
		t.Errorf("%d of %d clients still have their transaction", openCount, clientCount)
	}
}

func TestStalledClientsDelayOnlyThemselves(t *testing.T) {
	r := newLoopbackRing(t)
	_, httpAddress, redisAddress := r.startGatewayPeer()
	testutil.AssertEqual(t, "the reply to SET", r.sendRaw(redisAddress, encodeRedisSet("large", node.MaxValueSize)).readLine(), "+OK")
	for range 4 {
		r.sendRaw(redisAddress, "*5\r\n$4\r\nMSET\r\n$1\r\na\r\n$1000000\r\n"+strings.Repeat("x", 600_000))
	}
	testutil.AssertEqual(t, "the start of a large reply", r.sendRaw(redisAddress, "GET large\r\n").readLine(), fmt.Sprint("$", node.MaxValueSize))
	for range 20 {
		r.sendRaw(redisAddress, "GET large\r\n")
		r.sendRaw(httpAddress, "GET /v1/keys/large HTTP/1.0\r\n\r\n")
	}

	const size = 300 << 10
	client := r.sendRaw(redisAddress, encodeRedisSet("k", size)+"GET k\r\n")
	testutil.AssertEqual(t, "the reply to SET", client.readLine(), "+OK")
	testutil.AssertEqual(t, "the reply to GET", client.readLine(), fmt.Sprint("$", size))
	testutil.AssertEqual(t, "the HTTP status", r.sendRaw(httpAddress, "GET /v1/keys/k HTTP/1.0\r\n\r\n").readLine(), "HTTP/1.0 200 OK")
}
