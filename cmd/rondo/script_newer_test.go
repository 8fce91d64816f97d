package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
	"github.com/rogpeppe/go-internal/testscript"
)

// "list-files DIR" prints the path, mode, modification time and hash of every entry under DIR.
func listFiles(ts *testscript.TestScript, args []string) {
	ts.Check(filepath.Walk(ts.MkAbs(args[0]), func(path string, info fs.FileInfo, err error) error {
		var content []byte
		ts.Check(err)
		if !info.IsDir() {
			content, err = os.ReadFile(path)
			ts.Check(err)
		}
		_, err = fmt.Fprintf(ts.Stdout(), "%s %v %d %x\n", path, info.Mode(), info.ModTime().UnixNano(), sha256.Sum256(content))
		return err
	}))
}

// "newer-peer NAME" runs the behavior required of every later version: a libp2p host that
// accepts any Rondo protocol, and first sends its own version, here 200. $NAME is its address.
func startNewerPeer(ts *testscript.TestScript, args []string) {
	host, err := libp2p.New(libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.Transport(tcp.NewTCPTransport), libp2p.DisableRelay())
	ts.Check(err)
	ts.Defer(func() { _ = host.Close() })
	anyVersion := func(id protocol.ID) bool { return strings.HasPrefix(string(id), "/rondo/") }
	host.SetStreamHandlerMatch("/rondo/200", anyVersion, func(s network.Stream) {
		defer s.Close()
		_, _ = s.Write([]byte{200})
		_, _ = io.Copy(io.Discard, s)
	})
	ts.Setenv(args[0], host.Addrs()[0].String())
}
