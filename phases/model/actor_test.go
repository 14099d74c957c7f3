package model_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/advisor"
	"github.com/sag/sag/internal/brief"
	"github.com/sag/sag/internal/llm"
	"github.com/sag/sag/internal/providertest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/model"
	"github.com/sag/sag/phases/model/modeltest"
	"github.com/sag/sag/phases/model/openai"
	"github.com/sag/sag/phases/tools"
	"github.com/sag/sag/sandbox"
)

// nowhere is a source and a workspace for runs whose tools need neither.
type nowhere struct{}

func (nowhere) Repository() ledger.Repository                      { return ledger.Repository{Name: "gauge"} }
func (nowhere) FS() fs.FS                                          { return fstest.MapFS{"setup.py": {}} }
func (nowhere) WriteTar(context.Context, io.Writer) error          { return nil }
func (nowhere) Notes() []string                                    { return nil }
func (nowhere) Info() sandbox.Info                                 { return sandbox.Info{} }
func (nowhere) Exec(context.Context, sandbox.Command) (int, error) { return 0, nil }
func (nowhere) Close() error                                       { return nil }

type echoArguments struct {
	Text  string `json:"text"`
	Times int    `json:"times,omitempty"`
}

var echo = phases.TypedTool[echoArguments]{
	Name: "echo",
	Do: func(_ context.Context, _ *phases.Run, _ phases.Call, args echoArguments) (phases.Result, error) {
		return phases.Result{OK: true, Summary: "echoed", Text: strings.Repeat(args.Text, max(args.Times, 1))}, nil
	},
}

// drive lets the Actors work in a run that has echo and phase, and returns its end and its events.
func drive(config phases.Config, actors ...phases.Actor) (end ledger.RunEnded, events []ledger.Payload) {
	dir, _ := os.MkdirTemp("", "model")
	defer os.RemoveAll(dir)
	config.Record, _ = ledger.Create(dir)
	defer config.Record.Close()
	config.Source, config.Workspace, config.Tools = nowhere{}, nowhere{}, append(config.Tools, echo, tools.Phase())
	config.Observer = func(e ledger.Event) { events = append(events, e.Payload) }
	run, err := phases.Open(context.Background(), config)
	if err == nil {
		err = phases.Drive(context.Background(), run, actors...)
	}
	if err != nil {
		end = phases.Ending(err)
	}
	return end, events
}

func ExampleNewActor() {
	scripted := modeltest.NewModel(modeltest.Call("echo", `{"text":"hello"}`), modeltest.Reply{Err: llms.NewError(llms.ErrCodeQuotaExceeded, "", "no credit")})
	end, _ := drive(phases.Config{}, model.NewActor(model.Config{Model: scripted}))
	fmt.Println(end.End, "-", end.Reason, "-", end.Next)
	// Output: outage - no credit - Add credit or raise the limit, then carry on with `sag resume`.
}

func say(text string) modeltest.Reply {
	return modeltest.Call("echo", fmt.Sprintf(`{"text":%q}`, text))
}

var giveUp = modeltest.Call("phase", `{"action":"blocked"}`)

func last(m *modeltest.Model) string { return m.Requests()[len(m.Requests())-1].Text() }

func TestPromptAndToolsFitInTwoThousandTokens(t *testing.T) {
	for _, mode := range []ledger.Mode{ledger.ModeProject, ledger.ModeFollowUp} {
		var described []llms.Tool
		for _, tool := range append(tools.All(), tools.Advisor(advisor.Advisor{}, 1)) {
			described = append(described, llm.Tool(tool.Spec().Name, tool.Spec().Description, tool.Spec().Schema))
		}
		// Three bytes a token overcounts; docs/models.md has a tokenizer's figure.
		if tokens := new(llm.Client).Begin(brief.Instructions(mode), described...).Tokens(); tokens > 2000 {
			t.Errorf("%s: about %d tokens", mode, tokens)
		}
	}
}

func TestUselessRepliesAreWarnedOfThenEnded(t *testing.T) {
	cut := say("half")
	cut.Cut = true
	for name, test := range map[string]struct {
		loop            []modeltest.Reply
		requests        int
		warning, reason string
	}{
		"prose":        {[]modeltest.Reply{modeltest.Say("All done, it is a success.")}, 4, "Prose does nothing", "without calling a tool"},
		"nothing":      {[]modeltest.Reply{{}}, 4, "Prose does nothing", "without calling a tool"},
		"cut off":      {[]modeltest.Reply{cut}, 4, "nothing of it ran", "limit on tokens"},
		"broken JSON":  {[]modeltest.Reply{modeltest.Call("echo", `{"text":`)}, 4, "arguments of echo", "refused"},
		"wrong type":   {[]modeltest.Reply{modeltest.Call("echo", `{"text":1}`)}, 4, "text", "refused"},
		"unknown tool": {[]modeltest.Reply{modeltest.Call("sudo", `{}`)}, 4, "The tools are echo, phase", "refused"},
		"false claims": {[]modeltest.Reply{modeltest.Call("phase", `{"action":"done"}`)}, 4, "has not been copied", "refused"},
		"a repeat":     {[]modeltest.Reply{say("a"), modeltest.Call("echo", `{ "text": "a" }`)}, 5, "No progress", "repeated"},
		"a cycle":      {[]modeltest.Reply{say("a"), say("b")}, 7, "ends after 1 more", "repeated"},
	} {
		t.Run(name, func(t *testing.T) {
			m := modeltest.NewModel(slices.Repeat(test.loop, 20)...)
			end, _ := drive(phases.Config{}, model.NewActor(model.Config{Model: m}))
			if end.End != ledger.EndBlocked || !strings.Contains(end.Reason, test.reason) || len(m.Requests()) != test.requests || !strings.Contains(last(m), test.warning) {
				t.Errorf("ended as %+v after %d requests, the last:\n%s", end, len(m.Requests()), last(m))
			}
		})
	}
}

func TestTryingAgainAfterSomethingNewIsNoRepeat(t *testing.T) {
	m := modeltest.NewModel(say("build"), say("fix 1"), say("build"), say("fix 2"), say("build"), giveUp)
	if drive(phases.Config{}, model.NewActor(model.Config{Model: m})); len(m.Requests()) != 6 || strings.Contains(last(m), "No progress") {
		t.Error(last(m))
	}
}

func TestABuildIsPassedOverWhenTheRepairBeforeItFailed(t *testing.T) {
	project, build := echo, echo
	project.Name, build.Name = "project", "build"
	m := modeltest.NewModel(modeltest.Call("project", `{}`).And("build", `{"text":"wasted"}`).And("echo", `{"text":"other"}`), giveUp)
	drive(phases.Config{Tools: []phases.Tool{project, build}}, model.NewActor(model.Config{Model: m}))
	if text := last(m); strings.Contains(text, "wasted") || !strings.Contains(text, "Not run") || !strings.Contains(text, "other") {
		t.Error(text)
	}
}

func TestBudgetsEndTheRun(t *testing.T) {
	for _, budgets := range []phases.Budgets{{Iterations: 2}, {Tokens: 150}} {
		replies := []modeltest.Reply{say("a"), say("b"), say("c")}
		for i := range replies {
			replies[i].Usage = &ledger.Usage{In: 90, Out: 10}
		}
		m := modeltest.NewModel(replies...)
		if end, _ := drive(phases.Config{Budgets: budgets}, model.NewActor(model.Config{Model: m})); end.End != ledger.EndBudget || len(m.Requests()) != 2 {
			t.Errorf("%+v: ended as %+v after %d requests", budgets, end, len(m.Requests()))
		}
	}
}

func TestContextStaysInTheWindowAndRemembersWhatWasTried(t *testing.T) {
	var replies []modeltest.Reply
	for i := range 12 {
		replies = append(replies, modeltest.Call("echo", fmt.Sprintf(`{"text":"word%d ","times":9000}`, i)))
	}
	m := modeltest.NewModel(append(replies, giveUp)...)
	drive(phases.Config{}, model.NewActor(model.Config{Model: m, Window: 6000}))
	for i, request := range m.Requests() {
		if text := request.Text(); len(text) > 4500*3 || i > 0 && !strings.Contains(text, fmt.Sprintf("word%d word%[1]d", i-1)) {
			t.Errorf("request %d has %d bytes, or lacks the last result", i, len(text))
		}
	}
	if len(m.Requests()) != 13 || !strings.Contains(last(m), "word5") {
		t.Errorf("after %d requests:\n%s", len(m.Requests()), last(m))
	}
}

func TestAFullContextIsRebuiltSmallerUntilThatIsNoUse(t *testing.T) {
	full := modeltest.Reply{Err: llms.NewError(llms.ErrCodeTokenLimit, "", "too long")}
	m := modeltest.NewModel(modeltest.Call("echo", `{"text":"word ","times":9000}`), full, full)
	end, _ := drive(phases.Config{}, model.NewActor(model.Config{Model: m}))
	if requests := m.Requests(); len(requests) != 3 || len(last(m)) > len(requests[1].Text())/2 || end.End != ledger.EndOutage || !strings.Contains(end.Next, "window") {
		t.Errorf("ended as %+v after %d requests", end, len(requests))
	}
}

func TestAdvisorIsConsultedByPolicyAndUpToItsCap(t *testing.T) {
	ask := modeltest.Call("advisor", `{"question":"why?"}`)
	for name, test := range map[string]struct {
		policy   model.Policy
		replies  []modeltest.Reply
		triggers []string
	}{
		"asked":       {model.Adaptive, []modeltest.Reply{say("a"), ask, say("b"), ask, say("c"), ask, giveUp}, []string{"asked", "asked"}},
		"no progress": {model.Adaptive, []modeltest.Reply{say("a"), say("a"), say("a"), say("a"), giveUp}, []string{"no progress"}},
		"prose":       {model.Adaptive, []modeltest.Reply{modeltest.Say("Hm."), modeltest.Say("Hm."), giveUp}, []string{"no progress"}},
		"phase entry": {model.PhaseEntry, []modeltest.Reply{say("a"), say("b"), giveUp}, []string{"phase entry"}},
	} {
		t.Run(name, func(t *testing.T) {
			m, second := modeltest.NewModel(test.replies...), modeltest.NewModel(slices.Repeat([]modeltest.Reply{modeltest.Say("Try Java 21.")}, 5)...)
			_, events := drive(phases.Config{Tools: []phases.Tool{tools.Advisor(advisor.Advisor{Model: second}, 2)}}, model.NewActor(model.Config{Model: m, Policy: test.policy}))
			var triggers []string
			for _, event := range events {
				if advice, ok := event.(*ledger.Advice); ok {
					triggers = append(triggers, advice.Trigger)
				}
			}
			if !slices.Equal(triggers, test.triggers) || !strings.Contains(last(m), "Try Java 21.") || !strings.Contains(last(second), "Repository gauge") {
				t.Errorf("triggers %q; the model's last request:\n%s", triggers, last(m))
			}
		})
	}
}

func TestTheRunGoesOnWithoutAdviceAndAfterAnotherActor(t *testing.T) {
	first := &modeltest.Actor{Calls: []phases.Call{{Tool: "echo", Arguments: `{"text":"before"}`}}}
	m := modeltest.NewModel(modeltest.Call("advisor", ""), giveUp)
	drive(phases.Config{Tools: []phases.Tool{tools.Advisor(advisor.Advisor{Model: modeltest.NewModel()}, 2)}}, first, model.NewActor(model.Config{Model: m}))
	if text := last(m); first.Results[0].Text != "before" || !strings.Contains(text, "before") || !strings.Contains(text, "The advisor failed") {
		t.Error(text)
	}
}

func TestFailedConsultationsCountAgainstTheCap(t *testing.T) {
	ask, second := modeltest.Call("advisor", ""), modeltest.NewModel(make([]modeltest.Reply, 4)...)
	m := modeltest.NewModel(ask, say("a"), ask, say("b"), ask, giveUp)
	drive(phases.Config{Tools: []phases.Tool{tools.Advisor(advisor.Advisor{Model: second}, 2)}}, model.NewActor(model.Config{Model: m}))
	if len(second.Requests()) != 2 {
		t.Errorf("the advisor got %d requests", len(second.Requests()))
	}
}

func TestTheAdvisorHasRoomToReason(t *testing.T) {
	server := providertest.New(t, providertest.Turn{Text: "Try Java 21."})
	server.Reasoning = 20000
	second, _ := openai.New(openai.Config{BaseURL: server.URL + "/v1", Key: providertest.Key, Model: providertest.Model})
	if advice, err := (advisor.Advisor{Model: second}).Consult(t.Context(), advisor.Case{Blobs: ledger.Blobs(t.TempDir())}); err != nil || advice.Answer != "Try Java 21." {
		t.Error(advice, err)
	}
}

func TestOllamaIsNeverSentMoreThanItHasAllotted(t *testing.T) {
	for _, test := range []struct{ allotted, catalog, least int }{{4096, 0, 0}, {4096, 32768, 0}, {32768, 0, 30000}} {
		long := func(word string) providertest.Turn {
			return providertest.Call("echo", `{"text":"`+word+` ","times":9000}`)
		}
		server := providertest.New(t, long("one"), long("two"), long("three"), long("four"), long("five"), long("six"))
		server.Ollama = test.allotted
		local, _ := openai.New(openai.Config{Provider: "ollama", BaseURL: server.URL, Key: providertest.Key, Model: providertest.Model})
		end, _ := drive(phases.Config{}, model.NewActor(model.Config{Model: local, Provider: "ollama", Window: test.catalog}))
		longest := len(slices.MaxFunc(server.Requests(), func(a, b string) int { return len(a) - len(b) }))
		if server.Dropped() > 0 || longest < test.least || strings.Contains(end.Next, "OLLAMA_CONTEXT_LENGTH") != (test.allotted == 4096) {
			t.Errorf("%+v: %d requests lost the brief, the longest had %d bytes, and the run ended as %+v", test, server.Dropped(), longest, end)
		}
	}
}
