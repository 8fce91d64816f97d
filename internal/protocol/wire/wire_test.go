package wire

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rondo/rondo/chord"
	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/command"
	"github.com/rondo/rondo/internal/protocol/health"
	"github.com/rondo/rondo/internal/protocol/recovery"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/internal/protocol/rollback"
	"github.com/rondo/rondo/internal/protocol/view"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// fillRandom sets every exported field, so that one which Fields omits fails the round trip.
func fillRandom(v reflect.Value, random *rand.Rand) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(random.IntN(2) == 0)
	case reflect.Uint8, reflect.Uint64:
		v.SetUint(1 + random.Uint64N(1<<40))
	case reflect.Int, reflect.Int64:
		v.SetInt(1 + random.Int64N(1<<30))
	case reflect.Float64:
		v.SetFloat(1 - random.Float64())
	case reflect.String:
		v.SetString(fmt.Sprint(random.Uint32()))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillRandom(v.Elem(), random)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fillRandom(v.Index(i), random)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				fillRandom(field, random)
			}
		}
	default:
		panic("cannot fill a " + v.Type().String())
	}
	makeValid(v.Addr().Interface(), random)
}

// A rankedArc is an element of recovery.Ranks.
type rankedArc struct {
	Arc  keyspace.Arc
	Rank recovery.Rank
}

// makeValid keeps enumerations in range, fills unexported fields, and sets what is not sent as a decoder would.
func makeValid(value any, random *rand.Rand) {
	switch v := value.(type) {
	case *replica.Op:
		*v %= replica.OpCommitOwned + 1
	case *replica.Status:
		*v %= replica.StatusCommitted + 1
	case *replica.RecordKind:
		*v %= replica.RecordDropIntents + 1
	case *replica.IntentState:
		*v %= replica.IntentAborted
	case *replica.Locations:
		*v = replica.NewLocations(1).Append(replica.Location{Point: keyspace.Point{(*v)[0]}, Epoch: random.Uint64()})
	case *replica.Change:
		v.Offset %= command.MaxValueSize
	case *replica.Intent:
		v.Key, v.Point = v.Write.Key, v.Write.Point
		if random.IntN(2) == 0 {
			v.Write = nil
		}
	case *health.State:
		*v = health.StateUp + health.State(random.UintN(uint(health.StateSlow)))
	case *view.Vote:
		for _, field := range reflect.ValueOf(v).Elem().FieldByName("vote").Fields() {
			fillRandom(reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem(), random) // unexported
		}
	case *recovery.Ranks:
		var ranked rankedArc
		fillRandom(reflect.ValueOf(&ranked).Elem(), random)
		v.Set(ranked.Arc, ranked.Rank)
	case *store.Entry:
		v.Point = keyspace.PointOf(v.Key)
	case *replica.Request:
		if v.Op != replica.OpScan && !v.Op.IsVoteOp() {
			v.Point = keyspace.PointOf(v.Key)
		}
	case *replica.Record:
		if v.Kind != replica.RecordWrite {
			v.Change = replica.Change{}
		}
	}
}

func newMessageOfEachKind(seed uint64) (messages []any) {
	random := rand.New(rand.NewPCG(seed, 0))
	for _, k := range kinds {
		if k.new != nil {
			m := k.new()
			fillRandom(reflect.ValueOf(m).Elem(), random)
			messages = append(messages, m)
		}
	}
	return messages
}

func encode(messages ...any) []byte {
	return codec.Append(nil, &Frame{Ring: 1, Store: 2, Messages: messages})
}

func decode(data []byte) (*Frame, error) {
	frame := new(Frame)
	return frame, codec.Decode(data, frame)
}

func wrapInRelay(m any) *health.Relay {
	return &health.Relay{From: "from", Store: 3, To: "to", Message: m}
}

func TestEveryKindRoundTrips(t *testing.T) {
	for seed := range uint64(40) {
		for _, m := range newMessageOfEachKind(seed) {
			expected := &Frame{Ring: 1, Store: 2, Messages: []any{m, wrapInRelay(m)}}
			if got, err := decode(codec.Append(nil, expected)); err != nil {
				t.Fatalf("seed %d: %T: %v", seed, m, err)
			} else if !reflect.DeepEqual(got, expected) {
				t.Fatalf("seed %d: %T %+v was decoded as %+v", seed, m, m, got.Messages)
			}
		}
	}
}

func encodeGroup(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func TestUnknownKindsAndNestedRelaysAreSkipped(t *testing.T) {
	relay := func(inner []byte) []byte {
		return encodeGroup(relayKind, encodeGroup(1, []byte("from")), encodeGroup(3, []byte("to")), encodeGroup(4, inner))
	}
	unknown, known := encodeGroup(protowire.Number(len(kinds))), encodeGroup(protowire.Number(kindNumbers[reflect.TypeFor[*view.Digest]()]))
	frame, err := decode(slices.Concat(encodeGroup(3), encodeGroup(3, unknown), encodeGroup(3, relay(unknown)), encodeGroup(3, relay(relay(known))), encodeGroup(3, relay(known))))
	if expected := []any{&health.Relay{From: "from", To: "to", Message: new(view.Digest)}}; err != nil || !reflect.DeepEqual(frame.Messages, expected) {
		t.Errorf("got %+v, %v", frame.Messages, err)
	}
}

func TestInvalidMessagesAreRejected(t *testing.T) {
	replicas := []view.ReplicaID{{Peer: "a", Store: 1}}
	views := func(v *view.View) any { return &view.Update{ArcViews: []view.ArcView{{View: v}}} }
	record := func(r replica.Record) any { return &replica.Append{Records: []*replica.Record{&r}} }
	for name, m := range map[string]any{
		"an arc view without a view":      views(nil),
		"a view without an epoch":         views(&view.View{Holders: replicas, Voters: replicas}),
		"a view without holders":          views(&view.View{Epoch: 1, Voters: replicas}),
		"a view without voters":           views(&view.View{Epoch: 1, Holders: replicas}),
		"a replica ID without a peer":     views(&view.View{Epoch: 1, Holders: []view.ReplicaID{{Store: 1}}, Voters: replicas}),
		"a replica ID without a store":    views(&view.View{Epoch: 1, Holders: []view.ReplicaID{{Peer: "a"}}, Voters: replicas}),
		"a ballot without a base":         new(view.Prepare),
		"an owner session without a view": record(replica.Record{Kind: replica.RecordBeginSession, RangePayload: new(replica.RangePayload)}),
		"a chunk without an arc":          record(replica.Record{Kind: replica.RecordSnapshotChunk}),
		"a prepare without an anchor":     &replica.Request{Op: replica.OpPrepare},
		"a truncated anchor":              &replica.Request{Anchor: &replica.Anchor{Locations: []byte{1}}},
		"a prepare without an intent":     record(replica.Record{Kind: replica.RecordPrepare}),
		"an intent without an anchor":     record(replica.Record{Kind: replica.RecordPrepare, Intent: new(replica.Intent)}),
		"a patch at a negative offset":    record(replica.Record{Change: replica.Change{IsPatch: true, Offset: -1}}),
		"an unknown resolution":           record(replica.Record{Kind: replica.RecordResolve, Resolution: replica.IntentAborted + 1}),
		"a ping without a state":          new(health.Ping),
		"a relay without a sender":        &health.Relay{To: "to", Message: new(view.Digest)},
	} {
		if _, err := decode(encode(m)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestFrameCarriesEachMentionedAddressOnce(t *testing.T) {
	contact := func(peer keyspace.PeerID) Contact {
		return Contact{Peer: peer, Seq: 5, Addrs: [][]byte{[]byte(peer)}}
	}
	replicas := []view.ReplicaID{{Peer: "a", Store: 1}}
	frame, err := decode(codec.Append(nil, &Frame{
		Messages: []any{
			&view.Update{ArcViews: []view.ArcView{{View: &view.View{Epoch: 1, Holders: replicas, Voters: replicas}}}},
			&chord.FindSuccessorResponse{Following: []keyspace.Position{{Peer: "unlisted"}, {Peer: "b"}, {Peer: "a"}}},
		},
		LookupContact: func(peer keyspace.PeerID) (Contact, bool) { return contact(peer), peer != "unlisted" },
	}))
	if expected := []Contact{contact("a"), contact("b")}; err != nil || !reflect.DeepEqual(frame.Contacts, expected) {
		t.Errorf("got %+v, %v", frame.Contacts, err)
	}
}

func TestEstimateSizeSeparatesControlFromData(t *testing.T) {
	const large = 1 << 20
	entry := store.Entry{Value: make([]byte, large)}
	results, intent := command.Results{First: command.Result{Value: entry.Value}}, replica.Intent{Write: &replica.Change{Entry: entry}}
	for _, m := range []any{
		&replica.Request{Commands: command.NewList(command.Command{}, command.Command{Expected: entry.Value})},
		&replica.Request{Anchor: &replica.Anchor{Locations: entry.Value}},
		&replica.Append{Records: []*replica.Record{{Session: 1, Results: results}}},
		&replica.Append{Records: []*replica.Record{{Intent: &intent}}},
		&replica.Append{Records: []*replica.Record{{RangePayload: &replica.RangePayload{Intents: []replica.Intent{intent}}}}},
		&replica.Append{Records: []*replica.Record{{RangePayload: &replica.RangePayload{DedupRecords: []replica.DedupRecord{{Results: results}}}}}},
		&replica.Reply{Entries: []store.Entry{entry}},
		wrapInRelay(&replica.Reply{Results: results}),
		&replica.Append{Records: []*replica.Record{{Change: replica.Change{Entry: entry}}}},
		&replica.Append{Records: []*replica.Record{{RangePayload: &replica.RangePayload{Changes: []replica.Change{{Entry: entry}}}}}},
	} {
		if size, isData := EstimateSize(m); !isData || size < large || size > 2*large {
			t.Errorf("%T has estimated size %d; isData: %v", m, size, isData)
		}
	}
	if _, isData := EstimateSize(wrapInRelay(new(health.Ping))); isData {
		t.Error("Ping is classified as a data message")
	}
	if _, isData := EstimateSize(new(rollback.Checkpoint)); !isData {
		t.Error("Checkpoint is a control message, so it could be reordered with the Ack that it precedes")
	}
}

// A peer encodes again what it relays or passes on.
func FuzzFrame(f *testing.F) {
	for _, m := range newMessageOfEachKind(0) {
		f.Add(encode(m, wrapInRelay(m)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decode(data)
		if err != nil {
			return
		}
		for _, m := range first.Messages {
			if size, _ := EstimateSize(m); size <= 0 {
				t.Fatalf("%T has estimated size %d", m, size)
			}
		}
		again := codec.Append(nil, first)
		second, err := decode(again)
		if err != nil {
			t.Fatalf("decoding a re-encoded frame: %v", err)
		}
		if !bytes.Equal(codec.Append(nil, second), again) {
			t.Fatalf("%+v was decoded as %+v", first, second)
		}
	})
}
