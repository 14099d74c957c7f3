package planner

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger/tooling"
)

const (
	container tooling.Pattern = `^(?:sudo )?(?:docker|docker-compose|podman|cross|kind|minikube|nix|nix-shell) `
	// assertion matches the commands of a shell's own by which a step checks a result.
	assertion tooling.Pattern = `^(?:grep|test|\[|exit [^0])`
)

func conditionIsFalse(step pipeline.Step) string {
	return "its condition, " + text.Clip(step.Skipped, 80) + ", is false here"
}

// mayTest reports whether a step runs tests, or says "test" in a command that cannot be looked into.
func (d *draft) mayTest(step pipeline.Step) bool {
	e := d.edit(step)
	return step.Skipped == "" && (e.Purpose == tooling.Tests || mentionsTests(e))
}

func mentionsTests(e classify.Rewritten) bool {
	return slices.ContainsFunc(e.Kept, func(c classify.Statement) bool { return c.Purpose == tooling.Unclear && tooling.TestName.Match(c.Line) })
}

func startsContainers(e classify.Rewritten) bool {
	return slices.ContainsFunc(e.Kept, func(c classify.Statement) bool { return c.Purpose > tooling.Prepares && container.Match(c.Line) })
}

// impossibleBecause says why a step cannot run, or returns "".
func (d *draft) impossibleBecause(step pipeline.Step, e classify.Rewritten) string {
	switch language, containers := d.lacking(e), d.containerProblem(step, e); {
	case e.Uploads:
		return "a command that builds or tests also publishes"
	case !fs.ValidPath(step.Cwd):
		return "a step runs outside the checkout"
	case containers != "":
		return containers
	case language.name != "":
		return language.reason()
	case len(step.Unknown) > 0 && e.Purpose == tooling.Tests:
		return "a test command depends on " + step.Unknown[0] + ", which only CI knows"
	}
	return ""
}

// unneeded says of each step with a script why it need not run, or has "". Last is the last step that runs tests.
func (d *draft) unneeded(edits []classify.Rewritten, last int) []string {
	reasons, laterWork := make([]string, len(edits)), false
	for i, step := range slices.Backward(d.cell.Steps) {
		if step.Run == "" || step.Skipped != "" {
			continue
		}
		switch e := edits[i]; {
		case e.Purpose == tooling.Tests:
		case e.Text == "" && len(e.Removed) > 0:
			reasons[i] = d.whyRemoved(e.Removed...)
		case e.Purpose == tooling.Prints:
			reasons[i] = "it only prints"
		case e.Purpose == tooling.Unclear && d.usesSecret(step) && (i > last && !mentionsTests(e) || tooling.PurposeOf(step.Name) == tooling.Publishes):
			reasons[i] = "it uses a secret"
		case i < last, mentionsTests(e):
		case len(step.Unknown) > 0, e.Uploads, startsContainers(e), !fs.ValidPath(step.Cwd), e.Purpose < tooling.Unclear && !laterWork && !asserts(step, e):
			reasons[i] = "it follows the last test step, and neither compiles nor tests"
		}
		laterWork = laterWork || reasons[i] == ""
	}
	return reasons
}

// usesSecret reports whether a step is given a secret, names a variable that holds one, or says that it publishes where the job has one.
func (d *draft) usesSecret(step pipeline.Step) bool {
	return step.Secret || slices.ContainsFunc(d.cell.Secrets, func(name string) bool {
		_, inherited := d.cell.Env[name]
		return strings.Contains(step.Run, name) || inherited && tooling.PurposeOf(step.Name) == tooling.Publishes
	})
}

// asserts reports whether a step checks a result, and does not just report on what is left out of it.
func asserts(step pipeline.Step, e classify.Rewritten) bool {
	return e.Removed == nil && !step.Optional && slices.ContainsFunc(e.Kept, func(c classify.Statement) bool { return assertion.Match(c.Line) })
}

// includeOtherEvents lets the steps run that select further tests on the default branch or for a pull
// request, with those that install under the same condition.
func (d *draft) includeOtherEvents() {
	var conditions []string
	for _, step := range d.cell.Steps {
		if !step.OnOtherEvent || step.Run == "" || step.Secret {
			continue
		}
		if e := d.edit(step); e.Purpose == tooling.Tests && !e.Uploads && !d.covers(d.cellSelections(), d.selections(step)) {
			conditions = append(conditions, step.Skipped)
		}
	}
	if conditions == nil {
		return
	}
	d.cell.Steps = slices.Clone(d.cell.Steps)
	for i, step := range d.cell.Steps {
		if purpose := d.edit(step).Purpose; slices.Contains(conditions, step.Skipped) && !step.Secret &&
			(step.Known || slices.Contains([]tooling.Purpose{tooling.Tests, tooling.Installs, tooling.Builds}, purpose)) {
			d.cell.Steps[i].Skipped = ""
		}
	}
}

// onlyDocuments reports whether all that was taken out of a script makes documentation or reports.
func onlyDocuments(e classify.Rewritten) bool {
	return e.Removed != nil && e.Changes == nil && e.Purpose != tooling.Tests &&
		!slices.ContainsFunc(e.Removed, func(c classify.Statement) bool { return c.Purpose != tooling.Documents || c.Uploads })
}

// withDocuments returns such a script as it was written.
func withDocuments(step pipeline.Step, e classify.Rewritten) classify.Rewritten {
	e.Text, e.Kept, e.Removed, e.Purpose = step.Run, slices.Concat(e.Kept, e.Removed), nil, max(e.Purpose, tooling.Unclear)
	return e
}
