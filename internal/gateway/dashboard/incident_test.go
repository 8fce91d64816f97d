package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/internal/testutil"
	"github.com/rondo/rondo/internal/testutil/nodetest"
	"github.com/rondo/rondo/keyspace"
	"github.com/rondo/rondo/node"
)

func (page *tab) waitForLevel(level string) {
	page.t.Helper()
	page.waitUntil(fmt.Sprintf("document.body?.dataset.level === %q", level))
}

func TestDashboardShowsDegradedRingAndOutage(t *testing.T) {
	page, first := openDemo(t, 3)
	others := slices.DeleteFunc(testutil.Must(first.Ring(t.Context()))(t).Peers, func(info node.PeerInfo) bool { return info.Peer == first.ID() })
	page.click("#load")
	page.waitForText("#key-count", "1,000 keys")
	page.press("#key", "sample:1")
	page.waitForCount("#holders .chip", 3)
	crashPeer := func(info node.PeerInfo) {
		t.Helper()
		page.selectPeer(info.Peer)
		page.click("#crash")
		address, _, _ := strings.Cut(info.Addrs[0], "/p2p/")
		page.waitForText("#incident .missing .copyable", info.Peer.String()+"|"+address)
		page.waitForText("#incident .missing", formatPeerNames(info.Peer)+" has been missing since ")
		page.press("#key", kb.Escape)
	}

	crashPeer(others[0])
	page.waitForText("#problems", "100.0% under-replicated: 2 of 3 copies")
	page.waitForLevel("degraded")
	page.waitForText("#peer-count", "2 of 3 peers")
	page.waitForText("#key-state", "under-replicated")
	page.checkLayout("degraded")

	crashPeer(others[1])
	page.waitForText("#headline", "Outage: 100.0% of the ring is unavailable")
	page.waitForText("#key-state", "unavailable: waits for ")
	page.waitForCount("#holders .unreachable", 1)
	page.waitForText("#key-count", "key count unknown")
	page.waitForCount("#rim .unavailable, #crash:disabled", 2)
	page.waitUntilFunc(func() string {
		advice := testutil.Must(first.Ring(t.Context()))(t).Advice
		return fmt.Sprintf("%s === %q", textExpr("#advice li"), strings.Join(advice, "|"))
	})
	page.waitUntil(fmt.Sprintf(`[...document.querySelectorAll("#advice .copyable")].some(e => e.textContent.startsWith("rondo forget ") && e.textContent.includes(%q))`, others[1].Peer))
	page.checkLayout("outage")
	// The gateway's own error, without waiting for its default timeout.
	page.evaluate(`window.realFetch = fetch; fetch = (url, init) => realFetch(url.pathname === "/v1/keys/" ? url + "&timeout=500ms" : url, init)`)
	page.click("#get")
	page.waitForText("#key-result .problem", others[1].Peer.String())
	page.checkLayout("outage-get")

	for remaining, info := range slices.Backward(others) {
		page.selectPeer(info.Peer)
		page.click("#restart")
		page.waitForCount("#incident .missing", remaining)
	}
	page.waitUntilSettled(3)
	page.waitForCount("#rim *, #problems *, #key-state, #incident:not([hidden])", 0)

	_ = nodetest.Crash(first)
	page.waitForText("#headline", "Gateway error: ")
	page.checkLayout("gateway-error")
}

func TestDashboardShowsRelayAndLongMessages(t *testing.T) {
	t.Parallel()
	page, fake := newTab(t), newHealthyFakeRing(3)
	peers := fake.getRing().Peers
	const markup = `<img src=x onerror="document.title='run'">`
	fake.update(func(ring *node.Ring) {
		ring.Relays = []node.Relay{{Peer: peers[0].Peer, Between: [][2]keyspace.PeerID{{peers[1].Peer, peers[2].Peer}}}}
		ring.Advice, ring.Keys = []string{markup + " " + peers[1].Addrs[0]}, 200
	})
	page.do(chromedp.Navigate("http://" + startServer(t, fake, nil, "").Addr))
	page.waitForText("#headline", "a relay is a single point of failure")
	page.waitForLevel("warning")
	page.waitForText("#incident .relay .chip", formatPeerNames(peers[0].Peer, peers[1].Peer, peers[2].Peer))
	page.waitForText("#advice", markup)
	page.waitForCount("main img", 0)
	page.waitUntil(textExpr("#key-count") + ` === "200 keys"`)
	page.checkLayout("relay")

	fake.update(func(ring *node.Ring) {
		ring.Settled, ring.Waiting, ring.KeysExact = false, "the views of "+peers[1].Peer.String(), false
	})
	page.waitForText("#headline", peers[1].Peer.String())
	page.waitForText("#key-count", "about 200 keys")
	page.checkLayout("settling")
}

func TestDashboardKeepsFocusAndSelectionAcrossPolls(t *testing.T) {
	t.Parallel()
	page, fake := newTab(t), newHealthyFakeRing(4)
	peers := fake.getRing().Peers
	page.do(chromedp.Navigate("http://" + startServer(t, fake, nil, "").Addr))
	page.waitUntilSettled(4)
	page.selectPeer(peers[0].Peer)
	successor := fmt.Sprintf(`#detail-fields .chip[data-peer="%s"]`, peers[3].Peer)
	page.do(chromedp.Focus(chromedp.CSS(successor)))

	// The request count changes, and the focused button moves within its list.
	fake.update(func(ring *node.Ring) {
		ring.Peers = []node.PeerInfo{peers[0], peers[3], peers[1], peers[2]}
		ring.Peers[0].Requests = 77
	})
	page.waitForText("#detail-fields", "answered 77 requests")
	page.waitUntil(fmt.Sprintf("document.activeElement === document.querySelector(%q)", successor))

	page.click("#detail-fields .copyable")
	fake.update(func(ring *node.Ring) {
		ring.Peers = slices.Clone(ring.Peers)
		ring.Peers[0].Requests = 78
	})
	page.waitForText("#detail-fields", "answered 78 requests")
	testutil.AssertEqual(t, "the selected text", runAction(page, chromedp.Evaluate[string]("getSelection().toString()")), peers[0].Peer.String())
}
