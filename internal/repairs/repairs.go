// Package repairs says how the repairs that were kept shape a pass through the plan. The engine
// and the exports of a recipe both follow it.
package repairs

import (
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// StandIns maps each wrapper script that a repair has replaced to the program that runs in its place.
func StandIns(set *tooling.Set, e *ci.Evidence) map[string]string {
	standIns := map[string]string{}
	for _, repair := range e.Kept() {
		if repair.Kind == ledger.RepairWrapper && repair.Toolchain != nil {
			if t, _ := set.Toolchain(repair.Toolchain.Name); t.Wrapper != "" {
				standIns[t.Wrapper] = t.Programs[0]
			}
		}
	}
	return standIns
}

// Due reports whether a repair is carried out right before the step with the given ID. A command,
// a file and pip's packages keep the place at which they were made; without one, that is the first step.
func Due(plan *ledger.Plan, repair ledger.Repair, id string) bool {
	if _, placed := plan.Step(repair.Before); !placed && len(plan.Steps) > 0 {
		repair.Before = plan.Steps[0].ID
	}
	return repair.Before == id && (repair.Command != "" || repair.Path != "" || len(Pip(repair)) > 0)
}

// Pip returns a repair's pip packages. They share their environment with what the steps install, so
// an earlier step could replace or remove them, or make the environment that they belong in.
func Pip(repair ledger.Repair) []ledger.Package {
	return slices.DeleteFunc(slices.Clone(repair.Packages), func(p ledger.Package) bool { return p.Manager != "pip" })
}
