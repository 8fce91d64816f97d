package fakepeer

import (
	"strings"

	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
)

// ReplicaID returns the ID of peer with its only store.
func ReplicaID(peer keyspace.PeerID) view.ReplicaID { return view.ReplicaID{Peer: peer, Store: 1} }

// ParseReplicas returns a replica for each letter.
func ParseReplicas(letters string) (replicas []view.ReplicaID) {
	for _, letter := range letters {
		replicas = append(replicas, ReplicaID(keyspace.PeerID(letter)))
	}
	return replicas
}

// ParseView parses "holders/learners/voters", with a letter for each peer.
func ParseView(epoch uint64, roles string) *view.View {
	parts := strings.Split(roles, "/")
	return &view.View{Epoch: epoch, Holders: ParseReplicas(parts[0]), Learners: ParseReplicas(parts[1]), Voters: ParseReplicas(parts[2])}
}

// FormatRoles is the inverse of ParseView.
func FormatRoles(v *view.View) string {
	var parts [3]string
	for i, replicas := range [][]view.ReplicaID{v.Holders, v.Learners, v.Voters} {
		for _, m := range replicas {
			parts[i] += string(m.Peer)
		}
	}
	return strings.Join(parts[:], "/")
}
