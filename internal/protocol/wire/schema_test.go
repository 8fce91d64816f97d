package wire

import (
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/rondo/rondo/internal/codec"
	"github.com/rondo/rondo/internal/protocol/replica"
	"github.com/rondo/rondo/keyspace"
)

//go:embed rondo.proto
var schemaSource string

// newPopulatedFrames returns frames that have every kind, with random values in all fields.
func newPopulatedFrames() (frames [][]byte) {
	for seed := range uint64(20) {
		messages := newMessageOfEachKind(seed)
		frames = append(frames, codec.Append(nil, &Frame{
			Ring: 1, Store: 2, Messages: append(messages, wrapInRelay(messages[seed])),
			Contacts: []Contact{{Peer: "a", Seq: -3, Addrs: [][]byte{{0xff}, {4}}}},
		}))
	}
	return append(frames, encode(&replica.Request{Op: replica.OpScan, Point: keyspace.Point{1}, Limit: -1}))
}

func compileSchema(t *testing.T, source string) protoreflect.FileDescriptor {
	t.Helper()
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"rondo.proto": source})}}
	files, err := compiler.Compile(t.Context(), "rondo.proto")
	if err != nil {
		t.Fatal(err)
	}
	return files[0]
}

// checkSchema returns the first mismatch between schema and the codec. frames must exercise every field.
func checkSchema(schema protoreflect.FileDescriptor, frames [][]byte, goEnums enumValues) error {
	if err := checkEnums(schema, goEnums); err != nil {
		return err
	}
	exercised := fieldSet{}
	for _, data := range frames {
		if err := checkFrame(schema, data, exercised); err != nil {
			return err
		}
	}
	for i := range schema.Messages().Len() {
		fields := schema.Messages().Get(i).Fields()
		for j := range fields.Len() {
			if name := fields.Get(j).FullName(); !exercised[name] {
				return fmt.Errorf("no frame exercises %s", name)
			}
		}
	}
	return nil
}

func checkFrame(schema protoreflect.FileDescriptor, data []byte, exercised fieldSet) error {
	expected, err := decode(data)
	message := dynamicpb.NewMessage(schema.Messages().ByName("Frame"))
	if err := errors.Join(err, proto.Unmarshal(data, message)); err != nil {
		return err
	}
	if err := exercised.compareMessage(message, reflect.ValueOf(expected)); err != nil {
		return err
	}
	// Deterministic makes dynamicpb encode fields in ascending order, as the codec requires.
	reencoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(message)
	if err != nil {
		return err
	}
	actual, err := decode(reencoded)
	if err == nil && !reflect.DeepEqual(actual, expected) {
		return fmt.Errorf("re-encoded frame decodes as %+v, expected %+v", actual, expected)
	}
	return err
}

func TestSchemaMatchesCodec(t *testing.T) {
	frames := newPopulatedFrames()
	newCluster(t, func(p *packet) { frames = append(frames, p.data) }).run(time.Second)
	if err := checkSchema(compileSchema(t, schemaSource), frames, loadGoEnums(t)); err != nil {
		t.Errorf("rondo.proto: %v", err)
	}
}

func TestSchemaCheckCatchesPlantedMismatches(t *testing.T) {
	frames, goEnums := newPopulatedFrames(), loadGoEnums(t)
	for name, test := range map[string]struct {
		replacements  []string
		expectedError string
	}{
		"missing field":         {[]string{"uint64 inbound_id = 2;", ""}, "rondo.Ack has unknown fields"},
		"extra field":           {[]string{"uint64 sum = 1;", "uint64 sum = 1; bool extra = 2;"}, "no frame exercises rondo.Digest.extra"},
		"missing kind":          {[]string{"Nack nack = 12;", ""}, "rondo.Message has unknown fields"},
		"extra kind":            {[]string{"Nack nack = 12;", "Nack nack = 12; Nack extra = 999;"}, "no frame exercises rondo.Message.extra"},
		"swapped kinds":         {[]string{"last_seen_checkpoint = 13", "last_seen_checkpoint = 32", "control_checkpoint = 32", "control_checkpoint = 13"}, "rollback.LastSeenCheckpoint"},
		"swapped integers":      {[]string{"first = 2", "first = 4", "acked = 4", "acked = 2"}, "rondo.Append.first is"},
		"swapped booleans":      {[]string{"required = 11", "required = 12", "returns_old_value = 12", "returns_old_value = 11"}, "is true, expected false"},
		"swapped lists":         {[]string{"learners = 3", "learners = 5", "inactive = 5", "inactive = 3"}, "rondo.ReplicaID.peer is"},
		"wrong wire type":       {[]string{"uint64 fingerprint", "fixed64 fingerprint"}, "rondo.Bucket has unknown fields"},
		"wrong signedness":      {[]string{"int64 limit", "uint64 limit"}, "rondo.Request.limit has type uint64"},
		"packed list":           {[]string{"repeated Uint64Value except", "repeated uint64 except"}, "rondo.Release.except has"},
		"missing enum value":    {[]string{"STATUS_UNSUPPORTED = 10;", ""}, "enum Status"},
		"extra enum value":      {[]string{"OP_WRITE = 4;", "OP_WRITE = 4; OP_EXTRA = 99;"}, "enum Op"},
		"missing nested value":  {[]string{"KIND_APPEND = 8;", ""}, "enum Kind"},
		"renumbered enum value": {[]string{"STATE_SLOW = 5;", "STATE_SLOW = 7;"}, "enum State"},
	} {
		schema := compileSchema(t, strings.NewReplacer(test.replacements...).Replace(schemaSource))
		if err := checkSchema(schema, frames, goEnums); err == nil || !strings.Contains(err.Error(), test.expectedError) {
			t.Errorf("%s: error = %v, expected %q", name, err, test.expectedError)
		}
	}
}
