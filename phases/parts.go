package phases

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

// whole is what the parts of a run share. Most runs have one part.
type whole struct {
	config Config
	// ctx ends when the run does.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// parts has a Run for each. The first is the one that Open returns.
	parts []*Run
	// calling is held while Call chooses a part and works in it.
	calling sync.Mutex

	mu       sync.Mutex
	evidence ci.Evidence
	totals   totals
	progress map[string]progress

	finished sync.Once
	card     resultcard.Card
	fault    error
}

// split reads the plans, and gives each part a Run if there are several.
func (w *whole) split() error {
	first := w.parts[0]
	if e := w.snapshot(""); e.Draft == nil && w.config.Planner != nil && w.config.Parent == nil {
		plans, err := w.config.Planner(w.config.Source.FS(), e.Start.Repository)
		if err == nil && w.config.OpenPart == nil {
			plans = MergeParts(plans)
		}
		first.config.Planner = func(fs.FS, ledger.Repository) ([]ledger.Plan, error) { return plans, err }
		if err == nil && len(ledger.Parts(plans)) > 1 {
			if err := w.record("", &ledger.PlanDrafted{Plans: plans}); err != nil {
				return err
			}
		}
	}
	for i, part := range w.snapshot("").Parts {
		run := first
		if i > 0 {
			run = w.addPart()
			run.workspace, run.specs = nil, first.specs
		}
		run.part = part.Part
	}
	if len(w.parts) > 1 && w.config.OpenPart == nil {
		return errors.New("the run has several parts, and no OpenPart to give them workspaces")
	}
	return nil
}

func (w *whole) addPart() *Run {
	r := &Run{whole: w, config: w.config, workspace: w.config.Workspace, started: map[string]bool{}}
	r.ctx, r.cancel = context.WithCancelCause(w.ctx)
	w.parts = append(w.parts, r)
	return r
}

// Part returns the name of the part that the Run works on, or "" if there is only one.
func (r *Run) Part() string { return r.part }

// open gives a further part its workspace, unless it has one or needs none.
func (r *Run) open() error {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.Workspace() != nil || r.over() {
		return nil
	}
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	fresh, err := r.config.OpenPart(r.ctx, r.Evidence(), &r.config)
	if err != nil {
		return cmp.Or(context.Cause(r.ctx), err)
	}
	r.mu.Lock()
	r.workspace = r.config.Workspace
	r.mu.Unlock()
	return r.takeUp(r.ctx, fresh)
}

// callPart makes a call in the first part that is not over.
func (w *whole) callPart(ctx context.Context, call Call) (Result, error) {
	w.calling.Lock()
	defer w.calling.Unlock()
	working := func(part *Run) bool { return !part.partOver() }
	part := w.parts[max(slices.IndexFunc(w.parts, working), 0)]
	if err := part.open(); err != nil {
		return Result{}, err
	}
	result, err := part.call(ctx, call)
	if err != nil || working(part) {
		return result, err
	}
	if i := slices.IndexFunc(w.parts, working); i >= 0 {
		result.Text += "\n[The part " + part.part + " is over. Further calls go to the part " + w.parts[i].part + ", in a workspace of its own: call build.]"
	}
	return result, part.conclude(ctx, nil)
}

// A StatelessActor is an Actor whose moves follow from a run's evidence alone, so that it can work on several parts at once.
type StatelessActor interface {
	Actor
	Stateless()
}

// driveParts lets the leading Actors that are stateless take the parts side by side as far as they
// can. All Actors then take the parts that are left, one by one. A part that is blocked stops no other.
func (w *whole) driveParts(ctx context.Context, actors []Actor) error {
	leading := slices.IndexFunc(append(slices.Clip(actors), nil), func(actor Actor) bool {
		_, stateless := actor.(StatelessActor)
		return !stateless
	})
	work := func(part *Run, some []Actor) error {
		err := part.open()
		if err == nil {
			err = drive(ctx, part, some)
		}
		part.turn.Lock()
		part.unshare()
		part.turn.Unlock()
		if err != nil && Ending(err).End != ledger.EndBlocked {
			return err
		} else if err != nil && len(some) < len(actors) {
			return nil
		}
		return part.conclude(ctx, err)
	}
	if leading > 0 && w.config.Fork == nil {
		defer w.shareSetUp()()
	}
	if leading > 0 && w.config.Parallel > 1 {
		var group errgroup.Group
		group.SetLimit(w.config.Parallel)
		for _, part := range w.parts {
			group.Go(func() error { return work(part, actors[:leading]) })
		}
		if err := group.Wait(); err != nil {
			return err
		}
	}
	for _, part := range w.parts {
		if err := work(part, actors); err != nil {
			return err
		}
	}
	return nil
}

// conclude ends one of several parts, and lets go of its workspace.
func (r *Run) conclude(ctx context.Context, cause error) error {
	err := r.stop(cause)
	r.released.Do(func() {
		if r.Workspace() == nil {
			return
		}
		if r.leaveCopies(ctx, ""); r.config.Release != nil {
			err = errors.Join(err, r.config.Release(ctx, r.Evidence()))
		}
	})
	return err
}

// endParts ends every part, and records how the run as a whole has ended: as its cause says, or else as the worst part did.
func (w *whole) endParts(ctx context.Context, cause error) (err error) {
	end := ledger.RunEnded{End: ledger.EndCompleted}
	for _, part := range w.parts {
		own := cause
		if part.Evidence().Phase == ledger.PhaseReport {
			own = nil
		}
		err = errors.Join(err, part.conclude(ctx, own))
		ended := cmp.Or(part.Evidence().End, &ledger.RunEnded{End: ledger.EndBlocked, Reason: "The part " + part.part + " has not run."})
		if ended.End.CutOff() && !end.End.CutOff() || end.End == ledger.EndCompleted && (ended.End != end.End || end.Reason+end.Next == "") {
			end = *ended
		}
	}
	e := w.snapshot("")
	if e.End != nil {
		return err
	}
	if cause != nil && Ending(cause).End.CutOff() {
		end = advised(Ending(cause), &e.Evidence)
	}
	return errors.Join(err, w.record("", &end))
}
