package nodetest

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"

	"github.com/libp2p/go-libp2p"
	"github.com/libp2p/go-libp2p/core/host"
	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/libp2p/go-libp2p/p2p/transport/tcp"
)

// A FaultyHost is a caller-owned libp2p host with fault injection.
type FaultyHost struct {
	host.Host
	// DropWrites makes every write succeed without sending.
	DropWrites atomic.Bool
	// DropReply, if set, resets the stream instead of the first write that contains this text.
	DropReply atomic.Pointer[string]
}

// NewHost returns a host on loopback, and closes it when the test ends.
func (r *Ring) NewHost(options ...libp2p.Option) *FaultyHost {
	h, err := libp2p.New(libp2p.ChainOptions(options...), libp2p.Transport(tcp.NewTCPTransport), libp2p.ListenAddrStrings("/ip4/127.0.0.1/tcp/0"), libp2p.DisableRelay())
	r.AssertNoError(err)
	r.Cleanup(func() { r.AssertNoError(h.Close()) })
	return &FaultyHost{Host: h}
}

// SetStreamHandlerMatch injects the faults into inbound streams.
func (h *FaultyHost) SetStreamHandlerMatch(id protocol.ID, match func(protocol.ID) bool, handle network.StreamHandler) {
	h.Host.SetStreamHandlerMatch(id, match, func(s network.Stream) { handle(faultyStream{s, h}) })
}

// Network injects the faults into outbound streams.
func (h *FaultyHost) Network() network.Network { return faultyNetwork{h.Host.Network(), h} }

type faultyNetwork struct {
	network.Network
	host *FaultyHost
}

func (n faultyNetwork) ConnsToPeer(id peer.ID) []network.Conn {
	conns := n.Network.ConnsToPeer(id)
	for i, conn := range conns {
		conns[i] = faultyConn{conn, n.host}
	}
	return conns
}

type faultyConn struct {
	network.Conn
	host *FaultyHost
}

func (c faultyConn) NewStream(ctx context.Context) (network.Stream, error) {
	s, err := c.Conn.NewStream(ctx)
	return faultyStream{s, c.host}, err
}

type faultyStream struct {
	network.Stream
	host *FaultyHost
}

func (s faultyStream) Write(data []byte) (int, error) {
	if text := s.host.DropReply.Load(); text != nil && bytes.Contains(data, []byte(*text)) && s.host.DropReply.CompareAndSwap(text, nil) {
		return 0, errors.Join(network.ErrReset, s.Reset())
	}
	if s.host.DropWrites.Load() {
		return len(data), nil
	}
	return s.Stream.Write(data)
}
