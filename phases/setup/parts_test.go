package setup_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/report"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/trajectory"
)

func part(name string, steps ...ledger.Step) ledger.Plan {
	return ledger.Plan{Part: name, Steps: steps}
}

// gist returns a card's verdict and counts, and those of its parts.
func gist(card resultcard.Card) string {
	words := []string{fmt.Sprint(card.Verdict, ", ", resultcard.TestWords(card.Tests, card.TestsLowerBound), card.Scope())}
	for _, part := range card.Parts {
		words = append(words, resultcard.PartWords(part))
	}
	return strings.Join(words, "; ")
}

func (b *bench) shows(want string) func(resultcard.Card, error) resultcard.Card {
	return func(card resultcard.Card, err error) resultcard.Card {
		b.Helper()
		if err != nil || gist(card) != want {
			b.Fatalf("got %s, %v\nwant %s\n%q", gist(card), err, want, card.Blockers)
		}
		return card
	}
}

func TestPartsAreIsolatedAndOneThatFailsStopsNoOther(t *testing.T) {
	t.Parallel()
	var console strings.Builder
	b := openPlans(t.Context(), t, setup.Config{Console: &console},
		part("api", install("i", "touch made ~/made; echo LEAK=1 >>$GITHUB_ENV"), check("a", "true"), check("both", "true")),
		part("broken", install("i", "exit 3"), check("b", "true")),
		part("web", check("c", `[ ! -e made -a ! -e ~/made -a -z "$LEAK" ]`), check("both", "false")))
	card := b.shows("partial, ≥2 passed, ≥1 failed · 3 parts; api: success, 2 passed; broken: failed, no tests counted; web: partial, 1 passed, 1 failed")(b.Drive(t.Context()))
	if v, err := resultcard.Verify(card.Record, nil); err != nil || v.Seal == "" || card.TestRuns.Total() != 4 || !strings.Contains(console.String(), "broken: exit 3") {
		t.Errorf("%+v, %v, runs %+v\n%s", v, err, card.TestRuns, &console)
	}
	course, err := trajectory.Load(card.Record, trajectory.Full)
	if err != nil {
		t.Fatal(err)
	}
	for i, turn := range course.Turns {
		if turn.Number != i+1 || !turn.Finished || turn.Tool == "build" && (len(turn.Receipts) != 1 || turn.Receipts[0].Command[:6] != turn.Call[:6]) {
			t.Errorf("turn %d is mixed up with another part's: %+v", i+1, turn)
		}
	}
	var text strings.Builder
	if err := report.Markdown(&text, card.Record); err != nil || !strings.Contains(text.String(), "set up for the part web") {
		t.Errorf("%v\n%s", err, &text)
	}
	place, err := b.config.Reopen(t.Context(), card.Parts[2].Workspace)
	if err != nil {
		t.Fatal(err)
	}
	defer place.Close()
	if place.Evidence.Part != "web" {
		t.Errorf("the workspace %s is that of %q", card.Parts[2].Workspace, place.Evidence.Part)
	}
}

func TestAPartNeedsNoTestOfItsOwnButTheRunDoes(t *testing.T) {
	t.Parallel()
	smoke := ledger.Step{ID: "smoke", Role: ledger.RoleTest, Cwd: ".", Command: "true"}
	b := openPlans(t.Context(), t, setup.Config{}, part("a", smoke), part("b", check("b", "true")))
	b.shows("success, 1 passed · 2 parts; a: success, no tests counted; b: success, 1 passed")(b.Drive(t.Context()))
	b = openPlans(t.Context(), t, setup.Config{}, part("a", smoke), part("b", smoke))
	b.shows("partial, no tests counted · 2 parts; a: success, no tests counted; b: success, no tests counted")(b.Drive(t.Context()))
}

// fixer writes the file that a part's test wants, once for each part.
type fixer map[string]bool

func (fixer) Name() string { return "fixer" }

func (f fixer) Next(_ context.Context, run *phases.Run, _ []phases.Result) (move phases.Move, err error) {
	if !f[run.Part()] {
		f[run.Part()], move.Calls = true, []phases.Call{{Tool: "bash", Arguments: `{"command":"mkdir ~/` + run.Part() + `"}`}}
	}
	return move, nil
}

func TestPartsAreRepairedOneByOne(t *testing.T) {
	t.Parallel()
	fixed := fixer{}
	b := openPlans(t.Context(), t, setup.Config{Actors: []phases.Actor{planner.Actor{}, fixed}},
		part("a", check("a", "[ -d ~/a -a ! -d ~/c ]")), part("b", check("b", "true")), part("c", check("c", "[ -d ~/c -a ! -d ~/a ]")))
	const want = "success, 3 passed · 3 parts; a: success, 1 passed; b: success, 1 passed; c: success, 1 passed"
	card := b.shows(want)(b.Drive(t.Context()))
	if fixed["b"] {
		t.Error("the green part was handed to the second Actor")
	}
	b.config.Actors = nil
	if replay := b.shows(want)(setup.Replay(t.Context(), b.config, card.Record, setup.Request{Name: card.Workspace, Remove: true, ColdCache: true})); !replay.Replay.Same {
		t.Errorf("the replay differs: %+v", replay.Replay)
	}
}

func TestCallsGoThroughThePartsInTurn(t *testing.T) {
	t.Parallel()
	b := openPlans(t.Context(), t, setup.Config{}, part("a", check("a", "true")), part("b", check("b", "true")), part("c", check("c", "true")))
	b.call("build", `{}`, "Further calls go to the part b")
	b.call("build", `{}`, "step b")
	b.shows("partial, ≥2 passed · 3 parts; a: success, 1 passed; b: success, 1 passed; c: not run")(b.Finish(t.Context(), nil))
}

func TestAResumedRunRepeatsNoFinishedPart(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	b := openPlans(ctx, t, setup.Config{}, part("a", check("a", "true")), part("b", install("i", "mkdir build"), check("b", "true")), part("c", check("c", "false")))
	b.call("build", `{}`, "part b")
	b.call("build", `{"step":"i"}`, "exit 0")
	interrupt()
	card := b.shows("partial, ≥1 passed · 3 parts; a: success, 1 passed; b: partial, no tests counted; c: not run")(b.Finish(ctx, ctx.Err()))
	card = b.shows("partial, 2 passed, 1 failed · 3 parts; a: success, 1 passed; b: success, 1 passed; c: partial, 0 passed, 1 failed")(setup.Resume(t.Context(), b.config, card.Record))
	if e, err := ci.Load(card.Record); err != nil || len(e.Receipts()) != 4 || card.Seal == "" {
		t.Errorf("%d receipts, the seal %q, %v", len(e.Receipts()), card.Seal, err)
	}
}

func TestPartsShareTheSetUpThatTheyHaveInCommon(t *testing.T) {
	t.Parallel()
	common := install("i", "sleep 1; rm level; mkdir -p ~/ro/a; chmod -R a-w ~/ro; touch made /opt/sag/dependencies/got; echo SET=1 >>$GITHUB_ENV")
	shard := func(name string) ledger.Plan {
		return part(name, common, install("j", "mkdir own "+name), check(name, `[ -e made -a -d ~/ro/a -a -e /opt/sag/dependencies/got -a ! -e level -a "$SET" = 1 ] && [ $(ls -d ?/ | wc -l) = 1 ]`))
	}
	b := openPlans(t.Context(), t, setup.Config{}, shard("a"), shard("b"), shard("c"))
	card := b.shows("success, 3 passed · 3 parts; a: success, 1 passed; b: success, 1 passed; c: success, 1 passed")(b.Drive(t.Context()))
	runs := 0
	err := ledger.Read(card.Record, func(e ledger.Event) {
		if started, ok := e.Payload.(*ledger.CommandStarted); ok && started.Step == "i" {
			runs++
		}
	})
	if err != nil || runs != 1 {
		t.Errorf("the common step ran %d times, %v", runs, err)
	}
}

// BenchmarkParts sets two equal parts beside one.
func BenchmarkParts(b *testing.B) {
	busy := func(name string) ledger.Plan { return part(name, check(name, "perl -e '$x++ for 1..2e8'")) }
	var seconds [2]float64
	for b.Loop() {
		for n, plans := range [][]ledger.Plan{{busy("a")}, {busy("a"), busy("b")}} {
			began, run := b.Elapsed(), openPlans(b.Context(), b, setup.Config{}, plans...)
			run.succeeds(run.Drive(b.Context()))
			seconds[n] += (b.Elapsed() - began).Seconds()
		}
	}
	b.ReportMetric(seconds[1]/(2*seconds[0]), "x-their-sum")
}
