package wire

import (
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
)

// These tests encode by hand what a later version might send, since the Go types cannot hold it.

func encodeVarint(field protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), value)
}

// encodeMessage returns a frame with one message. Concatenated frames form one frame.
func encodeMessage(kind protowire.Number, fields ...[]byte) []byte {
	return encodeGroup(3, encodeGroup(kind, fields...))
}

func TestUnsupportedRequestDoesNotAffectOthersInFrame(t *testing.T) {
	const key, session, write, put = "extension", 77, uint64(replica.OpWrite), uint64(command.KindPut)
	c := newCluster(t, nil)
	c.run(time.Second)
	v := c.hosts[1].core.Client().Table.Known(keyspace.PointOf(key))
	owner := c.hosts[slices.Index(peerIDs, v.Owner().Peer)]

	var frame []byte
	expected := map[uint64]replica.Status{}
	for i, request := range []struct {
		op, kind, expiryMode, conditions, features uint64
		status                                     replica.Status
	}{
		{op: write, kind: put},
		{op: 100, status: replica.StatusUnsupported},
		{op: 256 + write, kind: put, status: replica.StatusUnsupported},
		{op: 256 + uint64(replica.OpGet), status: replica.StatusUnsupported},
		{op: write, kind: 100, status: replica.StatusUnsupported},
		{op: write, kind: 256 + put, status: replica.StatusUnsupported},
		{op: write, kind: put, expiryMode: 256, status: replica.StatusUnsupported},
		{op: write, kind: put, conditions: 1<<40 | uint64(command.IfPresent), status: replica.StatusUnsupported},
		{op: write, kind: put, features: 1 << 63, status: replica.StatusUnsupported},
		{op: uint64(replica.OpGetAtOwner), kind: put, status: replica.StatusUnsupported},
		{op: write, kind: uint64(command.KindIncrement)},
	} {
		seq := uint64(i + 1)
		expected[seq] = request.status
		frame = append(frame, encodeMessage(1,
			encodeVarint(1, session), encodeVarint(2, seq), encodeVarint(3, v.Epoch), encodeVarint(4, request.op),
			encodeGroup(5, []byte(key)), encodeGroup(6, encodeVarint(1, request.kind), encodeGroup(2, []byte{'1' + byte(i)}), encodeVarint(3, 10),
				encodeVarint(5, request.expiryMode), encodeVarint(7, request.conditions), encodeVarint(99, 1)),
			encodeVarint(8, owner.core.Client().Health.BootID(owner.id)), encodeVarint(20, request.features), encodeVarint(99, 1))...)
	}
	frame = append(frame, encodeMessage(1, encodeVarint(1, session), encodeVarint(2, 100), encodeGroup(5, make([]byte, command.MaxKeySize+1)))...)
	expected[100] = replica.StatusUnsupported

	actual := map[uint64]replica.Status{}
	c.intercept = func(p *packet) {
		if reply, ok := decodeMessage(t, p.data).(*replica.Reply); ok && reply.Session == session {
			actual[reply.Seq] = reply.Status
		}
	}
	c.deliver(packet{"client", owner.id, frame})
	c.run(100 * time.Millisecond)
	if !maps.Equal(actual, expected) {
		t.Errorf("status by Seq = %v, expected %v", actual, expected)
	}
	if entry, _, _ := owner.store.Peek(keyspace.PointOf(key), key); string(entry.Value) != "11" {
		t.Errorf("stored value = %q, expected 11 from the first put and the increment", entry.Value)
	}
}

func decodeMessage(t *testing.T, data []byte) any {
	t.Helper()
	frame, err := decode(data)
	if err != nil {
		t.Fatal(err)
	}
	return frame.Messages[0]
}

func TestUnknownStatusDecodesAsInDoubt(t *testing.T) {
	for _, status := range []uint64{100, math.MaxUint8, 256 + uint64(replica.StatusOK), 256 + uint64(replica.StatusRejected), math.MaxUint64} {
		if reply := decodeMessage(t, encodeMessage(2, encodeVarint(3, status))).(*replica.Reply); reply.Status != replica.StatusInDoubt {
			t.Errorf("status %d decodes as %d, expected StatusInDoubt", status, reply.Status)
		}
	}
}

func TestUnknownHealthStateDecodesAsSlow(t *testing.T) {
	for _, state := range []uint64{100, 256 + uint64(health.StateUp)} {
		if ping := decodeMessage(t, encodeMessage(11, encodeVarint(5, state))).(*health.Ping); ping.Report.State != health.StateSlow {
			t.Errorf("state %d decodes as %d, expected StateSlow", state, ping.Report.State)
		}
	}
}

// Package replica tests that a follower then rejects only the record's owner session.
func TestUnknownRecordKindDecodesAsUnknown(t *testing.T) {
	for number, expected := range map[uint64]replica.RecordKind{100: 100, 256 + uint64(replica.RecordBarrier): math.MaxUint8} {
		unknown := encodeGroup(6, encodeVarint(1, number), encodeVarint(2, 5), encodeGroup(99))
		barrier := encodeGroup(6, encodeVarint(1, uint64(replica.RecordBarrier)))
		records := decodeMessage(t, encodeMessage(3, unknown, barrier)).(*replica.Append).Records
		if len(records) != 2 || records[0].Kind != expected || records[0].OwnerSession != 5 || records[1].Kind != replica.RecordBarrier {
			t.Errorf("kind %d: records = %+v, expected kind %d in session 5, and a barrier", number, records, expected)
		}
	}
}
