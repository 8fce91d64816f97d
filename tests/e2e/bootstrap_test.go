//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

// foundingMessage is in the log line of a peer that founds a ring.
const foundingMessage = "founded a new"

// addWithFullList returns peers that all have the same --bootstrap list.
func (r *ring) addWithFullList(count int) []*cluster.Peer {
	peers := r.addPeers(count)
	for _, p := range peers {
		p.Bootstrap = cluster.ListAddresses(peers...)
	}
	return peers
}

// addWithSeedPeer returns peers configured as in the README: the first has no
// --bootstrap, and the others name it.
func (r *ring) addWithSeedPeer(count int, inMemory bool) []*cluster.Peer {
	peers := r.addPeers(count)
	for i, p := range peers {
		p.Memory = inMemory
		if i > 0 {
			p.Bootstrap = cluster.ListAddresses(peers[0])
		}
	}
	return peers
}

func (r *ring) expectOneFounding() {
	r.t.Helper()
	foundingCount := 0
	for _, p := range r.Peers {
		foundingCount += strings.Count(p.Log(), foundingMessage)
	}
	if foundingCount != 1 {
		r.t.Errorf("%d rings were founded", foundingCount)
	}
}

func comparePeerIDs(a, b *cluster.Peer) int { return cmp.Compare(a.ID, b.ID) }

func (r *ring) expectLowestIDFounded() {
	r.t.Helper()
	r.expectOneFounding()
	if lowest := slices.MinFunc(r.Peers, comparePeerIDs); !strings.Contains(lowest.Log(), foundingMessage) {
		r.t.Errorf("%s has the lowest peer ID, but did not found the ring", lowest.Name)
	}
}

func TestFullListFormsOneRingInAnyOrder(t *testing.T) {
	for _, order := range [][3]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		t.Run(fmt.Sprint(order), func(t *testing.T) {
			r := newLoopbackRing(t)
			peers := r.addWithFullList(3)
			r.startWaitingPeer(peers[order[0]])
			r.startWaitingPeer(peers[order[1]])
			r.startPeers(peers[order[2]])
			r.waitUntilReady(peers...)
			r.waitForConvergence()
			r.expectLowestIDFounded()
		})
	}
}

func TestFounderThatLostItsDiskRejoins(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys := r.addWithFullList(3), makeContents(100, "value")
	r.startPeers(peers...)
	slices.SortFunc(peers, comparePeerIDs)
	founder := peers[0]
	r.waitForConvergence()
	r.putKeys(founder, keys)

	r.killPeers(founder)
	r.requireNoError(os.RemoveAll(founder.Data))
	r.startPeers(founder)
	r.verifyRing(keys)

	// This time no running peer can report the existing ring.
	r.killPeers(peers...)
	r.requireNoError(os.RemoveAll(founder.Data))
	r.startWaitingPeer(founder)
	r.startPeers(peers[1:]...)
	r.waitUntilReady(founder)
	r.verifyRing(keys)
	r.expectOneFounding()
}

func TestPeerThatIsStillStartingPreventsAFounding(t *testing.T) {
	r := newLoopbackRing(t)
	peers := r.addWithFullList(3)
	r.startPeers(peers...)
	r.waitForConvergence()
	// The wiped peer generates a random ID, and may found only if that is the lower of its
	// two entries. Pairing it with the highest ID makes that most likely.
	slices.SortFunc(peers, comparePeerIDs)
	founder, returning := peers[0], peers[2]
	founder.Bootstrap = cluster.ListAddresses(founder, returning)
	r.killPeers(peers...)
	r.requireNoError(os.RemoveAll(founder.Data))

	// An address that never answers keeps the returning peer starting while the founder asks it.
	unresponsiveListener, err := net.Listen("tcp", "127.0.0.1:0")
	r.requireNoError(err)
	defer unresponsiveListener.Close()
	returning.Bootstrap = []string{unresponsiveListener.Addr().String()}
	r.requireNoError(returning.Start())
	probeConn, err := unresponsiveListener.Accept()
	r.requireNoError(err)
	defer probeConn.Close()
	r.startPeers(founder, peers[1])
	r.waitUntilReady(returning)
	r.expectOneFounding()
}
