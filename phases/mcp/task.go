package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sag/sag/internal/text"
)

const (
	// longestCall is well within the 60 seconds after which the official clients give a request up.
	longestCall   = 45 * time.Second
	progressEvery = 5 * time.Second

	howToWait = `Get its result with call {"tool":"build","arguments":{"job":"wait"}}, or end it with {"job":"cancel"}.`
)

// An answer is what a tool's handler returns.
type answer struct {
	result     *sdk.CallToolResult
	structured any
	err        error
}

func said(text string, ok bool) answer {
	return answer{result: &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: !ok}}
}

// A task is the work of one request, which may outlast it. There is one at a time.
type task struct {
	// key is the same for a request that is repeated.
	key     string
	started time.Time
	cancel  context.CancelFunc
	done    chan struct{}
	answer  answer
}

// A relation says how a request treats a task that is under way.
type relation int

const (
	// follows starts when the task has ended, joins takes its answer, and interrupts stops it first.
	follows relation = iota
	joins
	interrupts
)

// handle answers within longestCall, and reports progress until then. Work that takes longer goes on.
func (s *server) handle(ctx context.Context, request *sdk.CallToolRequest, how relation, work func(context.Context) answer) (*sdk.CallToolResult, any, error) {
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	var t *task
	select {
	case t = <-s.latest:
		defer func() { s.latest <- t }()
	case <-ctx.Done():
		return said("Not run: another call is under way.", false).result, nil, nil
	}
	arguments, _ := json.Marshal(request.Params.Arguments)
	if key := request.Params.Name + string(arguments); t == nil || how != joins && t.key != key {
		if t != nil && how != interrupts && !t.await(ctx, request) {
			return said("Not run: the call before is still running. "+howToWait, false).result, nil, nil
		}
		t = s.start(key, t, work)
	}
	if !t.await(ctx, request) {
		return said(fmt.Sprintf("Still running after %s. %s", text.Duration(time.Since(t.started)), howToWait), true).result, nil, nil
	}
	a := t.answer
	t = nil
	return a.result, a.structured, a.err
}

// start runs work after the task before it, if there is one. What that had to say is not lost.
func (s *server) start(key string, before *task, work func(context.Context) answer) *task {
	ctx, cancel := context.WithCancel(s.ctx)
	t := &task{key: key, started: time.Now(), cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(t.done)
		defer cancel()
		var earlier []sdk.Content
		if before != nil {
			select {
			case <-before.done:
				if result := before.answer.result; result != nil {
					earlier = slices.Concat(said("The call before this one ended with:", true).result.Content, result.Content)
				}
			default:
				before.cancel()
				<-before.done
			}
		}
		if t.answer = work(ctx); t.answer.result != nil {
			t.answer.result.Content = append(t.answer.result.Content, earlier...)
		}
	}()
	return t
}

// await reports whether the task has ended before ctx.
func (t *task) await(ctx context.Context, request *sdk.CallToolRequest) bool {
	for {
		select {
		case <-t.done:
			return true
		case <-ctx.Done():
			return false
		case <-time.After(progressEvery):
		}
		if token := request.Params.GetProgressToken(); token != nil {
			// Progress must grow, also over the two tasks that one request may wait for.
			deadline, _ := ctx.Deadline()
			_ = request.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{
				ProgressToken: token, Progress: (longestCall - time.Until(deadline)).Seconds(), Message: "Running for " + text.Duration(time.Since(t.started)),
			})
		}
	}
}
