package api_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// A browser is a tab of a real Chromium. An error or a warning in its console fails the test.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func (f *testFleet) newBrowser() *browser {
	path := needProgram(f.t, "chromium")
	ctx, quit := chromedp.NewExecAllocator(f.ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.WSURLReadTimeout(patience), chromedp.WindowSize(1280, 900),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-gpu", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	)...)
	var mu sync.Mutex
	var logged []string
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		switch e := event.(type) {
		case *log.EventEntryAdded:
			if e.Entry.Level != "error" && e.Entry.Level != "warning" {
				return
			}
		case *runtime.EventExceptionThrown, *runtime.EventConsoleAPICalled:
		default:
			return
		}
		mu.Lock()
		defer mu.Unlock()
		logged = append(logged, string(must(json.Marshal(event))))
	}))
	f.t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // or quit kills it
		closeTab()
		quit()
		mu.Lock()
		defer mu.Unlock()
		for _, entry := range logged {
			f.t.Errorf("the browser's console: %s", entry)
		}
	})
	return &browser{f.t, ctx}
}

func (b *browser) do(action chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	try(chromedp.Run(b.ctx, action)).ok(b.t)
}

// until waits for a JavaScript expression to be true, on this page or one that follows it, and returns its value.
func (b *browser) until(expression string) json.RawMessage {
	b.t.Helper()
	for {
		value, err := chromedp.Run(b.ctx, chromedp.Evaluate[json.RawMessage](`new Promise((done) => {
			const look = () => { const value = document.readyState === "complete" && (`+expression+`); value ? done(value) : requestAnimationFrame(look) };
			look();
		})`, chromedp.EvalAwaitPromise))
		if err == nil {
			return value
		}
		if left := strings.Contains(err.Error(), "context") || strings.Contains(err.Error(), "navigated"); !left || b.ctx.Err() != nil {
			b.t.Fatalf("waiting for %s: %v", expression, err)
		}
	}
}

func literal(text string) string { return string(must(json.Marshal(text))) }

// shown is an expression for the first visible element that fits a selector and has that text.
func shown(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.textContent.includes(%s))`, literal(selector), literal(text))
}

func (b *browser) sees(selector, text string) { b.t.Helper(); b.until("!!" + shown(selector, text)) }
func (b *browser) gone(selector, text string) { b.t.Helper(); b.until("!" + shown(selector, text)) }

// press moves the focus to an element and presses Enter, as someone with no mouse does.
func (b *browser) press(selector, text string) {
	b.t.Helper()
	b.focus(selector, text)
	b.do(chromedp.KeyEvent("\r"))
}

func (b *browser) fill(selector, text string) {
	b.t.Helper()
	b.focus(selector, "")
	b.until(`document.execCommand("insertText", false, ` + literal(text) + `)`)
}

func (b *browser) focus(selector, text string) {
	b.t.Helper()
	b.until(`((e) => e && (e.focus(), e === document.activeElement))(` + shown(selector, text) + `)`)
}
