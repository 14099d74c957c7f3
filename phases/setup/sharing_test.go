package setup_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// A yard is a cache folder of its own, and one project whose test fails if its dependency cache holds "planted".
type yard struct {
	*testing.T
	config  setup.Config
	project string
}

func newYard(t *testing.T) yard {
	t.Parallel()
	testenv.Bubblewrap(t)
	y := yard{t, setup.Config{Sandbox: "bubblewrap", LogDir: t.TempDir(), CacheDir: t.TempDir()}, t.TempDir()}
	const file = "verify: |\n  test ! -e " + sandbox.Dependencies + "/planted\n" +
		"  echo '<testsuite><testcase name=\"a\"/></testsuite>' >out.xml\nverify_reports: [out.xml]\n"
	y.must(os.Mkdir(y.project+"/.hangar", 0o755))
	y.must(os.WriteFile(y.project+"/.hangar/environment.yaml", []byte(file), 0o644))
	return y
}

func (y yard) must(err error) {
	y.Helper()
	if err != nil {
		y.Fatal(err)
	}
}

// open returns a run that has its checkout and its plan.
func (y yard) open(request setup.Request) *bench {
	y.Helper()
	request.Location = y.project
	session, err := setup.Open(y.Context(), y.config, request)
	y.must(err)
	y.Cleanup(func() { _, _ = session.Finish(context.Background(), nil) })
	_, err = session.Prepare(y.Context())
	y.must(err)
	return &bench{y.T, session, y.config}
}

func (b *bench) plant() {
	b.Helper()
	b.call("bash", `{"command":"touch `+sandbox.Dependencies+`/planted"}`, "exit 0")
}

func (b *bench) interrupt() resultcard.Card {
	b.Helper()
	ctx, cancel := context.WithCancel(b.Context())
	cancel()
	card, err := b.Finish(ctx, ctx.Err())
	if err != nil || card.Seal != "" {
		b.Fatalf("seal %q, %v", card.Seal, err)
	}
	return card
}

func TestADependencyCacheServesOneRunAtATime(t *testing.T) {
	y := newYard(t)
	first, second := y.open(setup.Request{}), y.open(setup.Request{})
	second.plant()
	first.succeeds(first.Drive(t.Context()))

	third := y.open(setup.Request{})
	if cache := third.Workspace().Info().Cache; cache == "" || cache != first.Workspace().Info().Cache {
		t.Errorf("a later run got the cache %q, and not the first run's", cache)
	}
	fourth := y.open(setup.Request{})
	third.plant()
	fourth.succeeds(fourth.Drive(t.Context()))
}

func TestWhatAShellInstallsDoesNotReachALaterRun(t *testing.T) {
	y := newYard(t)
	run := y.open(setup.Request{})
	name, cache := run.succeeds(run.Drive(t.Context())).Workspace, run.Workspace().Info().Cache
	cacheAfter := func(argv ...string) string {
		place, err := y.config.Reopen(t.Context(), name)
		y.must(err)
		command, err := place.Command(t.Context(), argv...)
		y.must(err)
		y.must(errors.Join(sandbox.Run(t.Context(), place, command), place.Close()))
		later := y.open(setup.Request{})
		later.succeeds(later.Drive(t.Context()))
		return later.Workspace().Info().Cache
	}
	if cacheAfter("ls", sandbox.Dependencies) != cache {
		t.Error("a look cost the cache")
	}
	if cacheAfter("touch", sandbox.Dependencies+"/planted") == cache {
		t.Error("the cache was kept")
	}
}

func TestAResumedRunLeavesACacheThatAnotherRunsActorTouched(t *testing.T) {
	y := newYard(t)
	first := y.open(setup.Request{})
	record := first.interrupt().Record
	second := y.open(setup.Request{})
	second.plant()
	if _, err := setup.Resume(t.Context(), y.config, record); err == nil || !strings.Contains(err.Error(), "using the dependency cache") {
		t.Errorf("resuming beside the other run: %v", err)
	}
	second.interrupt()
	first.succeeds(setup.Resume(t.Context(), y.config, record))
}

func TestAResumedRunDoesAsItWasAsked(t *testing.T) {
	y := newYard(t)
	run := y.open(setup.Request{Remove: true, Export: true, ColdCache: true})
	record := run.interrupt().Record
	y.must(os.RemoveAll(filepath.Join(record, ".setup_agent")))
	run.succeeds(setup.Resume(t.Context(), y.config, record))

	left, err := y.config.Workspaces(t.Context())
	_, exported := os.Stat(filepath.Join(record, ".setup_agent"))
	y.must(errors.Join(err, exported))
	if caches, _ := filepath.Glob(y.config.CacheDir + "/used/*/caches/*"); len(left)+len(caches) > 0 {
		t.Errorf("workspaces %v, caches %v", left, caches)
	}
}

// meanwhile is an Actor that runs a function in its turn, and then gives up.
type meanwhile func()

func (meanwhile) Name() string { return "meanwhile" }

func (m meanwhile) Next(context.Context, *phases.Run, []phases.Result) (phases.Move, error) {
	m()
	return phases.Move{}, nil
}

func TestAWorkspaceStaysWhileATaskIsAtWorkInIt(t *testing.T) {
	y := newYard(t)
	run := y.open(setup.Request{})
	name := run.succeeds(run.Drive(t.Context())).Workspace
	standing := func() string {
		infos, err := y.config.Workspaces(t.Context())
		if err != nil || len(infos) != 1 {
			t.Fatalf("workspaces %v, %v", infos, err)
		}
		return y.config.Standing(infos[0])
	}

	elsewhere, during := y.config, ""
	elsewhere.LogDir, elsewhere.Actors = t.TempDir(), []phases.Actor{meanwhile(func() {
		y.must(y.config.Prune(t.Context(), setup.Pruning{Before: time.Now().Add(time.Hour)}))
		if err := y.config.RemoveWorkspace(t.Context(), name); err == nil {
			t.Error("the workspace was removed")
		}
		during = standing()
	})}
	_, _, err := setup.FollowUp(t.Context(), elsewhere, name, "wait")
	y.must(err)
	if after := standing(); during != "running" || after != string(ci.Success) {
		t.Errorf("the workspace was %q during the task, and %q after it", during, after)
	}
}

func TestATestFileThatIsHeldBackRulesOutSuccess(t *testing.T) {
	y := newYard(t)
	y.must(os.Mkdir(y.project+"/tests", 0o755))
	y.must(os.WriteFile(y.project+"/tests/login.rs", []byte(`let token = "ghp_`+strings.Repeat("a1B2c3", 6)+`";`), 0o644))
	card, err := y.open(setup.Request{Remove: true}).Drive(t.Context())
	if err != nil || card.Verdict != ci.Partial || card.Tests.Passed != 1 || !strings.Contains(card.Blockers[0], "tests/login.rs") {
		t.Errorf("%s, %q, %v", card.Verdict, card.Blockers, err)
	}
}
