package phases

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/version"
	"github.com/sag/sag/ledger"
)

// Resume carries on with the unsealed run in config.Record, which ledger.Reopen returned. It ends
// as the uninterrupted run would: no finished step is repeated if the workspace is as those steps
// left it, and otherwise a new pass begins. fresh says that the workspace was lost, and this is a new one.
func Resume(ctx context.Context, config Config, fresh bool) (*Run, error) {
	r, err := newRun(ctx, config)
	if err != nil {
		return nil, err
	}
	if err = r.resume(ctx, fresh); err != nil {
		r.whole.cancel(err)
		return nil, err
	}
	return r, nil
}

func (r *Run) resume(ctx context.Context, fresh bool) error {
	w := r.whole
	if err := ledger.Read(r.Dir(), w.add); err != nil {
		return err
	}
	// With an end that is not resumable, it was killed before its seal.
	if end := w.evidence.End; end == nil || end.End.Resumable() {
		if err := w.record("", &ledger.RunResumed{Version: version.String()}); err != nil {
			return err
		}
	}
	if w.evidence.Phase == "" {
		if err := w.split(); err != nil {
			return err
		}
	}
	for _, part := range w.parts {
		part.blocked = cmp.Or(part.Evidence().End, w.evidence.End)
	}
	if r.blocked != nil {
		return nil
	}
	return r.takeUp(ctx, fresh)
}

// takeUp begins a part in its workspace, or carries on where an earlier process left it.
func (r *Run) takeUp(ctx context.Context, fresh bool) error {
	before := r.snapshot()
	var events []ledger.Payload
	if before.open != nil {
		events = append(events, &ledger.ToolResult{Turn: before.open.Turn, Summary: "cut off"})
	}
	if before.Phase == "" {
		events = append(events, &ledger.PhaseEntered{Phase: ledger.PhaseProvision})
		for _, repair := range r.config.Repairs {
			if repair.Part == r.part {
				events = append(events, &ledger.Repaired{Repair: repair})
			}
		}
	}
	if err := r.Record(events...); err != nil {
		return err
	}
	switch {
	case before.Phase == ledger.PhaseReport, fresh && before.Pass.Checkout == nil:
		return nil
	case fresh:
		return r.Record(&ledger.PassStarted{Reason: "the workspace was gone when the run resumed"})
	case before.Pass.Checkout == nil:
		// The workspace may hold half a checkout, or the pass before.
		return r.renew(ctx)
	}
	if reason, err := r.whyRestart(ctx, &before); err != nil {
		return err
	} else if reason != "" {
		return r.Restart(ctx, reason)
	}
	return r.advance()
}

// whyRestart says how the workspace differs from what the finished commands left, if that can matter.
func (r *Run) whyRestart(ctx context.Context, s *state) (reason string, err error) {
	a, pass := ci.Assess(&s.Evidence), s.Pass
	if len(a.Steps) > 0 && !slices.ContainsFunc(a.Steps, a.FallsShort) {
		return "", nil
	}
	if len(pass.Receipts) == 0 {
		return "no step had finished", nil
	}
	last := pass.Receipts[len(pass.Receipts)-1]
	switch {
	case s.Start.Version != version.String():
		return "another version of SAG began the run", nil
	case slices.ContainsFunc(pass.Receipts, func(r ci.Receipt) bool { return r.Background }):
		return "the processes that earlier steps left running have ended", nil
	case slices.ContainsFunc(pass.Provisioned, func(got ledger.Provisioned) bool { return got.Service != nil || got.Terminal != nil }):
		return "the services and terminals have stopped", nil
	}
	if r.taker, err = receipt.Resume(ctx, r.Ecosystems(), r.Workspace(), r.Blobs(), pass.Checkout); err != nil {
		return "", err
	}
	var accounted time.Duration
	if reason = "the interrupted command left files behind"; !s.unfinished {
		reason, accounted = "files have changed since the last command", last.Ended.Sub(last.Started)
	}
	if changed, err := r.taker.WrittenAfter(ctx, accounted); err != nil || !changed {
		return "", err
	}
	return reason, nil
}
