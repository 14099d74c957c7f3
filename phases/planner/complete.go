package planner

import (
	"io/fs"
	"path"
	"slices"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/ecosystem"
)

// Complete fills in a plan whose steps someone else wrote: the runners that they start, their
// ecosystems, the system packages that they install, and the toolchains that they need. A version
// that the plan does not give comes from the version files, else the workflows, else the manifests.
// A service gets what an environment file has no key for from the one of its name and image there.
// The commands stay as they are.
func Complete(fsys fs.FS, repo ledger.Repository, plan ledger.Plan, ecosystems []ecosystem.Ecosystem, readers ...pipeline.Reader) ledger.Plan {
	d := &draft{repository: newRepository(fsys, repo, ecosystems, readers...), plan: plan}
	d.plan.Steps, d.plan.Packages, d.plan.Ecosystems = slices.Clone(plan.Steps), slices.Clip(plan.Packages), slices.Clip(plan.Ecosystems)
	d.plan.Toolchains = slices.DeleteFunc(slices.Clone(plan.Toolchains), func(t ledger.Toolchain) bool { return t.Version == "" })
	stated := len(d.plan.Toolchains)
	var installed string
	for i, step := range plan.Steps {
		commands := d.commands.Statements(step.Command, step.Cwd, plan.Env)
		for _, c := range commands {
			d.plan.Steps[i].Runners = lists.AppendNew(slices.Clip(d.plan.Steps[i].Runners), c.Runners...)
			for _, line := range c.Provisions {
				d.systemPackages(line, step.Source)
			}
		}
		installed = d.supplyCommands(commands, installed)
	}
	for _, terminal := range plan.Terminals {
		d.supplyCommands(d.commands.Statements(terminal.Command, path.Clean(terminal.Cwd), plan.Env), installed)
	}
	for _, tool := range plan.Toolchains {
		d.supplyFor(d.programOf(tool.Name), ".", "")
		ecosystem.Require(&d.plan, ledger.Plan{Toolchains: []ledger.Toolchain{tool}})
	}
	var own []ledger.Toolchain
	if plans, err := Plan(fsys, repo, ecosystems, readers...); err == nil {
		// The main part comes last, so that its versions win.
		for _, part := range slices.Backward(ledger.Parts(plans)) {
			d.completeServices(part[0].Services)
			if part[0].Basis == ledger.BasisWorkflow {
				own = append(own, part[0].Toolchains...)
			}
		}
	}
	for i, tool := range d.plan.Toolchains[stated:] {
		for _, ci := range own {
			if ci.Name == tool.Name && ci.Version != "" {
				d.plan.Toolchains[stated+i] = ci
			}
		}
		if pinned, ok := d.top.Pinned(tool.Name); ok {
			d.plan.Toolchains[stated+i] = pinned
		}
	}
	return d.plan
}

func (d *draft) completeServices(declared []ledger.Service) {
	d.plan.Services = slices.Clone(d.plan.Services)
	for i := range d.plan.Services {
		s := &d.plan.Services[i]
		for _, other := range declared {
			if other.Name == s.Name && images.Official(other).Image == images.Official(*s).Image && other.Port == s.Port {
				s.LocalPort, s.Aliases, s.Command, s.Mounts, s.Entered = other.LocalPort, other.Aliases, other.Command, other.Mounts, other.Entered
			}
		}
	}
}
