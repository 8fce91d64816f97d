package server

import (
	"context"
	"strings"
	"sync"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/transport"
)

// A dialer is the bootstrap.Dialer of a driver.
type dialer struct {
	ctx     context.Context
	network *network
	driver  *driver
	calls   *sync.WaitGroup
}

func (d *dialer) Resolve(seed string, done func([]bootstrap.Endpoint, error)) {
	d.calls.Go(func() {
		endpoints, err := d.resolveSeed(seed)
		d.driver.step(peer.Completion(func() { done(endpoints, err) }))
	})
}

func (d *dialer) resolveSeed(seed string) (endpoints []bootstrap.Endpoint, err error) {
	address, err := transport.ParseAddress(seed)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(d.ctx, bootstrap.HelloTimeout)
	defer cancel()
	resolved, err := d.network.Resolve(ctx, address)
	for _, address := range resolved {
		text := address.String()
		endpoints = append(endpoints, bootstrap.Endpoint{Address: text, IPv6: strings.HasPrefix(text, "/ip6/")})
	}
	return endpoints, err
}

func (d *dialer) SendHello(text string, hello bootstrap.Hello, done func(bootstrap.Response)) {
	d.calls.Go(func() {
		address, err := transport.ParseAddress(text)
		response := bootstrap.Response{Address: text, Err: err}
		if err == nil {
			response = d.network.sendHello(d.ctx, address, hello)
		}
		d.driver.step(peer.Completion(func() { done(response) }))
	})
}

// Addresses omits the /p2p suffix, so that each address reaches any peer that listens there now.
func (d *dialer) Addresses(id keyspace.PeerID) []string { return d.network.listAddresses(id) }
