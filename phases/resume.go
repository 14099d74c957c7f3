package phases

import (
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
		r.cancel(err)
		return nil, err
	}
	return r, nil
}

func (r *Run) resume(ctx context.Context, fresh bool) error {
	if err := ledger.Read(r.Dir(), r.state.add); err != nil {
		return err
	}
	before := r.state
	if end := before.End; end != nil && !end.End.Resumable() {
		// It was killed between its end and its seal.
		r.blocked = end
		return nil
	}
	events := []ledger.Payload{&ledger.RunResumed{Version: version.String()}}
	if before.open {
		events = append(events, &ledger.ToolResult{Turn: before.turns, Summary: "cut off"})
	}
	if before.Phase == "" {
		events = append(events, &ledger.PhaseEntered{Phase: ledger.PhaseProvision})
	}
	if err := r.Record(events...); err != nil {
		return err
	}
	switch {
	case before.Phase == ledger.PhaseReport:
		return nil
	case fresh && before.Pass.Checkout != nil:
		return r.Record(&ledger.PassStarted{Reason: "the workspace was gone when the run resumed"})
	case !fresh && before.Pass.Checkout == nil:
		// The workspace may hold half a checkout, or the pass before.
		return r.renew(ctx)
	case before.Pass.Checkout != nil:
		if reason, err := r.whyRestart(ctx, &before); err != nil {
			return err
		} else if reason != "" {
			return r.Restart(ctx, reason)
		}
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
	if r.taker, err = receipt.Resume(ctx, r.Workspace(), r.Blobs(), pass.Checkout); err != nil {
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
