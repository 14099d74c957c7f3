package planner

import (
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// fallbackCell names the manifests' plan where it stands behind those from CI.
const fallbackCell = "the manifests"

// fallback returns the plan to follow should a repository's only part reach no test. There is one if that
// part tests one project, whose manifests show tests, and if it would lift no limit on the verdict.
func (v *division) fallback(part *draft) []ledger.Plan {
	projects := slices.DeleteFunc(slices.Clone(v.projects), func(p project) bool { return !v.tested(p, v.languageOfProject(p)) })
	if len(v.projects) == 1 {
		projects = v.projects
	}
	if len(v.parts) > 1 || part.project != nil || part.lost != "" || len(projects) != 1 {
		return nil
	}
	d := v.fromProject(projects[0])
	if !runsTests(d.plan) || d.lost != "" || slices.ContainsFunc(part.selected, func(s selection) bool { return s.language != "" && s.language != v.languageOfProject(projects[0]) }) {
		return nil
	}
	if d.plan.Cell = fallbackCell; len(part.plan.Services) > 0 {
		d.plan.Services, d.plan.Env, d.plan.Packages = part.plan.Services, part.plan.Env, slices.Concat(d.plan.Packages, part.plan.Packages)
	}
	d.depart("The job %s reached no test, so the steps come from the manifests", text.Clip(part.cell.Job, 80))
	return []ledger.Plan{d.plan}
}

// toManifests proposes the manifests' plan, if no step of the CI's has counted a test and no other Actor has been at work.
func toManifests(e *ci.Evidence, cause string) *ledger.Repair {
	repair := ledger.Repair{Kind: ledger.RepairCell, Signature: "manifests", Cell: fallbackCell, Reason: cause + "; SAG follows the manifests."}
	if e.Draft == nil || e.Intended().Basis != ledger.BasisWorkflow || !allowed(e, repair) ||
		!slices.ContainsFunc(e.Draft.Plans, func(p ledger.Plan) bool { return p.Cell == fallbackCell }) || amendedByOthers(e) {
		return nil
	}
	for _, r := range e.Receipts() {
		if r.Tests.Executed(r.Red) || r.Tests != nil && r.Tests.Skipped > 0 {
			return nil
		}
	}
	return &repair
}

// afterFailure is toManifests for a step that failed, or a toolchain that cannot be had. A workflow of the last year is taken to work, so that its failure is the
// result. Other CI may long have been switched off, or name what is gone.
func afterFailure(e *ci.Evidence, cause string) *ledger.Repair {
	date := e.Start.Repository.CommitTime
	if (date.IsZero() || time.Since(date) < year) && slices.ContainsFunc(e.Intended().Steps, func(s ledger.Step) bool { return strings.Contains(s.Source, ".github/") }) {
		return nil
	}
	return toManifests(e, cause)
}

// afterNothing is toManifests for steps that all passed, where the manifests start a runner that those did not.
func afterNothing(e *ci.Evidence) *ledger.Repair {
	repair := toManifests(e, "The steps passed, and no test ran")
	if repair == nil || e.Plan == nil {
		return nil
	}
	var started []string
	for _, step := range ci.Assess(e).Steps {
		if started = append(started, step.Runners...); step.Receipt == nil || !step.Receipt.Finished() || step.Receipt.Exit != 0 {
			return nil
		}
	}
	for _, step := range e.Draft.Plans[len(e.Draft.Plans)-1].Steps {
		if step.Role == ledger.RoleTest && slices.ContainsFunc(step.Runners, func(name string) bool { return !slices.Contains(started, name) }) {
			return repair
		}
	}
	return nil
}
