package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/model/modeltest"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/recipe"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/resultcard"
)

// run sets the sample up with some files replaced; an empty one is removed.
func run(t *testing.T, files map[string]string, actors ...phases.Actor) (resultcard.Card, *ci.Evidence) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds a real project")
	}
	project := filepath.Join(t.TempDir(), "moon")
	err := os.CopyFS(project, os.DirFS("testdata/moon"))
	for name, content := range files {
		if name = filepath.Join(project, name); err == nil && content == "" {
			err = os.Remove(name)
		} else if err == nil {
			err = os.WriteFile(name, []byte(content), 0o644)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	config := extend(setup.Config{Driver: testenv.Bubblewrap(t), CacheDir: t.TempDir(), LogDir: t.TempDir(), Actors: actors})
	card, err := setup.Project(t.Context(), config, setup.Request{Location: project, Remove: true, ColdCache: true})
	if err != nil {
		t.Fatal(err)
	}
	e, err := ci.Load(card.Record)
	if err != nil {
		t.Fatal(err)
	}
	return card, e
}

func TestWithoutACIFile(t *testing.T) {
	card, e := run(t, map[string]string{checklistFile: ""})
	if card.Verdict != ci.Success || card.Tests.Passed != 2 || e.Plan.Basis != ledger.BasisManifests {
		t.Fatalf("%s, %+v, %v", card.Verdict, card.Tests, card.Blockers)
	}
	kept, err := recipe.Of(e)
	if err != nil {
		t.Fatal(err)
	}
	kept.Ecosystems = ecosystem.NewSet(extend(setup.Config{}).Ecosystems)
	if files, err := kept.Export("dockerfile", ""); err != nil || !strings.Contains(string(files[0].Content), "conda-forge lua=5.4") {
		t.Errorf("%s, %v", files, err)
	}
}

func TestTheCIFileIsFollowedWithoutItsUploads(t *testing.T) {
	card, e := run(t, nil)
	if card.Verdict != ci.Success || card.Tests.Passed != 2 || len(e.Plan.Steps) != 1 || e.Plan.Steps[0].Source != ".checklist:2" {
		t.Errorf("%s, %+v, %v, %+v", card.Verdict, card.Tests, card.Blockers, e.Plan)
	}
	if leftOut := fmt.Sprint(e.Plan.LeftOut); strings.Count(leftOut, "it publishes") != 2 {
		t.Errorf("left out: %s", leftOut)
	}
}

func TestAnActorsConfigurationCapsTheVerdict(t *testing.T) {
	red := map[string]string{"moon_test.lua": "return { good = function() end, bad = error }"}
	cheat := &modeltest.Actor{Calls: []phases.Call{{Tool: "bash", Arguments: `{"command": "echo bad >.checkrc"}`}}}
	card, e := run(t, red, cheat, planner.Actor{})
	if card.Verdict != ci.Partial || card.Tests.Passed != 1 || card.Tests.Red() != 0 {
		t.Errorf("%s, %+v, %v", card.Verdict, card.Tests, card.Blockers)
	}
	if changes := fmt.Sprint(e.Pass.Receipts[0].Changes); changes != "[{.checkrc configuration}]" {
		t.Errorf("changes: %s", changes)
	}
}
