package phases

import (
	"cmp"
	"context"
	"time"

	"github.com/sag/sag/ledger"
)

// An Actor chooses tool calls. The planner and a model are both Actors.
type Actor interface {
	// Name is what the record calls it.
	Name() string
	// Next returns the Actor's next move. The results are those of its move before, in order, or
	// nil when it has just taken over. An error stops the run; see Stop.
	Next(ctx context.Context, run *Run, results []Result) (Move, error)
}

// A Move is what an Actor does next. With no calls, it hands over to the next Actor.
type Move struct {
	Calls []Call
	// Without calls, Reason may say what stands in the way and Advice what a user might try, each in a sentence.
	Reason, Advice string
}

// Drive lets the Actors work until the run is over, and returns the error, if any, to hand to
// Finish. The first Actor moves until it has no move, then the next, and so on in a ring; the run
// is blocked when none has a move on taking over. Of several parts each is taken so, and those Actors
// that are stateless work on them side by side.
func Drive(ctx context.Context, run *Run, actors ...Actor) error {
	if len(run.whole.parts) > 1 {
		return run.whole.driveParts(ctx, actors)
	}
	return drive(ctx, run, actors)
}

func drive(ctx context.Context, run *Run, actors []Actor) error {
	// An Actor's own requests end with the run's budget too.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(run.ctx, cancel)()

	defer run.unattended.Store(nil)

	var results []Result
	moves := make([]Move, len(actors))
	for current, idle := 0, 0; !run.partOver(); {
		if idle == len(actors) {
			stop := &Stop{End: ledger.EndBlocked}
			for _, move := range moves {
				stop.Reason, stop.Next = cmp.Or(move.Reason, stop.Reason), cmp.Or(move.Advice, stop.Next)
			}
			return stop
		}
		if ctx.Err() != nil {
			return cmp.Or(context.Cause(run.ctx), context.Cause(ctx))
		}
		if err := run.share(ctx); err != nil {
			return err
		}
		actor := actors[current]
		if _, stateless := actor.(StatelessActor); stateless {
			run.unattended.CompareAndSwap(nil, new(time.Now()))
		} else {
			run.unattended.Store(nil)
		}
		move, err := actor.Next(ctx, run, results)
		if err != nil {
			return cmp.Or(context.Cause(run.ctx), err)
		}
		if len(move.Calls) == 0 && results == nil {
			idle++
		}
		moves[current], results = move, nil
		for _, call := range move.Calls {
			call.Actor = actor.Name()
			if !call.Planned {
				run.unattended.Store(nil) // an embedder's tool may write in the workspace
			}
			result, err := run.call(ctx, call)
			if err == nil && result.Pending && !run.byHand() {
				result, err = run.wait(ctx)
			}
			if err != nil {
				return err
			}
			results, idle = append(results, result), 0
		}
		if len(move.Calls) == 0 {
			if _, err := run.wait(ctx); err != nil {
				return err
			}
			current = (current + 1) % len(actors)
		}
	}
	return nil
}

// byHand reports whether an Actor's own command is running. It may be a server that never ends,
// so the Actor decides whether to wait.
func (r *Run) byHand() bool {
	running := r.snapshot().Pass.Running
	return running != nil && running.Origin == ledger.OriginActor && running.Step == ""
}

// wait spends a turn of the engine's own on the background job, if there is one.
func (r *Run) wait(ctx context.Context) (Result, error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.job == nil {
		return Result{}, nil
	}
	return r.takeTurn(Call{Actor: "engine", Tool: "build", Arguments: `{"job":"wait"}`, Planned: true}, "wait for the background job",
		func() (Result, error) { return r.await(ctx, nil) })
}
