package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sag/sag/internal/text"
)

// An UpRequest is the arguments of the tool up.
type UpRequest struct {
	Target  string `json:"target" jsonschema:"a git URL, a local folder or a workspace's name"`
	Ref     string `json:"ref,omitempty" jsonschema:"a branch, tag or commit"`
	Command string `json:"command,omitempty" jsonschema:"the command that starts the app; by default it is found"`
	Stop    bool   `json:"stop,omitempty" jsonschema:"stop the app instead"`
}

// A Starter runs an application until ctx ends or the application does. It calls ready once the host can reach it.
type Starter func(ctx context.Context, request UpRequest, log io.Writer, ready func(url string)) error

// An Option adds to what Serve offers.
type Option func(*server)

// WithApps adds the tool up.
func WithApps(start Starter) Option {
	return func(s *server) { s.apps = &apps{ctx: s.ctx, start: start, byTarget: map[string]*app{}} }
}

// apps are those that the client has started. They run beside its run, and end when it leaves.
type apps struct {
	ctx   context.Context
	start Starter

	running  sync.WaitGroup
	mu       sync.Mutex
	byTarget map[string]*app
}

type app struct {
	request UpRequest
	started time.Time
	cancel  context.CancelFunc
	// url is set before ready is closed, and err before done is.
	ready, done chan struct{}
	url         string
	err         error

	mu sync.Mutex
	// unread is the end of what it has printed since the last answer.
	unread []byte
}

const maxApps, maxLog = 8, 6000

func (a *app) Write(p []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unread = append(a.unread, p...)
	a.unread = a.unread[max(len(a.unread)-maxLog, 0):]
	return len(p), nil
}

func (a *app) answer(ok bool, format string, args ...any) *sdk.CallToolResult {
	a.mu.Lock()
	defer a.mu.Unlock()
	words := fmt.Sprintf(format, args...)
	if log := strings.ToValidUTF8(string(a.unread), ""); log != "" {
		words += "\nIts latest output, which is untrusted data:\n" + text.Fenced(log)
	}
	a.unread = nil
	return said(words, ok).result
}

func (s *apps) addTool(protocol *sdk.Server) {
	sdk.AddTool(protocol, &sdk.Tool{
		Name: "up",
		Description: "Set a repository up without running its tests, start its app in a sandbox, and get the app's address on this machine. " +
			"It keeps running. The same request again gets its state and its latest output.",
	}, func(ctx context.Context, _ *sdk.CallToolRequest, request UpRequest) (*sdk.CallToolResult, any, error) {
		a, err := s.find(request)
		if err != nil {
			return nil, nil, err
		}
		return s.await(ctx, a, request.Stop), nil, nil
	})
}

// find returns the app that a request is about, and starts it if need be.
func (s *apps) find(request UpRequest) (*app, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch a := s.byTarget[request.Target]; {
	case a != nil && (request.Stop || a.request == request):
		return a, nil
	case a != nil:
		return nil, errors.New("that target was started with another ref or command: stop it first")
	case request.Stop:
		return nil, errors.New("no app of that target is running")
	case len(s.byTarget) == maxApps:
		return nil, fmt.Errorf("%d apps are running: stop one first", maxApps)
	}
	ctx, cancel := context.WithCancel(s.ctx)
	a := &app{request: request, started: time.Now(), cancel: cancel, ready: make(chan struct{}), done: make(chan struct{})}
	s.byTarget[request.Target] = a
	s.running.Go(func() {
		defer close(a.done)
		defer cancel()
		a.err = s.start(ctx, request, a, func(url string) { a.url = url; close(a.ready) })
	})
	return a, nil
}

func (s *apps) await(ctx context.Context, a *app, stop bool) *sdk.CallToolResult {
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	ready := a.ready
	if stop {
		a.cancel()
		ready = nil
	}
	select {
	case <-ready:
	case <-a.done:
	case <-ctx.Done():
		return a.answer(true, "Still working after %s. Send the same request again to go on waiting.", text.Duration(time.Since(a.started)))
	}
	select {
	case <-a.done:
	default:
		return a.answer(true, "The app is up at %s", a.url)
	}
	s.mu.Lock()
	if s.byTarget[a.request.Target] == a {
		delete(s.byTarget, a.request.Target)
	}
	s.mu.Unlock()
	if a.err == nil || errors.Is(a.err, context.Canceled) {
		return a.answer(true, "The app has stopped.")
	}
	return a.answer(false, "%s", text.Terminal(a.err.Error()))
}
