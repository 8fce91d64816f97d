package dashboard

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"github.com/rondo/rondo/internal/testutil"
)

var screenshots = flag.String("screenshots", "", "save screenshots of the pages in this `directory`")

// A tab is a page in its own headless Chromium. Any error in its scripts, and
// anything that its security policy blocks, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testutil.RequireProgram(t, "chromium", "chromium-browser", "google-chrome")), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	messages, consoleDone := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(consoleDone)
		for message, err := range messages {
			if err != nil {
				return
			}
			// Ignore network errors: tests cause error responses on purpose, to check how the page shows them.
			if message.IsException() || message.Type == "error" && message.Source != "network" {
				t.Errorf("console error: %v", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stop()
		<-consoleDone
	})
	page := &tab{t, ctx}
	page.do(chromedp.EmulateViewport(1280, 800))
	return page
}

func runAction[T any](page *tab, action chromedp.Action[T]) T {
	page.t.Helper()
	ctx, cancel := context.WithTimeout(page.ctx, testutil.Timeout)
	defer cancel()
	return testutil.Must(chromedp.Run(ctx, action))(page.t)
}

func (page *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	page.t.Helper()
	runAction(page, chromedp.Steps(steps...))
}

func (page *tab) evaluate(script string) {
	page.t.Helper()
	page.do(chromedp.Evaluate[chromedp.Void](script + "; undefined"))
}

func (page *tab) click(selector string) {
	page.t.Helper()
	page.waitUntil(fmt.Sprintf(`document.querySelector(%q)?.matches(":not(:disabled, [aria-busy=true])")`, selector))
	page.do(chromedp.Click(chromedp.CSS(selector)))
}

func (page *tab) press(selector, keys string) {
	page.t.Helper()
	page.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys))
}

// replaceText replaces the text of the input that matches selector.
func (page *tab) replaceText(selector, text string) {
	page.t.Helper()
	page.evaluate(fmt.Sprintf(`document.querySelector(%q).select()`, selector))
	page.press(selector, text)
}

// waitUntil polls the JavaScript expression condition until it is true.
func (page *tab) waitUntil(condition string) {
	page.t.Helper()
	page.waitUntilFunc(func() string { return condition })
}

// waitUntilFunc rebuilds the expression for each poll, because the balancer may move a position at any
// time.
func (page *tab) waitUntilFunc(condition func() string) {
	page.t.Helper()
	testutil.WaitUntil(page.t, func() error {
		expression := condition()
		if runAction(page, chromedp.Evaluate[bool]("Boolean("+expression+")")) {
			return nil
		}
		return fmt.Errorf("%s is false; page text:\n%s", expression, runAction(page, chromedp.Evaluate[string](`document.body?.innerText ?? ""`)))
	})
}

// handleAuthPrompts responds to each authentication prompt with the next of passwords.
func (page *tab) handleAuthPrompts(passwords <-chan string) {
	paused, prompts := chromedp.Events(page.ctx, fetch.RequestPaused), chromedp.Events(page.ctx, fetch.AuthRequired)
	// A call fails only for a request that the page has canceled.
	go func() {
		for request, err := range paused {
			if err == nil {
				_, _ = chromedp.Call(page.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: request.RequestID})
			}
		}
	}()
	go func() {
		for prompt, err := range prompts {
			if err == nil {
				response := &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: "anyone", Password: <-passwords}
				_, _ = chromedp.Call(page.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: prompt.RequestID, AuthChallengeResponse: response})
			}
		}
	}()
	testutil.Must(chromedp.Call(page.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)}))(page.t)
}

func textExpr(selector string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent).join("|")`, selector)
}

// containsTextExpr returns an expression that is true when the elements' texts, joined by "|", contain
// expected.
func containsTextExpr(selector, expected string) string {
	return fmt.Sprintf("%s.includes(%q)", textExpr(selector), expected)
}

func (page *tab) waitForText(selector, expected string) {
	page.t.Helper()
	page.waitUntil(containsTextExpr(selector, expected))
}

func (page *tab) waitForCount(selector string, expected int) {
	page.t.Helper()
	page.waitUntil(fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, expected))
}

// checkLayout checks that the page has no horizontal overflow at phone and desktop widths.
func (page *tab) checkLayout(name string) {
	page.t.Helper()
	const overflowing = `[document.documentElement, ...document.querySelectorAll(".scroll")].some(e => e.scrollWidth > e.clientWidth)`
	for _, width := range []int64{360, 390, 1280} {
		page.do(chromedp.EmulateViewport(width, 800))
		page.saveScreenshot(fmt.Sprintf("%s-%d", name, width))
		if runAction(page, chromedp.Evaluate[bool](overflowing)) {
			page.t.Errorf("%s is wider than %d pixels", name, width)
		}
	}
}

func (page *tab) setColorScheme(scheme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"}}
	testutil.Must(chromedp.Call(page.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))(page.t)
}

func (page *tab) saveScreenshot(name string) {
	page.t.Helper()
	if *screenshots == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		page.setColorScheme(scheme)
		page.evaluate("scrollTo(0, 0)")
		page.waitUntil("document.getAnimations().length === 0")
		path := filepath.Join(*screenshots, name+"-"+scheme+".png")
		if err := os.WriteFile(path, runAction(page, chromedp.FullScreenshot(100)), 0o600); err != nil {
			page.t.Fatal(err)
		}
	}
}
