//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/node"
)

const (
	mebibyte = 1 << 20
	// A client that has finished sending writes one byte at this interval, which detects a disconnect.
	trickleInterval = 200 * time.Millisecond
	reconnectDelay  = 100 * time.Millisecond
)

// getValue returns a prefix of one incompressible value.
func getValue(size int) string { return generateLargestValue()[:size] }

var generateLargestValue = sync.OnceValue(func() string {
	data := make([]byte, node.MaxValueSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	return string(data)
})

// A clientKind is one way to load a gateway.
type clientKind struct {
	name    string // starts with the gateway
	request string
	// A greedy client repeats request without pause, and reads the replies. Any other sends it once, reads
	// nothing, and then trickles spaces.
	isGreedy bool
}

func encodeCommand(args ...string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "*%d\r\n", len(args))
	for _, arg := range args {
		fmt.Fprintf(&text, "$%d\r\n%s\r\n", len(arg), arg)
	}
	return text.String()
}

func encodeHTTP(request, body string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", request, len(body), body)
}

func truncate(request string) string { return request[:len(request)-10_000] }

func listClientKinds() []clientKind {
	small, large := getValue(mebibyte), getValue(node.MaxValueSize)
	return []clientKind{
		{"redis: stalls in a SET of 1 MiB", truncate(encodeCommand("SET", "k", small)), false},
		{"redis: stalls in an MSET of 32 MiB", truncate(encodeCommand("MSET", "a", large, "b", large)), false},
		{"redis: stalls after queuing 57 MiB in MULTI", "MULTI\n" + strings.Repeat(encodeCommand("SET", "k", small), 57), false},
		{"redis: stalls without reading GETs of 16 MiB", strings.Repeat("GET large\n", 16), false},
		{"redis: stalls without reading an MGET of 60 MiB", encodeCommand(append([]string{"MGET"}, slices.Repeat([]string{"small"}, 60)...)...), false},
		{"redis: stalls without reading GETRANGEs of 4 KiB", strings.Repeat("GETRANGE medium 0 4095\n", 20_000), false},
		{"redis: greedy SET of 16 MiB", encodeCommand("SET", "greedy", large), true},
		{"redis: greedy GET of 16 MiB", "GET large\n", true},
		{"redis: greedy LCS and KEYS", "LCS medium medium\nKEYS *\n", true},
		{"http: stalls in 200 KiB of headers", "GET /healthz HTTP/1.1\r\nX: " + strings.Repeat("x", 200<<10), false},
		{"http: stalls in a PUT of 1 MiB", truncate(encodeHTTP("PUT /v1/keys/k", small)), false},
		{"http: stalls in a PUT of 16 MiB", truncate(encodeHTTP("PUT /v1/keys/k", large)), false},
		{"http: stalls without reading a GET of 16 MiB", encodeHTTP("GET /v1/keys/large", ""), false},
		{"http: greedy PUT of 16 MiB", encodeHTTP("PUT /v1/keys/greedy", large), true},
		{"http: greedy GET of 16 MiB", encodeHTTP("GET /v1/keys/large", ""), true},
	}
}

// storeValues writes the keys that the clients read.
func storeValues(ctx context.Context, addrs gatewayAddrs) (err error) {
	for key, size := range map[string]int{"medium": 4 << 10, "small": mebibyte, "large": node.MaxValueSize} {
		_, putErr := sendHTTP(ctx, http.DefaultClient, "PUT", "http://"+addrs.http+"/v1/keys/"+key, getValue(size))
		err = errors.Join(err, putErr)
	}
	return err
}

func (kind clientKind) runClient(ctx context.Context, addrs gatewayAddrs) {
	address := addrs.redis
	if strings.HasPrefix(kind.name, "http") {
		address = addrs.http
	}
	for ctx.Err() == nil {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			kind.useConnection(ctx, conn)
		}
		_ = testutil.Sleep(ctx, reconnectDelay)
	}
}

func (kind clientKind) useConnection(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if kind.isGreedy {
		go func() { _, _ = io.Copy(io.Discard, conn) }()
	}
	err := writeString(conn, kind.request)
	// With a system call for each short request, this process would delay its own measurements.
	for requests := strings.Repeat(kind.request, max(1, partBytes/len(kind.request))); err == nil && kind.isGreedy; {
		err = writeString(conn, requests)
	}
	for err == nil && testutil.Sleep(ctx, trickleInterval) == nil {
		err = writeString(conn, " ")
	}
}

const partBytes = 64 << 10

// writeString writes in parts, because io.WriteString would copy all of text for each client.
func writeString(conn net.Conn, text string) error {
	part := make([]byte, min(len(text), partBytes))
	for len(text) > 0 {
		n, err := conn.Write(part[:copy(part, text)])
		if err != nil {
			return err
		}
		text = text[n:]
	}
	return nil
}
