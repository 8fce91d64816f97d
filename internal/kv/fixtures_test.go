package kv

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rondo/rondo/internal/apierror"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/txn"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/fakecoordinator"
)

const keyLimit, largeSize = 100, 10_000

// A fixture is a client of a fake ring, in which the prefix of a key selects its behavior. See injectFault.
type fixture struct {
	*testing.T
	ring    fakecoordinator.Coordinator
	client  Client
	options Options

	calls         []string // the keys of each call
	sentBytes     int      // of the commands' values
	reservedBytes int
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{T: t}
	f.client = Client{Coordinator: &f.ring, Peers: &f.ring}
	f.options = Options{KeyLimit: keyLimit, Reserve: func(extraBytes int) error {
		if f.ring.IsReserved.Load() {
			t.Error("Reserve was called while keys were reserved")
		}
		f.reservedBytes += extraBytes
		return nil
	}}
	f.ring.InjectFault = injectFault
	f.ring.InitialValue = func(key string) []byte {
		if strings.HasPrefix(key, "large") {
			return make([]byte, largeSize)
		}
		return nil
	}
	f.ring.OnCall = func(call *txn.Call) {
		var keys []string
		for i := range call.Participants {
			keys = append(keys, call.Participants[i].Key)
			f.sentBytes += call.Participants[i].Commands.Size()
		}
		f.calls = append(f.calls, strings.Join(keys, " "))
	}
	t.Cleanup(func() { testutil.AssertEqual(t, "IsReserved at the end", f.ring.IsReserved.Load(), false) })
	return f
}

func injectFault(_ context.Context, call *txn.Call, p *txn.Participant) *replica.Reply {
	hasWrite := false
	for i := range call.Participants {
		hasWrite = hasWrite || call.Participants[i].Commands.ContainsKind(command.Kind.IsWrite)
	}
	switch prefix := strings.TrimRight(p.Key, "0123456789"); {
	case prefix == "down":
		return fakecoordinator.NewUnavailableReply()
	case prefix == "readonly" && hasWrite:
		reply := fakecoordinator.NewUnavailableReply()
		reply.MinCopies = 2
		return reply
	case prefix == "locked" && call.Mode == txn.ModeTryAtomic && len(call.Participants) > 1 && call.Claim == nil:
		return &replica.Reply{Status: replica.StatusConflict}
	case prefix == "unknown":
		return &replica.Reply{Status: replica.StatusInDoubt}
	default:
		return nil
	}
}

// parseSteps parses groups such as "incr a, get a + get b", in which + joins the steps of a group.
func parseSteps(text string) (steps []Step) {
	commands := map[string]command.Command{
		"get":     {Kind: command.KindGet},
		"incr":    {Kind: command.KindIncrement, Number: 1},
		"append":  {Kind: command.KindAppend, Value: []byte("x")},
		"delete":  {Kind: command.KindDelete},
		"expire":  {Kind: command.KindExpire, Expiry: command.Expiry{Mode: command.ExpiryRelative, Millis: 1e9}},
		"require": {Kind: command.KindStat, Conditions: command.IfPresent, Required: true},
	}
	for group := range strings.SplitSeq(strings.TrimSuffix(text, ", "), ", ") {
		for i, step := range strings.Split(group, " + ") {
			name, key, _ := strings.Cut(step, " ")
			steps = append(steps, Step{Key: key, Command: commands[name], Continues: i > 0})
		}
	}
	return steps
}

func formatResults(steps []Step) string {
	texts := make([]string, len(steps))
	for i, step := range steps {
		switch result := step.Result; {
		case errors.Is(step.Err, apierror.ErrUnavailable):
			texts[i] = "unavailable"
		case errors.Is(step.Err, apierror.ErrOutcomeUnknown):
			texts[i] = "unknown"
		case step.Err != nil:
			texts[i] = "failed"
		case step.Command.Kind != command.KindGet:
			texts[i] = fmt.Sprint(result.Number)
		case !result.Found:
			texts[i] = "absent"
		case len(result.Value) > 10:
			texts[i] = fmt.Sprint(len(result.Value), "B")
		default:
			texts[i] = string(result.Value)
		}
	}
	return strings.Join(texts, " ")
}

func (f *fixture) runPipeline(text string) (results string) {
	var reported []Step
	pipeline := Pipeline{Client: &f.client, Options: f.options, OnResults: func(steps []Step) { reported = append(reported, steps...) }}
	pipeline.Run(f.Context(), parseSteps(text))
	return formatResults(reported)
}

func (f *fixture) transact(build func(*Tx) error) ([]Step, error) {
	return f.client.Transact(f.Context(), f.options, build)
}

func (f *fixture) commitSteps(steps []Step) ([]Step, error) {
	return f.transact(func(tx *Tx) error {
		tx.Steps = append(tx.Steps, steps...)
		return nil
	})
}

// writeConcurrently runs steps as another client, whose calls are not recorded.
func (f *fixture) writeConcurrently(text string) {
	onCall := f.ring.OnCall
	f.ring.OnCall = nil
	pipeline := Pipeline{Client: &f.client, OnResults: func([]Step) {}}
	pipeline.Run(f.Context(), parseSteps(text))
	f.ring.OnCall = onCall
}
