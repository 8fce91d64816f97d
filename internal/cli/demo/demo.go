// Package demo runs a ring of real peers inside one process, and starts, stops
// and crashes them on request.
package demo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

// MaxPeers bounds the process's resource use: each peer has its own store.
const MaxPeers = 100

const ephemeralAddr = "127.0.0.1:0"

// A Config describes a demo.
type Config struct {
	Peers   int
	Listen  string                // for the first peer; the others use free ports
	Metrics prometheus.Registerer // for the first peer
	Logger  zerolog.Logger
}

// A Ring is a running demo. It is safe for concurrent use.
type Ring struct {
	config        Config
	rootDirectory string
	first         node.Node

	// changeMu is held throughout a change to the peers, and mu only briefly, so
	// that the dashboard can read the peers during a change.
	changeMu       sync.Mutex
	closed         bool
	directoryCount int

	mu             sync.Mutex
	peers          []*peer
	sampleKeyCount int
}

type peer struct {
	id   keyspace.PeerID
	name string // of its data directory
	node node.Node
}

func (p *peer) isRunning() bool {
	select {
	case <-p.node.Done():
		return false
	default:
		return true
	}
}

// New returns a Ring without peers. No other method may be called until Start has succeeded.
func New(config Config) *Ring { return &Ring{config: config} }

// Start returns once the ring is settled. Its data is in a temporary directory.
func (r *Ring) Start(ctx context.Context) (err error) {
	r.rootDirectory, err = os.MkdirTemp("", "rondo-demo-")
	if err != nil {
		return err
	}
	if err := r.startPeers(ctx); err != nil {
		return errors.Join(err, r.Close())
	}
	return nil
}

func (r *Ring) startPeers(ctx context.Context) error {
	config := r.config
	if err := r.startPeer(ctx, r.allocateName(), node.Config{Listen: []string{config.Listen}, Metrics: config.Metrics}); err != nil {
		return err
	}
	r.first = r.peers[0].node
	for range config.Peers - 1 {
		if err := r.Add(ctx); err != nil {
			return err
		}
	}
	return r.first.Wait(ctx, config.Peers, nil)
}

func (r *Ring) allocateName() string {
	r.directoryCount++
	return strconv.Itoa(r.directoryCount)
}

// startPeer starts a peer on the data directory name, replacing any earlier entry with that name.
func (r *Ring) startPeer(ctx context.Context, name string, config node.Config) error {
	config.Data = filepath.Join(r.rootDirectory, name)
	config.Logger = r.config.Logger.With().Str("demo_peer", name).Logger()
	started, err := node.Start(ctx, config)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.peers = slices.DeleteFunc(r.peers, func(p *peer) bool { return p.name == name })
	r.peers = append(r.peers, &peer{started.ID(), name, started})
	return nil
}

func (r *Ring) joinPeer(ctx context.Context, name string) error {
	return r.startPeer(ctx, name, node.Config{Listen: []string{ephemeralAddr}, Bootstrap: r.first.Addrs()[:1]})
}

func (r *Ring) listPeers() []*peer {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.peers)
}

// First returns the peer that created the ring. Stop and Crash reject its ID.
func (r *Ring) First() node.Node { return r.first }

// Running returns the running peers, in start order.
func (r *Ring) Running() (nodes []node.Node) {
	for _, p := range r.listPeers() {
		if p.isRunning() {
			nodes = append(nodes, p.node)
		}
	}
	return nodes
}

// Down returns the IDs of the stopped and crashed peers.
func (r *Ring) Down() (ids []keyspace.PeerID) {
	for _, p := range r.listPeers() {
		if !p.isRunning() {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// Close stops all peers concurrently, deletes their data, and returns their joined errors.
func (r *Ring) Close() error {
	r.changeMu.Lock()
	defer r.changeMu.Unlock()
	r.closed = true
	peers := r.listPeers()
	errs := make([]error, len(peers))
	var stopping sync.WaitGroup
	for i, p := range peers {
		stopping.Go(func() { errs[i] = p.node.Close() })
	}
	stopping.Wait()
	return errors.Join(append(errs, os.RemoveAll(r.rootDirectory))...)
}
