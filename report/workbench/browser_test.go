package workbench_test

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/internal/browsertest"
	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/report"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/report/workbench"
	"github.com/sag/sag/report/workbench/demo"
	"github.com/sag/sag/resultcard"
)

var tabs = []string{"Overview", "Turns", "Tests", "Build", "Official CI", "Evidence", "Logs", "Report"}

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
	b, logs := browsertest.New(t), t.TempDir()
	must(t, os.CopyFS(logs, demo.Records()))
	recordtest.Broken(t, logs, "broken")
	recordtest.Marked(t, logs, "marked")
	s := serve(t, workbench.Config{LogDir: logs})
	b.Open(s.link)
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
		b.Open(s.base + "/runs/" + record.Name())
		for _, tab := range tabs {
			if tab != tabs[0] {
				b.Press(tab)
			}
			b.Until(fmt.Sprintf(`document.title.includes("· %s ·") && document.querySelector(".view").innerText.length > 20 && %s`, tab, inert))
			b.Until(`!/\bcells?\b|deciding|set aside|signer unchecked|handed in|nothing further/.test(document.body.textContent)`)
			same(tab, b.Texts(".band > div > *"))
			b.Do(chromedp.EmulateViewport(360, 800))
			b.Until("document.documentElement.scrollWidth <= 360")
			b.Do(chromedp.EmulateViewport(1280, 900))
		}
		same("the report", b.Texts(".markdown > table:first-of-type td:not(:empty)"))

		page := filepath.Join(t.TempDir(), "report.html")
		must(t, os.WriteFile(page, alone.Bytes(), 0o644))
		b.Open("file://" + page)
		b.Until(inert + ` && getComputedStyle(document.querySelector(".band")).display == "grid" && !document.querySelector("[href]:not([href^='#']), [src]")`)
		same("the page that stands alone", b.Texts(".band > div > *"))
	}
}

func TestALiveRunAndItsWorkspace(t *testing.T) {
	b, c := browsertest.New(t), newControl(t)
	s := serve(t, workbench.Config{LogDir: c.logDir, Control: c})
	b.Open(s.link)
	b.Press("New set-up")
	b.Until(`document.activeElement.name == "locations"`)
	b.Do(chromedp.KeyEvent("tide"))
	// The form arrives twice, as after a double click.
	s.want("/new", url.Values{"locations": {"tide"}}, http.StatusOK)
	b.Press("Start")
	b.See("compiling the tide")
	b.Press("Turns")
	b.Press("#1")
	b.Until("window.neverReloaded = true")
	c.finish <- struct{}{}
	b.See("ran aground")
	b.Until(`window.neverReloaded && document.querySelector("#turn-1").open && !document.body.hasAttribute("data-live")`)

	if asked := c.asked(); len(asked) != 1 {
		t.Errorf("a double click started %v", asked)
	}

	b.Press("sag-tide")
	b.See("Follow-up task")
	b.Do(chromedp.SendKeys(chromedp.CSS("textarea"), "refloat it"))
	b.Press("Start the task")
	b.Press("Cancel the run")
	b.See("it was interrupted")
	b.See("refloat it")

	b.Press("sag-tide")
	b.Press("Open a terminal")
	b.See(" columns]")
	b.Do(chromedp.KeyEvent("é"))
	b.See("é")
	b.Do(chromedp.EmulateViewport(400, 800))
	b.Until(`/\[4\d columns\]/.test(document.body.innerText.replaceAll("\n", ""))`)
	b.Do(chromedp.KeyEvent(kb.Escape, chromedp.KeyModifiers(chromedp.ModifierShift)), chromedp.KeyEvent(kb.Enter))
	b.Press("Remove…")
	b.Press("Remove the workspace")
	b.See("no engine answers")
}

func TestTheGuardsInABrowser(t *testing.T) {
	b, c := browsertest.New(t, "401", "403", "Content Security Policy"), newControl(t)
	s := serve(t, workbench.Config{LogDir: c.logDir, Control: c})
	b.Open(s.url + "/workspaces?q=tide")
	b.See("printed that link")
	b.Open(s.link)
	b.Until(`location.pathname.endsWith("/workspaces") && location.search == "?q=tide" && document.title.startsWith("Workspaces")`)
	b.Open(s.link)
	b.Until(`location.search == "" && document.cookie == "" && document.title.startsWith("Runs")`)
	b.Until(`(document.body.append(Object.assign(document.createElement("script"), {text: "window.ran = true"})), !window.ran)`)

	// Even a page that knows the key is refused for its origin.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post action="%s/new"><input name=locations value=tide><button>Send</button></form>
			<script>const s = new WebSocket("ws%s/workspaces/sag-tide/socket"); s.onopen = () => document.title = "open"; s.onerror = () => document.title = "refused"</script>`,
			s.base, strings.TrimPrefix(s.base, "http"))
	}))
	t.Cleanup(other.Close)
	b.Open(other.URL)
	b.Until(`document.title == "refused"`)
	b.Press("Send")
	b.See("no request from another site")
}

func TestWhatAnotherPortReceivesOpensNothing(t *testing.T) {
	b := browsertest.New(t, "401")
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
		b.Open(s.link)
		b.Press("Links")
		b.Press("Elsewhere")
		b.See("another server")
		for _, path := range []string{"/", prefix + "/runs/run", prefix + "/k/"} {
			b.Open(other.URL + path)
		}
		b.Until(`document.cookie == "" && localStorage.length == 0`)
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
		b.Open(s.url + prefix + "/runs/run/tests?q=rises")
		b.Until(`document.title.includes("· Tests ·") && location.search == "?q=rises" && (window.before = true)`)
		b.Do(chromedp.Reload())
		b.Until(`document.title.includes("· Tests ·") && !window.before`)
		b.Press("Report")
		b.Until(`(link => link && fetch(link.href).then(r => r.text()).then(text => window.saved = text))(document.querySelector("a[href$='report.md']"))`)
		b.Until(`window.saved?.startsWith("# ")`)
	}
}
