package recipe

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

// withSetup returns the evidence of a task that was replayed in another run's workspace as if it had
// begun with what that run did there: its steps before the tests, its repairs and its services.
func withSetup(dir string, e *ci.Evidence) (*ci.Evidence, error) {
	parent, err := ci.Load(filepath.Join(dir, "..", filepath.Base(e.Start.Parent)))
	if err != nil {
		return nil, fmt.Errorf("the workspace was set up by the run %s, whose record must lie beside this one: %w", e.Start.Parent, err)
	}
	if parent = parent.InWorkspace(e.Start.Workspace); parent.Plan == nil {
		return e, nil
	}
	both := &ci.Evidence{Blobs: parent.Blobs}
	add := func(payload ledger.Payload) { both.Add(ledger.Event{Sequence: both.Sequence + 1, Payload: payload}) }
	add(&e.Start)
	add(e.Pass.Checkout)
	for _, got := range slices.Concat(parent.Pass.Provisioned, e.Pass.Provisioned) {
		add(&got)
	}

	plan, earlier := *e.Plan, parent.Plan
	plan.Toolchains = append(slices.DeleteFunc(slices.Clone(earlier.Toolchains), func(t ledger.Toolchain) bool { return slices.ContainsFunc(plan.Toolchains, t.Same) }), plan.Toolchains...)
	plan.Packages, plan.Services, plan.Terminals, plan.Steps = earlier.Packages, earlier.Services, earlier.Terminals, nil
	lastTest := len(earlier.Steps)
	for i, step := range earlier.Steps {
		if step.Role == ledger.RoleTest {
			lastTest = i
		}
	}
	renamed := map[string]string{}
	for _, step := range earlier.Steps[:lastTest] {
		if step.Role != ledger.RoleTest {
			env := map[string]string{}
			maps.Copy(env, earlier.OwnEnv())
			maps.Copy(env, step.Env)
			renamed[step.ID] = "setup." + step.ID
			step.ID, step.Env = renamed[step.ID], env
			plan.Steps = append(plan.Steps, step)
		}
	}
	plan.Steps = append(plan.Steps, e.Plan.Steps...)
	add(&ledger.PlanFrozen{Plan: plan})
	for _, repair := range parent.Kept() {
		if repair.Before != "" {
			repair.Before = cmp.Or(renamed[repair.Before], e.Plan.Steps[0].ID)
		}
		add(&ledger.Repaired{Repair: repair.Repair})
	}
	for _, r := range parent.Pass.Receipts {
		if taken := *r.Receipt; renamed[r.Step] != "" {
			taken.Step = renamed[r.Step]
			add(&taken)
		}
	}
	for _, r := range e.Pass.Receipts {
		add(r.Receipt)
	}
	return both, nil
}
