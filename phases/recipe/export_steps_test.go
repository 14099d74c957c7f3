package recipe

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

func TestAStepKeepsItsOwnToolchain(t *testing.T) {
	for name, versions := range map[string][2]string{"python": {"3.9.23", "3.12.1"}, "node": {"18.20.5", "22.3.0"}, "java": {"11.0.30", "17.0.18"}} {
		own, usual := ledger.Toolchain{Name: name, Version: versions[0]}, ledger.Toolchain{Name: name, Version: versions[1]}
		var e ci.Evidence
		e.Add(ledger.Event{Sequence: 1, Payload: &ledger.PlanFrozen{Plan: ledger.Plan{Toolchains: []ledger.Toolchain{own, usual}, Steps: []ledger.Step{
			{ID: "old", Command: "old", Cwd: ".", Toolchains: []ledger.Toolchain{own}},
			{ID: "new", Command: "new", Cwd: ".", Toolchains: []ledger.Toolchain{usual}, Role: ledger.RoleTest},
		}}}})
		for _, tool := range []ledger.Toolchain{own, usual} {
			got := ledger.Installation{Wanted: tool, Version: tool.Version, Home: sandbox.Toolchains + "/" + name + "-" + tool.Version}
			e.Add(ledger.Event{Sequence: e.Sequence + 1, Payload: &ledger.Provisioned{Toolchain: &got}})
		}
		r, err := Of(&e)
		if err != nil {
			t.Fatal(err)
		}
		folder := toolsFolder + "/" + name + "-" + own.Version
		for _, format := range []string{"dockerfile", "devcontainer", "environment"} {
			files, err := r.Export(format, "")
			var all string
			for _, file := range files {
				all += string(file.Content)
			}
			if err != nil || strings.Count(all, "export PATH=") != 1 || !strings.Contains(all, "export PATH="+folder+"/bin:") || !strings.Contains(all, "create -y -p "+folder) {
				t.Errorf("%s as %s: %v\n%s", name, format, err, all)
			}
		}
	}
}

func TestATaskReplayedInAWorkspaceKeepsItsSetUp(t *testing.T) {
	logs := t.TempDir()
	write := func(start ledger.RunStarted, steps []ledger.Step, more ...ledger.Payload) string {
		w, err := ledger.Create(logs)
		if err != nil {
			t.Fatal(err)
		}
		defer w.Close()
		manifest, err := w.Blobs().Put(strings.NewReader("x 1 false a\x00"))
		start.Format, start.RunID = ledger.FormatVersion, filepath.Base(w.Dir())
		for _, payload := range append([]ledger.Payload{&start, &ledger.Checkout{Manifest: manifest}, &ledger.PlanFrozen{Plan: ledger.Plan{Steps: steps}}}, more...) {
			if err == nil {
				_, err = w.Append(payload)
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		return w.Dir()
	}
	parent := write(ledger.RunStarted{}, []ledger.Step{{ID: "install", Command: "pip install .", Cwd: "."}, {ID: "test", Command: "pytest", Cwd: ".", Role: ledger.RoleTest}},
		&ledger.Repaired{Repair: ledger.Repair{Kind: ledger.RepairShell, Before: "test", Command: "mkdir data"}})
	replay := write(ledger.RunStarted{Mode: ledger.ModeRecord, Parent: filepath.Base(parent)}, []ledger.Step{{ID: "test", Command: "pytest -x", Cwd: ".", Role: ledger.RoleTest}})
	r, err := Load(replay)
	if err != nil {
		t.Fatal(err)
	}
	file, err := r.Environment()
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.Join(append(file.Install, file.Verify...), ""); got != "pip install .\nmkdir data\npytest -x" {
		t.Errorf("got %q", got)
	}
}
