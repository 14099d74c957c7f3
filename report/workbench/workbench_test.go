package workbench_test

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/workbench"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is a Workbench on loopback, and a client that has followed its link.
type site struct {
	t testing.TB
	// url is the server's, and base is the address that the link led to, without its last slash.
	url, link, base string
	client          *http.Client
	handler         *workbench.Handler
}

func serve(t testing.TB, config workbench.Config) *site {
	handler := workbench.New(config)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Cleanup(handler.Close)
	jar, _ := cookiejar.New(nil)
	s := &site{t: t, url: server.URL, link: handler.Link(server.URL), client: &http.Client{Jar: jar}, handler: handler}
	response, err := s.client.Get(s.link)
	must(t, err)
	must(t, response.Body.Close())
	s.base = strings.TrimSuffix(response.Request.URL.String(), "/")
	return s
}

// do gets a page or, with a form, posts to it as the Workbench's own page would.
func (s *site) do(path string, form url.Values, header ...string) (*http.Response, string) {
	s.t.Helper()
	request, err := http.NewRequest(http.MethodGet, s.base+path, strings.NewReader(form.Encode()))
	must(s.t, err)
	if form != nil {
		request.Method = http.MethodPost
		header = append([]string{"Origin", s.url, "Content-Type", "application/x-www-form-urlencoded"}, header...)
	}
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := s.client.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response, string(body)
}

// want demands a status, and that the page holds each text, or for one that starts with "!" that it does not.
func (s *site) want(path string, form url.Values, status int, texts ...string) {
	s.t.Helper()
	response, body := s.do(path, form)
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(body, text) == absent {
			s.t.Errorf("%s: holds %q is %v in\n%s", path, text, absent, body)
		}
	}
	if response.StatusCode != status {
		s.t.Errorf("%s: status %d, want %d:\n%s", path, response.StatusCode, status, body)
	}
}

// control stands in for the engine. Its runs write a record, and wait in their one command until
// a value arrives on finish. Its shell echoes, and says what size it has.
type control struct {
	logDir string
	finish chan struct{}

	mu       sync.Mutex
	removed  bool
	requests []workbench.Request
}

func newControl(t *testing.T) *control {
	return &control{logDir: t.TempDir(), finish: make(chan struct{})}
}

func (c *control) Workspaces(context.Context) ([]workbench.Workspace, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.removed {
		return nil, errors.New("no engine answers")
	}
	return []workbench.Workspace{{Name: "sag-tide", Driver: "bubblewrap", Created: time.Unix(0, 0)}}, nil
}

func (c *control) asked() []workbench.Request {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.requests)
}

func (c *control) Remove(context.Context, string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removed = true
	return nil
}

func (c *control) Run(ctx context.Context, request workbench.Request, started func(string)) error {
	c.mu.Lock()
	c.requests = append(c.requests, request)
	c.mu.Unlock()
	if request.Location == "nowhere" {
		return errors.New("nowhere is no repository")
	}
	w, err := ledger.Create(c.logDir)
	if err != nil {
		return err
	}
	defer w.Close()
	output, err := w.Blobs().Create()
	if err != nil {
		return err
	}
	defer output.Discard()
	add := func(payloads ...ledger.Payload) {
		for _, payload := range payloads {
			_, failed := w.Append(payload)
			err = errors.Join(err, failed)
		}
	}
	fmt.Fprintln(output, "compiling the tide")
	start := &ledger.RunStarted{Format: 1, Mode: ledger.ModeProject, Workspace: "sag-tide", Repository: ledger.Repository{Name: request.Location}}
	if request.Task != "" {
		start.Mode, start.Goal, start.Parent = ledger.ModeFollowUp, request.Task, "earlier"
	}
	add(start, &ledger.PhaseEntered{Phase: ledger.PhaseBuild}, &ledger.ToolCall{Turn: 1, Tool: "build", Summary: "make"},
		&ledger.CommandStarted{Command: "make", Live: output.Live()})
	started(w.Dir())
	select {
	case <-ctx.Done():
		add(&ledger.RunEnded{End: ledger.EndInterrupted, Reason: "it was interrupted"})
	case <-c.finish:
		add(&ledger.ToolResult{Turn: 1, Summary: "ran aground"}, &ledger.RunEnded{End: ledger.EndBlocked}, &ledger.Seal{})
	}
	return err
}

func (c *control) Shell(ctx context.Context, _ string, terminal workbench.Terminal) error {
	go func() {
		for size := terminal.Size; ctx.Err() == nil; {
			fmt.Fprintf(terminal.Output, "[%d columns]", size.Columns)
			select {
			case size = <-terminal.Resize:
			case <-ctx.Done():
			}
		}
	}()
	_, err := io.Copy(terminal.Output, terminal.Input)
	return err
}

func Example() {
	handler := workbench.New(workbench.Config{LogDir: "logs", Prefix: "/sag", Token: "keep-this-secret"})
	defer handler.Close()
	mux := http.NewServeMux()
	mux.Handle("/sag/", handler)
	fmt.Println(handler.Link("http://127.0.0.1:8765"))
	// Output: http://127.0.0.1:8765/sag/?token=keep-this-secret
}

func TestGuards(t *testing.T) {
	c := newControl(t)
	s := serve(t, workbench.Config{LogDir: c.logDir, Control: c})
	start, socket := url.Values{"locations": {"tide"}}, "/workspaces/sag-tide/socket"
	for name, try := range map[string]struct {
		path   string
		form   url.Values
		header []string
	}{
		"another name for this address": {strings.TrimPrefix(s.link, s.url), nil, []string{"Host", "example.com"}},
		"a name that starts like ours":  {"/", nil, []string{"Host", "127.0.0.1.example.com"}},
		"a form of another site":        {"/new", start, []string{"Origin", "http://example.com"}},
		"a form of another port":        {"/new", start, []string{"Origin", "http://127.0.0.1:1"}},
		"a form without an origin":      {"/new", start, []string{"Origin", ""}},
		"a socket of another site":      {socket, nil, []string{"Origin", "http://example.com", "Upgrade", "websocket"}},
		"a socket without an origin":    {socket, nil, []string{"Upgrade", "websocket"}},
	} {
		if response, _ := s.do(try.path, try.form, try.header...); response.StatusCode != http.StatusForbidden {
			t.Errorf("%s: status %d", name, response.StatusCode)
		}
	}

	pages, err := url.Parse(s.base + "/")
	must(t, err)
	cookie := s.client.Jar.Cookies(pages)[0]
	s.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	// Neither the key nor the cookie is enough alone, or stands for the token.
	for base, cookie := range map[string]string{s.base: "", s.url: cookie.String(), s.url + "/k/wrong": cookie.String(), s.url + "/k/": cookie.String()} {
		s.base = base
		for _, path := range []string{"/", "/?token=", "/?token=wrong", "/?token=" + strings.TrimPrefix(cookie, "sag="), "/runs/x/logs", socket} {
			if response, body := s.do(path, nil, "Cookie", cookie); response.StatusCode != http.StatusUnauthorized || !strings.Contains(body, "printed that link") || strings.Contains(body, pages.Path) {
				t.Errorf("%s%s: status %d\n%s", base, path, response.StatusCode, body)
			}
		}
		if response, _ := s.do("/new", start, "Cookie", cookie); response.StatusCode != http.StatusUnauthorized {
			t.Errorf("a form to %s: status %d", base, response.StatusCode)
		}
	}
	s.base = s.url
	s.want("/assets/%2e%2e/templates/run.html", nil, http.StatusBadRequest)
	response, _ := s.do("//example.com"+strings.TrimPrefix(s.link, s.url), nil)
	if cookie := response.Cookies()[0]; !cookie.HttpOnly || response.Header.Get("Location") != pages.Path+"example.com/" {
		t.Errorf("the link gives %v", response.Header)
	}
	if len(c.requests) > 0 {
		t.Errorf("a refused request started %v", c.requests)
	}

	elsewhere := httptest.NewRecorder()
	workbench.New(workbench.Config{Token: "t"}).ServeHTTP(elsewhere, httptest.NewRequest(http.MethodGet, "http://localhost/?token=t", nil))
	if elsewhere.Code != http.StatusForbidden {
		t.Errorf("a request from another machine got status %d", elsewhere.Code)
	}
}

func TestADamagedRecordDoesNotBreakTheList(t *testing.T) {
	logs := t.TempDir()
	s := serve(t, workbench.Config{LogDir: logs})
	s.want("/", nil, http.StatusOK, "No run has been recorded")
	recordtest.Passed(t, logs, "good")
	path := filepath.Join(recordtest.Broken(t, logs, "bad"), ledger.FileName)
	s.want("/?q=REEF+failed", nil, http.StatusOK, "acme/reef", "!acme/tide")
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(content), `"exit":1`, `"exit": 0`, 1)), 0o644))
	s.want("/", nil, http.StatusOK, "acme/tide", "damaged", "hash chain")
	s.want("/?state=success", nil, http.StatusOK, "acme/tide", "!acme/reef")
	s.want("/runs/bad", nil, http.StatusUnprocessableEntity, "damaged", "line ")
	s.want("/runs/good/nothing", nil, http.StatusNotFound)
	s.want("/runs/..%2F"+filepath.Base(logs)+"%2Fgood", nil, http.StatusNotFound)
	s.want("/new", nil, http.StatusNotFound)
}

func TestARunWithoutItsFirstEventIsNotDamaged(t *testing.T) {
	logs := t.TempDir()
	w, err := ledger.Create(logs)
	must(t, err)
	defer w.Close()
	s := serve(t, workbench.Config{LogDir: logs})
	s.want("/runs/"+filepath.Base(w.Dir()), nil, http.StatusOK, "making its workspace", "data-live", "!damaged")
}

func TestLostAndLinkedBlobs(t *testing.T) {
	logs, outside := t.TempDir(), filepath.Join(t.TempDir(), "outside")
	blobs, _ := filepath.Glob(filepath.Join(recordtest.Passed(t, logs, "run"), "blobs", "*"))
	must(t, os.WriteFile(outside, []byte("of the user's\n"), 0o644))
	s := serve(t, workbench.Config{LogDir: logs})
	s.want("/runs/run/evidence?verify=1", nil, http.StatusOK, "match their hashes")
	for _, blob := range blobs {
		s.want("/runs/run/blobs/"+filepath.Base(blob), nil, http.StatusOK)
		must(t, errors.Join(os.Remove(blob), os.Symlink(outside, blob)))
		s.want("/runs/run/blobs/"+filepath.Base(blob), nil, http.StatusNotFound)
	}
	s.want("/runs/run/logs", nil, http.StatusOK, "cannot be read", "!of the user")
	s.want("/runs/run/tests", nil, http.StatusOK, "cannot be read")
	s.want("/runs/run/evidence?verify=1", nil, http.StatusOK, "changed or damaged", "!match their hashes")
}

func TestFilteringTests(t *testing.T) {
	logs := t.TempDir()
	recordtest.Marked(t, logs, "run")
	s := serve(t, workbench.Config{LogDir: logs})
	if _, body := s.do("/runs/run/tests", nil); strings.Index(body, "PageTest.java:7") > strings.Index(body, "rises") {
		t.Error("the failure is not listed first")
	}
	s.want("/runs/run/tests?status=skipped", nil, http.StatusOK, "waits", "!rises")
	s.want("/runs/run/tests?module=core&page=99", nil, http.StatusOK, "rises", "!PageTest")
	s.want("/runs/run/tests?q=pagetest.JAVA", nil, http.StatusOK, "PageTest", "!rises")
}

func TestSeveralSetUpsQueue(t *testing.T) {
	c := newControl(t)
	s := serve(t, workbench.Config{LogDir: c.logDir, Control: c})
	until := func(path, text string, count int) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			if _, body := s.do(path, nil); strings.Count(body, text) == count {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%s never held %q %d times:\n%s", path, text, count, body)
			}
		}
	}
	s.want("/new", url.Values{"locations": {" \r\n"}, "ref": {"v1"}}, http.StatusBadRequest, "one a line", `value="v1"`)
	s.want("/new", url.Values{"locations": {"nowhere"}}, http.StatusOK)
	until("/launches/1", "nowhere is no repository", 1)
	s.want("/launches/1/cancel", url.Values{}, http.StatusOK, "!nowhere")

	s.want("/new", url.Values{"locations": {"a\r\n\r\nb\r\nc\r\nd\r\n"}}, http.StatusOK)
	s.want("/new", url.Values{"locations": {"a\r\nd"}}, http.StatusOK)
	until("/", `live">running<`, 3)
	until("/", `live">queued<`, 1)
	until("/", "<small>sag-tide</small>", 3)
	s.want("/workspaces/sag-tide/remove", url.Values{"confirm": {"sag-tide"}}, http.StatusConflict)
	for range 4 {
		c.finish <- struct{}{}
	}
	until("/", `bad">failed<`, 4)
	s.want("/workspaces/sag-tide/remove", url.Values{}, http.StatusOK, "Remove sag-tide?")
	s.want("/workspaces/sag-tide/remove", url.Values{"confirm": {"sag-tide"}}, http.StatusOK, "no engine answers")
}

func TestAFurtherPageUnderAPrefix(t *testing.T) {
	s := serve(t, workbench.Config{LogDir: t.TempDir(), Prefix: "/sag/", Pages: []workbench.Page{{
		Name: "inbox", Title: "Inbox",
		Body: func(*http.Request) (template.HTML, error) { return "<p>Nothing waits.</p>", nil },
		Post: func(r *http.Request) error {
			if r.FormValue("job") == "8" {
				return workbench.Refusal{Status: http.StatusConflict, Heading: "Not merged", Text: "it was closed"}
			}
			return errors.New("cannot approve " + r.FormValue("job"))
		},
	}}})
	base := strings.TrimPrefix(s.base, s.url)
	s.want("/", nil, http.StatusOK, `href="/sag/k/`, `href="`+base+`/inbox"`, `href="`+base+`/assets/workbench.css"`)
	s.want("/inbox", nil, http.StatusOK, "<p>Nothing waits.</p>")
	s.want("/inbox", url.Values{"job": {"<7>"}}, http.StatusInternalServerError, "cannot approve &lt;7&gt;")
	s.want("/inbox", url.Values{"job": {"8"}}, http.StatusConflict, "Not merged", "it was closed", "Back to Inbox")
	s.base = s.url
	s.want("/sag/inbox", nil, http.StatusUnauthorized)
	s.want("/sag"+strings.TrimPrefix(s.link, s.url+"/sag/"), nil, http.StatusOK, "No run has been recorded")
}
