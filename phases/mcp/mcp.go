// Package mcp serves the engine's core over the Model Context Protocol, as three tools: open, call
// and finish. A coding agent is then the Actor, and its verdict rests on receipts, not on its word.
// Options add up, which starts a repository's application, and test, which tests a change without setting up again.
// No request takes more than 45 seconds: longer work goes on, and a later request gets its result.
package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sag/sag/internal/brief"
	"github.com/sag/sag/internal/version"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/resultcard"
)

// A Request is the arguments of the tool open.
type Request struct {
	Repository string `json:"repository" jsonschema:"a git URL or a local folder"`
	Ref        string `json:"ref,omitempty" jsonschema:"a branch, tag or commit"`
	Name       string `json:"name,omitempty" jsonschema:"the workspace's name"`
}

// A Finish ends a run, as phases.Run.Finish does, and gives up what it holds.
type Finish func(ctx context.Context, cause error) (resultcard.Card, error)

// An Opener starts a run, whose commands end with ctx.
type Opener func(ctx context.Context, request Request) (*phases.Run, Finish, error)

// Client stands for the agent at the other end where a run is configured by its Actors. It has no move of its own.
type Client struct{}

// Name returns "mcp".
func (Client) Name() string { return "mcp" }

// Next implements phases.Actor.
func (Client) Next(context.Context, *phases.Run, []phases.Result) (phases.Move, error) {
	return phases.Move{}, nil
}

const briefSize = 16000

// server has one run at a time.
type server struct {
	// ctx outlives the requests.
	ctx    context.Context
	opener Opener
	test   Tester
	apps   *apps

	// latest holds the task whose answer has not been given, or nil. A request takes it out while it is served.
	latest chan *task

	// Only tasks use the other fields.
	run    *phases.Run
	finish Finish
	// part is the one that the client was last briefed on.
	part string
	// cause is why the run cannot go on.
	cause error
}

// Serve answers one client until it leaves or ctx ends. A run that is open then is interrupted, and can be resumed.
func Serve(ctx context.Context, in io.ReadCloser, out io.WriteCloser, open Opener, options ...Option) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := &server{ctx: ctx, opener: open, latest: make(chan *task, 1)}
	s.latest <- nil
	protocol := sdk.NewServer(&sdk.Implementation{Name: "sag", Version: version.String()}, nil)
	sdk.AddTool(protocol, &sdk.Tool{
		Name:        "open",
		Description: "Start to build and test a repository in a sandbox. Returns the rules and the tools that call takes.",
	}, func(ctx context.Context, call *sdk.CallToolRequest, request Request) (*sdk.CallToolResult, any, error) {
		return s.handle(ctx, call, follows, func(context.Context) answer { return s.open(request) })
	})
	sdk.AddTool(protocol, &sdk.Tool{
		Name:        "call",
		Description: "Use a tool of the open run. Begin with the tool build, which follows the repository's own CI until a step fails.",
	}, func(ctx context.Context, call *sdk.CallToolRequest, args callArguments) (*sdk.CallToolResult, any, error) {
		return s.handle(ctx, call, args.relation(), func(ctx context.Context) answer { return s.call(ctx, args) })
	})
	sdk.AddTool(protocol, &sdk.Tool{
		Name:        "finish",
		Description: "End the run, and get its result card. The verdict is derived from the receipts of what ran.",
	}, func(ctx context.Context, call *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		return s.handle(ctx, call, interrupts, s.end)
	})
	for _, option := range options {
		option(s)
	}
	if s.test != nil {
		s.addTest(protocol)
	}
	if s.apps != nil {
		s.apps.addTool(protocol)
		defer s.apps.running.Wait()
	}
	err := protocol.Run(ctx, &sdk.IOTransport{Reader: in, Writer: out})
	cancel()
	if t := <-s.latest; t != nil {
		<-t.done
	}
	if s.run != nil {
		_, failed := s.close(context.Canceled)
		err = errors.Join(err, failed)
	}
	return err
}

func (s *server) open(request Request) answer {
	if s.run != nil {
		return answer{err: errors.New("a run is open already: finish it first")}
	}
	run, finish, err := s.opener(s.ctx, request)
	if err != nil {
		return answer{err: err}
	}
	s.run, s.finish, s.cause = run, finish, nil
	state, err := brief.Load(run.Dir())
	if err != nil {
		return answer{err: err}
	}
	s.part = state.Part()
	var text strings.Builder
	fmt.Fprintf(&text, "%s When the run is over, use finish.\n\n# Tools for call\n", brief.Instructions(run.Evidence().Start.Mode))
	for _, spec := range run.Tools() {
		fmt.Fprintf(&text, "- %s: %s Arguments: %s\n", spec.Name, spec.Description, spec.Schema)
	}
	return said(text.String()+"\n"+state.Text(run.Source().FS(), briefSize), true)
}

type callArguments struct {
	Tool      string         `json:"tool" jsonschema:"one of the tools that open listed"`
	Arguments map[string]any `json:"arguments,omitempty"`
}

func (a callArguments) relation() relation {
	switch job := a.Arguments["job"]; {
	case a.Tool == "build" && job == "wait":
		return joins
	case a.Tool == "build" && job == "cancel":
		return interrupts
	}
	return follows
}

var errNoRun = errors.New("no run is open: use open first")

func (s *server) call(ctx context.Context, args callArguments) answer {
	if s.run == nil {
		return answer{err: errNoRun}
	}
	var result phases.Result
	if s.cause == nil {
		arguments, _ := json.Marshal(args.Arguments)
		if args.Arguments == nil {
			arguments = nil
		}
		result, s.cause = s.run.Call(ctx, phases.Call{Actor: Client{}.Name(), Tool: args.Tool, Arguments: string(arguments)})
	}
	switch {
	case s.cause != nil:
		return answer{err: fmt.Errorf("the run cannot go on, so use finish: %w", s.cause)}
	case s.run.Over():
		result.Text += "\n[The run is over. Use finish.]"
	case s.part != "":
		if state, err := brief.Load(s.run.Dir()); err == nil && state.Part() != s.part {
			s.part, result.Text = state.Part(), result.Text+"\n\n"+state.Text(s.run.Source().FS(), briefSize)
		}
	}
	return said(result.Text, result.OK)
}

func (s *server) end(context.Context) answer {
	if s.run == nil {
		return answer{err: errNoRun}
	}
	card, err := s.close(s.cause)
	return answer{structured: card, err: err}
}

func (s *server) close(cause error) (resultcard.Card, error) {
	s.run = nil
	return s.finish(context.WithoutCancel(s.ctx), cause)
}
