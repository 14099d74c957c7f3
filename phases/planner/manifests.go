package planner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
)

// fromManifests plans each project that shows tests which no other runs. The first draft names the rest.
func (r *repository) fromManifests() (drafts []*draft, err error) {
	if len(r.projects) == 0 {
		d := &draft{repository: r, plan: ledger.Plan{Basis: ledger.BasisManifests}, project: &project{Project: r.top, name: "make"}}
		if !r.makeTest(d) {
			return nil, r.unknownBuildSystem()
		}
		return []*draft{d}, nil
	}
	var rest ledger.Plan
	for _, outer := range r.projects {
		for i, p := range append([]project{outer}, outer.members...) {
			d := r.fromProject(p)
			same := slices.IndexFunc(drafts, func(other *draft) bool { return other.project.Dir == p.Dir && other.language() == d.language() })
			nested := slices.ContainsFunc(drafts, func(other *draft) bool { return within(p.Dir, other.project.Dir) })
			switch hasTests := (runsTests(d.plan) || d.lost != "") && (i == 0 && !nested || d.scripted() || p.hasTestFiles()); {
			case same >= 0:
				rest.LeftOut = append(rest.LeftOut, p.omit("the same sources are built with "+drafts[same].project.name))
			case hasTests && (i == 0 || !r.covers(selectedBy(drafts...), d.selected)):
				drafts = append(drafts, d)
			case i == 0:
				rest.LeftOut, rest.Notes = append(rest.LeftOut, p.omit("it shows no tests")), append(rest.Notes, d.plan.Notes...)
			}
		}
	}
	if drafts == nil {
		first := r.projects[0]
		drafts, rest.LeftOut = []*draft{r.fromProject(first)}, rest.LeftOut[1:]
		if !r.makeTest(drafts[0]) {
			if len(drafts[0].plan.Steps) == 0 {
				problem := first.Path(first.manifest) + " names nothing to install, and no tests were found"
				return nil, errors.New(strings.Join(append([]string{problem}, rest.Notes...), "\n"))
			}
			rest.Notes = append(rest.Notes, "No tests were found, so the plan only installs and builds.")
		}
	}
	plan := &drafts[0].plan
	plan.LeftOut, plan.Notes = append(plan.LeftOut, rest.LeftOut...), lists.AppendNew(plan.Notes, rest.Notes...)
	return drafts, nil
}

// scripted reports whether a project's tests start from a script of its own.
func (d *draft) scripted() bool {
	return slices.ContainsFunc(d.plan.Steps, func(s ledger.Step) bool {
		return s.Role == ledger.RoleTest && slices.ContainsFunc(s.Runners, func(name string) bool { return delegates(d.top.Set.Runner(name)) })
	})
}

// makeTest adds the Makefile's test target, and reports whether there is one that starts a known runner.
func (r *repository) makeTest(d *draft) bool {
	plan := &d.plan
	makefile := r.top.First("GNUmakefile", "Makefile", "makefile")
	target, source := r.top.Find(`(?m)^(tests?) *:`, makefile)
	if source == "" { // beside a test target, check tends to add lint
		target, source = r.top.Find(`(?m)^(check) *:`, makefile)
	}
	e := r.commands.Rewrite("make "+target, ".", nil)
	if source == "" || e.Purpose != tooling.Tests || e.Uploads || len(e.Runners) < 2 {
		return false
	}
	plan.Steps = append(plan.Steps, r.top.Step(ledger.RoleTest, e.Text, source, e.Runners...))
	for _, kind := range r.top.Set.Ecosystems {
		for _, program := range e.Programs {
			if needs, ok := kind.Needs(r.top, program); ok {
				plan.Ecosystems = lists.AppendNew(plan.Ecosystems, kind.Name())
				ecosystem.Require(plan, needs)
			}
		}
	}
	d.selected = d.selections(pipeline.Step{Run: e.Text, Cwd: "."})
	return true
}

func runsTests(plan ledger.Plan) bool {
	return slices.ContainsFunc(plan.Steps, func(s ledger.Step) bool { return s.Role == ledger.RoleTest })
}

// language returns that of a plan from the manifests.
func (d *draft) language() string { return cmp.Or(languageIn(d.project.kind, d.plan), d.project.name) }

// languageIn returns the language of what an ecosystem plans or needs, or "".
func languageIn(kind tooling.Ecosystem, plan ledger.Plan) string {
	if sibling, ok := kind.(tooling.Sibling); ok {
		return sibling.Language()
	} else if len(plan.Toolchains) > 0 {
		return plan.Toolchains[0].Name
	}
	return ""
}

// fromProject makes the plan that a project's ecosystem gives it, without what publishes.
func (r *repository) fromProject(p project) *draft {
	own := p.kind.Plan(p.Project)
	d := &draft{repository: r, project: &p, plan: own}
	d.plan.Basis, d.plan.Ecosystems, d.plan.Steps = ledger.BasisManifests, []string{p.name}, nil
	for _, step := range own.Steps {
		e := r.commands.Rewrite(step.Command, step.Cwd, nil)
		if step.Role == ledger.RoleTest {
			d.selected = append(d.selected, d.selections(pipeline.Step{Run: step.Command, Cwd: step.Cwd})...)
		}
		if e.Uploads || e.Text == "" && slices.ContainsFunc(e.Removed, func(c classify.Statement) bool { return c.Uploads }) {
			reason := tooling.Publishes.Reason()
			d.plan.LeftOut = append(d.plan.LeftOut, ledger.Omission{What: step.Command, Source: step.Source, Reason: reason, Tests: step.Role == ledger.RoleTest})
			if step.Role == ledger.RoleTest {
				d.lost = reason
			}
			continue
		}
		for _, change := range e.Changes {
			step.Command = e.Text
			d.depart("The step from %s %s", step.Source, change)
		}
		step.Runners = lists.AppendNew(step.Runners, e.Runners...)
		d.plan.Steps = append(d.plan.Steps, step)
	}
	d.completeApp()
	return d
}

func (r *repository) unknownBuildSystem() error {
	entries, err := fs.ReadDir(r.top.FS, ".")
	if err != nil {
		return fmt.Errorf("read the repository: %w", err)
	}
	if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != ".git" }) {
		return errors.New("the repository is empty, so there is nothing to set up")
	}
	var systems, sought []string
	for _, reader := range r.readers {
		systems = append(systems, reader.System().Name)
	}
	for _, kind := range r.top.Set.Ecosystems {
		if names := kind.Manifests(); names != nil {
			sought = append(sought, fmt.Sprintf("%s (%s)", kind.Name(), strings.Join(names[:min(len(names), 3)], ", ")))
		}
	}
	return fmt.Errorf("no known build system was found: no job of %s runs tests, and no folder down to depth %d has a manifest of %s, nor is there a Makefile whose test target starts a known runner",
		strings.Join(systems, ", "), maxDepth, strings.Join(sought, ", "))
}
