package phases

import (
	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

// An Action takes a plan one move further, and repairs nothing. The zero value is none.
type Action struct {
	Kind ActionKind
	// Lack is what ActionProvide provides, and Step what ActionStep runs.
	Lack ci.Lack
	Step ci.StepResult
}

// ActionKind says what an Action does.
type ActionKind int

// The kinds of action, in the order in which a pass needs them.
const (
	ActionNone ActionKind = iota
	ActionCheckOut
	ActionProvide
	ActionFreeze
	ActionStep
	// ActionCleanPass starts a pass in a fresh workspace, to confirm what was changed by hand.
	ActionCleanPass
)

// A Policy says what Next does about a step that has failed. The zero value stops there.
type Policy struct {
	// PastRed goes on after a step that ran its tests to a red end, so that the counts are whole.
	// PastTests goes on after any test step.
	PastRed, PastTests bool
	// RetryBefore has a step run again whose failure was recorded before that sequence.
	RetryBefore int64
}

// Next returns what comes next in a plan. Every Actor, replay, recording and validation follows it.
func Next(e *ci.Evidence, policy Policy) Action {
	if e.Pass.Checkout == nil {
		return Action{Kind: ActionCheckOut}
	}
	a := ci.Assess(e)
	for _, lack := range a.Lacks {
		if lack.Problem == "" {
			return Action{Kind: ActionProvide, Lack: lack}
		} else if lack.Toolchain != nil {
			break
		}
	}
	switch {
	case len(a.Missing[ledger.PhaseProvision]) > 0, len(e.Intended().Steps) == 0:
		return Action{}
	case e.Plan == nil:
		return Action{Kind: ActionFreeze}
	}
	// A step that fell short could end otherwise if anything has changed since, an earlier step's work included.
	changed := max(policy.RetryBefore, e.Pass.Touched)
	if kept := e.Kept(); len(kept) > 0 {
		changed = max(changed, kept[len(kept)-1].Sequence)
	}
	for _, step := range a.Steps {
		switch r := step.Receipt; {
		case r == nil, step.State == ci.StepOutOfOrder, r.Ending == ledger.EndingCancelled, a.FallsShort(step) && r.Sequence < changed:
			return Action{Kind: ActionStep, Step: step}
		case step.State == ci.StepComplete, policy.PastRed && step.Settled(), policy.PastTests && step.Role == ledger.RoleTest:
			changed = max(changed, r.Sequence)
		default:
			return Action{}
		}
	}
	if a.CleanPassNext() {
		return Action{Kind: ActionCleanPass}
	}
	return Action{}
}
