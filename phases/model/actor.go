// Package model is the Actor that lets a language model choose the calls. Any llms.Model that
// calls tools will do; packages openai and anthropic have adapters for the providers' APIs.
//
// The model starts from a short brief that is folded from the ledger, and gets a new one at each
// phase and whenever its window is full. Every request is recorded, and nothing that it says moves the verdict.
package model

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/internal/brief"
	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

// Config describes the acting model. Only Model is needed.
type Config struct {
	Model llms.Model
	// Provider and Name say in the record which model it is.
	Provider, Name string
	// Window is the model's context, in tokens (65,536). It is lowered if the provider finds a request
	// too long, or if Ollama has allotted less.
	Window int
	// MaxTokens limits a reply; zero leaves that to the model.
	MaxTokens int
	// Policy says when the advisor tool, if the run has one, is called without the model asking.
	Policy Policy
	// Instructions, if set, replace the system prompt.
	Instructions string
}

// A Policy says when the advisor is consulted unasked.
type Policy string

// The policies. Each also consults when the run makes no progress.
const (
	Adaptive Policy = "adaptive"
	// Problems consults at each new failure.
	Problems Policy = "problems"
	// PhaseEntry consults when the model first moves in a phase.
	PhaseEntry Policy = "phase-entry"
)

const (
	// mostContext is where a conversation is given up even in a larger window, since all of it is paid for at each request.
	mostContext = 60000
	leastWindow = 3000
	// smallWindow is the size below which a conversation holds only a few results.
	smallWindow = 16000
)

// An Actor is a phases.Actor for one run.
type Actor struct {
	config Config
	// part is the one that all the other fields are about.
	part string
	talk *llm.Conversation
	// window is the context that talk has to fit.
	window int
	// phase is the one that talk began in, and sequence the last event that it knows of.
	phase    ledger.Phase
	sequence int64
	// asked has the calls of the last reply, and results what has come of them so far. It is empty
	// while the advisor is consulted unasked.
	asked   []llms.ToolCall
	results []phases.Result
	// advice is what the advisor said unasked, until the model is told.
	advice string
	watch  watch
}

// NewActor returns an Actor that has made no request yet.
func NewActor(config Config) *Actor {
	return &Actor{config: config}
}

// Name returns "model".
func (*Actor) Name() string { return "model" }

// Next implements phases.Actor. It hands back as soon as the failing step has passed. If the provider fails,
// the run ends as an outage and can be resumed.
func (a *Actor) Next(ctx context.Context, run *phases.Run, results []phases.Result) (phases.Move, error) {
	if run.Part() != a.part {
		*a, results = Actor{config: a.config, part: run.Part()}, nil
	}
	if len(a.asked) > 0 {
		a.results = append(a.results, results...)
		if move, more := a.nextCall(); more {
			return move, nil
		}
		results = a.results
	}
	e := run.Evidence()
	before, now := a.watch.obstacle, obstacleOf(e)
	if results == nil && e.Sequence != a.sequence || e.Phase != a.phase {
		a.talk = nil
	}
	a.sequence = e.Sequence
	a.watch.face(now)
	a.answer(results)
	if results != nil && before.passed(now) {
		return phases.Move{}, nil
	}
	for !a.watch.stuck() {
		if trigger := a.watch.trigger(a.config.Policy, e.Phase); trigger != "" && hasAdvisor(run) {
			return phases.Move{Calls: []phases.Call{{Tool: "advisor", Arguments: "{}", Signature: trigger}}}, nil
		}
		reply, err := a.ask(ctx, run)
		if err != nil {
			return phases.Move{}, err
		}
		a.asked, a.results = reply.Calls, nil
		if move, more := a.nextCall(); more {
			return move, nil
		}
		a.talk.Say(a.watch.noCall(reply.Cut))
	}
	next := "Try a stronger model"
	if a.config.Provider == "ollama" && a.window < smallWindow {
		next = fmt.Sprintf("The model had a context of only %d tokens: start Ollama with OLLAMA_CONTEXT_LENGTH=32768", a.window)
	}
	return phases.Move{}, &phases.Stop{
		End: ledger.EndBlocked, Reason: fmt.Sprintf("the model made no progress in %d replies: %s", mostStrikes, a.watch.fault),
		Next: next + ".",
	}
}

// nextCall returns the reply's next call. A build that counted on a repair is passed
// over if that repair failed: it would take minutes to show the same failure again.
func (a *Actor) nextCall() (phases.Move, bool) {
	for i := len(a.results); i < len(a.asked); i++ {
		call := phases.Call{ID: a.asked[i].ID, Tool: a.asked[i].FunctionCall.Name, Arguments: a.asked[i].FunctionCall.Arguments}
		if i == 0 || a.results[i-1].OK || a.asked[i-1].FunctionCall.Name != "project" || call.Tool != "build" {
			return phases.Move{Calls: []phases.Call{call}}, true
		}
		a.results = append(a.results, phases.Refuse("Not run, because the call before it failed."))
	}
	return phases.Move{}, false
}

func hasAdvisor(run *phases.Run) bool {
	return slices.ContainsFunc(run.Tools(), func(spec phases.ToolSpec) bool { return spec.Name == "advisor" })
}

// answer hands the results to the conversation, if it goes on.
func (a *Actor) answer(results []phases.Result) {
	asked := a.asked
	a.asked = nil
	if len(asked) != len(results) {
		if len(asked) == 0 && results[0].OK && a.talk != nil {
			a.advice = results[0].Text
		}
		return
	}
	warning := a.watch.judge(asked, results)
	if a.talk == nil {
		return
	}
	for i, call := range asked {
		text := llm.Clip(results[i].Text, a.room()*llm.BytesPerToken/2/len(asked))
		if i == len(asked)-1 {
			text += warning
		}
		a.talk.Answer(call, text)
	}
}

// room returns how many tokens a request may have.
func (a *Actor) room() int {
	return min(a.window-min(cmp.Or(a.config.MaxTokens, a.window/4), a.window/2), mostContext)
}

func (a *Actor) ask(ctx context.Context, run *phases.Run) (llm.Reply, error) {
	for {
		if err := run.CheckModelBudget(); err != nil {
			return llm.Reply{}, err
		}
		if a.advice != "" && a.talk != nil {
			a.talk.Say(a.advice)
		}
		if a.advice = ""; a.talk == nil || a.talk.Tokens() > a.room() {
			if err := a.begin(ctx, run); err != nil {
				return llm.Reply{}, err
			}
		}
		reply, err := a.talk.Ask(ctx)
		var failure *llms.Error
		if !errors.As(err, &failure) {
			return reply, err
		}
		if smaller := min(a.window*3/4, a.talk.Tokens()); failure.Code == llms.ErrCodeTokenLimit && smaller >= leastWindow {
			a.config.Window, a.talk = smaller, nil
			continue
		}
		next := ", then carry on with `sag resume`."
		if run.Evidence().Start.Mode == ledger.ModeFollowUp {
			next = ", then give the task again."
		}
		return reply, &phases.Stop{End: ledger.EndOutage, Reason: failure.Message, Next: llm.Remedy(failure) + next}
	}
}

// begin starts a conversation from the record.
func (a *Actor) begin(ctx context.Context, run *phases.Run) error {
	state, err := brief.Load(run.Dir())
	if err != nil {
		return err
	}
	var tools []llms.Tool
	for _, spec := range run.Tools() {
		tools = append(tools, llm.Tool(spec.Name, spec.Description, spec.Schema))
	}
	var files fs.FS
	if source := run.Source(); source != nil {
		files = source.FS()
	}
	e, config := run.Evidence(), a.config
	a.window = cmp.Or(llm.Window(ctx, config.Model, config.Window), llm.DefaultWindow)
	client := &llm.Client{
		Model: config.Model, Provider: config.Provider, Name: config.Name, MaxTokens: config.MaxTokens,
		Blobs: run.Blobs(), Record: func(p ledger.Payload) error { return run.Record(p) },
	}
	a.talk, a.phase = client.Begin(cmp.Or(config.Instructions, brief.Instructions(e.Start.Mode)), tools...), e.Phase
	a.talk.Say(state.Text(files, max((a.room()-a.talk.Tokens())*llm.BytesPerToken/2, 1500)))
	return nil
}
