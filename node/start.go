package node

import (
	"context"

	"github.com/rondo/rondo/internal/admin"
	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/kv"
	"github.com/rondo/rondo/internal/server"
)

// A handle implements Node.
type handle struct {
	kvClient
	Admin
	server.Lifecycle
}

// Start runs a peer, and returns once it can serve. For a peer that already has a ring, it
// also returns if too few of the others are up. The context applies only to startup.
func Start(ctx context.Context, config Config) (Node, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	local := server.New(config.buildServerConfig())
	service := admin.NewService(local)
	h := &handle{kvClient{batches: local}, service, local}
	var metrics server.Metrics
	if config.Metrics != nil {
		h.metrics = admin.NewMetrics(service, config.Metrics, opNames[:])
		metrics, h.client.Observe = h.metrics, h.observeSteps
	}
	if err := local.Start(ctx, metrics); err != nil {
		return nil, err
	}
	h.client.Coordinator, h.client.Peers, h.client.Reader = local.Coordinator(), local, local.LeasedReader()
	return h, nil
}

// Dial connects to a ring through any of its peers. The context applies only to connecting.
func Dial(ctx context.Context, config DialConfig) (Node, error) {
	addresses, err := parseAddresses("peer address", config.Peers)
	if err != nil {
		return nil, err
	}
	if len(addresses) == 0 {
		return nil, apierror.Invalidf("DialConfig.Peers is empty; at least one peer address is required")
	}
	client, err := server.Dial(ctx, server.DialConfig{Addresses: addresses, Wait: config.Wait, RingKey: config.RingKey, Logger: config.Logger})
	if err != nil {
		return nil, err
	}
	return &handle{kvClient{batches: client, client: kv.Client{Coordinator: client.Coordinator(), Peers: client}}, admin.NewClient(client), client}, nil
}
