package planner

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const (
	maxParts    = 32
	maxPartName = 40
)

// A division sorts a repository's tests into the parts that run, those that cannot, and what success does not need.
type division struct {
	*repository
	parts, lost []*draft
	// omissions are about the whole repository. named has the jobs that they or the parts account for.
	omissions []ledger.Omission
	named     map[string]bool
}

// divide takes the drafts in order, and makes a part of each that is seen to select further tests. First, if any, are parts already.
func (r *repository) divide(first []*draft, ci reading) *division {
	v := &division{repository: r, parts: first, named: map[string]bool{}}
	for _, d := range ci.drafts {
		if len(v.parts) == 0 || v.adds(d) && v.asideBecause(d) == "" {
			v.add(d)
		}
	}
	for _, d := range ci.blocked {
		if v.asideBecause(d) == "" && !v.standIn(d) && d.selected != nil && v.adds(d) {
			v.lost = append(v.lost, d)
		}
	}
	for _, d := range r.foreign {
		if !v.adds(d) {
			continue
		} else if first != nil {
			v.lost = append(v.lost, d)
		} else {
			v.setAside(d.omission(d.obstacle))
		}
	}
	for _, d := range v.parts[min(len(v.parts), maxParts):] {
		d.obstacle = fmt.Sprintf("at most %d parts are run", maxParts)
		v.lost = append(v.lost, d)
	}
	v.parts = v.parts[:min(len(v.parts), maxParts)]
	v.nameParts()
	v.nameTheRest(ci)
	return v
}

func selectedBy(drafts ...*draft) (all []selection) {
	for _, d := range drafts {
		all = append(all, d.selected...)
	}
	return all
}

// adds reports whether a draft is seen to select tests that no part does. Tests that have a job of
// their own, for the sake of its services, are taken to skip without them.
func (v *division) adds(d *draft) bool {
	taken := slices.Concat(v.parts, v.lost)
	return !v.covers(selectedBy(taken...), d.selected) || len(d.plan.Services) > 0 && !d.repeats(taken...) &&
		!slices.ContainsFunc(taken, func(p *draft) bool { return len(p.plan.Services) > 0 || p.cell.Job == d.cell.Job || p.project != nil })
}

// repeats reports whether the others have each of the draft's very selections.
func (d *draft) repeats(others ...*draft) bool {
	all := selectedBy(others...)
	return !slices.ContainsFunc(d.selected, func(s selection) bool { return !slices.ContainsFunc(all, s.equal) })
}

// add makes a part of a draft. It takes the place of those whose tests it also runs, unless it is much the worse cell.
func (v *division) add(d *draft) {
	replaced := func(p *draft) bool {
		return p.project == nil && d.cost <= p.cost+maxGap && v.covers(d.selected, p.selected) && !v.covers(p.selected, d.selected) &&
			(p.repeats(d) || !slices.ContainsFunc(p.selected, selection.opaque))
	}
	if at := slices.IndexFunc(v.parts, replaced); at >= 0 {
		v.parts = slices.Insert(slices.DeleteFunc(v.parts, replaced), at, d)
	} else {
		v.parts = append(v.parts, d)
	}
}

// standIn lets the manifests' plans stand in for a job that cannot be followed, for each of its
// projects that no part tests. A job that does not show its language may be any project's.
func (v *division) standIn(job *draft) (found bool) {
	for _, p := range v.projects {
		language := v.languageOfProject(p)
		if v.tested(p, language) || !slices.ContainsFunc(job.selected, func(s selection) bool {
			return s.language == "" && !job.side || s.language == language && s.dir == p.Dir
		}) {
			continue
		}
		if d := v.fromProject(p); runsTests(d.plan) {
			d.depart("The job %s could not be followed, so the steps come from the manifests", job.cell.Job)
			v.parts, found, v.named[job.cell.Job] = append(v.parts, d), true, true
		}
	}
	return found
}

func (r *repository) languageOfProject(p project) string { return r.fromProject(p).language() }

// tested reports whether a part is seen to run tests of a project.
func (v *division) tested(p project, language string) bool {
	return slices.ContainsFunc(selectedBy(v.parts...), func(s selection) bool {
		return s.language == language && slices.ContainsFunc(append(slices.Clip(s.paths), s.dir), func(place string) bool { return within(place, p.Dir) })
	})
}

const (
	// notProduct matches a path whose tests are not the product's own.
	notProduct tooling.Pattern = `(?i)(?:^|/)(?:examples?|samples?|demos?|fixtures?|testdata|bench(?:es|marks?)?|fuzz\w*|vendor|third.party|node_modules)(?:/|$)`
	otherWork  tooling.Pattern = `(?i)bench|codspeed|\bperf(?:ormance)?\b|fuzz|downstream|third.party|examples?\b`
)

// asideBecause says why success does not need a cell's tests, or returns "".
func (v *division) asideBecause(d *draft) string {
	ofProduct := func(s selection) bool {
		return !notProduct.Match(s.filter) && slices.ContainsFunc(s.places(), func(place string) bool { return !notProduct.Match(place) })
	}
	switch {
	case d.job.Skipped != "":
		return d.job.Skipped
	case d.cell.Optional:
		return "CI passes even if it fails"
	case d.checksOutAnother():
		return "it checks out another repository"
	case otherWork.Match(d.job.Name), otherWork.Match(path.Base(d.job.File)), d.selected != nil && !slices.ContainsFunc(d.selected, ofProduct):
		return "it is for examples, benchmarks, fuzzing or other projects"
	case otherMachine.MatchString(d.job.Name + " " + d.cell.RunsOn + " " + d.cell.Combination()):
		return "it is for another kind of machine"
	case d.needsSecret && !v.parts[0].needsSecret:
		return "its tests are given a secret"
	}
	return ""
}

func (d *draft) checksOutAnother() bool {
	return d.obstacle != "" && slices.ContainsFunc(d.cell.Steps, func(s pipeline.Step) bool { return s.Purpose == pipeline.ChecksOut && s.Skipped == "" })
}

// omission names a job or a project.
func (d *draft) omission(reason string) ledger.Omission {
	if d.project != nil {
		return d.project.omit(reason)
	}
	return ledger.Omission{What: "the job " + d.cell.Job, Source: d.cell.Source, Reason: reason}
}

func (v *division) setAside(o ledger.Omission) {
	o.Aside = true
	v.omissions = lists.AppendNew(v.omissions, o)
}

// nameTheRest lists all that has tests and is no part, and counts the alternatives.
func (v *division) nameTheRest(ci reading) {
	for _, d := range slices.Concat(v.parts, v.lost) {
		v.named[d.cell.Job] = true
	}
	for _, d := range v.lost {
		o := d.omission(d.obstacle)
		o.Tests, o.Part = true, d.plan.Part
		v.omissions = append(v.omissions, o)
	}
	var repeated []ledger.Omission
	for _, d := range slices.Concat(ci.drafts, ci.blocked, ci.skipped) {
		if slices.Contains(v.parts, d) || slices.Contains(v.lost, d) || d.cell.Remote != "" && d.side && !tooling.TestName.Match(d.job.Name) {
			continue
		}
		at := slices.IndexFunc(v.parts, func(p *draft) bool {
			return d.selected != nil && d.job.Skipped == "" && !d.checksOutAnother() && (d.repeats(p) && d.needsSecret == p.needsSecret || d.cell.Job == p.cell.Job && v.covers(p.selected, d.selected))
		})
		switch {
		case at >= 0:
			if v.parts[at].plan.Alternatives++; !v.named[d.cell.Job] {
				repeated = append(repeated, d.omission("the plan runs the same tests"))
			}
		case v.named[d.cell.Job] && !v.adds(d):
		case v.named[d.cell.Job]:
			v.setAside(ledger.Omission{What: "the matrix entry " + d.cell.Name, Source: d.cell.Source, Reason: cmp.Or(v.asideBecause(d), d.obstacle)})
			continue
		case !slices.ContainsFunc(v.omissions, func(o ledger.Omission) bool { return o.What == d.omission("").What }):
			v.setAside(d.omission(cmp.Or(v.asideBecause(d), d.obstacle, "it is not seen to select other tests than those that run")))
			continue
		}
		v.named[d.cell.Job] = v.named[d.cell.Job] || at >= 0
	}
	for _, part := range v.parts {
		v.nameSkippedSteps(part)
	}
	v.nameProjects()
	for _, dir := range v.examples {
		if v.holdsTestedProject(dir) && !slices.ContainsFunc(selectedBy(v.parts...), func(s selection) bool { return s.members || within(s.places()[0], dir) }) {
			v.setAside(ledger.Omission{What: "the projects in " + dir, Reason: "they are taken for examples, fixtures, benchmarks or fuzzing"})
		}
	}
	v.omissions = append(v.omissions, repeated...)
}

// nameSkippedSteps names a part's test steps whose condition is false, unless they run elsewhere.
func (v *division) nameSkippedSteps(part *draft) {
	for _, step := range part.cell.Steps {
		if step.Skipped == "" || step.Run == "" || part.edit(step).Purpose != tooling.Tests {
			continue
		}
		if own := (&draft{selected: part.selections(step)}); !own.repeats(v.parts...) || step.Secret {
			first, _, _ := strings.Cut(step.Run, "\n")
			v.setAside(ledger.Omission{What: text.Clip(strings.TrimPrefix(step.Name+": "+first, ": "), 120), Source: step.Source, Reason: conditionIsFalse(step)})
		}
	}
}

// nameProjects names the projects that CI is not seen to test.
func (v *division) nameProjects() {
	if v.parts[0].project != nil || v.parts[0].cell.Job == "" {
		return
	}
	for _, p := range v.projects {
		if v.tested(p, v.languageOfProject(p)) {
			continue
		}
		if d := v.fromProject(p); runsTests(d.plan) && (d.scripted() || p.hasTestFiles()) {
			o := p.omit("CI is not seen to run its tests")
			if !slices.ContainsFunc(v.projects, func(other project) bool { return other.Dir == p.Dir && other.name != p.name }) && p.Dir != "." {
				o.Folder = p.Dir
			}
			v.setAside(o)
		} else if !slices.ContainsFunc(v.parts, func(d *draft) bool { return d.uses(p) }) {
			v.omissions = append(v.omissions, p.omit("CI does not build it"))
		}
	}
}

// nameParts gives each part the shortest name that tells it from the others, if there are others.
func (v *division) nameParts() {
	all := slices.Concat(v.parts, v.lost)
	if len(all) < 2 {
		return
	}
	taken := map[string]bool{}
	for _, d := range all {
		name := strings.Trim(notInName.Regexp().ReplaceAllString(strings.ToLower(d.label(all)), "-"), "-._")
		name = cmp.Or(name[:min(len(name), maxPartName-4)], "part")
		for n := 1; d.plan.Part == ""; n++ {
			if !taken[numbered(name, n)] {
				d.plan.Part = numbered(name, n)
			}
		}
		taken[d.plan.Part] = true
	}
}

const notInName tooling.Pattern = `[^a-z0-9._]+`

func (d *draft) label(all []*draft) string {
	if p := d.project; p != nil {
		if p.Dir == "." {
			return p.name
		} else if slices.ContainsFunc(all, func(other *draft) bool { return other != d && other.project != nil && other.project.Dir == p.Dir }) {
			return p.Dir + " " + p.name
		}
		return p.Dir
	}
	name := d.job.Name
	if slices.ContainsFunc(all, func(other *draft) bool { return other.job.Name == name && other.job.File != d.job.File }) {
		name = strings.TrimSuffix(path.Base(d.job.File), path.Ext(d.job.File))
	}
	for _, key := range slices.Sorted(maps.Keys(d.cell.Matrix)) {
		if slices.ContainsFunc(all, func(other *draft) bool {
			return other.cell.Job == d.cell.Job && other.cell.Matrix[key] != d.cell.Matrix[key]
		}) {
			name += " " + d.cell.Matrix[key]
		}
	}
	return name
}

// plans returns each part's plan, followed by those of the cells that run the same tests on other toolchains.
func (v *division) plans(drafts []*draft) (all []ledger.Plan) {
	engineTests := v.engineTests()
	for i, part := range v.parts {
		needEngine := part.nameEngineTests(engineTests)
		plans := []ledger.Plan{part.plan}
		for _, d := range drafts {
			if len(plans) > maxRunnersUp || d.cost > part.cost+maxGap || part.project != nil {
				break
			}
			if d.testsLike(part) && d.repeats(part) && !slices.ContainsFunc(plans, func(p ledger.Plan) bool {
				return p.Cell == d.plan.Cell || slices.EqualFunc(p.Toolchains, d.plan.Toolchains, ledger.Toolchain.Same)
			}) {
				plans = append(plans, d.plan)
			}
		}
		if part.documented {
			whole := v.follow(part.system, part.job, part.cell, true).plan
			whole.Cell += " with the steps that were left out"
			plans = append(plans, whole)
		}
		for _, plan := range append(plans, v.fallback(part)...) {
			plan.Part, plan.Alternatives = part.plan.Part, part.plan.Alternatives
			plan.LeftOut = append(slices.Clip(plan.LeftOut), needEngine...)
			if i == 0 {
				// A step that is named for its tests is not listed again among the chores.
				plan.LeftOut = slices.Concat(slices.DeleteFunc(slices.Clone(plan.LeftOut), func(own ledger.Omission) bool {
					return !own.Tests && slices.ContainsFunc(v.omissions, func(o ledger.Omission) bool { return o.Aside && o.Source == own.Source && o.Reason == own.Reason })
				}), v.omissions)
			}
			all = append(all, plan)
		}
	}
	return all
}
