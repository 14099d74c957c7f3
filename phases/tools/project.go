package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/brief"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

type projectArgs struct {
	Action     string            `json:"action" jsonschema:"enum=clone,enum=provision,enum=analyze,enum=amend,enum=retry,enum=reset"`
	Toolchain  string            `json:"toolchain,omitempty" jsonschema_description:"e.g. java 17"`
	Beside     bool              `json:"beside,omitempty" jsonschema_description:"keep the current version first on PATH"`
	ForWrapper bool              `json:"for_wrapper,omitempty" jsonschema_description:"use it in place of mvnw or gradlew"`
	Packages   []string          `json:"packages,omitempty" jsonschema_description:"apt:NAME, conda:NAME, pip:NAME or npm:NAME"`
	Env        map[string]string `json:"env,omitempty"`
	Service    *serviceArgs      `json:"service,omitempty"`
	Cell       string            `json:"cell,omitempty" jsonschema_description:"another cell of the CI"`
	Step       *stepArgs         `json:"step,omitempty" jsonschema_description:"a step to add; with an id, it replaces that step, or removes it if the command is empty. Replacing a build or test step rules out success, unless it came from the manifests, ran no test, and the repository shows the new command word for word"`
	Drop       []int64           `json:"drop,omitempty" jsonschema_description:"numbers of repairs"`
	Reason     string            `json:"reason,omitempty"`
}

type serviceArgs struct {
	Name  string            `json:"name" jsonschema:"pattern=^[a-z][a-z0-9_-]*$"`
	Image string            `json:"image"`
	Port  int               `json:"port,omitempty"`
	Env   map[string]string `json:"env,omitempty"`
}

// misplaced says which arguments belong to another action. To pass them over would look like success.
func (a projectArgs) misplaced() string {
	switch {
	case a.Action != "provision" && (a.Toolchain != "" || len(a.Packages)+len(a.Env) > 0 || a.Service != nil):
		return "toolchain, packages, env and service need the action provision."
	case a.Action != "amend" && (a.Cell != "" || a.Step != nil && *a.Step != stepArgs{}):
		return "cell and step need the action amend."
	case a.Action != "reset" && len(a.Drop) > 0:
		return "drop needs the action reset."
	}
	return ""
}

// Project returns the tool that checks out, provisions, plans, amends and resets.
func Project() phases.Tool {
	return phases.TypedTool[projectArgs]{
		Name: "project",
		Description: "clone: copy the repository in. provision: what the plan needs, or as a repair a toolchain, packages, env or a service. " +
			"analyze: freeze and show the plan. amend: follow another cell, or change a step. retry: what just failed. " +
			"reset: a fresh workspace, without the repairs in drop.",
		Describe: describeProject,
		Do: func(ctx context.Context, run *phases.Run, call phases.Call, args projectArgs) (phases.Result, error) {
			if misplaced := args.misplaced(); misplaced != "" && call.Signature == "" {
				return phases.Refuse("%s", misplaced), nil
			}
			return run.Job(ctx, func(ctx context.Context) (phases.Result, error) {
				if err := run.CheckOut(ctx); err != nil {
					return phases.Result{}, err
				}
				repair := ledger.Repair{Reason: args.Reason, Signature: call.Signature, Before: nextStep(run)}
				switch args.Action {
				case "clone":
					return checkedOut(run.Evidence()), nil
				case "analyze":
					return analyze(ctx, run)
				case "amend":
					return amend(ctx, run, repair, args)
				case "retry":
					return retry(ctx, run, repair)
				case "reset":
					return reset(ctx, run, args)
				}
				return provisionEach(ctx, run, repair, args)
			})
		},
	}
}

func describeProject(run *phases.Run, args projectArgs) string {
	words := append([]string{args.Action, args.Toolchain, args.Cell}, args.Packages...)
	words = append(words, slices.Sorted(maps.Keys(args.Env))...)
	switch {
	case args.Action == "clone":
		words = append(words, run.Evidence().Start.Repository.Title())
	case args.Service != nil:
		words = append(words, "service", args.Service.Name)
	case len(args.Drop) > 0:
		words = append(words, "without", text.Plural(len(args.Drop), "repair"))
	case args.Step != nil:
		words = append(words, args.Step.ID, args.Step.Command)
	case args.Action == "provision" && len(words) == 3 && args.Toolchain == "":
		for _, lack := range ci.Assess(run.Evidence()).Lacks {
			words = append(words, lack.String())
		}
	}
	return strings.Join(words, " ")
}

// nextStep returns the ID of the step that a repair is made for.
func nextStep(run *phases.Run) string {
	a := ci.Assess(run.Evidence())
	if next := a.Next(); next != nil {
		return next.ID
	}
	if i := slices.IndexFunc(a.Steps, a.FallsShort); i >= 0 {
		return a.Steps[i].ID
	}
	return ""
}

func checkedOut(e *ci.Evidence) phases.Result {
	checkout := e.Pass.Checkout
	what := cmp.Or(fmt.Sprintf("%.7s", checkout.Commit), text.Plural(checkout.Files, "file"))
	if fork := e.Start.Fork; fork != nil {
		what = text.Plural(fork.Files.Count, "changed file")
	}
	return succeeded(what+" → "+checkout.Path, checkout.Notes...)
}

func analyze(ctx context.Context, run *phases.Run) (phases.Result, error) {
	if e := run.Evidence(); len(e.Intended().Steps) == 0 {
		return failed("no plan", e.Draft.Problem, "Supply the steps with amend."), nil
	}
	if err := run.Freeze(ctx); err != nil {
		return phases.Result{}, err
	}
	e := run.Evidence()
	from, _, _ := strings.Cut(e.Plan.Steps[len(e.Plan.Steps)-1].Source, ":")
	return succeeded(text.Plural(len(e.Plan.Steps), "step")+" from "+cmp.Or(from, string(e.Plan.Basis)), planLines(e)...), nil
}

func planLines(e *ci.Evidence) []string {
	var lines []string
	for _, step := range e.Plan.Steps {
		lines = append(lines, fmt.Sprintf("%s (%s, in %s, from %s): %s", step.ID, step.Role, step.Cwd, step.Source, text.Clip(step.Command, 400)))
	}
	for _, plan := range e.Draft.Plans {
		if plan.Cell != e.Plan.Cell {
			lines = append(lines, "other cell: "+plan.Cell)
		}
	}
	return lines
}

// retry tries again what last failed: provisioning, or else the next step.
func retry(ctx context.Context, run *phases.Run, repair ledger.Repair) (phases.Result, error) {
	repair.Kind, repair.Reason = ledger.RepairRetry, cmp.Or(repair.Reason, "tried again")
	if err := run.Record(&ledger.Repaired{Repair: repair}); err != nil {
		return phases.Result{}, err
	}
	a := ci.Assess(run.Evidence())
	if len(a.Missing[ledger.PhaseProvision]) > 0 || repair.Before == "" {
		return provide(ctx, run, a.Lacks)
	}
	return runStep(ctx, run, repair.Before)
}

// reset withdraws repairs, and begins a new pass in which nothing of them, or of a command that was not kept, is left.
func reset(ctx context.Context, run *phases.Run, args projectArgs) (phases.Result, error) {
	e := run.Evidence()
	if e.Start.Mode == ledger.ModeFollowUp {
		return phases.Refuse("A follow-up task keeps its workspace."), nil
	}
	var withdrawn []ledger.Payload
	for _, number := range slices.Compact(slices.Sorted(slices.Values(args.Drop))) {
		i := slices.IndexFunc(e.Kept(), func(r ci.Repair) bool { return r.Sequence == number })
		if i < 0 {
			return phases.Refuse("No repair in force has the number %d.\n%s", number, brief.InForce(e)), nil
		}
		repair := e.Kept()[i].Repair
		repair.Problem = "an Actor dropped it"
		withdrawn = append(withdrawn, &ledger.Repaired{Repair: repair})
	}
	if err := run.Record(withdrawn...); err != nil {
		return phases.Result{}, err
	}
	return succeeded("reset", fresh, brief.InForce(run.Evidence())), run.Restart(ctx, cmp.Or(args.Reason, "an Actor asked for a fresh workspace"))
}
