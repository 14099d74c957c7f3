package ci

import (
	"maps"
	"slices"

	"github.com/sag/sag/ledger"
)

// Kept returns the repairs that are in force, in order. Retries, what could not be applied,
// and what a later repair or a change of cell replaced, are dead ends and left out.
// The caller must not change them.
func (e *Evidence) Kept() []Repair { return slices.Clip(e.kept) }

func replaces(repair, old *ledger.Repair) bool {
	switch {
	case repair.Kind == ledger.RepairCell:
		return old.Kind == ledger.RepairToolchain || old.Kind == ledger.RepairVariable && old.Departs
	case repair.Kind != old.Kind:
		return false
	case repair.Toolchain != nil && old.Toolchain != nil:
		return repair.Toolchain.Name == old.Toolchain.Name && !repair.Beside && !old.Beside
	case len(old.Env) > 0:
		for name := range old.Env {
			if _, again := repair.Env[name]; !again {
				return false
			}
		}
		return true
	}
	return false
}

// Needs returns the intended plan with the typed repairs that were kept worked into it: what a
// workspace must provide, and what runs there.
func (e *Evidence) Needs() ledger.Plan {
	plan := *e.Intended()
	plan.Toolchains, plan.Steps = slices.Clone(plan.Toolchains), slices.Clone(plan.Steps)
	plan.Packages, plan.Services = slices.Clip(plan.Packages), slices.Clip(plan.Services)
	env := map[string]string{}
	maps.Copy(env, plan.Env)
	for _, repair := range e.Kept() {
		maps.Copy(env, repair.Env)
		plan.Packages = append(plan.Packages, repair.Packages...)
		if repair.Service != nil {
			plan.Services = append(plan.Services, *repair.Service)
		}
		if repair.Toolchain != nil {
			addToolchain(&plan, *repair.Toolchain, repair.Beside)
		}
	}
	plan.Env = env
	return plan
}

func addToolchain(plan *ledger.Plan, tool ledger.Toolchain, beside bool) {
	if beside || plan.Pinned() && slices.ContainsFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return t.Name == tool.Name && t.Exact }) {
		if !slices.ContainsFunc(plan.Toolchains, tool.Same) {
			plan.Toolchains = slices.Insert(plan.Toolchains, 0, tool)
		}
		return
	}
	// The one that was first on PATH goes, so that a version that is not available stops nothing.
	for i, old := range slices.Backward(plan.Toolchains) {
		if old.Name == tool.Name {
			plan.Toolchains = slices.Delete(plan.Toolchains, i, i+1)
			for j := range plan.Steps {
				plan.Steps[j].Toolchains = slices.DeleteFunc(slices.Clone(plan.Steps[j].Toolchains), old.Same)
			}
			break
		}
	}
	plan.Toolchains = append(slices.DeleteFunc(plan.Toolchains, tool.Same), tool)
}

// A Lack is something that a plan needs and the last pass has not provided. Problem is set if
// that was tried and failed.
type Lack ledger.Provisioned

// String names what is lacking.
func (l Lack) String() string {
	switch {
	case l.Toolchain != nil:
		return l.Toolchain.Wanted.String()
	case l.Service != nil:
		return "service " + l.Service.Name
	}
	text := l.Packages[0].Manager
	for _, pkg := range l.Packages {
		text += " " + pkg.Name
	}
	return text
}

// lacks lists what is still to be provided, in an order that works: a JDK comes before the tools that run on it.
func (e *Evidence) lacks() []Lack {
	plan := e.Needs()
	var lacks []Lack
	want := func(lack Lack, is func(ledger.Provisioned) bool) bool {
		for _, got := range e.Pass.Provisioned {
			if is(got) {
				if got.Problem == "" {
					return false
				}
				lack.Problem = got.Problem
			}
		}
		lacks = append(lacks, lack)
		return true
	}
	for _, runtimes := range []bool{true, false} {
		for _, tool := range plan.Toolchains {
			if slices.Contains([]string{"java", "python", "node"}, tool.Name) == runtimes {
				want(Lack{Toolchain: &ledger.Installation{Wanted: tool}}, func(got ledger.Provisioned) bool {
					return got.Toolchain != nil && got.Toolchain.Wanted.Same(tool)
				})
			}
		}
	}
	for _, pkg := range plan.Packages {
		added := want(Lack{Packages: []ledger.Package{pkg}}, func(got ledger.Provisioned) bool {
			return slices.ContainsFunc(got.Packages, func(p ledger.Package) bool { return p.Manager == pkg.Manager && p.Name == pkg.Name })
		})
		// Neighbours of one manager are installed together.
		if n := len(lacks); added && n > 1 && len(lacks[n-2].Packages) > 0 &&
			lacks[n-2].Packages[0].Manager == pkg.Manager && lacks[n-2].Problem == lacks[n-1].Problem {
			lacks[n-2].Packages, lacks = append(lacks[n-2].Packages, pkg), lacks[:n-1]
		}
	}
	for _, service := range plan.Services {
		want(Lack{Service: &service}, func(got ledger.Provisioned) bool {
			return got.Service != nil && got.Service.Name == service.Name
		})
	}
	return lacks
}
