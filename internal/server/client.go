package server

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/rpc"
	"github.com/rondo/rondo/internal/wake"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/transport"
)

// A Client reaches a ring without being a member. It caches views, and sends requests directly to holders.
type Client struct {
	driver    *driver
	network   *network
	client    *peer.Client
	addresses []transport.Address
	seeds     []keyspace.PeerID // indexed like addresses; guarded by the driver's lock

	running     context.Context
	stopRunning context.CancelFunc
	background  sync.WaitGroup
	closeOnce   sync.Once
}

// A DialConfig describes a Client. See node.DialConfig.
type DialConfig struct {
	Addresses []transport.Address
	Wait      bool
	RingKey   []byte
	Logger    zerolog.Logger
}

// Dial connects to the ring of the first address that has one. The context applies only to connecting.
func Dial(ctx context.Context, config DialConfig) (*Client, error) {
	addresses := config.Addresses
	t, err := transport.New(transport.Config{RingKey: config.RingKey, Logger: config.Logger})
	if err != nil {
		return nil, apierror.WrapInvalid(err)
	}
	c := &Client{network: newNetwork(t, nil, config.Logger), addresses: addresses, seeds: make([]keyspace.PeerID, len(addresses))}
	t.Serve(c.network)
	responses := c.network.sendHellos(ctx, addresses, 0)
	isFinal := func(response bootstrap.Response) bool { return response.HasRing() || response.Permanent }
	for config.Wait && !slices.ContainsFunc(responses, isFinal) {
		if err := wake.Sleep(ctx, bootstrap.MaxRetryDelay); err != nil {
			break
		}
		responses = c.network.sendHellos(ctx, addresses, 0)
	}
	first := slices.IndexFunc(responses, func(response bootstrap.Response) bool { return response.HasRing() })
	if first < 0 {
		return nil, errors.Join(newNoRingError(responses), c.network.close())
	}
	c.startClient(responses[first].Ring, responses)
	c.background.Go(c.seedProbeLoop)
	return c, nil
}

func (c *Client) startClient(ring bootstrap.RingInfo, responses []bootstrap.Response) {
	c.running, c.stopRunning = context.WithCancel(context.Background())
	c.driver = newDriver(c.running, c.network, &c.background, nil, discardNotifier{})
	c.driver.withLock(func() {
		c.driver.stepLocked(peer.Connect{})
		c.client = c.driver.core.Client()
		c.network.setBinding(&ringBinding{ring: ring, driver: c.driver})
		c.updateSeeds(responses)
	})
	c.background.Go(func() {
		for range wake.Every(c.running, pruneInterval) {
			c.driver.withLock(func() { c.network.pruneAddressBook(c.client, c.seeds) })
		}
	})
}

// Network carries the client's RPCs.
func (c *Client) Network() rpc.Network { return c.network }

// Coordinator returns the client's transaction coordinator.
func (c *Client) Coordinator() Coordinator { return Coordinator{c.driver} }

// NewBatch returns an empty batch for at most opCount operations.
func (c *Client) NewBatch(opCount int) *Batch { return newBatch(c.driver, opCount) }

// ID returns the preferred seed, or nothing after Close.
func (c *Client) ID() keyspace.PeerID { return cmp.Or(c.rankSeeds()...) }

// Addrs returns the full multiaddrs of the preferred seed.
func (c *Client) Addrs() []string {
	if seeds := c.rankSeeds(); len(seeds) > 0 {
		return c.network.AddrBook().Addrs(seeds[0])
	}
	return nil
}

// Done is closed by Close.
func (c *Client) Done() <-chan struct{} { return c.running.Done() }

// Close ends the running requests, and disconnects.
func (c *Client) Close() (err error) {
	c.closeOnce.Do(func() {
		c.stopRunning()
		c.driver.stop()
		c.background.Wait()
		err = c.network.close()
	})
	return err
}
