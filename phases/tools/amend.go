package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
)

type stepArgs struct {
	ID      string      `json:"id,omitempty"`
	Role    ledger.Role `json:"role,omitempty" jsonschema:"enum=install,enum=build,enum=test"`
	Command string      `json:"command"`
	Cwd     string      `json:"cwd,omitempty"`
}

func amend(ctx context.Context, run *phases.Run, repair ledger.Repair, args projectArgs) (phases.Result, error) {
	switch e := run.Evidence(); {
	case e.Start.Mode == ledger.ModeFollowUp:
		return phases.Refuse(noSteps), nil
	case e.Pinned():
		return refuseRepair(run, repair, "The task is the plan, and nobody may amend it.")
	case strings.TrimSpace(args.Reason) == "":
		return phases.Refuse("An amendment needs a reason, which the result card shows."), nil
	case (args.Cell == "") == (args.Step == nil):
		return phases.Refuse("amend takes either cell or step."), nil
	}
	if err := run.Freeze(ctx); err != nil {
		return phases.Result{}, err
	}
	e := run.Evidence()
	if args.Step != nil && repair.Signature != "" {
		return addKnownStep(run, repair, *args.Step)
	}
	if args.Step != nil {
		amendment, err := amendStep(run.Ecosystems(), e, run.Source().FS(), *args.Step)
		if err != nil {
			return phases.Refuse("%v", err), nil
		}
		amendment.Reason = args.Reason
		if err := run.Record(amendment); err != nil {
			return phases.Result{}, err
		}
		lines := planLines(run.Evidence())
		if amendment.Weakens {
			lines = append(lines, "A build or test step was changed: the verdict can be partial at best.")
		}
		return succeeded(amendment.What, lines...), nil
	}
	i := slices.IndexFunc(e.Draft.Plans, func(plan ledger.Plan) bool { return plan.Cell == args.Cell })
	if i < 0 || args.Cell == e.Plan.Cell {
		return refuseRepair(run, repair, "%q is not another cell of this CI.\n%s", args.Cell, strings.Join(planLines(e), "\n"))
	}
	repair.Kind, repair.Cell = ledger.RepairCell, args.Cell
	what := fmt.Sprintf("follows %s in place of %s", args.Cell, e.Plan.Cell)
	if err := run.Record(&ledger.Repaired{Repair: repair}, &ledger.PlanAmended{Plan: e.Draft.Plans[i], What: what, Reason: args.Reason}); err != nil {
		return phases.Result{}, err
	}
	return restart(ctx, run, succeeded(what, planLines(run.Evidence())...), args.Reason)
}

// addKnownStep adds a step from the table of known failures. It is the project's own command, and no Actor's.
func addKnownStep(run *phases.Run, repair ledger.Repair, args stepArgs) (phases.Result, error) {
	e := run.Evidence()
	step := ledger.Step{
		ID: repair.Signature, Role: ledger.RoleInstall, Command: args.Command, Cwd: args.Cwd, Source: "the repair " + repair.Signature, Testless: true,
	}
	amendment := &ledger.PlanAmended{Plan: *e.Plan, What: "added the step " + step.ID, Reason: repair.Reason}
	amendment.Plan.Steps = slices.Insert(slices.Clone(e.Plan.Steps), insertionPoint(e, step.Role), step)
	repair.Kind, repair.Step = ledger.RepairStep, &step
	if err := run.Record(&ledger.Repaired{Repair: repair}, amendment); err != nil {
		return phases.Result{}, err
	}
	return succeeded(amendment.What, planLines(run.Evidence())...), nil
}

// amendStep returns the plan with one step added, rewritten or removed.
func amendStep(set *tooling.Set, e *ci.Evidence, files fs.FS, args stepArgs) (*ledger.PlanAmended, error) {
	amendment, source := &ledger.PlanAmended{Plan: *e.Plan}, byActor
	steps := slices.Clone(e.Plan.Steps)
	step := ledger.Step{ID: fmt.Sprintf("added-%d", len(e.Amendments)+1), Role: cmp.Or(args.Role, ledger.RoleInstall), Cwd: "."}
	if args.Role == "" && onlyTests(set, args.Command) {
		step.Role = ledger.RoleTest
	}
	at := slices.IndexFunc(steps, func(s ledger.Step) bool { return s.ID == args.ID })
	switch {
	case args.ID != "" && at < 0:
		return nil, fmt.Errorf("the plan has no step %q; leave id out to add one", args.ID)
	case at >= 0 && args.Role != "" && args.Role != steps[at].Role:
		return nil, fmt.Errorf("%s stays a step of the role %s: remove it, and add another", args.ID, steps[at].Role)
	case at >= 0:
		step, steps = steps[at], slices.Delete(slices.Clone(steps), at, at+1)
		// An install step, or one of the Actor's own, may be put right as long as it never ran a test.
		amendment.Weakens = step.Role != ledger.RoleInstall && step.Source != byActor || ranTests(e, step.ID)
		if dir := path.Clean(cmp.Or(args.Cwd, step.Cwd)); amendment.Weakens && args.Command != "" && dir == step.Cwd && fruitlessGuess(e, step) {
			if shown := whereShown(files, dir, args.Command); shown != "" {
				amendment.Weakens, source = false, shown
			}
		}
		amendment.What = fmt.Sprintf("rewrote the %s step `%s`", step.Role, text.Clip(step.Command, 80))
	default:
		at = insertionPoint(e, step.Role)
		amendment.What = fmt.Sprintf("added the %s step", step.Role)
	}
	if strings.TrimSpace(args.Command) == "" {
		if args.ID == "" {
			return nil, errors.New("a new step needs a command")
		}
		amendment.What, amendment.Plan.Steps = strings.Replace(amendment.What, "rewrote", "removed", 1), steps
		return amendment, nil
	}

	step.Command, step.Cwd, step.Source, step.Added, step.Runners = args.Command, path.Clean(cmp.Or(args.Cwd, step.Cwd)), source, true, nil
	if strings.ContainsRune(step.Command+step.Cwd, 0) {
		return nil, errors.New("a step cannot hold a NUL character")
	}
	if !fs.ValidPath(step.Cwd) {
		return nil, fmt.Errorf("cwd %q is not inside the checkout", args.Cwd)
	}
	calls := classify.Calls(set, step.Command)
	callsRunner := len(calls) == 1 && classify.OnlyRunners(set, step.Command) && (calls[0].Tests || calls[0].Maybe) && !calls[0].Hidden
	if step.Role == ledger.RoleTest && !callsRunner && !ownProgram(files, step.Cwd, step.Command) {
		return nil, errors.New("a test step must be one literal call of a known runner, such as `python -m pytest`, or a program that the repository names, as `./run-tests`")
	}
	if step.Role == ledger.RoleTest && leavesCheckout(step.Command) {
		return nil, errors.New("a test step must run the project's own tests: give it no absolute path and no `..`")
	}
	for _, call := range calls {
		step.Runners = append(step.Runners, call.Runner)
	}
	if args.ID != "" {
		amendment.What += " as"
	}
	amendment.What += " `" + text.Clip(step.Command, 80) + "`"
	amendment.Plan.Steps = slices.Insert(steps, at, step)
	return amendment, nil
}

var outside = lazy.Compile(`(^|[\s=:,@]|\s-\w)(/|~)|(^|[\s=:,@/]|\s-\w)\.\.(/|\s|$)`)

// leavesCheckout reports whether a command names a place outside the checkout, where new files are not held against an Actor.
func leavesCheckout(command string) bool {
	words := strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace(command)
	return outside.MatchString(words)
}

func ranTests(e *ci.Evidence, id string) bool {
	return slices.ContainsFunc(e.Passes(), func(pass ci.Pass) bool {
		return slices.ContainsFunc(pass.Receipts, func(r ci.Receipt) bool {
			return r.Step == id && r.Tests != nil && r.Origin != ledger.OriginActor && r.Tests.Passed+r.Tests.Failed > 0
		})
	})
}

// insertionPoint puts a test step last, and any other before the step that is next to run.
func insertionPoint(e *ci.Evidence, role ledger.Role) int {
	steps := ci.Assess(e).Steps
	i := slices.IndexFunc(steps, func(s ci.StepResult) bool { return s.State != ci.StepComplete || s.Role == ledger.RoleTest })
	if role == ledger.RoleTest || i < 0 {
		return len(steps)
	}
	return i
}
