package dashboard

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/rondo/rondo/internal/testutil/nodetest"
)

func TestPagesSupportKeyboardAndColorScheme(t *testing.T) {
	page, s := newTab(t), startServer(t, nodetest.StartPeer(t), nil, "")
	const (
		controls = `[...document.querySelectorAll("a, button, input, select")].filter(e => !e.disabled && e.checkVisibility())`
		red      = `parseInt(getComputedStyle(document.body).color.slice("rgb(".length))`
	)
	for path, rows := range map[string]string{"/": "#peers button", "/playground": "#loads input"} {
		page.do(chromedp.Navigate("http://" + s.Addr + path))
		page.waitUntil(fmt.Sprintf("document.querySelector(%q)", rows))
		for i := range runAction(page, chromedp.Evaluate[int](controls+".length")) {
			page.do(chromedp.KeyEvent(kb.Tab))
			page.waitUntil(fmt.Sprintf(`document.activeElement === %s[%d] && getComputedStyle(document.activeElement).outlineStyle !== "none"`, controls, i))
		}
		page.setColorScheme("dark")
		page.waitUntil(red + " > 200")
		page.setColorScheme("light")
		page.waitUntil(red + " < 60")
	}
}
