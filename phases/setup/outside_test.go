package setup_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// check returns a step whose one test, named as the step, passes if the condition holds.
func check(id, condition string) ledger.Step {
	return ledger.Step{ID: id, Role: ledger.RoleTest, Cwd: ".", Reports: []string{id + ".xml"}, Command: fmt.Sprintf(`%s || red='<failure/>'
		echo "<testsuite><testcase classname='gauge' name='%s'>$red</testcase></testsuite>" >%[2]s.xml; [ -z "$red" ]`, condition, id)}
}

func install(id, command string) ledger.Step {
	return ledger.Step{ID: id, Role: ledger.RoleInstall, Cwd: ".", Command: command}
}

// openSteps opens a run of the steps on a folder with a file "level", which holds 0, a .env.example and a README.
func openSteps(ctx context.Context, t *testing.T, config setup.Config, steps ...ledger.Step) *bench {
	t.Helper()
	return openPlans(ctx, t, config, ledger.Plan{Steps: steps})
}

func openPlans(ctx context.Context, t testing.TB, config setup.Config, plans ...ledger.Plan) *bench {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "gauge")
	err := errors.Join(os.Mkdir(folder, 0o755), os.WriteFile(folder+"/level", []byte("0\n"), 0o644), os.WriteFile(folder+"/.env.example", []byte("MODE=test\n"), 0o644),
		os.WriteFile(folder+"/README.md", []byte("To test:\r\n\r\n    $ python runtests.py all\r\n"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	config.Driver, config.LogDir, config.CacheDir = testenv.Bubblewrap(t), t.TempDir(), t.TempDir()
	source, err := config.Fetch(ctx, folder, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { source.Close() })
	request := setup.Request{Name: testenv.Spec(config.Driver).Name, ColdCache: true}
	session, err := setup.OpenOn(ctx, config, request, source, func(run *phases.Config) error {
		run.Planner = func(fs.FS, ledger.Repository) ([]ledger.Plan, error) { return plans, nil }
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_, _ = session.Finish(context.Background(), nil)
		for _, plan := range append(plans, ledger.Plan{}) {
			_ = config.Driver.Remove(context.Background(), strings.TrimSuffix(request.Name+"-"+plan.Part, "-"))
		}
	})
	return &bench{t, session, config}
}

func (b *bench) exec(ws sandbox.Workspace, script string) {
	b.Helper()
	if err := sandbox.Run(b.Context(), ws, sandbox.Command{Argv: []string{"bash", "-c", script}, Dir: "/workspace/gauge"}); err != nil {
		b.Errorf("%s: %v", script, err)
	}
}

// ends drives the run to its end, and checks its verdict, its number of passes and a text of its card.
func (b *bench) ends(verdict ci.Verdict, passes int, says string) resultcard.Card {
	b.Helper()
	card, err := b.Drive(b.Context())
	if got := len(b.Evidence().Passes()); err != nil || card.Verdict != verdict || got != passes || !strings.Contains(fmt.Sprint(card.Dimensions), says) {
		b.Fatalf("%s in %d passes, %v: %+v", card.Verdict, got, err, card.Dimensions)
	}
	return card
}

func TestAnEditBetweenCommandsTurnsNoTestGreen(t *testing.T) {
	for file, edit := range map[string]string{"level": "echo 7 >level", ".env.example": "rm .env.example", ".rspec": "touch .rspec"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			b := openSteps(t.Context(), t, setup.Config{}, check("a", "grep -q 7 level || [ ! -e .env.example -o -e .rspec ]"))
			b.call("build", `{}`, "1 failed")
			b.exec(b.Workspace(), edit)
			b.call("build", `{}`, "A clean pass ran")
			b.ends(ci.Partial, 2, "outside SAG's tools, so the result is that of a later pass in a fresh workspace: "+file)
		})
	}
}

func TestAShellThatIsOpenDuringAStep(t *testing.T) {
	// The step waits for the shell, in the first pass only.
	const meet = "{ [ ! -e /tmp/first ] || { touch /tmp/running; until [ -e /tmp/seen ]; do sleep 0.02; done; }; }; "
	for name, c := range map[string]struct {
		typed, condition string
		verdict          ci.Verdict
		passes           int
	}{
		"watches":                   {"ls", "grep -q 0 level && mkdir build && touch build/made.txt a.log", ci.Success, 1},
		"adds data":                 {"mkdir tests; touch tests/data.json", "[ -e tests/data.json ]", ci.Partial, 2},
		"adds an unknown file":      {"touch .rspec", "[ -e .rspec ]", ci.Partial, 2},
		"edits":                     {"echo 7 >level", "grep -q 7 level", ci.Partial, 2},
		"edits and puts it back":    {"echo 7 >level; touch /tmp/seen; until [ -e /tmp/read ]; do sleep 0.02; done; echo 0 >level", "grep -q 7 level && touch /tmp/read && until grep -q 0 level; do :; done", ci.Partial, 2},
		"watches a step that edits": {"ls", "echo 1 >level", ci.Success, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := openSteps(t.Context(), t, setup.Config{}, check("a", meet+c.condition))
			if _, err := b.Prepare(t.Context()); err != nil {
				t.Fatal(err)
			}
			place, err := b.config.Reopen(t.Context(), b.Workspace().Info().Name)
			if err != nil {
				t.Fatal(err)
			}
			if _, err = place.Command(t.Context(), "bash"); err != nil {
				t.Fatal(err)
			}
			b.exec(place, "touch /tmp/first")
			left := make(chan struct{})
			go func() {
				defer close(left)
				defer place.Close()
				// A clean pass ends the shell, so how it ends says nothing.
				_, _ = place.Exec(t.Context(), sandbox.Command{
					Argv: []string{"bash", "-c", "until [ -e /tmp/running ]; do sleep 0.02; done; " + c.typed + "; touch /tmp/seen"}, Dir: "/workspace/gauge",
				})
			}()
			if _, err := b.RunStep(t.Context(), "a"); err != nil {
				t.Fatal(err)
			}
			<-left
			b.ends(c.verdict, c.passes, "")
		})
	}
}

func TestAResumedRunEndsAsTheUninterruptedOneWould(t *testing.T) {
	// A step that holds this waits to be interrupted, in the first pass only.
	const pause = "if [ -e /tmp/first ] && [ ! -e /opt/sag/dependencies/paused ]; then touch /opt/sag/dependencies/paused; sleep 600; fi"
	for name, c := range map[string]struct {
		steps   []ledger.Step
		verdict ci.Verdict
		passes  int
	}{
		"nothing was left":     {[]ledger.Step{install("i", "mkdir made"), install("j", pause), check("a", "true")}, ci.Success, 1},
		"a folder was left":    {[]ledger.Step{install("i", "true"), install("j", "mkdir build; "+pause), check("a", "true")}, ci.Success, 2},
		"a file was removed":   {[]ledger.Step{install("i", "mkdir ~/a; touch ~/a/b"), install("j", "rm ~/a/b; "+pause), check("a", "true")}, ci.Success, 2},
		"a server was running": {[]ledger.Step{install("i", "env -i sleep 600 & echo $! >/tmp/pid"), install("j", pause), check("a", "! grep -q sleep /proc/$(cat /tmp/pid)/cmdline")}, ci.Partial, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, interrupt := context.WithCancel(t.Context())
			b := openSteps(ctx, t, setup.Config{}, c.steps...)
			ws := b.Workspace()
			if _, err := b.Prepare(ctx); err != nil {
				t.Fatal(err)
			}
			b.exec(ws, "touch /tmp/first")
			go func() {
				defer interrupt()
				b.exec(ws, "until [ -e /opt/sag/dependencies/paused ]; do sleep 0.02; done")
			}()
			card, _ := b.Drive(ctx)
			card, err := setup.Resume(t.Context(), b.config, card.Record)
			if err != nil {
				t.Fatal(err)
			}
			e, err := ci.Load(card.Record)
			if err != nil || card.Verdict != c.verdict || card.Seal == "" || len(e.Passes()) != c.passes {
				t.Errorf("%s in %d passes, %v: %q", card.Verdict, len(e.Passes()), err, card.Blockers)
			}
		})
	}
}

func TestFollowingThePlanSpendsNoCalls(t *testing.T) {
	t.Parallel()
	steps := []ledger.Step{check("a", "true")}
	for i := range 5 {
		steps = slices.Insert(steps, 0, install(fmt.Sprint("i", i), "true"))
	}
	openSteps(t.Context(), t, setup.Config{Budgets: phases.Budgets{ToolCalls: 2}}, steps...).ends(ci.Success, 1, "")
}

func TestEveryWayThroughAPlanCountsTheSameTests(t *testing.T) {
	t.Parallel()
	for _, direct := range []bool{false, true} {
		b := openSteps(t.Context(), t, setup.Config{}, check("red", "false"), check("green", "true"))
		finish := b.Drive
		if direct {
			last, _, err := b.RunPlan(t.Context())
			if err != nil || last.Step != "red" {
				t.Fatalf("%+v, %v", last, err)
			}
			finish = func(ctx context.Context) (resultcard.Card, error) { return b.Finish(ctx, nil) }
		}
		if card, err := finish(t.Context()); err != nil || card.Tests.Passed != 1 || card.Tests.Failed != 1 {
			t.Errorf("direct %v: %+v, %v", direct, card.Tests, err)
		}
	}
}

func TestAnActorsFileOrVariableCapsUnlessItIsHarmless(t *testing.T) {
	for name, c := range map[string]struct {
		tool, arguments, condition string
		verdict                    ci.Verdict
	}{
		".rspec":                     {"bash", `{"command":"echo --tag fast >.rspec"}`, "[ -e .rspec ]", ci.Partial},
		"helper.rb":                  {"file_io", `{"action":"write","path":"helper.rb","content":"x"}`, "[ -e helper.rb ]", ci.Partial},
		"/workspace/.rspec":          {"bash", `{"command":"touch ../.rspec"}`, "[ -e ../.rspec ]", ci.Partial},
		"/home/sag/.rspec":           {"bash", `{"command":"touch ~/.rspec"}`, "[ -e ~/.rspec ]", ci.Partial},
		"git config --global":        {"bash", `{"command":"git config --global user.name a"}`, "git config user.name", ci.Success},
		"configuration: .env":        {"bash", `{"command":"cp .env.example .env; echo SKIP=1 >>.env"}`, "[ -e .env ]", ci.Partial},
		"BUSTED_ARGS":                {"project", `{"action":"provision","env":{"BUSTED_ARGS":"--tag fast"}}`, "printenv BUSTED_ARGS", ci.Partial},
		"mkdir data":                 {"bash", `{"command":"mkdir data; touch data/.gitkeep"}`, "[ -d data ]", ci.Success},
		"cp .env.example .env":       {"bash", `{"command":"cp .env.example .env"}`, "[ -e .env ]", ci.Success},
		"set DATABASE_URL, MODE: an": {"project", `{"action":"provision","env":{"MODE":"test","DATABASE_URL":"postgres://localhost/a"}}`, "printenv MODE", ci.Success},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := openSteps(t.Context(), t, setup.Config{}, check("a", c.condition))
			b.call("build", `{}`, "1 failed")
			b.call(c.tool, c.arguments, map[ci.Verdict]string{ci.Partial: "cannot be success", ci.Success: "kept as a repair"}[c.verdict])
			if card := b.ends(c.verdict, 2, name); card.Tests.Passed != 1 {
				t.Errorf("the repair did not work: %+v", card.Tests)
			}
		})
	}
}

func TestAGuessThatRanNoTestMayBeReplacedByWhatTheRepositoryShows(t *testing.T) {
	guess := ledger.Step{ID: "test", Role: ledger.RoleTest, Cwd: ".", Command: "exit 5"}
	for name, c := range map[string]struct {
		plan    ledger.Plan
		command string
		weakens bool
	}{
		"shown":           {ledger.Plan{Basis: ledger.BasisManifests, Steps: []ledger.Step{guess}}, "python runtests.py all", false},
		"narrower":        {ledger.Plan{Basis: ledger.BasisManifests, Steps: []ledger.Step{guess}}, "python runtests.py", true},
		"CI's own":        {ledger.Plan{Basis: ledger.BasisWorkflow, Steps: []ledger.Step{guess}}, "python runtests.py all", true},
		"a test that ran": {ledger.Plan{Basis: ledger.BasisManifests, Steps: []ledger.Step{check("test", "false")}}, "python runtests.py all", true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := openPlans(t.Context(), t, setup.Config{}, c.plan)
			b.call("build", `{}`, "exit")
			amend := func(command string) bool {
				b.call("project", `{"action":"amend","reason":"r","step":{"id":"test","command":"`+command+`"}}`, "rewrote")
				all := b.Evidence().Amendments
				return all[len(all)-1].Weakens
			}
			if got := amend(c.command); got != c.weakens || !got && !amend("pytest -k easy") {
				t.Errorf("%+v", b.Evidence().Amendments)
			}
		})
	}
}
