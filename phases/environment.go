package phases

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/stepenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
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
// A run with ecosystems of its own needs their set.
func Environment(ctx context.Context, ws sandbox.Workspace, e *ci.Evidence, ecosystems ...*tooling.Set) (map[string]string, error) {
	env, _, err := new(activation).environment(ctx, toolchain.Catalog{Ecosystems: cmp.Or(ecosystems...)}.Activate, ws, e, nil)
	return env, err
}

func (r *Run) catalog() toolchain.Catalog { return toolchain.Catalog{Ecosystems: r.config.Ecosystems} }

func (r *Run) environment(ctx context.Context, step *ledger.Step) (map[string]string, []ledger.Installation, error) {
	env, inUse, err := r.activated.environment(ctx, r.catalog().Claim, r.Workspace(), r.Evidence(), step)
	if fork := r.config.Fork; err == nil && fork != nil {
		fork.addVariables(r.Ecosystems(), env)
	}
	return env, inUse, err
}

// environment returns a step's environment, and the toolchains that are in use in it. Without a
// step, it is that of the step which is next to run, less the step's own variables.
func (a *activation) environment(ctx context.Context, activate activator, ws sandbox.Workspace, e *ci.Evidence, step *ledger.Step) (map[string]string, []ledger.Installation, error) {
	assessment := ci.Assess(e)
	var at ledger.Step
	if step != nil {
		at = *step
	} else if next := assessment.Next(); next != nil {
		at.ID = next.ID
	}
	account := stepenv.Of(e, assessment.Steps, at.ID, at.Env)
	if key := fmt.Sprint(account.Toolchains); a.env == nil || a.toolchains != key {
		env, err := activate(ctx, ws, account.Toolchains)
		if err != nil {
			return nil, nil, err
		}
		*a = activation{key, env}
	}
	env := maps.Clone(a.env)
	maps.Copy(env, account.Env)
	env["PATH"] = strings.Join(append(account.Path, env["PATH"]), ":")
	return env, stepenv.InUse(account.Toolchains), nil
}
