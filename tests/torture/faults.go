//go:build unix

package main

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/rondo/rondo/internal/testutil/cluster"
)

type fault struct {
	name   string
	inject func(context.Context) error
	revert func(context.Context) error
}

// nextFault begins with one fault of each kind, so that a short run misses none.
func (r *run) nextFault(number int) fault {
	peers := slices.Clone(r.Peers)
	r.random.Shuffle(len(peers), func(i, j int) { peers[i], peers[j] = peers[j], peers[i] })
	victimCount, half := 1+r.random.IntN(2), len(peers)/2
	// Nil represents the clients' host, which may fall on either side.
	hosts := slices.Insert(slices.Clone(peers), r.random.IntN(len(peers)+1), nil)
	splitIndex := 1 + r.random.IntN(len(hosts)-1)
	kinds := []fault{
		newKillFault(peers[:victimCount]),
		r.newSequentialStopFault(peers[:1]),
		newPauseFault(peers[:victimCount]),
		r.newPartition(hosts[:splitIndex], hosts[splitIndex:]),
		r.newSequentialStopFault(peers[:2+r.random.IntN(len(peers)-1)]),
		r.newOneWayPartition(hosts[:splitIndex], hosts[splitIndex:]),
		r.newWipeFault(r.Peers[1+r.random.IntN(len(peers)-1)]),
		r.newPartition(hosts[:1], hosts[1:2]),
		r.newConcurrentStopFault(peers),
		r.newOneWayPartition(hosts[:1], hosts[1:2]),
		newKillFault(peers[:half+1+r.random.IntN(len(peers)-half)]),
		combineFaults(r.newPartition(hosts[:splitIndex], hosts[splitIndex:]), newKillFault(peers[half:][:1])),
		combineFaults(newPauseFault(peers[:1]), newKillFault(peers[1:2])),
		r.newWipeFault(r.Peers[0]), // the peer without --bootstrap
	}
	r.faultKindCount = len(kinds)
	if number < len(kinds) {
		return kinds[number]
	}
	return kinds[r.random.IntN(len(kinds))]
}

func newKillFault(peers []*cluster.Peer) fault {
	return fault{
		"kill -9 " + formatPeerNames(peers),
		func(context.Context) error { return cluster.ForEach(peers, (*cluster.Peer).Kill) },
		func(ctx context.Context) error { return cluster.Start(ctx, peers...) },
	}
}

func newPauseFault(peers []*cluster.Peer) fault {
	return fault{
		"SIGSTOP " + formatPeerNames(peers),
		func(context.Context) error { return cluster.ForEach(peers, (*cluster.Peer).Pause) },
		func(context.Context) error { return cluster.ForEach(peers, (*cluster.Peer).Resume) },
	}
}

// newOneWayPartition drops packets in one direction.
func (r *run) newOneWayPartition(from, to []*cluster.Peer) fault {
	return fault{
		"partition " + formatPeerNames(from) + " -> " + formatPeerNames(to),
		func(context.Context) error { return r.Network.Partition(r.listHosts(from), r.listHosts(to)) },
		func(context.Context) error { return r.Network.Heal() },
	}
}

// newPartition drops packets in both directions.
func (r *run) newPartition(a, b []*cluster.Peer) fault {
	f := combineFaults(r.newOneWayPartition(a, b), r.newOneWayPartition(b, a))
	f.name = "partition " + formatPeerNames(a) + " <-> " + formatPeerNames(b)
	return f
}

func combineFaults(a, b fault) fault {
	return fault{
		a.name + " and " + b.name,
		func(ctx context.Context) error { return errors.Join(a.inject(ctx), b.inject(ctx)) },
		func(ctx context.Context) error { return errors.Join(a.revert(ctx), b.revert(ctx)) },
	}
}

func (r *run) listHosts(peers []*cluster.Peer) []*cluster.Host {
	hosts := slices.Repeat([]*cluster.Host{r.Network.LocalHost}, len(peers))
	for i, p := range peers {
		if p != nil {
			hosts[i] = p.Host
		}
	}
	return hosts
}

func formatPeerNames(peers []*cluster.Peer) string {
	names := slices.Repeat([]string{"clients"}, len(peers))
	for i, p := range peers {
		if p != nil {
			names[i] = p.Name
		}
	}
	slices.Sort(names)
	return strings.Join(names, ",")
}
