// Package browsertest drives a headless Chromium for the tests of the Workbench's pages.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sag/sag/internal/testenv"
)

// A Browser is one tab. Whatever reaches its console, a breach of the content security policy
// included, fails the test unless it is expected.
type Browser struct {
	t   *testing.T
	ctx context.Context
}

// New starts a browser that ends with the test. Messages that hold one of the expected texts may reach its console.
func New(t *testing.T, expected ...string) Browser {
	if testing.Short() {
		t.Skip("starts a browser")
	}
	path, err := exec.LookPath("chromium")
	testenv.Need(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, timeout := context.WithTimeout(context.Background(), 20*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			// When the test is over its servers close first, and a late request of the page's fails.
			if err == nil && t.Context().Err() == nil && !slices.ContainsFunc(expected, func(text string) bool { return strings.Contains(message.Text, text) }) {
				t.Errorf("the console says: %v", message)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); quit(); timeout(); <-done })
	return Browser{t, ctx}
}

// Do takes steps, and fails the test at an error.
func (b Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// Open goes to an address.
func (b Browser) Open(address string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(address))
}

// Until waits for an expression to be true, on this page or one that it leads to.
func (b Browser) Until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); time.Now().Before(deadline); time.Sleep(30 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && !!(`+expression+`)`)); ok {
			return
		}
	}
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	b.t.Fatalf("never true: %s (%v), on a page that says:\n%s", expression, err, text)
}

// See waits until the page shows each text, and none of those that start with "!".
func (b Browser) See(texts ...string) {
	b.t.Helper()
	var terms []string
	for _, text := range texts {
		text, absent := strings.CutPrefix(text, "!")
		terms = append(terms, fmt.Sprintf("document.body.innerText.includes(%q) != %v", text, absent))
	}
	b.Until(strings.Join(terms, " && "))
}

// Press focuses the link or button whose text starts with label, and presses Enter.
func (b Browser) Press(label string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`[...document.querySelectorAll("a, button, summary")].filter(e => e.textContent.trim().startsWith(%q)).some(e => (e.focus(), true))`, label))
	b.Do(chromedp.KeyEvent(kb.Enter))
}

// Type fills in the field that a selector picks.
func (b Browser) Type(selector, text string) {
	b.t.Helper()
	b.Until(fmt.Sprintf(`(e => e && (e.focus(), e.select(), true))(document.querySelector(%q))`, selector))
	b.Do(chromedp.KeyEvent(text))
}

// Texts returns the text of each element that a selector picks.
func (b Browser) Texts(selector string) []string {
	b.t.Helper()
	texts, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.textContent)`, selector)))
	if err != nil {
		b.t.Fatal(err)
	}
	return texts
}
