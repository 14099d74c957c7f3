package ci

import (
	"fmt"
	"strings"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// StepState is how far the evidence takes one step.
type StepState string

// The states of a step.
const (
	StepComplete StepState = "complete"
	StepFailed   StepState = "failed"
	// StepMissing has no receipt.
	StepMissing StepState = "missing"
	// StepOutOfOrder ran before the step that it should follow.
	StepOutOfOrder StepState = "out_of_order"
	// StepUnavailable has a receipt that does not show how it ended, or not under the pinned toolchain.
	StepUnavailable StepState = "unavailable"
)

// A StepResult is a step of the frozen plan with its evidence.
type StepResult struct {
	ledger.Step
	// Part is set in a run that has several. A step's ID is unique only in its part.
	Part  string
	State StepState
	// Problem is a sentence that says why the step is not complete.
	Problem string
	// Receipt is the step's latest in the last pass, or nil.
	Receipt *Receipt

	pinned bool
}

// Settled reports whether the step lets the plan go on: it passed, or it ran its tests to a red end.
func (s StepResult) Settled() bool {
	return s.State == StepComplete ||
		s.State == StepFailed && s.Role == ledger.RoleTest && s.Receipt.Finished() && s.Receipt.Tests != nil && s.Receipt.Tests.Red() > 0
}

func assessSteps(e *Evidence) []StepResult {
	if e.Plan == nil {
		return nil
	}
	latest := map[[2]string]*Receipt{}
	for i, r := range e.Pass.Receipts {
		latest[[2]string{r.Step, r.Command}] = &e.Pass.Receipts[i]
	}
	results := make([]StepResult, len(e.Plan.Steps))
	// after is the sequence that the next step must follow; it is -1 once a step has no receipt.
	var after int64
	for i, step := range e.Plan.Steps {
		result := StepResult{Step: step, Receipt: latest[[2]string{step.ID, step.Command}], pinned: e.Plan.Pinned()}
		if r := result.Receipt; r != nil && step.Added && step.Role != ledger.RoleTest {
			// Such a step can be any script, so it can run tests of the Actor's own making.
			untested := *r.Receipt
			untested.Tests, untested.Outcomes, untested.Red, untested.Reports = nil, ledger.Blob{}, nil, nil
			result.Receipt = &Receipt{r.Sequence, &untested}
		}
		var problem string
		if result.State, problem = result.judge(e, after); problem != "" {
			result.Problem = sentence("Step %d of %d, %s, %s", i+1, len(results), quote(step.Command), problem)
		}
		if result.Receipt == nil {
			after = -1
		} else if after >= 0 {
			after = max(after, result.Receipt.Sequence)
		}
		results[i] = result
	}
	return results
}

func (s StepResult) judge(e *Evidence, after int64) (StepState, string) {
	r := s.Receipt
	switch {
	case r == nil:
		return StepMissing, "has not run"
	case r.Ending == ledger.EndingStalled:
		return StepFailed, "was stopped because it was silent and idle"
	case r.Ending == ledger.EndingUnseen:
		return StepUnavailable, "was not seen to end"
	case !r.Finished():
		return StepUnavailable, "did not finish"
	case r.Exit != 0:
		return StepFailed, fmt.Sprintf("exited %d", r.Exit)
	}
	for _, call := range r.Invocations {
		if call.Hidden && call.Exit != nil && *call.Exit != 0 {
			return StepFailed, fmt.Sprintf("hid that %s exited %d", call.Runner, *call.Exit)
		}
	}
	if after < 0 || r.Sequence < after {
		return StepOutOfOrder, "ran before a step that it should follow"
	}
	for _, tool := range s.Toolchains {
		if seen := r.Toolchains[tool.Name]; s.pinned && tool.Exact && !tool.Accepts(seen) {
			if seen == "" {
				return StepUnavailable, fmt.Sprintf("is pinned to %s, which was not seen at dispatch", tool)
			}
			return StepUnavailable, fmt.Sprintf("is pinned to %s and ran with %s", tool, seen)
		}
	}
	if err := e.checkBlobs(r); err != nil {
		return StepUnavailable, "has lost evidence: " + err.Error()
	}
	return StepComplete, ""
}

// checkBlobs looks for a receipt's blobs: once while the run is going, and each time after its end.
func (e *Evidence) checkBlobs(r *Receipt) error {
	if e.found != nil && e.End == nil {
		if _, found := e.found.Load(r.Sequence); found {
			return nil
		}
	}
	for _, blob := range ledger.BlobsOf(r.Receipt) {
		if err := e.Blobs.Check(blob); err != nil {
			return err
		}
	}
	if e.found != nil {
		e.found.Store(r.Sequence, true)
	}
	return nil
}

// quote returns the start of a command, on one line, between backquotes.
func quote(command string) string { return "`" + text.FirstLine(command, 80) + "`" }

// sentence formats text that ends in exactly one full stop.
func sentence(format string, args ...any) string {
	return strings.TrimRight(fmt.Sprintf(format, args...), ". \n") + "."
}

// some lists the first few names.
func some(names []string) string { return text.Some(names, 5) }
