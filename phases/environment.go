package phases

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/toolchain"
)

// An activation is the environment that a list of toolchains gave in the current workspace.
type activation struct {
	toolchains string
	env        map[string]string
}

type activator func(context.Context, sandbox.Workspace, []ledger.Installation) (map[string]string, error)

// Environment returns the environment that a run's steps had in its workspace, with what they exported.
func Environment(ctx context.Context, ws sandbox.Workspace, e *ci.Evidence) (map[string]string, error) {
	env, _, err := new(activation).environment(ctx, toolchain.Activate, ws, e, nil)
	return env, err
}

func (r *Run) environment(ctx context.Context, step *ledger.Step) (map[string]string, []ledger.Installation, error) {
	return r.activated.environment(ctx, toolchain.Claim, r.Workspace(), r.Evidence(), step)
}

// environment returns a step's environment, and the toolchains that are in front in it. Without a
// step, it is that of the step which is next to run, less the step's own variables.
func (a *activation) environment(ctx context.Context, activate activator, ws sandbox.Workspace, e *ci.Evidence, step *ledger.Step) (map[string]string, []ledger.Installation, error) {
	plan, assessment := e.Needs(), ci.Assess(e)
	var at ledger.Step
	if step != nil {
		at, _ = plan.Step(step.ID)
	} else if next := assessment.Next(); next != nil {
		at, _ = plan.Step(next.ID)
	}
	wanted := append(slices.DeleteFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return slices.ContainsFunc(at.Toolchains, t.Same) }), at.Toolchains...)
	var installed, front []ledger.Installation
	for _, want := range wanted {
		if got, ok := e.Pass.Installation(want); ok {
			installed = append(installed, got)
			front = append(slices.DeleteFunc(front, func(i ledger.Installation) bool { return i.Wanted.Name == want.Name }), got)
		}
	}
	if key := fmt.Sprint(installed); a.env == nil || a.toolchains != key {
		env, err := activate(ctx, ws, installed)
		if err != nil {
			return nil, nil, err
		}
		*a = activation{key, env}
	}

	env := maps.Clone(a.env)
	maps.Copy(env, plan.Env)
	for _, earlier := range assessment.Steps {
		if earlier.ID == at.ID {
			break
		}
		if earlier.Receipt != nil && earlier.Receipt.Origin != ledger.OriginActor {
			maps.Copy(env, earlier.Receipt.Exports)
			for _, folder := range earlier.Receipt.ExportedPath {
				env["PATH"] = folder + ":" + env["PATH"]
			}
		}
	}
	if step != nil {
		maps.Copy(env, step.Env)
	}
	for _, repair := range e.Kept() {
		maps.Copy(env, repair.Env)
	}
	return env, front, nil
}
