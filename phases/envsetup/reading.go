package envsetup

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/recipe"
)

// plans reads a repository as any run does, except that a wrong environment file is passed over.
// The CI's secrets are left unset where they would be empty, so that a build can be given them.
// It also names those of the first plan.
func (c Config) plans(files fs.FS, repo ledger.Repository) (plans []ledger.Plan, secrets []string, err error) {
	if plans, err = c.Setup.Plan(files, repo); err != nil {
		plans, err = planner.Plan(files, repo, c.Setup.Ecosystems, c.Setup.Readers...)
	}
	// An environment is one workspace, and a file that has its own verify is one part.
	if err == nil && plans[0].Basis != ledger.BasisEnvironment {
		plans, err = phases.SelectParts(plans, c.Parts)
	}
	plans = phases.MergeParts(plans)
	given := slices.DeleteFunc(planner.Secrets(files, repo, c.Setup.Ecosystems, c.Setup.Readers...), func(name string) bool { return checkSecretName(name) != nil })
	for i := range plans {
		unset := func(env map[string]string) map[string]string {
			env = maps.Clone(env)
			for _, name := range given {
				if value, ok := env[name]; ok && value == "" {
					if delete(env, name); i == 0 {
						secrets = append(secrets, name)
					}
				}
			}
			return env
		}
		plans[i].Env = unset(plans[i].Env)
		for k, step := range plans[i].Steps {
			plans[i].Steps[k].Env = unset(step.Env)
		}
	}
	return plans, secrets, err
}

var expectations = map[string]string{
	kindInstall: "The dependencies are installed.", kindBuild: "The project builds.", kindLint: "The check finds no fault.",
	kindTest: "The tests pass.", kindStart: "The app starts and listens.", kindSmoke: "The app answers without an error.",
}

// readGoal is the planner's goal. What the plan runs is core. What only a README or a manifest
// shows is not, because nothing says that it works.
func (c Config) readGoal(source *git.Source) *Goal {
	goal, files := &Goal{Services: map[string]recipe.Service{}}, source.FS()
	count := map[string]int{}
	add := func(command Command) {
		if count[command.Kind]++; count[command.Kind] > 1 {
			command.ID = fmt.Sprint("-", count[command.Kind])
		}
		command.ID, command.Expect = command.Kind+command.ID, expectations[command.Kind]
		goal.Commands = append(goal.Commands, command)
	}
	plans, secrets, _ := c.plans(files, source.Repository())
	var plan ledger.Plan
	if len(plans) > 0 {
		plan = plans[0]
	}
	for _, step := range plan.Steps {
		add(Command{Kind: string(step.Role), Command: recipe.Script(source.Repository(), plan, step), Core: true, planned: true})
	}
	var lints []string
	for _, step := range planner.Lints(files, source.Repository(), c.Setup.Ecosystems, c.Setup.Readers...) {
		lints = append(lints, recipe.Script(source.Repository(), ledger.Plan{}, step))
	}
	set := ecosystem.NewSet(c.Setup.Ecosystems)
	found, more := c.beyondTests(files, source.Repository(), plan)
	for _, step := range more.Steps {
		add(Command{Kind: string(step.Role), Command: recipe.Script(source.Repository(), ledger.Plan{}, step), beyond: true})
	}
	plan.Steps = slices.Concat(plan.Steps, more.Steps)
	for _, side := range extraCommands(set, files, plan, lints) {
		add(side)
	}
	for _, app := range found {
		add(Command{Kind: kindStart, Command: recipe.Script(source.Repository(), ledger.Plan{}, ledger.Step{Command: app.Starts[0].Script, Cwd: app.Dir}), beyond: true, app: &app})
	}
	for _, s := range plan.Services {
		goal.Services[s.Name] = recipe.Service{Image: s.Image, Port: s.Port, Env: s.Env, Volumes: s.Volumes}
	}
	if file, _ := recipe.ReadEnvironment(files); file != nil {
		secrets = append(secrets, slices.DeleteFunc(file.BuildSecrets, func(name string) bool { return checkSecretName(name) != nil })...)
	}
	slices.Sort(secrets)
	goal.Secrets = slices.Compact(secrets)
	return goal
}
