package main

import (
	"bufio"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rondo/rondo/internal/testutil"
)

// "create-certificate CERT KEY" creates a certificate for 127.0.0.1, which the clients then trust.
func createCertificate(ts *testscript.TestScript, args []string) {
	public, private, err := ed25519.GenerateKey(nil)
	ts.Check(err)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "rondo"}, // curl rejects an issuer without a name
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	ts.Check(err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	ts.Setenv("TRUSTED", args[0])
}

// dialGateway takes SCHEME://HOST:PORT, where https and rediss mean TLS.
func dialGateway(ts *testscript.TestScript, url string) net.Conn {
	scheme, addr, _ := strings.Cut(url, "://")
	conn, err := net.Dial("tcp", addr)
	ts.Check(err)
	ts.Defer(func() { _ = conn.Close() })
	ts.Check(conn.SetDeadline(time.Now().Add(testutil.Timeout)))
	if scheme != "https" && scheme != "rediss" {
		return conn
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(ts.ReadFile(ts.Getenv("TRUSTED"))))
	return tls.Client(conn, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"})
}

func sendLines(ts *testscript.TestScript, conn net.Conn, lines ...string) {
	_, err := io.WriteString(conn, strings.Join(lines, "\r\n")+"\r\n")
	ts.Check(err)
}

func printResponse(ts *testscript.TestScript, source io.Reader) {
	_, err := io.Copy(ts.Stdout(), source)
	ts.Check(err)
}

// "http URL 'METHOD PATH' HEADER..." sends a request without a body.
func sendHTTPRequest(ts *testscript.TestScript, args []string) {
	conn := dialGateway(ts, args[0])
	sendLines(ts, conn, append([]string{args[1] + " HTTP/1.0"}, append(args[2:], "")...)...)
	printResponse(ts, conn)
}

// "post URL PATH FILE" sends a POST with the file as its body.
func sendHTTPPost(ts *testscript.TestScript, args []string) {
	conn, body := dialGateway(ts, args[0]), strings.TrimSpace(ts.ReadFile(args[2]))
	sendLines(ts, conn, "POST "+args[1]+" HTTP/1.0", fmt.Sprint("Content-Length: ", len(body)+len("\r\n")), "", body)
	printResponse(ts, conn)
}

// "resp URL COMMAND..." sends inline commands, and then QUIT.
func sendRESPCommands(ts *testscript.TestScript, args []string) {
	conn := dialGateway(ts, args[0])
	sendLines(ts, conn, append(args[1:], "QUIT")...)
	printResponse(ts, conn)
}

// "upload URL KEY NAME" begins a PUT, interrupts the spawned process, and sends
// the value "late" only once the gateway has stopped listening.
func uploadAcrossSignal(ts *testscript.TestScript, args []string) {
	conn := dialGateway(ts, args[0])
	responses := bufio.NewReader(conn)
	sendLines(ts, conn, fmt.Sprintf("PUT /v1/keys/%s HTTP/1.1", args[1]), "Host: localhost", "Content-Length: 4", "Expect: 100-continue", "")
	_, err := http.ReadResponse(responses, nil) //nolint:bodyclose // 100 Continue has none
	ts.Check(err)
	signalServer(ts, []string{"INT", args[2]})
	waitUntil(ts, func() bool {
		probe, err := net.Dial("tcp", conn.RemoteAddr().String())
		return err != nil || probe.Close() != nil
	})
	_, err = io.WriteString(conn, "late")
	ts.Check(err)
	printResponse(ts, responses)
}
