package main

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

var (
	terminalStyle = style{terminal: true}
	pipeStyle     = style{}
)

// Unescaped, controlText would clear the screen twice, overwrite the line and reverse the text.
const (
	controlText        = "\x1b[2J\u009b2J\r\u202e\xff"
	escapedControlText = `\x1b[2J\u009b2J\r\u202e\xff`
)

func assertContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestKeysAndValuesAreRawInPipeAndEscapedOnTerminal(t *testing.T) {
	for _, test := range []struct{ got, expected string }{
		{pipeStyle.formatValue([]byte(controlText)), controlText},
		{terminalStyle.formatValue([]byte(controlText)), escapedControlText + "\n"},
		{terminalStyle.formatValue([]byte("é\t\ufffd\n\\\n")), "é\t\ufffd\n\\\n"},
		{pipeStyle.formatKey("\x1b\xff"), "\x1b\xff"},
		{pipeStyle.formatKey("a\nb"), `"a\nb"`},
		{terminalStyle.formatKey(controlText), `"` + escapedControlText + `"`},
		{terminalStyle.formatKey(""), `""`},
		{terminalStyle.formatKey("a b"), "a b"},
	} {
		if test.got != test.expected {
			t.Errorf("got %q, expected %q", test.got, test.expected)
		}
	}
}

func TestConsoleWriterEscapesControlCharacters(t *testing.T) {
	var log strings.Builder
	logger := zerolog.New(newConsoleWriter(&log, terminalStyle))
	logger.Info().Str("key", controlText).Err(errors.New(controlText)).Msg(controlText)
	if text := log.String(); text != escapeUnprintable(text) || strings.Count(text, "[2J") != 3 {
		t.Errorf("logged %q", text)
	}
}

func TestTableAlignmentAndColor(t *testing.T) {
	table := func(r *report) { r.writeTable(row{"A", "B"}, []row{{"…xyz", 1}, {"\a", 22}}) }
	const body = "\n…xyz  1\n\\a    22\n"
	if got, expected := terminalStyle.renderReport(table), "A     B"+body; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
	if got, expected := (style{color: true}).renderReport(table), "\x1b[2mA     B\x1b[0m"+body; got != expected {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestStatusShowsRecoveryStepsForUnavailableArcs(t *testing.T) {
	a, b := keyspace.PeerID("the first lost peer"), keyspace.PeerID("the other lost peer")
	quarter := keyspace.Arc{To: keyspace.PowerOfTwo(keyspace.Bits - 2)}
	status := node.Status{
		Transfers: []node.Transfer{{Arc: quarter, To: []keyspace.PeerID{a}, Done: 0.125, Waiting: "disk slow"}},
		Troubled:  []node.TroubledPeer{{Peer: a, State: "suspected"}},
		Unavailable: []node.UnavailableArc{
			{Arc: quarter, Awaited: []keyspace.PeerID{b, a}},
			{Arc: quarter, Awaited: []keyspace.PeerID{a}},
		},
		Advice: []string{"Remove them: rondo forget " + a.String()},
	}
	assertContains(t, terminalStyle.renderReport(func(r *report) { describeStatus(r, status) }),
		"12.5%", "disk slow", "suspected", "Unavailable: 2 arcs, 50.0% of the ring",
		"Remove them:\n  rondo forget "+a.String()+"\n", "The ring is degraded")
}

func TestRingSummaryClaimsOnlyWhatIsKnown(t *testing.T) {
	settled, degraded := node.Progress{Settled: true}, node.Progress{Settled: true, Degraded: true}
	for expected, ring := range map[string]node.Ring{
		"\x1b[32m0 peers, 2 keys, settled":                                    {Keys: 2, KeysExact: true, Progress: settled},
		"\x1b[33m0 peers, about 2 keys, not settled: copying":                 {Keys: 2, Waiting: "copying"},
		"\x1b[33m0 peers, 0 keys, 1 peer missing":                             {KeysExact: true, Missing: []node.MissingPeer{{}}, Progress: settled},
		"\x1b[33m0 peers, 0 keys, a relay is a single point of failure":       {KeysExact: true, Relays: []node.Relay{{}}, Progress: settled},
		"\x1b[31m1 peer, 0 keys, degraded, disk full at 1 peer":               {KeysExact: true, Peers: []node.PeerInfo{{State: "disk full"}}, Progress: degraded},
		"\x1b[31m0 peers, key count unknown, degraded, some keys unavailable": {Arcs: []node.RingArc{{Awaited: []keyspace.PeerID{"a"}}}, Degraded: true},
	} {
		assertContains(t, style{color: true}.renderReport(func(r *report) { describeRing(r, ring) }), expected+"\x1b[0m\n")
	}
}

func TestForgetReportsPossibleDataLoss(t *testing.T) {
	half := keyspace.Arc{To: keyspace.PowerOfTwo(keyspace.Bits - 1)}
	rebuilt := []node.Rebuilt{{Arc: half, MayLoseWrites: true}, {Arc: half, From: "survivor"}}
	assertContains(t, pipeStyle.renderReport(func(r *report) { describeRebuilt(r, rebuilt, true) }),
		"Would rebuild 2 arcs", "may be lost", "all kept", "50.0% of the ring")
}

func TestCheckFormatsBinaryAndEmptyKeys(t *testing.T) {
	check := node.Check{Arcs: 2, Differences: []node.Difference{
		{Key: []byte("\xff"), Problem: "binary"},
		{Key: []byte{}, Problem: "empty"},
		{Problem: "no key"},
	}}
	assertContains(t, terminalStyle.renderReport(func(r *report) { describeCheck(r, check) }), `"\xff"  binary`, `""      empty`)

	text, err := json.Marshal(newCheckJSON(check))
	if err != nil {
		t.Fatal(err)
	}
	assertContains(t, string(text), `"arcs":2`, `{"key_base64":"/w==","arc"`, `{"key":"","arc"`, `,{"arc"`)
}

func TestProgressCaptionSeparatesPercentageFromStatus(t *testing.T) {
	assertContains(t, formatCaption(0.596, "keys are being copied"), "59.6% done; keys are being copied")
}
