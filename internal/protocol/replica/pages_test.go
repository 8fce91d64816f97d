package replica

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// A crash may restore a committed vote that was released, but must restore every other intent exactly.
func TestPagesRestoreIntentsAfterRandomOperations(t *testing.T) {
	for seed := range uint64(10) {
		random, c, epoch := rand.New(rand.NewPCG(seed, 0)), startCluster(t, "ab//abc"), uint64(1)
		prepares := []*Request{c.prepareAtA(1, "0", newPut("value"))}
		for step := range uint64(80) {
			prepare := prepares[max(0, len(prepares)-1-random.IntN(4))]
			switch choice := random.IntN(10); choice {
			case 0, 1, 2:
				// With HoldCommits, the changes of several steps share a page.
				c.b.HoldCommits = random.IntN(3) == 0
				prepares = append(prepares, c.send(c.a, newPrepare(step+2, fmt.Sprint(random.IntN(8)), newPut("value"))))
			case 3, 4, 5:
				c.sendVoteOp(c.a, []Op{OpPinVote, OpCommit, OpAbort}[choice-3], prepare)
			case 6:
				c.b.receive(clientID, &ReleaseVotes{IDs: []TxnID{prepare.Vote.Txn}})
			case 7:
				c.b.receive(clientID, &Release{Session: clientSessionID, Below: prepare.Seq})
			case 8:
				c.b.HoldCommits = false
				c.Advance(gcInterval)
			case 9:
				c.b.restart()
				epoch++
				c.setView(epoch, "ab//abc", c.a)
			}
			if c.Run(); c.b.HoldCommits {
				continue
			}
			live, saved := c.b.intents.listAll(), c.b.loadSavedIntents()
			saved = slices.DeleteFunc(saved, func(intent Intent) bool {
				return intent.State == IntentCommitted && c.b.intents.find(intent.Vote) == nil
			})
			if !slices.EqualFunc(live, saved, func(a, b Intent) bool {
				return a.Vote == b.Vote && a.State == b.State && (a.Write == nil) == (b.Write == nil)
			}) {
				t.Fatalf("seed %d, step %d: saved intents = %+v, expected %+v", seed, step, saved, live)
			}
		}

		c.b.HoldCommits = false
		c.Advance(gcInterval)
		for _, prepare := range prepares {
			c.sendVoteOp(c.a, OpAbort, prepare)
			c.b.receive(clientID, &ReleaseVotes{IDs: []TxnID{prepare.Vote.Txn}})
		}
		c.b.receive(clientID, &Release{Session: clientSessionID, Below: c.lastSeq})
		c.Advance(gcInterval)
		if pages := c.b.Records(PagePrefix); len(pages) > 0 {
			t.Fatalf("seed %d: %d pages remain with the backlog %+v", seed, len(pages), c.b.Backlog())
		}
	}
}
