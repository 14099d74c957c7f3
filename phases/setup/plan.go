package setup

import (
	"fmt"
	"io/fs"
	"slices"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/recipe"
)

// Environment reads and checks a repository's environment file. It returns nil if there is none.
func (c Config) Environment(files fs.FS) (*recipe.Environment, error) {
	environment, err := recipe.ReadEnvironment(files)
	if err != nil || environment == nil {
		return nil, err
	}
	if err := environment.Check(c.Rules()); err != nil {
		return nil, fmt.Errorf("%s: %w", recipe.EnvironmentFile, err)
	}
	return environment, nil
}

// Plan reads a repository's plans, the best first: from its environment file if it has one, else
// from its CI or manifests. It runs nothing.
func (c Config) Plan(files fs.FS, repo ledger.Repository) ([]ledger.Plan, error) {
	environment, err := c.Environment(files)
	if err != nil {
		return nil, err
	}
	if environment == nil {
		return planner.Plan(files, repo, c.Ecosystems, c.Readers...)
	}
	own := environment.Plan(c.Rules())
	if slices.ContainsFunc(own.Steps, isTest) {
		return []ledger.Plan{planner.Complete(files, repo, own, c.Ecosystems, c.Readers...)}, nil
	}

	// A file without verify adds to every part that the repository shows elsewhere, and its install replaces the one there.
	plans, err := planner.Plan(files, repo, c.Ecosystems, c.Readers...)
	if err != nil && len(own.Steps) == 0 {
		return nil, fmt.Errorf("%s has no verify, and %w", recipe.EnvironmentFile, err)
	}
	if len(plans) == 0 {
		plans = []ledger.Plan{{Basis: own.Basis}}
	}
	for i := range own.Steps {
		own.Steps[i].ID = "environment-" + own.Steps[i].ID
	}
	var extended []ledger.Plan
	for _, part := range ledger.Parts(plans) {
		extended = append(extended, planner.Complete(files, repo, extend(part[0], own), c.Ecosystems, c.Readers...))
	}
	return extended, nil
}

// extend adds to a plan what an environment file says.
func extend(plan, own ledger.Plan) ledger.Plan {
	at := slices.IndexFunc(plan.Steps, isTest)
	if at < 0 {
		at = len(plan.Steps)
	}
	before := plan.Steps[:at:at]
	if slices.ContainsFunc(own.Steps, func(step ledger.Step) bool { return step.Name == "install" }) {
		before = nil
	}
	plan.Steps = slices.Concat(before, own.Steps, plan.Steps[at:])
	plan.Terminals, plan.Departures = own.Terminals, append(plan.Departures, own.Departures...)
	plan.Notes = append(plan.Notes, own.Notes...)
	if len(own.Services) > 0 {
		plan.Services = own.Services
	}
	for _, tool := range own.Toolchains {
		if !slices.ContainsFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return t.Name == tool.Name }) {
			plan.Toolchains = append(plan.Toolchains, tool)
		}
	}
	return plan
}

func isTest(step ledger.Step) bool { return step.Role == ledger.RoleTest }
