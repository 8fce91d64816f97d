package storetest

import (
	"bytes"
	"math"
	"slices"

	"pgregory.net/rapid"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
	"github.com/rondo/rondo/store/internal/trie"
)

// Generated points cluster at the ends of the ring and share long prefixes, so that they collide
// with each other and with arc bounds.
var (
	edgeBytes = rapid.SampledFrom([]byte{0x00, 0x01, 0x80, 0xfe, 0xff})
	points    = rapid.Custom(func(t *rapid.T) keyspace.Point {
		p := keyspace.Point(bytes.Repeat([]byte{edgeBytes.Draw(t, "fill")}, len(keyspace.Point{})))
		p[rapid.SampledFrom([]int{0, 4, len(keyspace.Point{}) - 1}).Draw(t, "index")] = edgeBytes.Draw(t, "byte")
		return p
	})
	arcs = rapid.Custom(func(t *rapid.T) keyspace.Arc {
		from := points.Draw(t, "from")
		return keyspace.Arc{From: from, To: rapid.OneOf(points, rapid.Just(from), rapid.Just(from.Next())).Draw(t, "to")}
	})
	names = rapid.SampledFrom([]string{"", "a", "a\x00", "ab", "b", "\xff", "\xff\xff", store.QualifyKey(1, "a"), store.QualifyKey(200, "")})
	times = rapid.SampledFrom([]int64{0, 1, 2, 3, -1, math.MinInt64, math.MaxInt64})
)

// generateValues generates short values, and values of the given sizes and of those around
// trie.MaxInlineValue.
func generateValues(sizes []int) *rapid.Generator[[]byte] {
	var samples [][]byte
	for i, size := range append([]int{trie.MaxInlineValue, trie.MaxInlineValue + 1}, sizes...) {
		samples = append(samples, MakeEntry(i, size).Value)
	}
	return rapid.OneOf(rapid.SliceOfN(rapid.Byte(), 0, 8), rapid.SampledFrom(samples))
}

func drawChange(t *rapid.T, b *store.Batch, values *rapid.Generator[[]byte], existing []store.Entry) {
	switch rapid.IntRange(0, 11).Draw(t, "kind") {
	case 0, 1, 2:
		version := store.Version{Epoch: rapid.Uint64().Draw(t, "epoch"), Counter: rapid.Uint64().Draw(t, "counter")}
		b.Put(store.Entry{Point: points.Draw(t, "point"), Key: names.Draw(t, "key"), Value: values.Draw(t, "value"), Version: version, Expires: times.Draw(t, "expires")})
	case 3:
		b.Delete(points.Draw(t, "point"), names.Draw(t, "key"))
	case 4:
		b.Clear(arcs.Draw(t, "arc"))
	case 5:
		b.PutRecord(names.Draw(t, "name"), values.Draw(t, "data"))
	case 6:
		b.DeleteRecord(names.Draw(t, "name"))
	case 7, 8, 9:
		drawPatch(t, b, values, existing)
	default:
		drawBulkChange(t, b)
	}
}

// drawPatch usually patches an entry of existing or of b, and often appends to it.
func drawPatch(t *rapid.T, b *store.Batch, values *rapid.Generator[[]byte], existing []store.Entry) {
	targets := append(slices.Clip(existing), store.Entry{Point: points.Draw(t, "point"), Key: names.Draw(t, "key")})
	for _, c := range b.Changes() {
		if c.Kind != store.ChangeClear && len(c.Entry.Value) != 1 {
			targets = append(targets, c.Entry)
		}
	}
	e := targets[rapid.IntRange(0, len(targets)-1).Draw(t, "target")]
	offset := rapid.SampledFrom([]int{len(e.Value), len(e.Value) + 3, len(e.Value) / 2, 0}).Draw(t, "offset")
	e.Value, e.Expires = rapid.OneOf(rapid.Just([]byte(nil)), values).Draw(t, "value"), times.Draw(t, "expires")
	e.Version = store.Version{Epoch: rapid.Uint64().Draw(t, "epoch"), Counter: rapid.Uint64().Draw(t, "counter")}
	b.Patch(e, offset)
}

// drawBulkChange changes enough entries to split and merge trie nodes. Their points are evenly
// spaced, consecutive, or identical.
func drawBulkChange(t *rapid.T, b *store.Batch) {
	step := rapid.SampledFrom([]keyspace.Point{{0x00, 0xbd}, keyspace.PowerOfTwo(0), {}}).Draw(t, "step")
	point := rapid.SampledFrom([]keyspace.Point{{}, keyspace.LastPoint()}).Draw(t, "first")
	remove, expires := rapid.Bool().Draw(t, "remove"), times.Draw(t, "expires")
	namespace := rapid.SampledFrom([]store.Namespace{0, 0, 15}).Draw(t, "namespace")
	for _, e := range MakeEntries(0, rapid.IntRange(trie.SplitThreshold-trie.MergeThreshold, 2*trie.SplitThreshold).Draw(t, "count"), 1) {
		e.Point, e.Key, e.Expires, point = point, store.QualifyKey(namespace, e.Key), expires, point.Add(step)
		if remove {
			b.Delete(e.Point, e.Key)
		} else {
			b.Put(e)
		}
	}
}
