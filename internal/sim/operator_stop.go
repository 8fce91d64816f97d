package sim

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/replica"
)

// stopSome stops all or some of the peers one by one, with writes in between, and returns them in that order.
func (o *operator) stopSome() []*Machine {
	peers := o.Peers()
	o.shuffle(peers)
	if len(peers) > 0 && o.chance(0.3) {
		peers = peers[:1+o.rand.IntN(len(peers))]
	}
	waitsForExit := o.chance(0.7)
	for _, m := range peers {
		m.Stop(func() {})
		if waitsForExit {
			o.RunUntil(2*time.Second, func() bool { return m.process == nil })
			o.changeColdKeys()
		} else {
			o.Run(o.sampleDuration(10*time.Millisecond, 300*time.Millisecond))
		}
	}
	return peers
}

func (o *operator) stopInTurn() { o.startInAnyOrder(o.stopSome()) }

func (o *operator) stopTogether() {
	peers := o.Peers()
	for _, m := range peers {
		m.Stop(func() {})
	}
	o.Run(o.sampleDuration(100*time.Millisecond, time.Second))
	o.startInAnyOrder(peers)
}

// stopAndCrash checks that a stop is no worse than a crash: once the stopped peer
// is back, the ring serves through the crash of another.
func (o *operator) stopAndCrash() {
	o.withoutFaults(func() {
		if !o.toleratesLoss() {
			return
		}
		peers := o.Peers()
		o.shuffle(peers)
		stopped, crashed := peers[0], peers[1]
		var running []*peer.Peer
		for _, m := range peers {
			running = append(running, m.Peer())
		}
		suspicionCount := countSuspicions(running)
		stopped.Stop(func() {})
		o.waitUntil("a peer to stop", func() bool { return stopped.process == nil })
		if countSuspicions(running) > suspicionCount {
			// A ping that was lost before the faults ended has made a second peer look down, so the votes may have moved.
			stopped.Start()
			return
		}
		crashed.Kill()
		stopped.Start()
		for i, deadline := 0, o.now+time.Minute; i < coldKeys && o.failure == nil; {
			switch {
			case peers[2].Call(replica.Request{Key: coldKey(i)}).Status.IsFinal():
				i++
			case o.now > deadline:
				o.failf("%q is unavailable with only %s down, after %s was stopped and started", coldKey(i), crashed.Name, stopped.Name)
			}
		}
		crashed.Start()
	})
}

func countSuspicions(peers []*peer.Peer) (count int64) {
	for _, p := range peers {
		count += p.Suspicions
	}
	return count
}
