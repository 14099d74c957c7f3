// Package planner sets a repository up without a model. Plan reads its CI,
// or failing that its manifests, and says what to provide and run. Actor follows such a plan
// through the engine's tools, and repairs the failures that the ecosystems know.
package planner

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/compose"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/sandbox"
)

// A repository is what is known while one repository is planned.
type repository struct {
	top      ecosystem.Project
	commands *classify.Classifier
	readers  []pipeline.Reader
	checkout pipeline.Checkout
	projects []project
	// examples has the folders that were passed over for their names.
	examples []string
	// foreign has the projects with tests in languages that SAG does not support; tests lists the files of tests, once asked for.
	foreign []*draft
	tests   []string
	// unbuilt has a sentence for each of those languages whose first project shows no tests.
	unbuilt, seenLanguages []string

	// The cells of a matrix ask the same questions, whose answers are kept.
	edits    map[[3]string]classify.Rewritten
	needs    map[[3]string]*ledger.Plan
	selected map[tooling.TestCommand][]selection
	composed map[string]func() (compose.Project, error)
}

func newRepository(fsys fs.FS, repo ledger.Repository, ecosystems []ecosystem.Ecosystem, readers ...pipeline.Reader) *repository {
	if len(readers) == 0 {
		readers = Readers()
	}
	workspace := path.Join(sandbox.Root, repo.Name)
	top := tooling.Project{FS: fsys, Dir: ".", Date: repo.CommitTime, Set: ecosystem.NewSet(ecosystems)}.Cached()
	r := &repository{
		top: top, commands: classify.New(top, workspace),
		readers: readers, checkout: pipeline.Checkout{FS: fsys, Repository: repo, Workspace: workspace, Ecosystems: top.Set},
		edits: map[[3]string]classify.Rewritten{}, needs: map[[3]string]*ledger.Plan{}, selected: map[tooling.TestCommand][]selection{},
		composed: map[string]func() (compose.Project, error){},
	}
	r.commands.Containers = r.classifyContainers
	return r
}

// Plan reads a repository and returns the plans of its parts, the main part first. Each part has its best
// plan, and then those to try should that fail; see [ledger.Parts]. It runs nothing.
// Nil ecosystems means ecosystem.All, and no readers means [Readers].
func Plan(fsys fs.FS, repo ledger.Repository, ecosystems []ecosystem.Ecosystem, readers ...pipeline.Reader) ([]ledger.Plan, error) {
	r := newRepository(fsys, repo, ecosystems, readers...)
	if ecosystems != nil {
		if err := r.top.Set.Check(); err != nil {
			return nil, err
		}
	}
	r.findProjects()
	ci := r.readCI()
	var first []*draft
	if incomplete := len(ci.obstacles)+len(ci.unread) > 0; ci.drafts == nil || incomplete && ci.drafts[0].cost > costManifests && ci.drafts[0].lost == "" {
		drafts, err := r.fromManifests()
		switch {
		case err == nil && (ci.drafts == nil || runsTests(drafts[0].plan)):
			ci.unused = append(ci.unused, r.unbuilt...)
			if first = drafts; incomplete {
				first[0].depart("The repository's CI could not be followed, so the steps come from its manifests")
			}
		case ci.drafts == nil:
			return nil, errors.New(strings.Join(slices.Concat(r.foreignNotes(), r.unbuilt, []string{err.Error()}, ci.unread, ci.obstacles, r.withoutReader()), "\n"))
		}
	}
	plans := r.divide(first, ci).plans(ci.drafts)
	for i := range plans {
		plans[i].Notes = slices.Concat(ci.unread, plans[i].Notes, ci.obstacles, ci.unused, r.withoutReader())
		r.disclosePins(&plans[i])
		r.place(&plans[i])
		finish(&plans[i])
	}
	return plans, nil
}

// finish names the steps that have no ID, and keeps on a step only the toolchains that the plan has several of.
func finish(plan *ledger.Plan) {
	taken, versions := map[string]bool{}, map[string]int{}
	for _, step := range plan.Steps {
		taken[step.ID] = true
	}
	for _, t := range plan.Toolchains {
		versions[t.Name]++
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		for n := 1; step.ID == ""; n++ {
			if id := numbered(string(step.Role), n); !taken[id] {
				step.ID, taken[id] = id, true
			}
		}
		step.Toolchains = slices.DeleteFunc(slices.Clone(step.Toolchains), func(t ledger.Toolchain) bool { return versions[t.Name] < 2 })
		if len(step.Toolchains) == 0 {
			step.Toolchains = nil
		}
	}
	if plan.Toolchains == nil {
		plan.Toolchains = []ledger.Toolchain{}
	}
}

func numbered(name string, n int) string {
	if n == 1 {
		return name
	}
	return fmt.Sprintf("%s-%d", name, n)
}
