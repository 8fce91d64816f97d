package sim

import (
	"time"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/peer"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/router"
	"github.com/rondo/rondo/keyspace"
)

// callTimeout is how long a simulated client waits.
const callTimeout = 5 * time.Second

func newPut(value []byte) command.Command {
	return command.Command{Kind: command.KindPut, Value: value, Expiry: command.Expiry{Mode: command.ExpiryNever}}
}

func newRequest(key string, c command.Command) replica.Request {
	return replica.NewRequest(key, keyspace.PointOf(key), new(command.NewList(c)))
}

// Send starts a request through the machine. Done gets the reply.
func (m *Machine) Send(request replica.Request, done func(*replica.Reply)) {
	w, p := m.world, m.process
	if !p.isServing() || p.paused {
		w.After(0, func() { done(&replica.Reply{Status: replica.StatusRejected}) })
		return
	}
	if request.Op != replica.OpScan {
		request.Point = keyspace.PointOf(request.Key)
	}
	checkReply := w.checker.recordRequest(&request)
	p.send(request, func(reply *replica.Reply) {
		checkReply(reply)
		w.After(0, func() { done(reply) })
	})
}

func (p *process) send(request replica.Request, done func(*replica.Reply)) {
	if request.Op == replica.OpGet && p.peer != nil {
		p.readOutsideLoop(request, done)
	} else {
		p.route(request, done)
	}
}

func (p *process) route(request replica.Request, done func(*replica.Reply)) {
	p.step(&peer.StartCalls{Calls: []*router.Call{{Request: request, Deadline: p.clock().Mono + callTimeout, Done: done}}})
}

// readOutsideLoop reads the store between two steps, as a server's leased read does without
// the loop's lock. Its goroutine may lose the processor before the read, and after it.
func (p *process) readOutsideLoop(request replica.Request, done func(*replica.Reply)) {
	w, now := p.world, p.clock()
	read := replica.LeasedRead{Command: &request.Commands.First, Limit: request.Limit}
	leased := p.peer.Replica.Reader.Begin(&read, request.Point, request.Key, now)
	if read.NeedsRenewal {
		p.step(peer.RenewLease{Point: request.Point})
	}
	if !leased {
		p.route(request, done)
		return
	}
	w.After(w.samplePreemption(), func() {
		_ = read.Load(p.store) // it cannot fail
		w.After(w.samplePreemption(), func() {
			switch {
			case p.process != p || p.paused:
				done(&replica.Reply{Status: replica.StatusRejected})
			case p.peer.Replica.Reader.Validate(&read, now):
				done(read.Reply())
			default:
				p.route(request, done)
			}
		})
	})
}

// Call runs the world until a request through the machine has its reply. It waits for a machine that is starting.
func (m *Machine) Call(request replica.Request) *replica.Reply {
	m.world.RunUntil(callTimeout, func() bool { return m.process == nil || m.process.client != nil })
	var reply *replica.Reply
	m.Send(request, func(r *replica.Reply) { reply = r })
	if !m.world.RunUntil(time.Hour, func() bool { return reply != nil }) {
		return &replica.Reply{Status: replica.StatusInDoubt}
	}
	return reply
}
