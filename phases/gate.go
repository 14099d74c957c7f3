package phases

import (
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

// A Gate is a further condition for leaving a phase. A run that does not meet it is no success.
type Gate interface {
	Phase() ledger.Phase
	// Missing returns one sentence for each thing that the evidence still lacks.
	Missing(*ci.Evidence) []string
}

var order = []ledger.Phase{ledger.PhaseProvision, ledger.PhaseAnalyze, ledger.PhaseBuild, ledger.PhaseTest, ledger.PhaseReport}

// missing returns what the current phase's gate needs. A new pass may have undone an earlier gate, so those count too.
func (r *Run) missing(e *ci.Evidence, a *ci.Assessment) []string {
	var missing []string
	for _, phase := range order[:slices.Index(order, e.Phase)+1] {
		if e.Start.Mode != ledger.ModeFollowUp {
			missing = append(missing, a.Missing[phase]...)
		}
		for _, gate := range r.config.Gates {
			if gate.Phase() == phase {
				missing = append(missing, gate.Missing(e)...)
			}
		}
	}
	return missing
}

// advance moves through every gate that the evidence satisfies. Red tests satisfy the test gate,
// and may still be fixed; so there, and in a follow-up, it waits until an Actor has nothing more to try.
func (r *Run) advance() error {
	claimed := r.claimed
	r.claimed = false
	for e := r.Evidence(); e.Phase != ledger.PhaseReport && r.job == nil; e = r.Evidence() {
		a, next := ci.Assess(e), order[slices.Index(order, e.Phase)+1]
		fixable := e.Phase == ledger.PhaseTest && (a.Next() != nil || a.Tests != nil && a.Tests.Red() > 0)
		if e.Start.Mode == ledger.ModeFollowUp {
			fixable, next = true, ledger.PhaseReport
		}
		if len(r.missing(e, &a)) > 0 || fixable && !claimed {
			return nil
		}
		claimed = false
		if err := r.Record(&ledger.GateGraded{Phase: e.Phase, Grade: ledger.GradeAdvanced}, &ledger.PhaseEntered{Phase: next}); err != nil {
			return err
		}
	}
	return nil
}

// Claim grades a tool's claim that the current phase is done, and returns what is missing. If
// nothing is, the run moves on when the call ends.
func (r *Run) Claim() ([]string, error) {
	e := r.Evidence()
	a := ci.Assess(e)
	missing := r.missing(e, &a)
	if r.claimed = len(missing) == 0; r.claimed {
		return nil, nil
	}
	return missing, r.Record(&ledger.GateGraded{Phase: e.Phase, Grade: ledger.GradeRefused, Missing: missing})
}

// Block lets a tool end the run, because its Actor sees no way on.
func (r *Run) Block(reason string) {
	r.blocked = &ledger.RunEnded{End: ledger.EndBlocked, Reason: reason}
}

// Over reports whether the run takes no more calls, and only Finish remains.
func (r *Run) Over() bool {
	return !slices.ContainsFunc(r.whole.parts, func(part *Run) bool { return !part.partOver() })
}

func (r *Run) partOver() bool {
	r.turn.Lock()
	defer r.turn.Unlock()
	return r.over()
}

func (r *Run) over() bool {
	return r.blocked != nil || r.snapshot().Phase == ledger.PhaseReport
}
