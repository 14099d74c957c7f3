package planner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger/tooling"
)

// actionReason says why an action need not run, or returns "".
func (d *draft) actionReason(purpose pipeline.Purpose) string {
	vendor, _, _ := strings.Cut(d.system.Name, " ")
	return map[pipeline.Purpose]string{
		pipeline.Caches: "SAG keeps caches of its own", pipeline.ServesRunner: "it serves only " + vendor + "'s runner",
		pipeline.Publishes: tooling.Publishes.Reason(), pipeline.Lints: tooling.Lints.Reason(), pipeline.Reports: tooling.Documents.Reason(),
		pipeline.Epilogue: "it runs once the job's result stands",
	}[purpose]
}

// action takes what a step's action provides, or names it as left out.
func (d *draft) action(step pipeline.Step, afterTests bool) {
	if step.Uses == "" || !afterTests && d.serviceFromAction(step) {
		return
	}
	if afterTests && step.Run == "" && len(step.Wants)+len(step.Packages) > 0 && !d.buildsAfter(step) {
		d.omit(step, "no later step needs it")
		return
	}
	for _, want := range step.Wants {
		d.want(want, step.Source)
	}
	d.plan.Packages = append(d.plan.Packages, step.Packages...)
	if step.Known {
		return
	}
	if !afterTests && step.Purpose == pipeline.ChecksOut {
		d.obstruct(step, "it checks out another repository")
	} else if !afterTests && step.Purpose == pipeline.DownloadsArtifact {
		d.obstruct(step, "it tests what another job built")
	}
	if reason := d.actionReason(step.Purpose); reason != "" && !d.givenTests(step) {
		d.omit(step, reason)
		return
	}
	omission := d.omit(step, notRun(step))
	if omission.Tests = d.testsByAction(step); omission.Tests {
		d.cost, d.lost = d.cost+costLostTests, cmp.Or(d.lost, omission.Reason)
	} else if !afterTests {
		d.cost += costUnknownAction
		d.depart("The action %s (%s) is not run", step.Uses, step.Source)
	}
}

func notRun(step pipeline.Step) string {
	if step.Purpose == pipeline.Unreadable {
		return "SAG does not understand this kind of step"
	}
	return "SAG does not run the action " + step.Uses
}

// testsByAction reports whether a step is an action that SAG does not run, and that may run tests.
func (d *draft) testsByAction(step pipeline.Step) bool {
	return step.Uses != "" && !step.Known && step.Skipped == "" &&
		(step.Purpose == pipeline.Unreadable || d.givenTests(step) || d.actionReason(step.Purpose) == "" && runsTestsByName(step))
}

var setupName = lazy.Compile(`(?i)set[ -]?up|install|start|prepare|download|report|result`)

// givenTests reports whether one of an action's inputs is a command that runs tests.
func (d *draft) givenTests(step pipeline.Step) bool {
	for name, value := range step.With {
		if !strings.Contains(value, " ") || strings.Contains(name, "name") || name == "title" {
			continue
		}
		if classify.RunsTests(d.top.Set, value) {
			return true
		}
	}
	return false
}

// runsTestsByName reports whether the name of an action or of its step says that it runs tests.
func runsTestsByName(step pipeline.Step) bool {
	name := step.Uses[strings.Index(step.Uses, "/")+1:] + " " + step.Name
	return (tooling.TestName.Match(name) || step.Purpose == pipeline.Tests) && !setupName.MatchString(name)
}

// buildsAfter reports whether a step that follows the given one builds.
func (d *draft) buildsAfter(step pipeline.Step) bool {
	at := slices.IndexFunc(d.cell.Steps, func(s pipeline.Step) bool { return s.Source == step.Source })
	return slices.ContainsFunc(d.cell.Steps[at:], func(s pipeline.Step) bool {
		return s.Run != "" && s.Skipped == "" && d.edit(s).Purpose == tooling.Builds
	})
}
