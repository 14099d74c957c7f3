// Package workbench serves recorded and running set-ups as web pages. It reads the same folds as
// the terminal and the report, and computes no result of its own. Its assets are embedded, so it
// needs no network.
//
// A Handler answers only to a browser on this machine that has followed its Link. What it may
// start, stop or open it receives as a Control; without one it only reads.
package workbench

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"html/template"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

//go:embed assets templates
var files embed.FS

// Config says what a Handler shows and may do. Only LogDir is needed.
type Config struct {
	// LogDir is the folder that holds the records. It need not exist yet.
	LogDir  string
	Control Control
	// Prefix is the path that the Handler is mounted at, such as "/sag". The Handler strips it.
	Prefix string
	// Token is the secret in Link. The default is a new random one.
	Token string
	// Hosts lists further values of the Host header that are accepted, from any address, for a
	// Handler behind a proxy. By default only loopback names are, and only from loopback.
	Hosts []string
	// Notice is a sentence that is shown on every page.
	Notice string
	// Pages are further pages, with the same look and guards.
	Pages []Page
	// Workspaces lists the workspaces of a Handler without a Control, which only shows them.
	Workspaces func(context.Context) ([]Workspace, error)
	// JobOf returns the unfinished job that a run belongs to, or nil. The run's page offers to cancel it.
	JobOf func(runID string) (*Job, error)
}

// A Job is work that something other than the Workbench carries out, in one run or several.
type Job struct {
	// Name is what a sentence calls it, such as "job 7".
	Name       string
	Cancelling bool
	Cancel     func() error
}

// A Page is a further entry in the navigation, served at /Name.
type Page struct {
	Name, Title string
	// Body returns the page's content, which is refreshed while it is open. It must be escaped, as html/template's output is.
	// Its links and forms to the Workbench are relative, such as "runs/ID".
	Body func(*http.Request) (template.HTML, error)
	// Post, if not nil, takes a form that is sent to the page, which is then shown with the same query. It may return a Refusal.
	Post func(*http.Request) error
}

// Control is what the Workbench may do besides reading records. Its methods may be called from
// several goroutines. Those that do work return when it is over, and stop when ctx ends.
type Control interface {
	// Workspaces may return some workspaces together with an error about others.
	Workspaces(ctx context.Context) ([]Workspace, error)
	// Run carries out a request, and calls started with the record's folder, which must lie
	// in LogDir, once it has its first event. A verdict other than success is no error.
	Run(ctx context.Context, request Request, started func(recordDir string)) error
	Remove(ctx context.Context, workspace string) error
	// Shell runs an interactive shell in a workspace.
	Shell(ctx context.Context, workspace string, terminal Terminal) error
}

// A Repeater is a Control that can also take up a recorded run. Repeat is otherwise like Run.
type Repeater interface {
	Repeat(ctx context.Context, how Repeat, recordDir string, started func(recordDir string)) error
}

// A Repeat is a way to take up a recorded run.
type Repeat string

// The ways to take up a run.
const (
	// Resume carries on with a run that was cut off, in its own record.
	Resume Repeat = "resume"
	// RunAgain sets the repository up anew, as the run was asked to.
	RunAgain Repeat = "run"
	// TestAgain tests the present sources in a fork of the run's snapshot.
	TestAgain Repeat = "test"
)

// A Workspace is a sandbox that exists.
type Workspace struct {
	Name, Driver string
	Created      time.Time
	// Record is the folder of the record of the run that made it, where that is known.
	Record string
	// Apps has the addresses of its application, while that is running.
	Apps []string
}

// A Request asks for a set-up of the repository at Location, or for a follow-up Task in Workspace.
type Request struct {
	Location, Ref   string
	Coverage        bool
	Workspace, Task string
}

// A Terminal is the browser's end of a shell.
type Terminal struct {
	Input  io.Reader
	Output io.Writer
	Size   Size
	// Resize delivers later sizes.
	Resize <-chan Size
}

// Size is the size of a terminal in characters.
type Size struct {
	Columns int `json:"columns"`
	Rows    int `json:"rows"`
}

// A Handler is the Workbench.
type Handler struct {
	config    Config
	routes    http.Handler
	templates *template.Template
	store     *store
	launches  launches
	// key and cookie admit a browser together. base is the path of the pages, which has the key in it.
	key, cookie, base string

	// life ends with Close; work counts the runs and shells that must end before Close returns.
	life context.Context
	end  context.CancelFunc
	mu   sync.Mutex
	work sync.WaitGroup
}

// New returns a Handler. Close it to stop what was started through it.
func New(config Config) *Handler {
	config.Token = cmp.Or(config.Token, rand.Text())
	config.Prefix = strings.TrimSuffix(config.Prefix, "/")
	if config.Control != nil {
		config.Workspaces = config.Control.Workspaces
	}
	h := &Handler{config: config, templates: parseTemplates(), store: &store{dir: config.LogDir}}
	h.key, h.cookie = derive(config.Token, "key"), derive(config.Token, "cookie")
	h.base = config.Prefix + keyFolder + h.key
	h.life, h.end = context.WithCancel(context.Background())

	mux := http.NewServeMux()
	route := func(pattern string, serve func(http.ResponseWriter, *http.Request) error) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := serve(w, r); err != nil {
				h.fail(w, r, err)
			}
		})
	}
	route("/", func(http.ResponseWriter, *http.Request) error { return notFound("There is no such page.") })
	// A browser asks for this beside an answer in plain text, which names no icon.
	mux.HandleFunc("GET /favicon.ico", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	route("GET /{$}", h.runs)
	route("GET /runs/{id}", h.run)
	route("GET /runs/{id}/{tab}", h.run)
	route("GET /runs/{id}/blobs/{hash}", h.blob)
	route("GET /runs/{id}/download/{name}", h.download)
	route("POST /runs/{id}/cancel", h.cancelRun)
	route("GET /workspaces", h.workspaces)
	route("GET /workspaces/{name}", h.workspacePage("workspace"))
	route("GET /api/runs", h.apiRuns)
	route("GET /api/runs/{id}", h.apiRun(apiCard))
	route("GET /api/runs/{id}/turns", h.apiRun(apiTurns))
	route("GET /api/runs/{id}/tests", h.apiRun(apiTests))
	if config.Control != nil {
		h.restore()
		route("POST /runs/{id}/repeat", h.repeat)
		route("POST /launches/start", h.startPaused)
		route("GET /new", h.form)
		route("POST /new", h.setUp)
		route("GET /launches/{number}", h.launch)
		route("POST /launches/{number}/cancel", h.cancelLaunch)
		route("GET /workspaces/{name}/remove", h.workspacePage("remove"))
		route("GET /workspaces/{name}/terminal", h.workspacePage("terminal"))
		route("POST /workspaces/{name}/remove", h.remove)
		route("POST /workspaces/{name}/task", h.followUp)
		route("GET /workspaces/{name}/socket", h.socket)
	}
	for _, page := range config.Pages {
		route("/"+page.Name, h.extra(page))
	}
	h.routes = mux
	return h
}

// Link returns the address to open, given the server's, such as "http://127.0.0.1:8765".
func (h *Handler) Link(server string) string {
	return server + h.config.Prefix + "/?token=" + template.URLQueryEscaper(h.config.Token)
}

// Close interrupts the runs and shells that were started through the Handler, and waits for them.
// Runs that had not begun are offered again by the next Handler of the same LogDir.
func (h *Handler) Close() {
	h.mu.Lock()
	h.end()
	h.mu.Unlock()
	h.work.Wait()
	for _, one := range h.launches.where(func(launch) bool { return true }) {
		one.ticket.release()
	}
}

// begin registers work that Close must wait for. The caller calls h.work.Done unless it fails.
func (h *Handler) begin() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.life.Err() != nil {
		return Refusal{http.StatusServiceUnavailable, "The Workbench is closing", "Nothing new can be started."}
	}
	h.work.Add(1)
	return nil
}

func (h *Handler) extra(extra Page) func(http.ResponseWriter, *http.Request) error {
	return func(w http.ResponseWriter, r *http.Request) error {
		if r.Method == http.MethodPost && extra.Post != nil {
			if err := extra.Post(r); err != nil {
				return err
			}
			return h.redirect(w, r, (&url.URL{Path: "/" + extra.Name, RawQuery: r.URL.RawQuery}).String())
		}
		body, err := extra.Body(r)
		if err != nil {
			return err
		}
		p := h.page(r, extra.Name, extra.Title)
		p.Live = true
		return h.render(w, http.StatusOK, "extra", struct {
			page
			Body template.HTML
		}{p, body})
	}
}
