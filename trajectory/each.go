package trajectory

import (
	"cmp"
	"context"
	"slices"

	"github.com/sag/sag/ledger"
)

// Each hands over the turns of the record in dir one by one, in their order, and returns the rest of
// its Trajectory. Unlike that of Load, its memory does not grow with the number of turns.
func Each(dir string, detail Detail, each func(Turn) error) (*Trajectory, error) {
	t := &Trajectory{Detail: detail, Spans: []Span{}}
	var failure error
	handOver := func(n int) {
		for _, turn := range t.Turns[:n] {
			if failure == nil {
				failure = each(turn)
			}
		}
		t.Turns = slices.Delete(t.Turns, 0, n)
	}
	if err := ledger.Read(dir, t.Add, func(ledger.Event) { handOver(t.settled()) }); err != nil {
		return t, err
	}
	handOver(len(t.Turns))
	return t, failure
}

// settled counts the first turns, to which no later event can add.
func (t *Trajectory) settled() int {
	for i, turn := range t.Turns {
		if lane := t.lanes[turn.Part]; !lane.ended && (turn.Number == lane.last || turn.Number == lane.launcher) {
			return i
		}
	}
	return len(t.Turns)
}

// Follow hands over each turn of the record in dir as it ends, until the run does or each fails.
func Follow(ctx context.Context, dir string, detail Detail, each func(Turn) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t := &Trajectory{Detail: detail}
	err := ledger.Follow(ctx, dir, t.Add, func(e ledger.Event) {
		if result, ended := e.Payload.(*ledger.ToolResult); ended && t.Turn(result.Turn) != nil && ctx.Err() == nil {
			if err := each(*t.Turn(result.Turn)); err != nil {
				stop(err)
			}
			t.Turns = slices.Delete(t.Turns, 0, t.settled())
		}
	})
	return cmp.Or(context.Cause(ctx), err)
}
