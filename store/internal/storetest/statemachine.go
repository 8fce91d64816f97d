package storetest

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/store"
)

// A stateMachine applies each action to both a store and the model.
type stateMachine[S store.Store] struct {
	engine  Engine[S]
	values  *rapid.Generator[[]byte]
	store   S
	model   *Model
	lastArc keyspace.Arc
}

func (c *stateMachine[S]) Commit(t *rapid.T) {
	var b store.Batch
	// The 1-byte values of bulk changes would outnumber the other targets of patches.
	existing := slices.DeleteFunc(c.model.entriesIn(WholeRing), func(e store.Entry) bool { return len(e.Value) == 1 })
	for range rapid.IntRange(0, 8).Draw(t, "changes") {
		drawChange(t, &b, c.values, existing)
	}
	AssertNoError(t, c.store.Commit(&b))
	c.model.Commit(&b)
}

func (c *stateMachine[S]) Flush(t *rapid.T) {
	if c.engine.Flush == nil {
		t.Skip("the engine has no Flush")
	}
	c.engine.Flush(t, c.store)
}

func (c *stateMachine[S]) Reopen(t *rapid.T) {
	if c.engine.Reopen == nil {
		t.Skip("the engine has no Reopen")
	}
	c.store = c.engine.Reopen(t, c.store, rapid.Bool().Draw(t, "killed"))
}

func (c *stateMachine[S]) Get(t *rapid.T) {
	ids := append(slices.Collect(maps.Keys(c.model.written)), entryID{points.Draw(t, "point"), names.Draw(t, "key")})
	for _, id := range ids {
		expected, expectedFound := c.model.entries[id]
		got, size, found, err := c.store.Stat(id.point, id.key)
		AssertNoError(t, err)
		if found != expectedFound || size != len(expected.Value) || got.Value != nil || got.Version != expected.Version || got.Expires != expected.Expires {
			t.Fatalf("Stat(%q): got %+v, size %d, found %v; expected %.20v", id.key, got, size, found, expected)
		}
		got, found, err = c.store.Get(id.point, id.key)
		AssertNoError(t, err)
		AssertEqual(t, "found", found, expectedFound)
		AssertEntriesEqual(t, "Get", []store.Entry{got}, []store.Entry{expected})
	}
}

func (c *stateMachine[S]) Scan(t *rapid.T) {
	arc := arcs.Draw(t, "arc")
	limit := store.Limit{Entries: rapid.IntRange(0, 5).Draw(t, "entries"), Bytes: rapid.IntRange(0, 40).Draw(t, "bytes"), KeysOnly: rapid.Bool().Draw(t, "keysOnly")}
	got, through, err := c.store.Scan(arc, limit)
	AssertNoError(t, err)
	expected, expectedThrough := c.model.scan(arc, limit)
	AssertEntriesEqual(t, "Scan", got, expected)
	AssertEqual(t, "through", through, expectedThrough)
}

func (c *stateMachine[S]) Counts(t *rapid.T) {
	c.model.AssertCountsMatch(t, c.store, times.Draw(t, "now"), c.drawArc(t))
}

// drawArc often repeats the last arc, for which an engine may have cached state.
func (c *stateMachine[S]) drawArc(t *rapid.T) keyspace.Arc {
	c.lastArc = rapid.OneOf(rapid.Just(c.lastArc), arcs).Draw(t, "arc")
	return c.lastArc
}

func (c *stateMachine[S]) Expired(t *rapid.T) {
	arc, now, limit := c.drawArc(t), times.Draw(t, "now"), rapid.SampledFrom([]int{0, 1, 3, 1000}).Draw(t, "limit")
	c.model.AssertExpiredMatch(t, c.store, now, arc, limit)
}

func (c *stateMachine[S]) Records(t *rapid.T) {
	c.model.AssertRecordsMatch(t, c.store, names.Draw(t, "prefix"))
}

// Contents is a separate action rather than Check, because a scan drains the write buffer.
func (c *stateMachine[S]) Contents(t *rapid.T) {
	c.model.AssertContents(t, c.store)
}

func (*stateMachine[S]) Check(*rapid.T) {}

func (engine Engine[S]) testMatchesModel(t *testing.T) {
	values := generateValues(engine.ValueSizes)
	rapid.Check(t, func(t *rapid.T) {
		c := &stateMachine[S]{engine, values, engine.Open(t), NewModel(), WholeRing}
		t.Repeat(rapid.StateMachineActions(c))
		c.Contents(t)
	})
}
