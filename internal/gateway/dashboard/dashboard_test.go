package dashboard

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/internal/cli/demo"
	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

var lookupPeers = flag.Int("peers", 7, "the `number` of real peers in the test of a lookup")

func openDemo(t *testing.T, peers int) (*tab, node.Node) {
	page := newTab(t)
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+peers/10)*testutil.Timeout)
	defer cancel()
	ring := demo.New(demo.Config{Peers: peers, Listen: "127.0.0.1:0"})
	if err := ring.Start(ctx); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := ring.Close(); err != nil {
			t.Error(err)
		}
	})
	page.do(chromedp.Navigate("http://" + startServer(t, ring.First(), ring, "").Addr))
	page.waitUntilSettled(peers)
	return page, ring.First()
}

func (page *tab) waitUntilSettled(peers int) {
	page.t.Helper()
	page.waitUntil(fmt.Sprintf(`document.body.dataset.level === "settled" && %s === "%d peers"`, textExpr("#peer-count"), peers))
}

func (page *tab) selectPeer(peer keyspace.PeerID) {
	page.t.Helper()
	// Use the keyboard, because rows may move under the pointer while the ring changes.
	page.press(fmt.Sprintf(`#peers button[data-peer="%s"]`, peer), kb.Enter)
	page.waitForText("#detail-name", formatPeerNames(peer))
}

func formatPeerNames(peers ...keyspace.PeerID) string {
	var short []string
	for _, peer := range peers {
		short = append(short, peer.String()[len(peer.String())-8:])
	}
	return strings.Join(short, "|")
}

const keysHeldSelector = `#peers [data-state="up"] td:nth-child(2)`

func TestDashboardShowsCrashAndRecovery(t *testing.T) {
	page, first := openDemo(t, 3)
	page.click("#load")
	page.waitForText(keysHeldSelector, "1,000|1,000|1,000")
	page.waitUntil(textExpr("#key-count") + ` === "1,000 keys"`)
	page.checkLayout("healthy")
	page.evaluate(`window.keyCounts = new Set(); new MutationObserver(() => keyCounts.add(` + textExpr("#key-count") + `)).observe(document.querySelector("#key-count"), {childList: true})`)
	page.click("#add")
	page.waitUntilSettled(4)

	page.press("#key", "sample:1")
	page.waitForCount("#holders .chip", 3)
	holder := fmt.Sprintf(`document.querySelector('#holders .chip:not([data-peer="%s"])').dataset.peer`, testutil.Must(first.Status(t.Context()))(t).Peer)
	victim := runAction(page, chromedp.Evaluate[keyspace.PeerID](holder))
	const top = `document.querySelector("#key").getBoundingClientRect().top + scrollY`
	initialTop := runAction(page, chromedp.Evaluate[float64](top))
	page.selectPeer(victim)
	page.waitForText("#crash", "Crash "+formatPeerNames(victim))
	testutil.AssertEqual(t, "the key field's offset after selecting a peer", runAction(page, chromedp.Evaluate[float64](top)), initialTop)
	page.click("#crash")
	page.waitForText("#headline", "Settled: 3 copies of every key, with 1 missing peer")
	page.waitForText("#peer-count", "3 of 4 peers")
	page.checkLayout("missing")
	page.waitForText(keysHeldSelector, "1,000|1,000|1,000")
	page.waitForText("#event-log", formatPeerNames(victim)+" no longer answers")
	page.waitUntil(fmt.Sprintf(`document.querySelectorAll("#holders .chip").length === 3 && !%s.includes(%q)`, textExpr("#holders"), formatPeerNames(victim)))

	page.click("#restart")
	page.waitUntilSettled(4)
	page.press("#key", kb.Escape)
	page.click("#stop")
	page.waitForText("#headline", "Settled: 3 copies of every key, with 1 missing peer")
	page.click("#get")
	page.waitForText("#key-result pre", "This is sample number 1.")
	for _, text := range runAction(page, chromedp.Evaluate[[]string]("[...keyCounts]")) {
		if text != "1,000 keys" && text != "key count unknown" && !strings.HasPrefix(text, "about ") {
			t.Errorf("the page showed %q for 1,000 keys", text)
		}
	}
}

func TestDashboardShowsLookupAndPeerPointers(t *testing.T) {
	page, first := openDemo(t, *lookupPeers)
	page.click("#load")
	page.waitForText("#key-count", "1,000 keys")
	var (
		key    string
		lookup node.Lookup
	)
	for i := range 100 {
		candidate := fmt.Sprint("sample:", i+1)
		if found := testutil.Must(first.Lookup(t.Context(), candidate))(t); len(found.Path) > len(lookup.Path) {
			key, lookup = candidate, found
		}
	}
	page.press("#key", key+kb.Enter)
	page.waitForText("#key-result pre", "This is sample")
	page.waitForText("#lookup code", keyspace.PointOf(key).String()[:8])
	page.waitUntilFunc(func() string {
		lookup = testutil.Must(first.Lookup(t.Context(), key))(t)
		return containsTextExpr("#holders .chip", formatPeerNames(lookup.Holders...)) + "&&" + containsTextExpr("#path .step:last-child", formatPeerNames(lookup.Owner))
	})
	page.waitForText("#path .step:first-child", formatPeerNames(lookup.Path[0].Peer))
	page.waitUntil(textExpr("#overlay .badge") + " === " + textExpr("#path b"))
	page.checkLayout(fmt.Sprint(*lookupPeers, "-peers-lookup"))

	page.selectPeer(lookup.Owner)
	page.waitUntilFunc(func() string {
		status := testutil.Must(first.StatusOf(t.Context(), lookup.Owner))(t)
		return containsTextExpr("#detail-fields .chip", formatPeerNames(status.Predecessor.Peer, status.Successors[0].Peer))
	})
	page.waitForCount("#arcs .faded", *lookupPeers-1)
	page.checkLayout(fmt.Sprint(*lookupPeers, "-peers-pointers"))
	page.click("#deselect")
	page.waitForCount("#detail[hidden], #arcs .faded", 1)
}

func TestDashboardShowsMarkupAsTextBehindAPassword(t *testing.T) {
	page, peer := newTab(t), nodetest.StartPeer(t)
	s := startServer(t, peer, nil, "secret")
	passwords := make(chan string, 2)
	passwords <- "wrong"
	passwords <- "secret"
	close(passwords)
	page.handleAuthPrompts(passwords)
	page.do(chromedp.Navigate("http://" + s.Addr))
	testutil.AssertEqual(t, "the number of unused passwords", len(passwords), 0)
	page.waitForText("#headline", "Settled: 1 copy")
	page.waitForCount("#demo[hidden]", 1)

	const value = `</pre><script>document.title = "run"</script>`
	for _, key := range []string{`<img src=x onerror="document.title='run'">`, "..", "a/b?c#d+e%41"} {
		page.replaceText("#key", key)
		page.replaceText("#value", value+kb.Enter)
		page.waitForText("#key-result", key+" is stored")
		testutil.AssertEqual(t, "the stored value", string(testutil.Must(peer.Get(t.Context(), key))(t).Value), value)
		page.click("#get")
		page.waitForText("#key-result pre", value)
		page.waitForCount("main img, main script", 0)
		page.click("#delete")
		page.waitForText("#key-result", key+" is deleted")
		if _, err := peer.Get(t.Context(), key); !errors.Is(err, node.ErrNotFound) {
			t.Errorf("%q after its deletion: %v", key, err)
		}
		page.click("#get")
		page.waitForText("#key-result", key+": not found")
	}
	for value, expected := range map[string]string{
		"\x00\x01\x02": "00 01 02", "\xff": "ff", "a\x1b[0m": "61 1b 5b 30 6d", " \n": "20 0a", "\ufeff": "ef bb bf", "a\u202eb": "61 e2 80 ae 62",
		"two\tlines\r\nof é 日本": "two\tlines\r\nof é 日本",
	} {
		testutil.Must(peer.Put(t.Context(), "bytes", []byte(value)))(t)
		page.replaceText("#key", "bytes"+kb.Enter)
		page.waitUntil(fmt.Sprintf("%s === %q", textExpr("#key-result pre"), expected))
	}
	page.replaceText("#key", strings.Repeat("k", 80)+kb.Enter)
	page.waitForText("#key-result", "k: not found")
	page.checkLayout("long-key")
	testutil.AssertEqual(t, "the title", runAction(page, chromedp.Title()), "Rondo dashboard")
}

func TestDashboardShowsAHundredPeersInTheMiddleOfAChange(t *testing.T) {
	page := newTab(t)
	ring, crashed, joiner := newChangingFakeRing(100)
	affectedPercent := 0.0
	for _, arc := range ring.ring.Arcs {
		if slices.Contains(arc.Holders, crashed) {
			affectedPercent += 100 * arc.Arc.Share()
		}
	}
	page.do(chromedp.Navigate("http://" + startServer(t, ring, nil, "").Addr))
	page.waitForText("#problems .under-replicated", fmt.Sprintf("%.1f%% under-replicated: no answer from %s", affectedPercent, formatPeerNames(crashed)))
	page.waitForText("#problems .copying", "being copied: transferring to "+formatPeerNames(joiner))
	page.waitForCount(fmt.Sprintf(`#arcs [data-peer="%s"] .learner`, joiner), 1)
	page.waitForCount("#arcs g", 100)
	page.waitForText(`#peers [data-state="no answer"]:first-child`, formatPeerNames(crashed))
	page.checkLayout("100-peers")
	page.selectPeer(joiner)
	page.waitForCount("#arcs .faded", 99)
	page.waitForCount("#overlay .finger", 1)
	page.waitForText("#detail-fields", "Fingers"+formatPeerNames(ring.ring.Peers[1].Peer))
	page.saveScreenshot("100-peers-selected")
}
