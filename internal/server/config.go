package server

import (
	"slices"
	"strings"

	"github.com/libp2p/go-libp2p/core/host"
	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/placement"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/keyspace"
)

// Defaults and limits of the protocol, which package node exports.
const (
	DefaultCopies    = 3
	DefaultMinCopies = peer.DefaultMinCopies
	DefaultVNodes    = placement.DefaultVNodes
	DefaultMaxLoad   = placement.DefaultMaxLoad
	DefaultTimeout   = router.DefaultTimeout
)

// A Config describes a Server. See node.Config, which applies the defaults and validates the values.
type Config struct {
	Listen, Announce, Bootstrap []string
	RingKey                     []byte
	Host                        host.Host
	ReplaceIdentity             bool

	Data      string
	Memory    bool
	MaxMemory int64

	Copies, MinCopies int
	VNodes            int
	Weight, MaxLoad   float64

	OnArcChange func(arc keyspace.Arc, owned bool)
	Logger      zerolog.Logger
}

// hasFixedAddress reports whether an earlier peer with this configuration would have had the same address.
func (c Config) hasFixedAddress() bool {
	return c.Host != nil || len(c.Announce) > 0 || slices.ContainsFunc(c.Listen, func(address string) bool {
		address = strings.TrimSpace(address)
		return !strings.HasSuffix(address, ":0") && !strings.HasSuffix(address, "/tcp/0")
	})
}
