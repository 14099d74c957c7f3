package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// folderOfTests returns the folder of a plan's first test step.
func (r *repository) folderOfTests(plan ledger.Plan) tooling.Project {
	if at := slices.IndexFunc(plan.Steps, func(s ledger.Step) bool { return s.Role == ledger.RoleTest }); at >= 0 {
		return r.top.In(plan.Steps[at].Cwd)
	}
	return r.top
}

// followPins puts the project's own pin in the place of a toolchain that the cell has set up, where the tool does so in CI.
func (d *draft) followPins() {
	var job strings.Builder
	for name, value := range d.cell.Env {
		fmt.Fprintf(&job, "%s=%s\n", name, value)
	}
	for _, step := range d.cell.Steps {
		for name, value := range step.Env {
			fmt.Fprintf(&job, "%s=%s\n", name, value)
		}
		if step.Skipped == "" {
			job.WriteString(step.Run + "\n")
		}
	}
	follow := func(tools []ledger.Toolchain) (followed []ledger.Toolchain) {
		for _, tool := range tools {
			if t, _ := d.top.Set.Toolchain(tool.Name); t.Prevails != nil && !t.Forced.Match(job.String()) {
				if own, ok := t.Prevails(d.folderOfTests(d.plan), tool.Version); ok {
					tool = own
				}
			}
			followed = append(slices.DeleteFunc(followed, tool.Same), tool)
		}
		return followed
	}
	d.plan.Toolchains = follow(d.plan.Toolchains)
	for i := range d.plan.Steps {
		d.plan.Steps[i].Toolchains = follow(d.plan.Steps[i].Toolchains)
	}
}

// disclosePins names each version file from which a plan has taken less than it says.
func (r *repository) disclosePins(plan *ledger.Plan) {
	for _, tool := range plan.Toolchains {
		t, _ := r.top.Set.Toolchain(tool.Name)
		spec, source := t.Pin(r.folderOfTests(*plan))
		number := tooling.Pattern(`\d+(?:\.\d+)+`).Find(spec)
		_, plain := t.Releases.Resolve(spec, r.top.Day())
		if source != "" && source == tool.Source && (!plain || strings.HasPrefix(number, tool.Version+".")) {
			plan.Departures = lists.AppendNew(plan.Departures, fmt.Sprintf("%s pins %s %s, which SAG does not provide; %s stands in.", source, tool.Name, spec, tool))
		}
	}
}
