package planner

import (
	"cmp"
	"maps"
	"path"
	"slices"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// place has a plan's steps enter the checkout through a link, where one of its ecosystems needs it at a path of its own.
func (r *repository) place(plan *ledger.Plan) {
	for _, kind := range r.top.Set.Ecosystems {
		placer, ok := kind.(tooling.Placer)
		if !ok || !slices.Contains(plan.Ecosystems, kind.Name()) || len(plan.Steps) == 0 {
			continue
		}
		folder, source, own := placer.Place(r.top, r.checkout.Repository)
		if folder == "" {
			continue
		}
		env := map[string]string{}
		maps.Copy(env, own)
		maps.Copy(env, plan.Env)
		for name, value := range env {
			if value == r.checkout.Workspace {
				env[name] = folder
			}
		}
		link := "mkdir -p " + shell.Quote(path.Dir(folder)) + ` && ln -sfn "$PWD" ` + shell.Quote(folder)
		steps := []ledger.Step{r.top.Step(ledger.RoleInstall, link, cmp.Or(source, plan.Steps[0].Source))}
		for _, step := range plan.Steps {
			step.Command = "cd " + shell.Quote(path.Join(folder, step.Cwd)) + "\n" + step.Command
			steps = append(steps, step)
		}
		plan.Steps, plan.Env = steps, env
		return
	}
}
