package phases

import (
	"context"
	"fmt"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/repairs"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
)

// RunStep runs one step of the frozen plan, which Prepare has made ready, and returns its receipt.
// In a new pass, the repairs that were made for that step are carried out first.
func (r *Run) RunStep(ctx context.Context, id string) (*ledger.Receipt, error) {
	e := r.Evidence()
	step, ok := e.Intended().Step(id)
	if !ok || e.Plan == nil {
		return nil, fmt.Errorf("the frozen plan has no step %q", id)
	}
	command := receipt.Command{
		Step: id, Origin: ledger.OriginStep, Script: step.Command, Pipefail: step.Pipefail, Exporting: step.Exporting, Cwd: step.Cwd,
		Tests: step.Role == ledger.RoleTest, Runners: step.Runners, Coverage: e.Start.Coverage, StandIns: repairs.StandIns(r.Ecosystems(), e), Reports: step.Reports,
	}
	if e.Start.Mode == ledger.ModeRecord {
		command.Origin = ledger.OriginReplay
	}
	if step.Added && step.Role != ledger.RoleTest {
		command.Origin = ledger.OriginActor
	}
	shared, err := r.inspect(ctx)
	if err != nil {
		return nil, err
	}
	for _, repair := range dueRepairs(e, id) {
		// One that fails now is in the record; the step decides whether it mattered.
		if pip := repairs.Pip(repair); len(pip) > 0 {
			_, err = r.Provide(ctx, ci.Lack{Packages: pip})
		} else {
			_, err = r.runRepair(ctx, repair, true)
		}
		if err != nil {
			return nil, err
		}
	}
	if err := r.startServices(ctx, step); err != nil {
		return nil, err
	}
	return r.dispatch(ctx, command, &step, command.Origin == ledger.OriginActor, shared)
}

// dueRepairs returns the repairs of earlier passes that must still be carried out before a step.
// After a resume, some of their commands may have run already.
func dueRepairs(e *ci.Evidence, id string) []ledger.Repair {
	var done int
	for _, r := range e.Pass.Receipts {
		switch {
		case r.Step == id:
			return nil
		case r.Step != "":
			done = 0
		case r.Replayed && r.Finished():
			done++
		}
	}
	var due []ledger.Repair
	for _, repair := range e.Kept() {
		switch {
		case repair.Sequence > e.Pass.CheckoutSequence || !repairs.Due(e.Plan, repair.Repair, id):
		case done == 0:
			due = append(due, repair.Repair)
		case len(repair.Packages) == 0:
			done--
		}
	}
	return due
}

// RunPlan takes the plan as far as it goes: it prepares the workspace, then runs the steps that
// Next names, trying once more those that have failed and going on after red tests. If all pass in
// a workspace that was changed by hand, it does the same again in a fresh one, with the repairs
// that were kept. That is the clean pass.
//
// It returns the receipt of the first step that failed, or else of the last that ran, or else
// what keeps the steps from running.
func (r *Run) RunPlan(ctx context.Context) (last *ledger.Receipt, missing []string, err error) {
	policy := Policy{PastRed: true, RetryBefore: r.Evidence().Sequence + 1}
	for err == nil {
		if missing, err = r.Prepare(ctx); err != nil || len(missing) > 0 {
			return nil, missing, err
		}
		switch next := Next(r.Evidence(), policy); next.Kind {
		case ActionStep:
			last, err = r.RunStep(ctx, next.Step.ID)
		case ActionCleanPass:
			last, err = nil, r.Restart(ctx, "a clean pass, to confirm what was changed by hand")
		default:
			a := ci.Assess(r.Evidence())
			failed := func(s ci.StepResult) bool {
				return s.Receipt != nil && (s.State != ci.StepComplete || len(s.Receipt.Red) > 0)
			}
			if i := slices.IndexFunc(a.Steps, failed); i >= 0 {
				last = a.Steps[i].Receipt.Receipt
			}
			return last, a.Missing[ledger.PhaseAnalyze], nil
		}
	}
	return last, nil, err
}

// Shell runs an Actor's own command, or writes its file, in the checkout with the steps'
// environment. The caller decides whether to record it as a repair.
func (r *Run) Shell(ctx context.Context, repair ledger.Repair) (*ledger.Receipt, error) {
	if err := r.provideAll(ctx); err != nil {
		return nil, err
	}
	if err := r.Mirror(ctx); err != nil {
		return nil, err
	}
	if _, err := r.inspect(ctx); err != nil {
		return nil, err
	}
	return r.runRepair(ctx, repair, false)
}

func (r *Run) runRepair(ctx context.Context, repair ledger.Repair, replayed bool) (*ledger.Receipt, error) {
	command := receipt.Command{Origin: ledger.OriginActor, Script: repair.Command, Cwd: "."}
	if repair.Kind == ledger.RepairFile {
		content, err := r.Blobs().Verified(repair.Content)
		if err != nil {
			return nil, err
		}
		defer content.Close()
		command.Script, command.Stdin = fmt.Sprintf(`mkdir -p -- "$(dirname -- %s)" && cat >%[1]s`, shell.Quote(repair.Path)), content
	}
	return r.dispatch(ctx, command, nil, replayed, nil)
}

// dispatch runs a command and records its receipt, after what shared has to record about it.
func (r *Run) dispatch(ctx context.Context, command receipt.Command, step *ledger.Step, replayed bool, shared func(step string) error) (*ledger.Receipt, error) {
	var err error
	if command.Origin == ledger.OriginActor && r.config.Taint != nil {
		if err := r.config.Taint(); err != nil {
			return nil, err
		}
	}
	if command.Env, command.Toolchains, err = r.environment(ctx, step); err != nil {
		return nil, err
	}
	if command.Output, err = r.Blobs().Create(); err != nil {
		return nil, err
	}
	defer command.Output.Discard()
	command.Stall = r.config.Budgets.Stall
	err = r.Record(&ledger.CommandStarted{Step: command.Step, Origin: command.Origin, Command: command.Script, Live: command.Output.Live()})
	if err != nil {
		return nil, err
	}
	taken, err := r.taker.Run(ctx, command)
	if err != nil {
		return nil, err
	}
	if taken.Replayed = replayed; shared != nil {
		if err := shared(command.Step); err != nil {
			return nil, err
		}
	}
	if err := r.Record(taken); err != nil {
		return nil, err
	}
	return taken, context.Cause(r.ctx)
}
