package keyspace

import "testing"

func TestCandidatesAreFixedByThePeerID(t *testing.T) {
	expectEqual(t, "the ring ID", PeerID("abc").Candidate(0), PointOf("abc"))
	expectEqual(t, "candidate 258", PeerID("abc").Candidate(258), PointOf("abc\x00\x00\x01\x02"))
}

func FuzzPeerIDText(f *testing.F) {
	f.Add([]byte("12D3KooWD3eckifWpRn9wQpMG9R9hX3sD158z7EqHWmweQAJU5SA"))
	f.Add([]byte("0OIl"))
	f.Add([]byte("\x00\x00\xff"))
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		var id PeerID
		if id.UnmarshalText(data) == nil {
			expectEqual(t, "accepted text, written again", id.String(), string(data))
		}
		text, err := PeerID(data).MarshalText()
		expectEqual(t, "error from writing", err, nil)
		expectEqual(t, "error from reading", id.UnmarshalText(text), nil)
		expectEqual(t, "ID read back", id, PeerID(data))
	})
}
