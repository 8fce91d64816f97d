//go:build unix

package e2e

import (
	"errors"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/testutil/cluster"
	"github.com/rondo/rondo/node"
)

var emptyDirectoryAdvice = regexp.MustCompile(`(?i)empty (data )?(folder|directory)`)

// expectNoDiscardAdvice checks the messages about another ring, because the data
// directory that they concern may hold the only copy of its keys.
func (r *ring) expectNoDiscardAdvice(p *cluster.Peer) {
	r.t.Helper()
	for line := range strings.Lines(p.Log()) {
		if strings.Contains(line, "another ring") && emptyDirectoryAdvice.MatchString(line) {
			r.t.Errorf("%s advises an empty data directory: %s", p.Name, line)
		}
	}
}

// The peer's ring never had another member, so no neighbour exists to rejoin through.
func TestPeerOfAnotherRingIsRejected(t *testing.T) {
	r := newLoopbackRing(t)
	founders := r.addPeers(2)
	localPeer, foreignPeer := founders[0], founders[1]
	r.startPeers(founders...)
	r.putKeys(localPeer, makeContents(10, "ours"))
	r.putKeys(foreignPeer, makeContents(10, "theirs"))

	r.stopPeers(foreignPeer)
	foreignPeer.Bootstrap = cluster.ListAddresses(localPeer)
	r.expectStartRejected(foreignPeer, 2, "another ring")
	r.expectNoDiscardAdvice(foreignPeer)
	if !strings.Contains(localPeer.Log(), "another ring") {
		t.Error("the seed did not log the reason for the rejection")
	}
	r.verifyRing(makeContents(10, "ours"))

	foreignPeer.Bootstrap = nil
	r.startPeers(foreignPeer)
	r.expectKeys(foreignPeer, makeContents(10, "theirs"))
}

func TestMemberRejoinsDespiteBootstrapAddressOfAnotherRing(t *testing.T) {
	r := newLoopbackRing(t)
	peers, keys, foreignKeys := r.addPeers(4), makeContents(50, "ours"), makeContents(10, "theirs")
	members, member, foreign := peers[:3], peers[2], peers[3]
	members[1].Bootstrap, member.Bootstrap = cluster.ListAddresses(members[0]), cluster.ListAddresses(members[0])
	r.startPeers(peers...)
	r.waitForConvergenceAmong(members...)
	r.putKeys(member, keys)
	r.putKeys(foreign, foreignKeys)

	member.Bootstrap = cluster.ListAddresses(foreign, members[0])
	warning := regexp.MustCompile(`"level":"warn".*another ring`)
	for attempt := 0; !warning.MatchString(member.Log()); attempt++ {
		if attempt == maxTimingAttempts {
			t.Fatalf("%s logged no warning about another ring in %d restarts", member.Name, attempt)
		}
		r.killPeers(member)
		r.startPeers(member)
		r.waitForConvergenceAmong(members...)
		r.expectExactContents(member, keys)
	}
	r.expectNoDiscardAdvice(member)
	r.waitForConvergenceAmong(foreign)
	r.expectExactContents(foreign, foreignKeys)
}

func TestJoinerWithOtherStorageModeIsRejected(t *testing.T) {
	for name, ringInMemory := range map[string]bool{"disk ring": false, "memory ring": true} {
		t.Run(name, func(t *testing.T) {
			r := newLoopbackRing(t)
			peers, keys := r.addPeers(2), makeContents(20, "value")
			founder, joiner := peers[0], peers[1]
			founder.Memory, joiner.Memory = ringInMemory, !ringInMemory
			joiner.Bootstrap = cluster.ListAddresses(founder)
			r.startPeers(founder)
			r.expectStartRejected(joiner, 2, "--memory")
			r.putKeys(founder, keys) // would be rejected if the joiner counted as a member

			joiner.Memory = ringInMemory
			r.startPeers(joiner)
			r.verifyRing(keys)
		})
	}
}

// The ring keeps dialling the address of the peer that it lost.
func TestRingIgnoresAnotherRingAtALostPeersAddress(t *testing.T) {
	r := newLoopbackRing(t)
	peers := r.growRing(3)
	r.putKeys(peers[0], makeContents(50, "ours"))
	// Found the other ring at another address: an empty peer would accept the invitation.
	foreignPeer := r.addPeers(1)[0]
	r.startPeers(foreignPeer)
	r.putKeys(foreignPeer, makeContents(50, "theirs"))
	r.killPeers(peers[2], foreignPeer)
	foreignPeer.Listen, peers[2].Listen = peers[2].Listen, foreignPeer.Listen
	r.startPeers(foreignPeer)
	r.waitForConvergenceAmong(peers[:2]...)
	r.startPeers(peers[2])
	r.waitForConvergenceAmong(peers...)
	r.waitForConvergenceAmong(foreignPeer)
	r.expectKeys(peers[2], makeContents(50, "ours"))
	r.expectKeys(foreignPeer, makeContents(50, "theirs"))
}

func TestWrongRingKeyIsRejected(t *testing.T) {
	r := newLoopbackRing(t)
	correctKeyFile, wrongKeyFile := r.Path("right.key"), r.Path("wrong.key")
	secret := strings.TrimSpace(node.NewRingKey())
	r.requireNoError(errors.Join(os.WriteFile(correctKeyFile, []byte(secret), 0o600), os.WriteFile(wrongKeyFile, []byte(node.NewRingKey()), 0o600)))
	peers := r.addPeers(2)
	founder, joiner := peers[0], peers[1]
	founder.Flags, joiner.Bootstrap = []string{"--ring-key-file", correctKeyFile}, cluster.ListAddresses(founder)
	r.startPeers(founder)

	for _, flags := range [][]string{nil, {"--ring-key-file", wrongKeyFile}} {
		joiner.Flags = flags
		r.expectStartRejected(joiner, 2, "ring key")
		for _, args := range [][]string{{"put", "k", "v"}, {"keys"}, {"status"}, {"leave"}} {
			if got := r.runCommand(founder, "", append(args, flags...)...); got.ExitCode != 2 || got.Stdout != "" || !strings.Contains(got.Stderr, "ring key") {
				t.Errorf("%v %v: %+v", args, flags, got)
			}
		}
	}

	// The rejections have left nothing behind, in the ring or in the joiner's data directory.
	var err error
	r.RingKey, err = node.ParseRingKey([]byte(secret))
	r.requireNoError(err)
	joiner.Flags = founder.Flags
	r.startPeers(joiner)
	r.verifyRing(contents{})
	if strings.Contains(founder.Log()+joiner.Log(), secret) {
		t.Error("the ring key is in a log")
	}
}
