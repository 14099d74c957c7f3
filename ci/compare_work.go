package ci

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
)

// work is the side of a comparison that the run supplies.
type work struct {
	counts ledger.Counts
	// total leaves out the errors that are no tests.
	total int
	// named is set when every test is known by the name that its report gives it.
	named bool
	// ownNames is set when some names are SAG's own, which CI's reports may not share.
	ownNames     bool
	tests        map[string]tally
	red, skipped []string
	modules      []builtModule
	// moduleAt has the index of each module by its keys.
	moduleAt map[string]int
	// broke says which step failed for another reason than red tests.
	broke string
}

type tally struct{ ran, skipped int }

type builtModule struct {
	// keys has each name that a target may know the module by.
	keys   []string
	tested bool
}

// spoilers are the checks after which a run's results are not those of the commit, or not all of them.
var spoilers = []string{"actor_changed_sources", "evidence_gap", "reports_unreadable", "outcomes_lost"}

func (a *Assessment) spoiled() *Check {
	if i := slices.IndexFunc(a.Unconfirmed, func(c Check) bool { return slices.Contains(spoilers, c.Key) }); i >= 0 {
		return &a.Unconfirmed[i]
	}
	return nil
}

// gather collects what the steps did, up to one that broke. Incomplete evidence is an error.
func gather(e *Evidence, a *Assessment) (*work, error) {
	incomplete := func(why string) error {
		return fmt.Errorf("the evidence is incomplete: %s", strings.TrimSuffix(why, "."))
	}
	if len(a.Steps) == 0 {
		return nil, errors.New("no step was run")
	}
	if check := a.spoiled(); check != nil {
		return nil, incomplete(check.Text)
	}
	w := &work{named: true, tests: map[string]tally{}, moduleAt: map[string]int{}}
	for _, step := range a.Steps {
		if step.State != StepComplete && (step.State != StepFailed || !step.Receipt.Finished()) {
			return nil, incomplete(step.Problem)
		}
		if err := w.add(e, step); err != nil {
			return nil, incomplete(err.Error())
		}
		if !step.Settled() {
			w.broke = step.Problem
			break
		}
	}
	return w, nil
}

func (w *work) add(e *Evidence, step StepResult) error {
	r := step.Receipt
	if err := e.checkBlobs(r); err != nil {
		return err
	}
	var counted ledger.Counts
	tested := map[string]bool{}
	err := ledger.ReadOutcomes(e.Blobs, r.Outcomes, func(o ledger.Outcome) {
		counted.Count(o)
		id := testKey(o.ID())
		if o.Status.Red() {
			w.red = append(w.red, id)
		}
		if o.NotATest {
			w.total -= o.Times()
			return
		}
		t := w.tests[id]
		if o.Status == ledger.Skipped {
			t.skipped, w.skipped = t.skipped+o.Times(), append(w.skipped, o.ID())
		} else {
			t.ran += o.Times()
		}
		w.tests[id], tested[ModuleKey(cmp.Or(o.Module, r.Cwd))] = t, true
	})
	if err != nil {
		return err
	}
	if r.Tests != nil {
		if !r.FromConsole && counted != *r.Tests {
			return fmt.Errorf("the counts of %s are not those of its outcomes", quote(step.Command))
		}
		// CI's totals count every run of a test.
		runs := cmp.Or(r.Runs, r.Tests)
		counted = *r.Tests
		counted.Skipped = runs.Skipped
		w.counts.Add(counted)
		w.total += runs.Total()
		w.named, w.ownNames = w.named && !r.FromConsole, w.ownNames || r.OwnNames
	}
	w.addModules(step, tested)
	return nil
}

// matchNames has tests compared by count if CI's reporter has named them in another way than SAG.
func (w *work) matchNames(cell *Cell) {
	if w.ownNames && len(cell.ExecutedIDs) > 0 {
		w.named = w.named && slices.ContainsFunc(cell.ExecutedIDs, func(id string) bool { return w.tests[testKey(id)] != tally{} })
	}
}

// addModules takes the modules that were built. One that failed by its red tests alone is there,
// since those are judged apart.
func (w *work) addModules(step StepResult, tested map[string]bool) {
	r := step.Receipt
	for _, module := range r.Modules {
		built := builtModule{keys: moduleKeys(r.Receipt, module)}
		built.tested = slices.ContainsFunc(built.keys, func(key string) bool { return tested[key] }) ||
			module.Path == "" && slices.ContainsFunc(module.Goals, ranTests)
		if module.Status == "success" || module.Status == "failure" && step.Settled() && built.tested {
			w.addModule(built)
		}
	}
	if len(r.Modules) == 0 && step.Settled() {
		// Runners without modules, and quiet builds, still show where their tests were.
		for key := range tested {
			w.addModule(builtModule{keys: []string{key}, tested: true})
		}
	}
}

func (w *work) addModule(module builtModule) {
	keys := strings.Join(module.keys, "\n")
	if i, known := w.moduleAt[keys]; known {
		w.modules[i].tested = w.modules[i].tested || module.tested
	} else {
		w.moduleAt[keys], w.modules = len(w.modules), append(w.modules, module)
	}
}

func moduleKeys(r *ledger.Receipt, module ledger.Module) []string {
	keys := []string{ModuleKey(module.Name)}
	switch {
	case module.Path != "":
		keys = lists.AppendNew(keys, ModuleKey(module.Path))
	case len(r.Modules) == 1 && !strings.HasPrefix(module.Name, ":"):
		keys = lists.AppendNew(keys, ModuleKey(cmp.Or(r.Cwd, ".")))
	}
	return keys
}

func ranTests(goal ledger.Goal) bool {
	return (goal.Status == "ran" || goal.Status == "failed") &&
		slices.Contains([]string{"surefire:test", "failsafe:integration-test", "test"}, goal.Name)
}
