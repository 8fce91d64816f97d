package transport

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/libp2p/go-libp2p/core/protocol"

	"github.com/rondo/rondo/keyspace"
)

const (
	// version must increase with any change that an older peer would misread, in this package or in
	// the messages carried. It is the suffix of protocolID.
	version = 2

	protocolFamily             = "/rondo/"
	protocolID     protocol.ID = protocolFamily + "2"

	// handshakeTimeout is ample for two round trips to an overloaded peer.
	handshakeTimeout = 10 * time.Second
	nonceSize        = 16
)

var (
	errOnlyRemoteHasKey = fmt.Errorf("%w: that peer has a ring key and you gave none; pass --ring-key-file", ErrWrongRingKey)
	errOnlyLocalHasKey  = fmt.Errorf("%w: you gave a ring key and that peer has none", ErrWrongRingKey)
	errKeysDiffer       = fmt.Errorf("%w: the keys differ; give every peer and client the same --ring-key-file", ErrWrongRingKey)
)

// A purpose is a stream's type. Values below priorityCount are Priorities.
type purpose uint8

const (
	purposeCall     = purpose(priorityCount) + iota // a request and its response
	purposeContacts                                 // the handshake only
	purposeAccept                                   // sent by the side that accepted the stream
)

// A handshakeHeader starts a handshake. In every protocol version, its first byte is the version.
type handshakeHeader [nonceOffset + nonceSize]byte

const (
	versionOffset = iota
	purposeOffset
	hasKeyOffset
	nonceOffset
)

func newHandshakeHeader(p purpose, ringKey []byte) handshakeHeader {
	header := handshakeHeader{versionOffset: version, purposeOffset: byte(p)}
	if ringKey != nil {
		header[hasKeyOffset] = 1
	}
	copy(header[nonceOffset:], randomBytes(nonceSize))
	return header
}

func (header handshakeHeader) purpose() purpose { return purpose(header[purposeOffset]) }
func (header handshakeHeader) hasKey() bool     { return header[hasKeyOffset] != 0 }

// readHandshakeHeader reads the remote header, and checks that it is compatible with local.
func readHandshakeHeader(r io.Reader, local handshakeHeader) (handshakeHeader, error) {
	var remote handshakeHeader
	if _, err := io.ReadFull(r, remote[:purposeOffset]); err != nil {
		return remote, err
	}
	if remote[versionOffset] != version {
		return remote, fmt.Errorf("%w: that peer speaks protocol %d and this one speaks %d; upgrade the older", ErrVersion, remote[versionOffset], version)
	}
	if _, err := io.ReadFull(r, remote[purposeOffset:]); err != nil {
		return remote, err
	}
	switch {
	case remote.purpose() > purposeAccept, (remote.purpose() == purposeAccept) == (local.purpose() == purposeAccept):
		return remote, fmt.Errorf("malformed handshake header: remote purpose %d, local purpose %d", remote.purpose(), local.purpose())
	case remote.hasKey() && !local.hasKey():
		return remote, errOnlyRemoteHasKey
	case local.hasKey() && !remote.hasKey():
		return remote, errOnlyLocalHasKey
	}
	return remote, nil
}

// A participant is one end of a handshake.
type participant struct {
	id     keyspace.PeerID
	header handshakeHeader
}

// computeProof returns the HMAC that proves to verifier that prover has ringKey. The order of the
// two prevents reflection, and their IDs prevent relaying.
func computeProof(ringKey []byte, prover, verifier participant) []byte {
	transcript := []byte(protocolID)
	for _, p := range []participant{prover, verifier} {
		transcript = append(transcript, byte(len(p.id)))
		transcript = append(transcript, p.id...)
		transcript = append(transcript, p.header[:]...)
	}
	mac := hmac.New(sha256.New, ringKey)
	mac.Write(transcript)
	return mac.Sum(nil)
}

// exchangeProofs verifies that both ends have the same ring key, or none. It returns the remote
// end's purpose.
func exchangeProofs(rw io.ReadWriter, ringKey []byte, self, other keyspace.PeerID, p purpose) (purpose, error) {
	local, remote := participant{self, newHandshakeHeader(p, ringKey)}, participant{id: other}
	_, err := rw.Write(local.header[:])
	if err != nil {
		return 0, err
	}
	remote.header, err = readHandshakeHeader(rw, local.header)
	if err != nil {
		return 0, err
	}
	if _, err := rw.Write(computeProof(ringKey, local, remote)); err != nil {
		return 0, err
	}
	proof := make([]byte, sha256.Size)
	if _, err := io.ReadFull(rw, proof); err != nil {
		return 0, err
	}
	if !hmac.Equal(proof, computeProof(ringKey, remote, local)) {
		return 0, errKeysDiffer
	}
	return remote.header.purpose(), nil
}

// authenticate is the first half of the handshake.
func (t *Transport) authenticate(s *stream, p purpose) (purpose, error) {
	remote, err := exchangeProofs(s, t.ringKey, t.ID(), s.peer(), p)
	if errors.Is(err, ErrWrongRingKey) || errors.Is(err, ErrVersion) {
		// Connect and Call return the error to their caller. In the other cases only the log shows it.
		if p != purposeContacts && p != purposeCall {
			t.warnings.Warn().Err(err).Stringer("peer", s.peer()).Stringer("address", s.Conn().RemoteMultiaddr()).Msg("rejected a peer")
		}
		s.closeWriteAndDrain() // so that the remote end reads our header and reports the cause too
	}
	return remote, err
}

// exchangeContacts is the second half of the handshake, after authenticate has succeeded.
func (t *Transport) exchangeContacts(s *stream, r *remotePeer) error {
	t.mu.Lock()
	r.authenticated = true
	t.mu.Unlock()

	own, _ := t.book.Contact(t.ID())
	if err := writeBytes(s, appendContact(nil, own)); err != nil {
		return err
	}
	payload, err := readFrame(s, maxContactSize)
	if err != nil {
		return err
	}
	contact, err := parseContact(r.id, payload)
	if err != nil {
		return err
	}
	t.book.Learn(contact)
	s.clearTimeout()
	return nil
}
