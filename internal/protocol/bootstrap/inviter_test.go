package bootstrap

import (
	"fmt"
	"testing"
	"time"

	"github.com/rondo/rondo/internal/protocol/eventloop"
	"github.com/rondo/rondo/internal/testutil/fakehost"
	"github.com/rondo/rondo/keyspace"
)

// An unresponsiveDialer drops every hello, and resolves each seed to 100 addresses.
type unresponsiveDialer struct {
	loop   *eventloop.Loop
	sentAt map[string][]time.Duration
}

func (d *unresponsiveDialer) Resolve(_ string, done func([]Endpoint, error)) {
	var endpoints []Endpoint
	for i := range 100 {
		endpoints = append(endpoints, Endpoint{Address: fmt.Sprint("seed", i)})
	}
	d.loop.Defer(func() { done(endpoints, nil) })
}

func (d *unresponsiveDialer) SendHello(address string, _ Hello, _ func(Response)) {
	d.sentAt[address] = append(d.sentAt[address], d.loop.Now().Mono)
}

func (*unresponsiveDialer) Addresses(peer keyspace.PeerID) []string { return []string{string(peer)} }
func (*unresponsiveDialer) IsAlone() bool                           { return true }
func (*unresponsiveDialer) JoinVia(keyspace.PeerID)                 {}

func TestUnresponsiveAddressesDoNotExhaustDialLimit(t *testing.T) {
	const duration, libp2pDialLimit = time.Minute, 160
	host := fakehost.New("self", 1)
	dialer := &unresponsiveDialer{host.Loop, map[string][]time.Duration{}}
	inviter := NewInviter(host.Loop, dialer, dialer, RingInfo{ID: 1}, []string{"ring.example"})
	inviter.Start()
	for i := range 100 {
		inviter.HandlePeerDown(keyspace.PeerID(fmt.Sprint("lost", i)), true)
	}
	host.Advance(duration)

	inFlight := 0
	for _, times := range dialer.sentAt {
		for _, at := range times {
			if at > duration-HelloTimeout {
				inFlight++
			}
		}
	}
	if inFlight > libp2pDialLimit/2 {
		t.Errorf("%d dials are in flight, expected at most %d", inFlight, libp2pDialLimit/2)
	}
	if probes := len(dialer.sentAt["lost99"]); probes < int(duration/ListenPeriod) {
		t.Errorf("the latest lost address had %d probes in %v, fewer than one in each ListenPeriod", probes, duration)
	}
}
