package node

import (
	"cmp"
	"fmt"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/server"
	"github.com/rondo/rondo/internal/textfile"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/transport"
)

// Defaults for Config fields that are zero.
const (
	DefaultListen    = "/ip4/127.0.0.1/tcp/7400"
	DefaultData      = "rondo-data"
	DefaultCopies    = server.DefaultCopies    // 3
	DefaultMinCopies = server.DefaultMinCopies // 2
	DefaultVNodes    = server.DefaultVNodes    // 16
	DefaultMaxLoad   = server.DefaultMaxLoad   // 1.05
)

// Limits on a Config. Maintenance overhead grows with both.
const (
	MaxCopies    = 9
	MaxPositions = 1024 // VNodes times Weight
)

// A Config describes a peer to Start. An address is a multiaddr, with or
// without /p2p/…, or host:port.
type Config struct {
	// Listen holds the listen addresses; port 0 picks a free port. A non-loopback
	// address requires a RingKey.
	Listen []string
	// Announce holds the addresses that other peers dial, if they differ from Listen.
	Announce []string
	// Bootstrap lists the seeds: peers of the ring to join. If it is empty, a peer without a
	// ring founds one, unless a ring that lost a member at its address invites it first. A
	// list that includes the peer's own address is taken as complete: once every resolved
	// address has reported that it has no ring, the peer with the lowest ID founds one.
	Bootstrap []string
	// Data is the data directory, which stores the identity, views and keys.
	Data string
	// Memory selects an in-memory store: nothing is written to disk.
	Memory bool
	// MaxMemory is the number of bytes that a Memory peer may store before it rejects
	// new values, or zero for no limit.
	MaxMemory int64
	// Copies is the replication factor, which the founding peer fixes. If it is zero,
	// a joining peer uses the ring's value.
	Copies int
	// MinCopies is the number of disks that a write must reach, in a ring with at least that many
	// members. Zero means DefaultMinCopies, or Copies if lower. Use the same value on all peers.
	MinCopies int
	// VNodes is the number of positions per unit of Weight.
	VNodes int
	// Weight is the peer's share of the keys relative to others; zero means 1.
	Weight float64
	// MaxLoad bounds the ratio of a peer's load to its fair share. Peers add and remove
	// positions until the bound holds, so use the same value on all peers.
	MaxLoad float64
	// RingKey is the shared secret that peers and clients need to connect. See NewRingKey.
	RingKey []byte
	// Host is an optional libp2p host that the caller owns. The peer uses its ID and
	// addresses, and does not close it.
	Host host.Host
	// ReplaceIdentity accepts a Data directory of another peer ID, whose key is lost. The
	// peer joins as a new member. If too many peers did that at once, Forget their previous
	// IDs, which recovers the ring from these directories.
	ReplaceIdentity bool
	// Metrics, if not nil, has the peer's rondo_… metrics registered until shutdown.
	Metrics prometheus.Registerer
	// OnArcChange, if not nil, is called for each arc that the peer gains or loses; at
	// shutdown it loses all. Calls are serialized, and begin before Start returns.
	// The callback must not Close the Node.
	OnArcChange func(ArcChange)
	// Logger receives the peer's log. The zero Logger discards it.
	Logger zerolog.Logger
}

// An ArcChange reports that a peer has become the owner of an arc, or no longer is.
//
// It is advisory, not a lock: two peers may briefly both consider themselves the owner.
// Work that must not run twice also needs a conditional write.
type ArcChange struct {
	Arc   keyspace.Arc
	Owned bool
}

// A DialConfig describes how to reach a ring.
type DialConfig struct {
	// Peers are addresses of peers of the ring. At least one must respond.
	Peers []string
	// Wait retries until a peer responds or the context is done, for a service that
	// may start before its ring. Otherwise each address is tried once.
	Wait bool
	// RingKey is the ring's key, if it has one.
	RingKey []byte
	// Logger receives the client's log. The zero Logger discards it.
	Logger zerolog.Logger
}

// NewRingKey generates a random ring key, as a line of text to store in a secret file.
func NewRingKey() string { return transport.FormatRingKey(transport.NewRingKey()) }

// ParseRingKey parses the output of NewRingKey, for a Config or a DialConfig.
func ParseRingKey(text []byte) ([]byte, error) {
	key, err := transport.ParseRingKey(text)
	return key, apierror.WrapInvalid(err)
}

// ReadRingKey reads a ring key from a file, such as rondo keygen writes. An empty
// path returns a nil key, so that an optional flag can be passed unchanged.
func ReadRingKey(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	text, err := textfile.Read(path)
	if err != nil {
		return nil, apierror.WrapInvalid(err)
	}
	key, err := ParseRingKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

func (c Config) withDefaults() Config {
	if len(c.Listen) == 0 && c.Host == nil {
		c.Listen = []string{DefaultListen}
	}
	c.Data, c.VNodes, c.Weight = cmp.Or(c.Data, DefaultData), cmp.Or(c.VNodes, DefaultVNodes), cmp.Or(c.Weight, 1)
	c.MaxLoad = cmp.Or(c.MaxLoad, DefaultMaxLoad)
	return c
}

// validate runs the checks that need no side effects.
func (c Config) validate() error {
	switch {
	case c.Copies < 0 || c.Copies > MaxCopies:
		return apierror.Invalidf("copies must be from 1 to %d, got %d", MaxCopies, c.Copies)
	case c.MinCopies < 0 || c.MinCopies > MaxCopies:
		return apierror.Invalidf("min-copies must be from 1 to %d, got %d", MaxCopies, c.MinCopies)
	case c.VNodes < 0 || !(c.Weight > 0) || float64(c.VNodes)*c.Weight > MaxPositions:
		return apierror.Invalidf("vnodes (%d) and weight (%g) must be greater than 0, and yield at most %d positions", c.VNodes, c.Weight, MaxPositions)
	case !(c.MaxLoad > 1):
		return apierror.Invalidf("Config.MaxLoad must be greater than 1, got %g", c.MaxLoad)
	case c.MaxMemory < 0:
		return apierror.Invalidf("the memory limit Config.MaxMemory must not be negative, got %d", c.MaxMemory)
	default:
		return c.validateAddresses()
	}
}

func (c Config) validateAddresses() error {
	if c.Host == nil {
		if err := transport.CheckListen(c.Listen, c.RingKey); err != nil {
			return apierror.WrapInvalid(err)
		}
	}
	if _, err := parseAddresses("bootstrap address", c.Bootstrap); err != nil {
		return err
	}
	_, err := parseAddresses("announce address", c.Announce)
	return err
}

func (c Config) buildServerConfig() server.Config {
	config := server.Config{
		Listen: c.Listen, Announce: c.Announce, Bootstrap: c.Bootstrap, RingKey: c.RingKey, Host: c.Host, ReplaceIdentity: c.ReplaceIdentity,
		Data: c.Data, Memory: c.Memory, MaxMemory: c.MaxMemory,
		Copies: c.Copies, MinCopies: c.MinCopies, VNodes: c.VNodes, Weight: c.Weight, MaxLoad: c.MaxLoad, Logger: c.Logger,
	}
	if c.OnArcChange != nil {
		config.OnArcChange = func(arc keyspace.Arc, owned bool) { c.OnArcChange(ArcChange{arc, owned}) }
	}
	return config
}

func parseAddresses(fieldName string, texts []string) ([]transport.Address, error) {
	addresses := make([]transport.Address, len(texts))
	for i, text := range texts {
		address, err := transport.ParseAddress(text)
		if err != nil {
			return nil, apierror.Invalidf("%s: %w", fieldName, err)
		}
		addresses[i] = address
	}
	return addresses, nil
}
