package recipe

import (
	"fmt"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/harvest"
	"github.com/sag/sag/ledger"
)

// Task returns what the run did as an acceptance task: its commands as they ran, with its repairs among
// them, on the JDK that it had. The notes say what of the run a task cannot hold.
func (r *Recipe) Task() (task *ci.Task, notes []string, err error) {
	stages, err := r.stages(false)
	if err != nil {
		return nil, nil, err
	}
	plan := r.needs
	plan.Steps, plan.Toolchains = nil, r.asInstalled(plan.Toolchains)
	plan.Packages = slices.DeleteFunc(slices.Clone(plan.Packages), func(p ledger.Package) bool { return p.Manager != "apt" && p.Manager != "conda" })
	for i, s := range stages {
		if s.step.ID == "" {
			s.step = ledger.Step{ID: fmt.Sprint("prepare-", i+1), Command: s.script}
		}
		s.step.Toolchains = r.asInstalled(s.step.Toolchains)
		plan.Steps = append(plan.Steps, s.step)
	}
	task, notes, err = harvest.TaskOf(plan, r.Repository)
	for _, repair := range r.Repairs {
		if t := repair.Toolchain; t != nil && repair.Kind == ledger.RepairToolchain && t.Name != "java" && t.Name != "maven" {
			notes = append(notes, fmt.Sprintf("The run needed %s, and a task pins only the versions of Java and Maven.", t))
		}
	}
	return task, notes, err
}

// asInstalled puts the version that stood in for a toolchain in place of the one that was wanted.
func (r *Recipe) asInstalled(wanted []ledger.Toolchain) []ledger.Toolchain {
	wanted = slices.Clone(wanted)
	for i, want := range wanted {
		for _, got := range r.Installed {
			if got.Wanted.Same(want) && (got.Substituted || want.Name == "java") {
				wanted[i].Version = got.Version
			}
		}
	}
	return wanted
}
