package setup

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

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

	// A file without verify adds to every part that the repository shows elsewhere.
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

// extend adds to a plan what an environment file says: its install follows the plan's own, and its start comes right before the tests.
func extend(plan, own ledger.Plan) ledger.Plan {
	plan.Steps = slices.Clone(plan.Steps)
	installed := afterInstalls(plan.Steps)
	for _, step := range own.Steps {
		if step.Name == "install" {
			plan.Steps, installed = slices.Insert(plan.Steps, installed, step), installed+1
		} else {
			plan.Steps = slices.Insert(plan.Steps, firstOr(plan.Steps, isTest), step)
		}
	}
	plan.Terminals, plan.Departures = own.Terminals, append(plan.Departures, own.Departures...)
	plan.Notes = append(plan.Notes, own.Notes...)
	// One of the file's services replaces the plan's of its name or its kind.
	plan.Services = append(slices.DeleteFunc(slices.Clone(plan.Services), func(s ledger.Service) bool {
		return slices.ContainsFunc(own.Services, func(o ledger.Service) bool {
			return o.Name == s.Name || o.Port != 0 && o.Port == s.Port || strings.Split(o.Image, ":")[0] == strings.Split(s.Image, ":")[0]
		})
	}), own.Services...)
	for _, tool := range own.Toolchains {
		if !slices.ContainsFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return t.Name == tool.Name }) {
			plan.Toolchains = append(plan.Toolchains, tool)
		}
	}
	return plan
}

func isTest(step ledger.Step) bool { return step.Role == ledger.RoleTest }

// afterInstalls returns the place after the last step that installs before any test.
func afterInstalls(steps []ledger.Step) int {
	at := firstOr(steps, isTest)
	for at > 0 && steps[at-1].Role != ledger.RoleInstall {
		at--
	}
	return at
}

// firstOr returns the index of the first step that fits, or else the end.
func firstOr(steps []ledger.Step, fits func(ledger.Step) bool) int {
	if i := slices.IndexFunc(steps, fits); i >= 0 {
		return i
	}
	return len(steps)
}
