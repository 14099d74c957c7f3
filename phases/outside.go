package phases

import (
	"context"
	"time"

	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/ledger"
)

// inspect records what has changed in the checkout since the last command. The function that it
// returns records what has changed since then, if anyone but a step may have done that.
func (r *Run) inspect(ctx context.Context) (shared func(step string) error, err error) {
	e := r.Evidence()
	if r.taker == nil {
		if r.taker, err = receipt.Resume(ctx, r.Ecosystems(), r.Workspace(), r.Blobs(), e.Pass.Checkout); err != nil {
			return nil, err
		}
	}
	began, calls := time.Now(), r.calls.Load()
	visited := func() bool { return r.config.LastVisit != nil && !r.config.LastVisit().Before(began) }
	// A shell that is killed leaves no time of its end, so it must be seen at the start.
	wasOpen := visited()
	record := func(step string, changes []ledger.Change) error {
		if len(changes) == 0 {
			return nil
		}
		return r.Record(&ledger.ChangedOutside{Step: step, Changes: changes})
	}
	// The listing that was made a moment ago will do, if only SAG's own commands can have run since.
	if alone := r.unattended.Load(); alone != nil && (r.config.LastVisit == nil || r.config.LastVisit().Before(*alone)) {
		r.taker.Undisturbed(*alone)
	}
	changes, since, err := r.taker.Inspect(ctx, len(e.Intended().Terminals) > 0)
	if err != nil {
		return nil, err
	}
	return func(step string) error {
		if !wasOpen && !visited() && r.calls.Load() == calls {
			return nil
		}
		return record(step, since())
	}, record("", changes)
}
