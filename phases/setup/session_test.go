package setup_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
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

// gauge needs no toolchain. Its one test passes if ~/level holds 7, once.
var gauge = ledger.Plan{Steps: []ledger.Step{
	{ID: "install", Role: ledger.RoleInstall, Cwd: ".", Command: "mkdir -p ~/made"},
	{ID: "test", Role: ledger.RoleTest, Cwd: ".", Reports: []string{"out.xml"}, Command: `[ "$(cat ~/made/level)" = 7 ] || red='<failure/>'
		echo "<testsuite><testcase name='level'>$red</testcase></testsuite>" >out.xml`},
}}

// A bench is a session on gauge, with the test as its Actor.
type bench struct {
	testing.TB
	*setup.Session
	config setup.Config
}

func openGauge(t *testing.T, wrap func(sandbox.Driver) sandbox.Driver) *bench {
	t.Parallel()
	folder := t.TempDir()
	config := setup.Config{Driver: wrap(testenv.Bubblewrap(t)), LogDir: t.TempDir(), CacheDir: t.TempDir()}
	if err := os.WriteFile(filepath.Join(folder, "README"), nil, 0o644); err != nil {
		t.Fatal(err)
	}
	source, err := config.Fetch(t.Context(), folder, "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { source.Close() })
	request := setup.Request{Name: testenv.Spec(config.Driver).Name, Remove: true, ColdCache: true}
	session, err := setup.OpenOn(t.Context(), config, request, source, func(run *phases.Config) error {
		run.Planner = func(fs.FS, ledger.Repository) ([]ledger.Plan, error) { return []ledger.Plan{gauge}, nil }
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = session.Finish(context.Background(), nil) })
	return &bench{t, session, config}
}

func plain(driver sandbox.Driver) sandbox.Driver { return driver }

func (b *bench) call(tool, arguments, want string) {
	b.Helper()
	result, err := b.Call(b.Context(), phases.Call{Tool: tool, Arguments: arguments})
	if err != nil || !strings.Contains(result.Text, want) {
		b.Fatalf("%s %s: want %q, got %q, %v", tool, arguments, want, result.Text, err)
	}
}

func (b *bench) succeeds(card resultcard.Card, err error) resultcard.Card {
	b.Helper()
	if err != nil || card.Verdict != ci.Success {
		b.Fatalf("%s: %q, %v", card.Verdict, card.Blockers, err)
	}
	return card
}

// mend makes a repair that works only between the two steps, and only if it runs once.
func (b *bench) mend() {
	b.call("build", `{}`, "1 failed")
	b.call("bash", `{"command":"echo 7 >> ~/made/level"}`, "kept as a repair")
}

func TestARepairKeepsItsPlaceInTheCleanPassAndInAReplay(t *testing.T) {
	b := openGauge(t, plain)
	b.mend()
	b.call("bash", `{"command":"grep -c '\"kind\":\"run_started\\|\"kind\":\"repaired' ../.setup_agent/control_events.jsonl"}`, "exit 0\n2")
	b.call("build", `{}`, "A clean pass ran")
	card := b.succeeds(b.Finish(t.Context(), nil))
	if replay := b.succeeds(setup.Replay(t.Context(), b.config, card.Record, setup.Request{Name: card.Workspace, Remove: true, ColdCache: true})); !replay.Replay.Same {
		t.Errorf("the replay differs: %+v", replay.Replay)
	}
}

func TestWhatARemovedStepLeftDoesNotCount(t *testing.T) {
	b := openGauge(t, plain)
	b.call("project", `{"action":"amend","reason":"r","step":{"id":"install","command":"mkdir ~/made; echo 7 > ~/made/level"}}`, "rewrote")
	b.call("build", `{"step":"install"}`, "exit 0")
	b.call("project", `{"action":"amend","reason":"r","step":{"id":"install","command":""}}`, "removed")
	b.call("build", `{}`, "1 failed")
}

// snatching lets another run take a workspace's name as soon as it is free, once.
type snatching struct {
	sandbox.Driver
	taken string
}

func (d *snatching) Remove(ctx context.Context, name string) error {
	err := d.Driver.Remove(ctx, name)
	if err != nil || d.taken != "" {
		return err
	}
	d.taken = name
	ws, err := d.Create(ctx, sandbox.Spec{Name: name})
	if err != nil {
		return err
	}
	return ws.Close()
}

func TestACleanPassLeavesAloneWhoeverTookItsName(t *testing.T) {
	var driver snatching
	b := openGauge(t, func(d sandbox.Driver) sandbox.Driver { driver.Driver = d; return &driver })
	b.mend()
	b.call("phase", `{"action":"done"}`, "accepted")
	card := b.succeeds(b.Finish(t.Context(), nil))
	_, gone := driver.Open(t.Context(), card.Workspace)
	if err := driver.Remove(t.Context(), driver.taken); err != nil || card.Workspace != driver.taken+"-2" || !errors.Is(gone, sandbox.ErrNotFound) {
		t.Errorf("the card names %s (%v); the other run's workspace: %v", card.Workspace, gone, err)
	}
}
