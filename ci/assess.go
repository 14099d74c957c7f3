package ci

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// Verdict is the one word that a run comes to.
type Verdict string

// The verdicts.
const (
	Success Verdict = "success"
	Partial Verdict = "partial"
	Failed  Verdict = "failed"
)

// An Assessment is what a record proves. Its sentences hold text from the repository, unescaped.
type Assessment struct {
	Verdict Verdict
	// Blockers has one sentence for each thing that keeps the verdict from Success.
	Blockers []string

	// Steps has the frozen plan's steps, each with the receipt that decides it.
	Steps []StepResult
	// Parts has the result of each part, if there are several.
	Parts []PartResult
	// Tests counts the tests of those receipts. It is nil when nothing was counted. Where some ran
	// more than once, Runs counts every run, as CI's totals do.
	Tests, Runs *ledger.Counts
	// LowerBound is set when some tests may not have been run or counted.
	LowerBound bool
	// FromConsole is set when some counts come from a runner's printed text.
	FromConsole bool
	// Red lists the first red tests.
	Red []ledger.Outcome
	// Coverage has the latest of each coverage report that the steps wrote.
	Coverage []ledger.Coverage

	// Unconfirmed lists what the record cannot confirm.
	Unconfirmed []Check
	// Official compares the run with the CI target that was handed in.
	Official Comparison
	// Replay compares a replay with its original. It is nil for any other run.
	Replay *Replay
	// Change compares a fork with its snapshot. It is nil for any other run.
	Change *Change

	// Lacks lists what is still to be provided.
	Lacks []Lack
	// CleanPassDue is set when an Actor has changed the workspace by hand since the pass began.
	CleanPassDue bool
	// Missing says, for each phase, what its gate still needs, besides what the gates before it need.
	Missing map[ledger.Phase][]string

	// changedInCleanPass is set when the workspace changed by itself in a clean pass, as it would in the next.
	changedInCleanPass bool
	// oneOfSeveral is set for a part, which may leave it to the others to pass a test.
	oneOfSeveral bool
}

// Assess judges the evidence. It reads the record's blobs, and one that is missing never improves the result.
func Assess(e *Evidence) Assessment {
	if len(e.Parts) > 0 {
		return assessParts(e)
	}
	a := Assessment{Steps: assessSteps(e), Lacks: e.lacks(), oneOfSeveral: e.Part != ""}
	// Another agent's work is scored as it stands: there is no recipe to run again.
	a.CleanPassDue = e.Pass.Touched > 0 && e.Start.Mode != ledger.ModeObserve && e.Start.Mode != ledger.ModeRecord
	a.changedInCleanPass = e.Pass.Clean && !e.Pass.disturbed
	a.count()
	a.Replay, a.Change = compareReplay(e, &a), compareFork(e, &a)
	a.Unconfirmed = unconfirmed(e, &a)
	a.Missing = map[ledger.Phase][]string{
		ledger.PhaseProvision: a.missingProvision(e),
		ledger.PhaseAnalyze:   missingPlan(e),
		ledger.PhaseBuild:     missingSteps(a.Steps[:a.firstTest()]),
		ledger.PhaseTest:      a.missingTests(),
	}
	a.Official = compare(e, &a)
	a.countOnce(e)
	a.Blockers = a.blockers(e)
	a.Verdict = a.verdict(e)
	return a
}

// Next returns the first step that is not complete, or nil.
func (a *Assessment) Next() *StepResult {
	if i := slices.IndexFunc(a.Steps, func(s StepResult) bool { return s.State != StepComplete }); i >= 0 {
		return &a.Steps[i]
	}
	return nil
}

// FallsShort reports whether a step is not complete, has red tests, or is a test step of a run that counted none.
func (a *Assessment) FallsShort(step StepResult) bool {
	return step.State != StepComplete || len(step.Receipt.Red) > 0 || step.Role == ledger.RoleTest && (a.Tests == nil || a.Tests.Total() == 0)
}

// CleanPassNext reports whether a clean pass is the one thing left to run.
func (a *Assessment) CleanPassNext() bool {
	return a.CleanPassDue && !a.changedInCleanPass && len(a.Steps) > 0 && a.Next() == nil && (a.Tests == nil || a.Tests.Red() == 0)
}

// firstTest returns where the test phase begins: steps run in the plan's order, whatever their roles.
func (a *Assessment) firstTest() int {
	if i := slices.IndexFunc(a.Steps, func(s StepResult) bool { return s.Role == ledger.RoleTest }); i >= 0 {
		return i
	}
	return len(a.Steps)
}

func (a *Assessment) count() {
	for _, step := range a.Steps {
		r := step.Receipt
		if r == nil {
			a.LowerBound = a.LowerBound || step.Role == ledger.RoleTest
			continue
		}
		if r.Tests != nil {
			if a.Tests == nil {
				a.Tests = &ledger.Counts{}
			}
			a.Tests.Add(*r.Tests)
			a.Red = append(a.Red, r.Red...)
			a.FromConsole = a.FromConsole || r.FromConsole
		}
		a.LowerBound = a.LowerBound || step.Role == ledger.RoleTest && undercounts(r.Receipt)
		for _, report := range r.Coverage {
			a.Coverage = append(slices.DeleteFunc(a.Coverage, func(old ledger.Coverage) bool { return old.Path == report.Path }), report)
		}
	}
	a.LowerBound = a.LowerBound && a.Tests != nil
}

// undercounts reports whether a command may have left tests unrun or uncounted.
func undercounts(r *ledger.Receipt) bool {
	return !r.Finished() || len(r.Gaps) > 0 || r.Uncounted > 0 || r.StoppedEarly ||
		slices.ContainsFunc(r.Reports, func(report ledger.Report) bool { return report.Unreadable != "" }) ||
		slices.ContainsFunc(r.Red, func(o ledger.Outcome) bool { return o.NotATest }) ||
		!r.Passed() && slices.ContainsFunc(r.Modules, func(m ledger.Module) bool { return m.Status == "skipped" })
}

// needsNoTests reports whether every step is pinned and known not to run tests, or other parts may have them.
func (a *Assessment) needsNoTests() bool {
	return a.oneOfSeveral || len(a.Steps) > 0 && !slices.ContainsFunc(a.Steps, func(s StepResult) bool { return !s.pinned || !s.Testless })
}

// foundNoSource reports whether the steps set out to compile, had nothing to work on, and wrote no archive either.
func (a *Assessment) foundNoSource() bool {
	idle := false
	for _, step := range a.Steps {
		if step.Receipt == nil || len(step.Receipt.Artifacts) > 0 {
			return false
		}
		for _, module := range step.Receipt.Modules {
			for _, goal := range module.Goals {
				switch {
				case !strings.Contains(strings.ToLower(goal.Name), "compile") || goal.Status == "skipped":
				case goal.Status != "no-source":
					return false
				default:
					idle = true
				}
			}
		}
	}
	return idle
}

func (a *Assessment) missingProvision(e *Evidence) []string {
	checkout, commit := e.Pass.Checkout, e.Start.Repository.Commit
	if checkout == nil {
		return []string{"The repository has not been copied into the workspace."}
	}
	var missing []string
	if checkout.Commit != commit {
		missing = append(missing, fmt.Sprintf("The checkout is at %.12s, not at the recorded commit %.12s.", checkout.Commit, commit))
	}
	for _, pass := range e.Earlier {
		if pass.Checkout != nil && pass.Checkout.Sources != checkout.Sources {
			missing = append(missing, "The folder on the host changed during the run.")
			break
		}
	}
	if e.Start.Mode == ledger.ModeObserve {
		// Providing toolchains is the observed agent's job; receipts say which it used.
		return missing
	}
	for _, lack := range a.Lacks {
		// The steps are tried without a package or service that could not be had; Unconfirmed names it.
		if lack.Problem == "" {
			missing = append(missing, sentence("Not provided yet: %s", lack))
		} else if lack.Toolchain != nil {
			missing = append(missing, sentence("Could not provide %s: %s", lack, lack.Problem))
		}
	}
	return missing
}

func missingPlan(e *Evidence) []string {
	switch {
	case e.Plan != nil && len(e.Plan.Steps) > 0:
		return nil
	case e.Draft != nil && e.Draft.Problem != "":
		return []string{sentence("There is no plan: %s", e.Draft.Problem)}
	case e.Plan != nil:
		return []string{"The plan has no steps."}
	}
	return []string{"No plan has been frozen."}
}

func missingSteps(steps []StepResult) []string {
	var missing []string
	for _, step := range steps {
		if !step.Settled() {
			missing = append(missing, step.Problem)
		}
	}
	return missing
}

func (a *Assessment) missingTests() []string {
	missing := missingSteps(a.Steps[a.firstTest():])
	switch {
	case len(missing) > 0 || len(a.Steps) == 0:
	case a.firstTest() == len(a.Steps) && a.Tests == nil && !a.needsNoTests():
		missing = append(missing, "The plan has no step that runs tests.")
	case (a.Tests == nil || a.Tests.Total() == 0) && !a.needsNoTests():
		missing = append(missing, "No runner reported a test.")
	case a.Tests == nil && a.foundNoSource():
		missing = append(missing, "Nothing was built: the compiler found no source.")
	case a.CleanPassDue && a.Next() == nil && a.changedInCleanPass:
		missing = append(missing, "Source files changed between two commands, in the clean pass too.")
	case a.CleanPassDue && a.Next() == nil:
		missing = append(missing, "The workspace was changed by hand, and no clean pass has confirmed the result since.")
	}
	return missing
}

func endBlockers(e *Evidence) []string {
	switch {
	case e.End == nil:
		return []string{"The run has not ended: it is still going, or was killed."}
	case e.End.End.CutOff():
		return []string{sentence("The run was cut off: %s", e.End.Reason)}
	}
	return nil
}

func (a *Assessment) blockers(e *Evidence) []string {
	blockers := endBlockers(e)
	if e.Start.Mode == ledger.ModeFollowUp {
		return append(blockers, "A follow-up task has no frozen plan, so nothing proves that it was done.")
	}
	known := len(blockers)
	blockers = append(blockers, a.Missing[ledger.PhaseProvision]...)
	if len(blockers) == known || e.Draft != nil && e.Draft.Problem != "" {
		blockers = append(blockers, a.Missing[ledger.PhaseAnalyze]...)
	}
	for _, step := range a.Steps {
		// Steps that never ran because of what is listed already need no sentence of their own.
		if step.State != StepComplete && (step.Receipt != nil || len(blockers) == 0) {
			blockers = append(blockers, step.Problem)
		}
	}
	if a.Tests != nil && a.Tests.Red() > 0 {
		blockers = append(blockers, redSentence(*a.Tests))
	}
	if len(blockers) == 0 {
		blockers = append(blockers, a.Missing[ledger.PhaseTest]...)
	}
	if len(blockers) == 0 && !a.needsNoTests() && a.Tests.Passed == 0 {
		blockers = append(blockers, "No test passed: every one was skipped.")
	}
	for _, check := range a.Unconfirmed {
		if check.Caps {
			blockers = append(blockers, check.Text)
		}
	}
	if len(blockers) == 0 && e.End.End != ledger.EndCompleted {
		blockers = append(blockers, sentence("The run was blocked: %s", e.End.Reason))
	}
	return blockers
}

func redSentence(c ledger.Counts) string {
	switch {
	case c.Errors == 0:
		return text.Plural(c.Failed, "test") + " failed."
	case c.Failed == 0:
		return "The tests had " + text.Plural(c.Errors, "error") + "."
	}
	return text.Plural(c.Failed, "test") + " failed, besides " + text.Plural(c.Errors, "error") + "."
}

func (a *Assessment) verdict(e *Evidence) Verdict {
	if e.End == nil || e.End.End.CutOff() || e.Start.Mode == ledger.ModeFollowUp {
		return Partial
	}
	broke := len(a.Missing[ledger.PhaseProvision])+len(a.Missing[ledger.PhaseAnalyze]) > 0
	for _, step := range a.Steps {
		if step.State == StepFailed && step.pinned {
			return Failed
		}
		broke = broke || step.State == StepFailed
	}
	switch {
	case broke && !a.Tests.Executed(a.Red):
		return Failed
	case len(a.Blockers) == 0:
		return Success
	}
	return Partial
}
