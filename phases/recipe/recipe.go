// Package recipe is what lasts of a run: the toolchains, packages, settings, services, repairs and
// steps that mattered, without the dead ends. A recipe can be run again in a clean sandbox, and
// written as a Dockerfile, a devcontainer or an environment file.
package recipe

import (
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/tools"
)

// A Recipe is a fold of a run: its plan, and the repairs that were kept.
type Recipe struct {
	Repository ledger.Repository `json:"repository"`
	// Plan is the frozen plan with its amendments.
	Plan    ledger.Plan     `json:"plan"`
	Repairs []ledger.Repair `json:"repairs,omitempty"`
	// Blobs holds the files that the repairs write.
	Blobs ledger.Blobs `json:"-"`
	// Installed has the toolchains as the run saw them. Of several of one name, the last was in use.
	Installed []ledger.Installation `json:"installed"`
	// Verdict is the run's: only a success proves that the recipe works.
	Verdict ci.Verdict `json:"verdict"`

	// Parts has the recipe of each part, if the run has several. Plan and Repairs are then those of all parts in one workspace.
	Parts []*Recipe `json:"parts,omitempty"`
	// Ecosystems describes the toolchains, for an export. Nil means the built-in ones.
	Ecosystems *tooling.Set `json:"-"`

	// needs is the plan with the typed repairs worked into it.
	needs    ledger.Plan
	evidence *ci.Evidence
	steps    []ci.StepResult
	files    []string
}

// Load returns the recipe of the record in dir. That of a task which was replayed in another run's workspace begins with that run's set-up.
func Load(dir string) (*Recipe, error) {
	e, err := ci.Load(dir)
	if err != nil {
		return nil, err
	}
	r, err := Of(e)
	if err != nil || e.Start.Mode != ledger.ModeRecord || e.Start.Parent == "" || e.Pass.Checkout == nil {
		return r, err
	}
	verdict := r.Verdict
	if e, err = withSetup(dir, e); err != nil {
		return nil, err
	}
	if r, err = Of(e); err == nil {
		r.Verdict = verdict
	}
	return r, err
}

// Of returns the recipe of a run.
func Of(e *ci.Evidence) (*Recipe, error) {
	if len(e.Parts) > 0 {
		return ofParts(e)
	}
	if e.Plan == nil || len(e.Plan.Steps) == 0 {
		return nil, fmt.Errorf("the run %s froze no plan, so it has no recipe", e.Start.RunID)
	}
	a := ci.Assess(e)
	r := &Recipe{
		Repository: e.Start.Repository, Plan: *e.Plan, Blobs: e.Blobs, Verdict: a.Verdict,
		needs: e.Needs(), evidence: e, steps: a.Steps,
	}
	for _, repair := range e.Kept() {
		r.Repairs = append(r.Repairs, repair.Repair)
	}
	// The run did without the packages that could not be installed. Only a sandbox on the host's own system may have had Debian's anyway.
	r.needs.Packages = slices.DeleteFunc(slices.Clone(r.needs.Packages), func(pkg ledger.Package) bool {
		return (pkg.Manager != "apt" || e.Start.Driver != "bubblewrap") &&
			slices.ContainsFunc(a.Lacks, func(lack ci.Lack) bool { return lack.Problem != "" && slices.Contains(lack.Packages, pkg) })
	})
	for _, want := range r.needs.Toolchains {
		if got, ok := e.Pass.Installation(want); ok {
			r.Installed = append(r.Installed, got)
		}
	}
	var err error
	if e.Pass.Checkout != nil {
		r.files, err = receipt.Sources(e.Blobs, e.Pass.Checkout)
	}
	return r, err
}

func (r *Recipe) set() *tooling.Set { return builtin.Or(r.Ecosystems) }

// Configure makes the recipe the plan and the repairs of a run that is about to be opened.
func (r *Recipe) Configure(run *phases.Config) error {
	plans, kept := r.apart()
	run.Repairs = kept
	run.Planner = func(fs.FS, ledger.Repository) ([]ledger.Plan, error) { return plans, nil }
	for _, repair := range kept {
		if err := run.Record.Blobs().Copy(r.Blobs, repair.Content); err != nil {
			return err
		}
	}
	return nil
}

// An Actor follows a run's plan from top to bottom, and repairs nothing.
type Actor struct{}

// Name implements phases.Actor.
func (Actor) Name() string { return "recipe" }

// Next implements phases.Actor.
func (Actor) Next(_ context.Context, run *phases.Run, _ []phases.Result) (phases.Move, error) {
	if call, ok := tools.Next(run.Evidence(), true); ok {
		return phases.Move{Calls: []phases.Call{call}}, nil
	}
	return phases.Move{}, nil
}
