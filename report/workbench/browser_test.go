package workbench_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/report"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/report/workbench"
	"github.com/sag/sag/report/workbench/demo"
	"github.com/sag/sag/resultcard"
)

var tabs = []string{"Overview", "Turns", "Tests", "Build", "Official CI", "Evidence", "Logs", "Report"}

// A browser is one tab of a headless Chromium. Whatever reaches its console, a breach of the
// content security policy included, fails the test unless it is expected.
type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T, expected ...string) browser {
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
	ctx, timeout := context.WithTimeout(context.Background(), 5*time.Minute)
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
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	must(b, chromedp.Do(b.ctx, steps...))
}

// until waits for an expression to be true, on this page or one that it leads to.
func (b browser) until(expression string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(30 * time.Millisecond) {
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](`document.readyState == "complete" && !!(`+expression+`)`)); ok {
			return
		}
	}
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	b.Fatalf("never true: %s (%v), on a page that says:\n%s", expression, err, text)
}

func (b browser) see(text string) {
	b.Helper()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// press focuses the link or button whose text starts with label, and presses Enter.
func (b browser) press(label string) {
	b.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll("a, button, summary")].filter(e => e.textContent.trim().startsWith(%q)).some(e => (e.focus(), true))`, label))
	b.do(chromedp.KeyEvent(kb.Enter))
}

// rows returns the label, headline and details of each row of the result band.
func (b browser) rows() []string {
	rows, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](`[...document.querySelectorAll(".band > div > *")].map(e => e.textContent)`))
	must(b, err)
	return rows
}

// The words of a card, as any rendering that sets commands apart must have them.
func wordsOf(card resultcard.Card) (words []string) {
	for _, row := range card.Rows {
		words = append(words, row.Label, row.Headline)
		for _, detail := range row.Details {
			words = append(words, strings.Join(view.Spans(detail), ""))
		}
	}
	return words
}

func TestEveryViewStatesTheSameCard(t *testing.T) {
	b, logs := newBrowser(t), t.TempDir()
	must(t, os.CopyFS(logs, demo.Records()))
	recordtest.Broken(t, logs, "broken")
	recordtest.Marked(t, logs, "marked")
	s := serve(t, workbench.Config{LogDir: logs})
	b.do(chromedp.Navigate(s.link))
	records, _ := os.ReadDir(logs)
	for _, record := range records {
		dir := filepath.Join(logs, record.Name())
		card, err := resultcard.Load(dir)
		must(t, err)
		want := wordsOf(card)
		same := func(where string, got []string) {
			t.Helper()
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s, %s:\n%s", record.Name(), where, diff)
			}
		}

		var terminal, alone bytes.Buffer
		must(t, errors.Join(report.Card(&terminal, card), workbench.WriteHTML(&alone, dir)))
		rest := strings.ReplaceAll(terminal.String(), "`", "")
		for _, words := range want {
			var found bool
			if _, rest, found = strings.Cut(rest, strings.ReplaceAll(words, "`", "")); !found {
				t.Fatalf("%s: the terminal lacks %q:\n%s", record.Name(), words, &terminal)
			}
		}

		const inert = `!document.querySelector("main :is(img, script, em, [href^=javascript])")`
		b.do(chromedp.Navigate(s.base + "/runs/" + record.Name()))
		for _, tab := range tabs {
			if tab != tabs[0] {
				b.press(tab)
			}
			b.until(fmt.Sprintf(`document.title.includes("· %s ·") && document.querySelector(".view").innerText.length > 20 && %s`, tab, inert))
			same(tab, b.rows())
			b.do(chromedp.EmulateViewport(360, 800))
			b.until("document.documentElement.scrollWidth <= 360")
			b.do(chromedp.EmulateViewport(1280, 900))
		}
		cells, err := chromedp.Run(b.ctx, chromedp.Evaluate[[]string](`[...document.querySelector(".markdown tbody").querySelectorAll("td")].map(e => e.textContent).filter(Boolean)`))
		must(t, err)
		same("the report", cells)

		page := filepath.Join(t.TempDir(), "report.html")
		must(t, os.WriteFile(page, alone.Bytes(), 0o644))
		b.do(chromedp.Navigate("file://" + page))
		b.until(inert + ` && getComputedStyle(document.querySelector(".band")).display == "grid" && !document.querySelector("[href]:not([href^='#']), [src]")`)
		same("the page that stands alone", b.rows())
	}

	b.do(chromedp.Navigate(s.base+"/"), chromedp.KeyEvent("/reef"))
	b.until(`document.querySelectorAll(".runs li").length == 1 && location.search.endsWith("reef")`)
	b.press("failed\n    acme/reef")
	b.press("The log")
	b.press("[ERROR]")
	b.see("1 line found")
	b.press("2")
	b.until(`document.querySelector("#here")?.innerText.includes("cannot find symbol")`)
}

func TestALiveRunAndItsWorkspace(t *testing.T) {
	b, c := newBrowser(t), newControl(t)
	s := serve(t, workbench.Config{LogDir: c.logDir, Control: c})
	b.do(chromedp.Navigate(s.link))
	b.press("New set-up")
	b.until(`document.activeElement.name == "locations"`)
	b.do(chromedp.KeyEvent("tide"))
	b.press("Start")
	b.see("compiling the tide")
	b.press("Turns")
	b.press("#1")
	b.until("window.neverReloaded = true")
	c.finish <- struct{}{}
	b.see("ran aground")
	b.until(`window.neverReloaded && document.querySelector("#turn-1").open && !document.body.hasAttribute("data-live")`)

	b.press("sag-tide")
	b.see("Follow-up task")
	b.do(chromedp.SendKeys(chromedp.CSS("textarea"), "refloat it"))
	b.press("Start the task")
	b.press("Cancel the run")
	b.see("it was interrupted")
	b.see("refloat it")

	b.press("sag-tide")
	b.press("Open a terminal")
	b.see(" columns]")
	b.do(chromedp.KeyEvent("é"))
	b.see("é")
	b.do(chromedp.EmulateViewport(400, 800))
	b.until(`/\[4\d columns\]/.test(document.body.innerText.replaceAll("\n", ""))`)
	b.do(chromedp.KeyEvent(kb.Escape, chromedp.KeyModifiers(chromedp.ModifierShift)), chromedp.KeyEvent(kb.Enter))
	b.press("Remove…")
	b.press("Remove the workspace")
	b.see("no engine answers")
}

func TestTheGuardsInABrowser(t *testing.T) {
	b, c := newBrowser(t, "401", "403", "Content Security Policy"), newControl(t)
	s := serve(t, workbench.Config{LogDir: c.logDir, Control: c})
	b.do(chromedp.Navigate(s.url))
	b.see("printed that link")
	b.do(chromedp.Navigate(s.link))
	b.until(`location.search == "" && document.cookie == "" && document.title.startsWith("Runs")`)
	b.until(`(document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})), !window.ran)`)

	// Even a page that knows the key is refused for its origin.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post action="%s/new"><input name=locations value=tide><button>Send</button></form>
			<script>const s = new WebSocket("ws%s/workspaces/sag-tide/socket"); s.onopen = () => document.title = "open"; s.onerror = () => document.title = "refused"</script>`,
			s.base, strings.TrimPrefix(s.base, "http"))
	}))
	t.Cleanup(other.Close)
	b.do(chromedp.Navigate(other.URL))
	b.until(`document.title == "refused"`)
	b.press("Send")
	b.see("no request from another site")
}

func TestWhatAnotherPortReceivesOpensNothing(t *testing.T) {
	b := newBrowser(t, "401")
	for _, prefix := range []string{"", "/ui"} {
		logs := t.TempDir()
		recordtest.Passed(t, logs, "run")
		received := make(chan http.Header, 100)
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			received <- r.Header.Clone()
			fmt.Fprint(w, "<!doctype html>another server")
		}))
		t.Cleanup(other.Close)
		s := serve(t, workbench.Config{LogDir: logs, Prefix: prefix, Pages: []workbench.Page{{
			Name: "links", Title: "Links",
			Body: func(*http.Request) (template.HTML, error) {
				return template.HTML(`<a href="` + other.URL + prefix + `/">Elsewhere</a>`), nil
			},
		}}})
		b.do(chromedp.Navigate(s.link))
		b.press("Links")
		b.press("Elsewhere")
		b.see("another server")
		for _, path := range []string{"/", prefix + "/runs/run", prefix + "/k/"} {
			b.do(chromedp.Navigate(other.URL + path))
		}
		b.until(`document.cookie == "" && localStorage.length == 0`)
		for range len(received) {
			header := <-received
			if header.Get("Cookie") != "" || strings.Contains(header.Get("Referer"), s.url+"/") {
				t.Errorf("the other server received %v", header)
			}
			for _, address := range []string{s.url + prefix + "/", s.base + "/"} {
				request, _ := http.NewRequest(http.MethodGet, address, nil)
				request.Header = header
				response, err := http.DefaultClient.Do(request)
				must(t, err)
				if must(t, response.Body.Close()); response.StatusCode != http.StatusUnauthorized {
					t.Errorf("%v opens %s: status %d", header, address, response.StatusCode)
				}
			}
		}

		// An address without the key, a reload and a download still work in this browser.
		b.do(chromedp.Navigate(s.url + prefix + "/runs/run/tests?q=rises"))
		b.until(`document.title.includes("· Tests ·") && location.search == "?q=rises" && (window.before = true)`)
		b.do(chromedp.Reload())
		b.until(`document.title.includes("· Tests ·") && !window.before`)
		b.press("Report")
		b.until(`(link => link && fetch(link.href).then(r => r.text()).then(text => window.saved = text))(document.querySelector("a[href$='report.md']"))`)
		b.until(`window.saved?.startsWith("# ")`)
	}
}
