package transport

import (
	"bytes"
	"io"
	"testing"

	"github.com/libp2p/go-libp2p/core/peer"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/testutil"
)

func TestWrongRingKeyIsRejected(t *testing.T) {
	key := NewRingKey()
	for name, c := range map[string]struct {
		clientKey, serverKey   []byte
		clientSees, serverLogs error
	}{
		"client has none": {nil, key, errOnlyRemoteHasKey, errOnlyLocalHasKey},
		"server has none": {key, nil, errOnlyLocalHasKey, errOnlyRemoteHasKey},
		"keys differ":     {NewRingKey(), key, errKeysDiffer, errKeysDiffer},
	} {
		t.Run(name, func(t *testing.T) {
			var log logBuffer
			server := newPeer(t, Config{Listen: []string{anyPort}, RingKey: c.serverKey, Logger: zerolog.New(&log).Level(zerolog.WarnLevel)}).serve()
			client := newPeer(t, Config{Listen: []string{anyPort}, RingKey: c.clientKey}).serve()
			for range 2 * warningBurst {
				_, err := client.connectTo(t, server.endpoint())
				expectError(t, err, ErrWrongRingKey, c.clientSees.Error())
			}
			if n := log.count(c.serverLogs.Error()); n != warningBurst {
				t.Errorf("the server warned %d times, expected %d", n, warningBurst)
			}

			_, err := client.Call(t.Context(), server.ID(), nil)
			expectError(t, err, c.clientSees, "")
			client.send(server, PriorityData, "let me in")
			expectEvent(t, client.broken, server.ID())
			// The connection exists, so the server could use it by mistake.
			server.send(client, PriorityData, "secret")
			expectEvent(t, server.broken, client.ID())

			expectNoEvent(t, server.frames)
			expectNoEvent(t, client.frames)
			if server.AddrBook().Revision()+client.AddrBook().Revision() > 0 {
				t.Error("an unauthenticated peer's contact was stored")
			}
		})
	}
}

func TestVersionMismatchReturnsLocalVersion(t *testing.T) {
	var log logBuffer
	server := newPeer(t, Config{Listen: []string{anyPort}, Logger: zerolog.New(&log)})
	newerHost := startBasicHost(t)
	info, err := peer.AddrInfoFromString(server.Addrs()[0])
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, newerHost.Connect(t.Context(), *info))
	s, err := newerHost.NewStream(t.Context(), info.ID, protocol.ID(protocolFamily+"200"))
	testutil.RequireNoError(t, err)
	_, err = s.Write([]byte{200})
	testutil.RequireNoError(t, err)

	reply, err := io.ReadAll(s)
	testutil.RequireNoError(t, err)
	if len(reply) != len(handshakeHeader{}) || reply[versionOffset] != version {
		t.Errorf("got %x, expected only a handshake header", reply)
	}
	if log.count(ErrVersion.Error()+": that peer speaks protocol 200") == 0 {
		t.Error("the rejection was not logged")
	}
	testutil.RequireNoError(t, s.Close())
}

func TestHandshakeLimitExemptsAuthenticatedPeers(t *testing.T) {
	member, server := startPair(t)
	server.unauthenticatedCount.Add(maxUnauthenticated)
	newClient := newPeer(t, Config{})
	_, err := newClient.connectTo(t, server.Addrs()[0])
	expectError(t, err, nil, "reset")
	member.deliver(t, server, PriorityData, "still served")

	server.unauthenticatedCount.Add(-maxUnauthenticated)
	newClient.mustConnect(t, server)
}

func TestProofIsBoundToBothParticipants(t *testing.T) {
	key := NewRingKey()
	a, b := participant{"a", newHandshakeHeader(purposeCall, key)}, participant{"b", newHandshakeHeader(purposeAccept, key)}
	for name, other := range map[string][]byte{
		"echoed":           computeProof(key, b, a),
		"another key":      computeProof(NewRingKey(), a, b),
		"another prover":   computeProof(key, participant{"c", a.header}, b),
		"another verifier": computeProof(key, a, participant{"c", b.header}),
		"another nonce":    computeProof(key, a, participant{"b", newHandshakeHeader(purposeAccept, key)}),
	} {
		if bytes.Equal(other, computeProof(key, a, b)) {
			t.Errorf("%s: the proof is the same", name)
		}
	}
}

func FuzzHandshake(f *testing.F) {
	key := NewRingKey()
	header := newHandshakeHeader(purposeCall, key)
	f.Add(append(header[:], make([]byte, 32)...))
	f.Add([]byte{version + 1})
	f.Fuzz(func(t *testing.T, input []byte) {
		rw := struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(input), io.Discard}
		if _, err := exchangeProofs(rw, key, "us", "them", purposeAccept); err == nil {
			t.Fatal("admitted without the key")
		}
	})
}
