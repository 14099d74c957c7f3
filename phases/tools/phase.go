package tools

import (
	"cmp"
	"context"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

type phaseArgs struct {
	Action string `json:"action" jsonschema:"enum=done,enum=blocked,enum=note"`
	Reason string `json:"reason,omitempty"`
}

// Phase returns the tool with which an Actor claims a phase done, gives up, or leaves a note.
func Phase() phases.Tool {
	return phases.TypedTool[phaseArgs]{
		Name:        "phase",
		Description: "done: graded against the evidence. blocked: end the run, saying what a person must do. note: keep a finding.",
		Describe:    func(_ *phases.Run, args phaseArgs) string { return args.Action + " " + args.Reason },
		Do: func(ctx context.Context, run *phases.Run, call phases.Call, args phaseArgs) (phases.Result, error) {
			switch args.Action {
			case "note":
				return succeeded("noted"), run.Record(&ledger.Note{Author: call.Actor, Text: args.Reason})
			case "blocked":
				run.Block(cmp.Or(args.Reason, "the Actor saw no way on"))
				return succeeded("the run ends"), nil
			}
			return done(ctx, run)
		},
	}
}

// done grades a claim. A repair that has not been put to the test yet is tried first, since only evidence can answer.
func done(ctx context.Context, run *phases.Run) (phases.Result, error) {
	tried, err := run.Job(ctx, func(ctx context.Context) (phases.Result, error) {
		if next := phases.Next(run.Evidence(), phases.Policy{}); next.Step.Receipt != nil || next.Kind == phases.ActionCleanPass {
			return runPlan(ctx, run)
		}
		return phases.Result{OK: true}, nil
	})
	if err != nil || tried.Pending || !tried.OK {
		return tried, err
	}
	missing, err := run.Claim()
	if len(missing) > 0 {
		result := failed("refused: "+missing[0], append(missing[1:], tried.Text)...)
		result.Refused = true
		return result, err
	}
	return succeeded("accepted", tried.Text), err
}
