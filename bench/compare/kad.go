//go:build linux

package main

import (
	"context"
	"os"

	dht "github.com/libp2p/go-libp2p-kad-dht"
	"github.com/libp2p/go-libp2p/core/routing"

	"github.com/rondo/rondo/internal/cli/loadgen"
	"github.com/rondo/rondo/node"
)

const (
	kadRingSize = 16
	kadTarget   = 5
	// Two peers of each ring are in this process, one to read and one to write. A
	// Kademlia peer keeps all that it puts, so its reads would all be local.
	embeddedPeers = 2
)

func compareWithKad(h *harness) {
	workload := newStandardWorkload(max(1, h.keys/10))
	h.addSetting("Each has %d peers in memory: %d processes, and a reader and a writer embedded in the client. "+
		"%d keys of 100 bytes. kad-dht has buckets of %d (so three copies, and the writer's own), TCP, TLS and yamux, no resource "+
		"limits, no providers, and a validator that accepts anything. Its gets count by the faster of two methods.",
		kadRingSize, kadRingSize-embeddedPeers, workload.Keys, kadCopies)
	reader, writer := h.startKad()
	abortOnError(workload.Fill(h.ctx, kadStore{peer: writer}, manyClients.clients))
	r := h.newRing(inMemory, kadRingSize-embeddedPeers, false)
	ourReader, ourWriter := loadgen.Ring{Node: r.startEmbeddedPeer()}, loadgen.Ring{Node: r.startEmbeddedPeer()}
	h.logProgress("adding the embedded peers")
	r.waitForConvergence(kadRingSize)
	r.fill(workload)

	gets, puts := operations[0].applyTo(workload), operations[1].applyTo(workload)
	h.measure(row{"get, " + manyClients.name, "/s", h.newLoadProbe("Rondo", gets, manyClients.clients, ourReader), []*probe{
		h.newLoadProbe("kad-dht, quorum 1", gets, manyClients.clients, kadStore{peer: reader}),
		h.newLoadProbe("kad-dht, first answer", gets, manyClients.clients, kadStore{peer: reader, firstValueOnly: true}),
	}, target{lowerBound: kadTarget}})
	h.measure(newComparisonRow("put, "+manyClients.name, h.newLoadProbe("Rondo", puts, manyClients.clients, ourWriter),
		h.newLoadProbe("kad-dht", puts, manyClients.clients, kadStore{peer: writer}), kadTarget))
}

// startKad connects every peer to every other, so that routing tables are full.
func (h *harness) startKad() (reader, writer *dht.IpfsDHT) {
	var addresses []string
	for range kadRingSize - embeddedPeers {
		addresses = append(addresses, h.waitForAddress(h.startProcess(must(os.Executable()), append([]string{kadPeerMode}, addresses...)...)))
	}
	embed := func() *dht.IpfsDHT {
		peer := must(newKadPeer(h.ctx, addresses))
		h.addCleanup(func() { _, _ = peer.Close(), peer.Host().Close() })
		addresses = append(addresses, formatKadAddress(peer))
		return peer
	}
	reader, writer = embed(), embed()
	h.sleep(kadDiscoveryTime)
	return reader, writer
}

type kadStore struct {
	peer           *dht.IpfsDHT
	firstValueOnly bool // takes the first value that it sees, where a quorum of 1 waits for two
}

func (k kadStore) Get(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, node.DefaultTimeout)
	defer cancel()
	if !k.firstValueOnly {
		_, err := k.peer.GetValue(ctx, key, dht.Quorum(1))
		return err
	}
	values, err := k.peer.SearchValue(ctx, key, dht.Quorum(1))
	if err == nil && <-values == nil {
		return routing.ErrNotFound
	}
	return err
}

func (k kadStore) Put(ctx context.Context, key string, value []byte) error {
	ctx, cancel := context.WithTimeout(ctx, node.DefaultTimeout)
	defer cancel()
	return k.peer.PutValue(ctx, key, value)
}
