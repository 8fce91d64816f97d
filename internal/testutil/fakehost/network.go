package fakehost

import (
	"time"

	"github.com/rondo/rondo/keyspace"
)

// maxDeliveries turns an endless exchange of messages into a panic.
const maxDeliveries = 1_000_000

// A Network delivers messages between hosts, in order and without latency. The zero Network is empty.
type Network struct {
	// Sent records every message, also those that are held or have no receiver.
	Sent Messages
	// Hold, if not nil, selects the messages to move to Held instead of delivering them.
	Hold func(Envelope) bool
	Held Messages

	hosts []*Host
}

// AddHost returns a new host on the network.
func (n *Network) AddHost(self keyspace.PeerID) *Host {
	h := New(self, uint64(len(n.hosts)))
	n.hosts = append(n.hosts, h)
	return h
}

// Run ends every host's step, and delivers messages until none is left. No time passes.
func (n *Network) Run() {
	for deliveryCount := 0; deliveryCount < maxDeliveries; {
		var queue Messages
		for _, h := range n.hosts {
			h.EndStep()
			queue, h.Sent = append(queue, h.Sent...), nil
		}
		if len(queue) == 0 {
			return
		}
		n.Sent = append(n.Sent, queue...)
		deliveryCount += len(queue)
		for _, e := range queue {
			if n.Hold != nil && n.Hold(e) {
				n.Held = append(n.Held, e)
			} else {
				n.deliver(e)
			}
		}
	}
	panic("message count exceeds maxDeliveries")
}

func (n *Network) deliver(e Envelope) {
	for _, h := range n.hosts {
		if h.Loop.Self == e.To {
			h.OnReceive(e.From, e.Message)
			h.EndStep()
		}
	}
}

// Release clears Hold, delivers the held messages, and calls Run.
func (n *Network) Release() {
	held := n.Held
	n.DropHeld()
	for _, e := range held {
		n.deliver(e)
	}
	n.Run()
}

// DropHeld clears Hold, and discards the held messages.
func (n *Network) DropHeld() { n.Hold, n.Held = nil, nil }

// Advance moves every clock forward by d. It runs each timer at its deadline, followed by Run.
func (n *Network) Advance(d time.Duration) {
	for n.Run(); d > 0; n.Run() {
		step := d
		for _, h := range n.hosts {
			step = h.timeUntilTick(step)
		}
		for _, h := range n.hosts {
			h.Jump(step)
		}
		d -= step
	}
}
