package codec

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rondo/rondo/keyspace"
)

// A testMessage has a field of every type.
type testMessage struct {
	Count     uint64
	Signed    int64
	Flag      bool
	Share     float64
	Data      []byte
	Name      string
	Arc       keyspace.Arc
	Child     *testMessage
	Positions []keyspace.Position
	Numbers   []int
	Names     []string
}

func (s *testMessage) Fields(c *Coder) {
	c.Uint(1, &s.Count)
	c.Uint(2, &s.Signed)
	c.Bool(3, &s.Flag)
	c.Float(4, &s.Share)
	c.Bytes(5, &s.Data)
	c.String(6, &s.Name)
	c.Arc(7, &s.Arc)
	c.Optional(8, &s.Child, (*testMessage).Fields)
	c.List(9, &s.Positions, Position)
	c.Uints(10, &s.Numbers)
	c.Strings(20, &s.Names) // its tag takes two bytes
}

func encodeVarint(field protowire.Number, v uint64) []byte {
	if v == 0 {
		return nil
	}
	return protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.VarintType), v)
}

func encodeGroup(field protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, field, protowire.BytesType), slices.Concat(parts...))
}

func encodeString(field protowire.Number, s string) []byte {
	if s == "" {
		return nil
	}
	return encodeGroup(field, []byte(s))
}

// encodeWithProtowire encodes s without the codec.
func (s *testMessage) encodeWithProtowire() []byte {
	data := slices.Concat(
		encodeVarint(1, s.Count), encodeVarint(2, uint64(s.Signed)), encodeVarint(3, protowire.EncodeBool(s.Flag)), encodeVarint(4, math.Float64bits(s.Share)),
		encodeString(5, string(s.Data)), encodeString(6, s.Name), encodeGroup(7, encodeGroup(1, s.Arc.From[:]), encodeGroup(2, s.Arc.To[:])),
	)
	if s.Child != nil {
		data = append(data, encodeGroup(8, s.Child.encodeWithProtowire())...)
	}
	for _, p := range s.Positions {
		data = append(data, encodeGroup(9, encodeGroup(1, p.Point[:]), encodeString(2, string(p.Peer)))...)
	}
	for _, n := range s.Numbers {
		data = append(data, encodeGroup(10, encodeVarint(1, uint64(n)))...)
	}
	for _, name := range s.Names {
		data = append(data, encodeGroup(20, encodeString(1, name))...)
	}
	return data
}

func newRandomMessage(random *rand.Rand) *testMessage {
	number := func() uint64 { return random.Uint64() >> random.IntN(65) }
	// Around the sizes at which the length of a group takes another byte.
	randomString := func() string {
		return strings.Repeat("\xff", []int{0, 1, 124, 16378}[random.IntN(4)]+random.IntN(2)*random.IntN(6))
	}
	s := &testMessage{
		Count: number(), Signed: -int64(number()), Flag: random.IntN(2) == 0, Share: float64(number()) / 7, Name: randomString(),
		Arc: keyspace.Arc{From: keyspace.PointOf(randomString()), To: keyspace.PowerOfTwo(random.IntN(keyspace.Bits))},
	}
	s.Data = append(s.Data, randomString()...)
	if random.IntN(2) == 0 {
		s.Child = newRandomMessage(random)
	}
	for range random.IntN(4) {
		s.Positions = append(s.Positions, keyspace.Position{Point: s.Arc.To, Peer: keyspace.PeerID(randomString())})
		s.Numbers, s.Names = append(s.Numbers, int(number())), append(s.Names, randomString())
	}
	return s
}

func TestEncodingMatchesProtowire(t *testing.T) {
	for seed := range uint64(300) {
		expected := newRandomMessage(rand.New(rand.NewPCG(seed, 0)))
		data := expected.encodeWithProtowire()
		if !bytes.Equal(Append([]byte("kept"), expected), append([]byte("kept"), data...)) {
			t.Fatalf("seed %d: the encoding differs from protowire's", seed)
		}
		if got := new(testMessage); Decode(data, got) != nil || !reflect.DeepEqual(got, expected) {
			t.Fatalf("seed %d: protowire's encoding does not decode to the original message", seed)
		}
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	fixed := protowire.AppendFixed64(protowire.AppendTag(nil, 12, protowire.Fixed64Type), 9)
	data := slices.Concat(
		encodeVarint(1, 5), encodeGroup(8, encodeVarint(1, 6), encodeString(30, "inside")), encodeVarint(11, 1), fixed, encodeGroup(20, encodeString(1, "a")), encodeString(99, "after"),
	)
	var got testMessage
	if err := Decode(data, &got); err != nil {
		t.Fatal(err)
	}
	if expected := (testMessage{Count: 5, Child: &testMessage{Count: 6}, Names: []string{"a"}}); !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestInvalidInputIsRejected(t *testing.T) {
	for name, data := range map[string][]byte{
		"a truncated tag":              {0x80},
		"field zero":                   {0, 0},
		"a truncated number":           encodeVarint(1, 1<<20)[:2],
		"a truncated string":           encodeString(6, "word")[:4],
		"a truncated unknown field":    encodeString(99, "word")[:4],
		"a truncated field in a group": encodeGroup(8, encodeString(6, "word")[:4]),
		"text for a number":            encodeString(1, "x"),
		"a number for a group":         encodeVarint(8, 1),
		"a short point":                encodeGroup(7, encodeString(1, "short")),
		"a long point":                 encodeGroup(7, encodeGroup(1, make([]byte, 21))),
		"a negative float":             encodeVarint(4, math.Float64bits(-1)),
		"an infinite float":            encodeVarint(4, math.Float64bits(math.Inf(1))),
		"not a number":                 encodeVarint(4, math.Float64bits(math.NaN())),
	} {
		if Decode(data, new(testMessage)) == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestElementsAreBounded(t *testing.T) {
	full := bytes.Repeat(encodeGroup(10), maxElements)
	if err := Decode(full, new(testMessage)); err != nil {
		t.Errorf("with maxElements elements: %v", err)
	}
	if Decode(encodeGroup(8, full), new(testMessage)) == nil {
		t.Error("nested input with more than maxElements elements was accepted")
	}
}

func TestAppendToDecodedBytesDoesNotModifyInput(t *testing.T) {
	data := slices.Concat(encodeString(5, "first"), encodeString(6, "second"))
	before := bytes.Clone(data)
	var s testMessage
	if err := Decode(data, &s); err != nil {
		t.Fatal(err)
	}
	s.Data = append(s.Data, "more"...)
	if !bytes.Equal(data, before) {
		t.Errorf("the input became %q", data)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(Append(nil, &testMessage{Count: 1, Signed: -1, Flag: true, Share: 0.5, Data: []byte("d"), Name: "n", Child: &testMessage{Numbers: []int{0, 1}}}))
	f.Add(Append(nil, &testMessage{Positions: []keyspace.Position{{Peer: "p"}}, Names: []string{"", "a"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second testMessage
		if Decode(data, &first) != nil {
			return
		}
		again := Append(nil, &first)
		if err := Decode(again, &second); err != nil {
			t.Fatalf("decoding the re-encoded message: %v", err)
		}
		if !bytes.Equal(again, second.encodeWithProtowire()) {
			t.Fatalf("%+v was decoded as %+v", first, second)
		}
	})
}
