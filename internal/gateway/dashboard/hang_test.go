package dashboard

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/internal/testutil/nodetest"
)

// A pausableProxy accepts requests while it is paused, and answers them when it resumes, as a process does
// between SIGSTOP and SIGCONT.
type pausableProxy struct {
	url    string
	t      *testing.T
	paused sync.RWMutex
}

func startPausableProxy(t *testing.T, targetAddr string) *pausableProxy {
	proxy, reverseProxy := &pausableProxy{t: t}, httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: targetAddr})
	reverseProxy.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {} // the page has canceled the request
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		proxy.paused.RLock()
		defer proxy.paused.RUnlock()
		reverseProxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	proxy.url = server.URL
	return proxy
}

func (proxy *pausableProxy) pause() (resume func()) {
	proxy.paused.Lock()
	resume = sync.OnceFunc(proxy.paused.Unlock)
	proxy.t.Cleanup(resume)
	return resume
}

// mockRequestTimeouts makes the page's later requests time out when expireRequests is called, and not before.
func (page *tab) mockRequestTimeouts() (expireRequests func()) {
	page.evaluate(`window.controllers = []; AbortSignal.timeout = () => { controllers.push(new AbortController()); return controllers.at(-1).signal }`)
	return func() { page.evaluate(`for (const controller of controllers) controller.abort()`) }
}

func TestDashboardReportsHungGateway(t *testing.T) {
	t.Parallel()
	page := newTab(t)
	ring := newHealthyFakeRing(3)
	proxy := startPausableProxy(t, startServer(t, ring, nil, "").Addr)
	page.do(chromedp.Navigate(proxy.url))
	page.waitUntilSettled(3)
	expireRequests := page.mockRequestTimeouts()
	page.evaluate(`window.delays = []; window.realSetTimeout = setTimeout; setTimeout = (callback, delay) => { delays.push(delay); return realSetTimeout(callback, delay) }`)

	resume := proxy.pause()
	page.waitForText("#headline", "No answer from the gateway")
	page.waitForText("#stale-note", "state is unknown")
	page.waitUntil(`getComputedStyle(document.querySelector("#ring")).opacity < 0.5`)
	page.waitForText("#advice .copyable", "rondo status --peer /ip4/192.0.2.2/tcp/7400|")
	page.checkLayout("no-answer")
	ring.reportDegradedOnce.Store(true) // as a peer does that has just resumed, and still suspects the others
	resume()
	page.waitUntilSettled(3)
	page.waitForText("#event-log span", "Settled: 3 copies of every key|No answer from the gateway|Settled")
	page.waitForCount("#incident[hidden], #stale-note:empty", 2)
	if delay := runAction(page, chromedp.Evaluate[float64]("Math.max(...delays)")); delay > 4000 {
		t.Errorf("the page set a timer of %v ms; neither detection nor recovery may wait more than 4000 ms", delay)
	}

	proxy.pause()
	page.press("#key", "key")
	page.press("#value", kb.Enter)
	page.waitForText("#key-result", "key …")
	expireRequests()
	page.waitForText("#key-result", "the outcome is unknown")
}

func TestPlaygroundReportsHungGateway(t *testing.T) {
	t.Parallel()
	page := newTab(t)
	proxy := startPausableProxy(t, startServer(t, nodetest.StartPeer(t), nil, "").Addr)
	page.do(chromedp.Navigate(proxy.url + "/playground"))
	page.waitForCount("#loads tr", 5)
	expireRequests := page.mockRequestTimeouts()

	const opacity = `getComputedStyle(document.querySelector("#ring")).opacity`
	resume := proxy.pause()
	page.click("#add")
	page.waitUntil(opacity + " < 0.5")
	expireRequests()
	page.waitForText("#problem", "no answer from the gateway")
	page.checkLayout("playground-no-answer")
	resume()
	page.waitForCount("#loads tr", 6)
	page.waitUntil(opacity + ` === "1" && ` + textExpr("#problem") + ` === ""`)
}
