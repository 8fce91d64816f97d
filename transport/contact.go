package transport

import (
	"encoding/binary"
	"errors"

	"github.com/rondo/rondo/keyspace"
)

const (
	// maxAddrs limits the addresses that are stored and dialed per peer.
	maxAddrs = 16
	// maxAddrSize fits the longest host name and a port.
	maxAddrSize = maxHostName + 8

	seqSize        = 8
	addrLengthSize = 2
	maxContactSize = seqSize + maxAddrs*(addrLengthSize+maxAddrSize)
)

var errBadContact = errors.New("malformed contact")

// A Contact is a peer's address record.
type Contact struct {
	Peer keyspace.PeerID
	// Seq is a sequence number that increases with each start of the peer. The highest is current.
	Seq int64
	// Addrs are binary multiaddrs, without /p2p/….
	Addrs [][]byte
}

// appendContact encodes contact without Peer, which the receiver gets from TLS.
func appendContact(buf []byte, contact Contact) []byte {
	buf = binary.BigEndian.AppendUint64(buf, uint64(contact.Seq))
	for _, addr := range contact.Addrs {
		buf = binary.BigEndian.AppendUint16(buf, uint16(len(addr)))
		buf = append(buf, addr...)
	}
	return buf
}

func parseContact(from keyspace.PeerID, data []byte) (Contact, error) {
	if len(data) < seqSize {
		return Contact{}, errBadContact
	}
	contact := Contact{Peer: from, Seq: int64(binary.BigEndian.Uint64(data))}
	for data = data[seqSize:]; len(data) > 0; {
		if len(data) < addrLengthSize {
			return Contact{}, errBadContact
		}
		end := addrLengthSize + int(binary.BigEndian.Uint16(data))
		if end > len(data) {
			return Contact{}, errBadContact
		}
		contact.Addrs = append(contact.Addrs, data[addrLengthSize:end])
		data = data[end:]
	}
	return contact, nil
}
