package sim

import (
	"errors"
	"fmt"
	"slices"

	"github.com/rondo/rondo/internal/protocol/bootstrap"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/keyspace"
)

var errRefused = errors.New("connection refused")

// AddName makes name resolve to the addresses of machines.
func (w *World) AddName(name string, machines ...*Machine) { w.names[name] = machines }

// AddLoadBalancer makes address forward each connection to the machine that pickBackend returns.
func (w *World) AddLoadBalancer(address string, pickBackend func() *Machine) {
	w.loadBalancers[address] = pickBackend
}

func (w *World) machineAt(address string) *Machine {
	if i := slices.IndexFunc(w.Machines, func(m *Machine) bool { return m.Name == address }); i >= 0 {
		return w.Machines[i]
	}
	return nil
}

// Resolve implements bootstrap.Dialer. A name's addresses come in any order.
func (p *process) Resolve(seed string, done func([]bootstrap.Endpoint, error)) {
	w := p.world
	machines := slices.Clone(w.names[seed])
	if m := w.machineAt(seed); m != nil {
		machines = []*Machine{m}
	}
	w.shuffle(machines)
	var endpoints []bootstrap.Endpoint
	for _, m := range machines {
		endpoints = append(endpoints, bootstrap.Endpoint{Address: m.Name})
	}
	if w.loadBalancers[seed] != nil {
		endpoints = []bootstrap.Endpoint{{Address: seed}}
	}
	var err error
	if len(endpoints) == 0 {
		err = fmt.Errorf("%s does not resolve", seed)
	}
	w.After(w.sampleLatency(w.Delay), func() { p.complete(func() { done(endpoints, err) }) })
}

func (w *World) shuffle(machines []*Machine) {
	w.rand.Shuffle(len(machines), func(i, j int) { machines[i], machines[j] = machines[j], machines[i] })
}

// SendHello implements bootstrap.Dialer. Its connection needs both directions, and retransmits what is lost.
func (p *process) SendHello(address string, hello bootstrap.Hello, done func(bootstrap.Response)) {
	w := p.world
	target := w.machineAt(address)
	if pickBackend := w.loadBalancers[address]; pickBackend != nil {
		target = pickBackend()
	}
	connected := func() bool { return w.getLink(p.Machine, target).cuts == 0 && w.getLink(target, p.Machine).cuts == 0 }
	respond := func(response bootstrap.Response) {
		response.Address = address
		response.Indirect = response.Err == nil && !response.HasRing() && address != target.Name
		w.After(w.sampleLatency(w.Delay), func() {
			if connected() {
				p.complete(func() { done(response) })
			}
		})
	}
	w.After(w.sampleLatency(w.Delay), func() {
		switch listener := target.process; {
		case p.process != p || target.unresponsive || !connected():
		case listener == nil || !listener.listening:
			respond(bootstrap.Response{Err: errRefused})
		case listener == p:
			respond(bootstrap.Response{Self: true})
		default:
			listener.step(peer.Hello{From: p.ID, Hello: hello, Done: func(reply bootstrap.Reply) {
				reply.Incarnation = listener.incarnation
				respond(bootstrap.Response{Peer: listener.ID, Reply: reply})
			}})
		}
	})
}

// Addresses implements bootstrap.Dialer.
func (p *process) Addresses(id keyspace.PeerID) []string { return []string{p.world.byID[id].Name} }
