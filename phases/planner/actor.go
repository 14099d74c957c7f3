package planner

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/tools"
)

// Limits on fixing in one run: repairs from the table, and changes of cell among them.
const (
	maxRepairs     = 12
	maxCellChanges = 2
)

// An Actor follows the plan and fixes known failures. It keeps no state: each move follows from
// the run's evidence, so it can resume a run, or take one back from a model.
type Actor struct {
	// Ecosystems supplies the known failures. Nil means the run's.
	Ecosystems []ecosystem.Ecosystem
	// Today keeps an old commit from getting the dependencies of its date.
	Today bool
}

// Name implements phases.Actor.
func (Actor) Name() string { return "planner" }

// Next implements phases.Actor.
func (a Actor) Next(_ context.Context, run *phases.Run, results []phases.Result) (phases.Move, error) {
	e := run.Evidence()
	if n := len(results); n > 0 && results[n-1].Refused && (len(e.Repairs) == 0 || e.Repairs[len(e.Repairs)-1].Problem != results[n-1].Text) {
		// A refusal that left no evidence would be met again.
		return phases.Move{Reason: results[n-1].Text}, nil
	}
	top := ecosystem.Project{Dir: ".", Date: e.Start.Repository.CommitTime, Set: run.Ecosystems()}
	if a.Ecosystems != nil {
		top.Set = ecosystem.NewSet(a.Ecosystems)
	}
	if source := run.Source(); source != nil {
		top.FS = source.FS()
	}
	if repair := cmp.Or(a.beforeFirstStep(e, top), afterNothing(e)); repair != nil {
		return phases.Move{Calls: []phases.Call{tools.RepairCall(*repair)}}, nil
	}
	if call, ok := tools.Next(e, false); ok {
		return phases.Move{Calls: []phases.Call{call}}, nil
	}
	found, err := a.diagnose(e, top)
	if err != nil {
		return phases.Move{}, err
	}
	if found.repair != nil {
		return phases.Move{Calls: []phases.Call{tools.RepairCall(*found.repair)}}, nil
	}
	if call, ok := tools.Next(e, true); ok {
		return phases.Move{Calls: []phases.Call{call}}, nil
	}
	if found.plain {
		found.cause = ""
	}
	return phases.Move{Reason: found.cause, Advice: found.advice}, nil
}

// A diagnosis says what stands in the way, and how to fix it if that is known.
type diagnosis struct {
	repair        *ledger.Repair
	cause, advice string
	// plain is set when the cause says only what the card's counts do.
	plain bool
}

func (a Actor) diagnose(e *ci.Evidence, top ecosystem.Project) (diagnosis, error) {
	if len(e.Intended().Steps) == 0 {
		return diagnosis{advice: "Say how it is built in .hangar/environment.yaml or with --acceptance-task-file, or configure a model."}, nil
	}
	assessment := ci.Assess(e)
	for _, lack := range assessment.Lacks {
		if lack.Toolchain != nil && lack.Problem != "" {
			return unprovided(e, lack), nil
		}
	}
	var first diagnosis
	for _, step := range assessment.Steps {
		if step.Receipt == nil || step.State == ci.StepComplete && !red(step.Receipt) {
			continue
		}
		found, err := a.examine(e, top, step, assessment.Lacks)
		if err != nil || found.repair != nil {
			return found, err
		}
		if first.cause == "" {
			first = found
		}
	}
	return first, nil
}

func unprovided(e *ci.Evidence, lack ci.Lack) diagnosis {
	found := diagnosis{cause: lack.Problem + ".", advice: "Name a version that is available in .tool-versions or the workflow."}
	unreachable := false
	for _, got := range e.Pass.Provisioned {
		if got.Toolchain != nil && got.Toolchain.Wanted.Same(lack.Toolchain.Wanted) {
			unreachable = got.Toolchain.Unreachable
		}
	}
	if !unreachable {
		found.repair = otherCell(e, "SAG could not provide "+lack.String(), func(plan ledger.Plan) bool {
			return !slices.ContainsFunc(plan.Toolchains, lack.Toolchain.Wanted.Same)
		})
		if found.repair == nil {
			found.repair = afterFailure(e, "SAG could not provide "+lack.String())
		}
		return found
	}
	found.advice = "Check the network, proxy and certificates with `sag doctor`."
	if retry := (ledger.Repair{Kind: ledger.RepairRetry, Signature: "toolchain-download", Reason: "A toolchain's download failed; SAG tries again."}); allowed(e, retry) {
		found.repair = &retry
	}
	return found
}

func red(r *ci.Receipt) bool { return r.Tests != nil && r.Tests.Red() > 0 }

// examine looks a failed step up in the table.
func (a Actor) examine(e *ci.Evidence, top ecosystem.Project, step ci.StepResult, lacks []ci.Lack) (diagnosis, error) {
	r := step.Receipt
	found := diagnosis{cause: step.Problem, advice: "To let a model try to fix it, set SAG_ACTION_MODEL and its key."}
	if !r.Finished() || step.State == ci.StepUnavailable {
		return found, nil
	}
	failures := knownFailures(top.Set, e.Plan)
	output, err := e.Blobs.Open(r.Output)
	if err != nil {
		return found, fmt.Errorf("read the output of step %s: %w", step.ID, err)
	}
	defer output.Close()
	sightings, err := ecosystem.Search(output, failures)
	if err != nil {
		return found, fmt.Errorf("read the output of step %s: %w", step.ID, err)
	}
	sightings = slices.DeleteFunc(sightings, func(s ecosystem.Sighting) bool { return s.Survived && !red(r) })
	// Tests that ran and failed are a result. To run them again, or elsewhere, until they pass would hide it.
	judged := red(r) && (r.Tests.Failed > 0 || r.Tests.Passed > 0)
	outside := slices.IndexFunc(sightings, func(s ecosystem.Sighting) bool { return s.Outside })
	missing := slices.IndexFunc(lacks, func(l ci.Lack) bool { return l.Problem != "" })
	switch at := max(outside, 0); {
	case missing >= 0 && outside < 0:
		found.cause, found.advice = step.Problem+" SAG could not provide "+lacks[missing].String()+": "+lacks[missing].Problem+".", "Remove that cause, and run again. `sag doctor` checks the sandbox and the package sources."
	case len(sightings) > 0 && !judged:
		found.cause, found.advice = sightings[at].Cause+".", sightings[at].Next
	case len(sightings) > 0:
		found.cause, found.advice = "Tests failed, and their output shows a possible cause. "+sightings[at].Cause+".", sightings[at].Next
	case judged:
		found.plain = true
		found.cause, found.advice = text.Plural(r.Tests.Red(), "test")+" did not pass.", ""
	}
	if checkout := e.Pass.Checkout; len(sightings) == 0 && missing < 0 && checkout != nil && len(checkout.Notes) > 0 {
		found.plain = false
		found.cause += " The checkout is incomplete, which may be why. " + checkout.Notes[0]
		found.advice = "Give SAG the top folder of a clone that has all files and submodules; it is taken as it stands."
	}
	explained := outside >= 0 || missing >= 0
	if !explained {
		for _, failure := range failures {
			if failure.Signatures == nil {
				sightings = append(sightings, ecosystem.Sighting{Failure: failure})
			}
		}
	}
	top.Dir = step.Cwd
	for _, seen := range sightings {
		if seen.Repair == nil || top.FS == nil {
			continue
		}
		repair := seen.Repair(ecosystem.Incident{Project: top, Plan: e.Needs(), Receipt: r.Receipt, Detail: seen.Detail})
		if repair == nil || repair.FreeForm() || judged && (repair.Kind == ledger.RepairRetry || repair.Kind == ledger.RepairToolchain && !repair.Beside) {
			continue
		}
		repair.Signature, repair.Reason = seen.Name, seen.Cause+"; SAG "+repair.Reason+"."
		if !allowed(e, *repair) {
			continue
		}
		found.repair = repair
		if repair.Kind == ledger.RepairToolchain && !repair.Beside && r.Toolchains[repair.Toolchain.Name] != "" {
			// A cell of the project's own CI that has the toolchain departs less.
			if cell := otherCell(e, seen.Cause, func(plan ledger.Plan) bool { return slices.ContainsFunc(plan.Toolchains, repair.Toolchain.Same) }); cell != nil {
				found.repair = cell
			}
		}
		return found, nil
	}
	if !explained {
		found.repair = otherCell(e, "Step "+step.ID+" failed after another was left out", func(plan ledger.Plan) bool { return restores(plan, *e.Plan, step.Source) })
	}
	if !judged && !explained && found.repair == nil {
		top.Dir = "."
		found.repair = a.otherDependencies(e, top)
	}
	if !judged && !explained && found.repair == nil {
		found.repair = otherCell(e, "Step "+step.ID+" failed, and no test did", func(plan ledger.Plan) bool { return !restores(plan, *e.Plan, "") })
	}
	if found.repair == nil {
		found.repair = afterFailure(e, "Step "+step.ID+" failed before any test ran")
	}
	return found, nil
}

// knownFailures lists the known failures of the plan's ecosystems, or of all where it names none.
func knownFailures(set *tooling.Set, plan *ledger.Plan) []ecosystem.Failure {
	var failures []ecosystem.Failure
	for _, kind := range set.Ecosystems {
		for _, failure := range kind.Failures() {
			if slices.Contains(plan.Ecosystems, kind.Name()) || len(plan.Ecosystems) == 0 && failure.Signatures != nil {
				failures = append(failures, failure)
			}
		}
	}
	return append(failures, ecosystem.Common()...)
}

// restores reports whether a plan is of the current one's cell, and runs a step that the current
// one leaves out, before the step from source.
func restores(plan, current ledger.Plan, source string) bool {
	if at := slices.IndexFunc(plan.Steps, func(s ledger.Step) bool { return s.Source == source }); at >= 0 {
		plan.Steps = plan.Steps[:at]
	}
	return strings.HasPrefix(plan.Cell, current.Cell+" ") && slices.ContainsFunc(plan.Steps, func(s ledger.Step) bool {
		return slices.ContainsFunc(current.LeftOut, func(o ledger.Omission) bool { return o.Source == s.Source })
	})
}

// allowed reports whether a repair is new, within the limits, and throws no work of another Actor's away.
func allowed(e *ci.Evidence, repair ledger.Repair) bool {
	own := 0
	for _, tried := range e.Repairs {
		if tried.Signature == signatureDated || tried.Signature == signatureToday {
			continue
		} else if tried.Signature != "" {
			own++
		} else if repair.Kind == ledger.RepairCell || repair.Kind == ledger.RepairToolchain && !repair.Beside {
			return false
		}
		if tried.Signature == repair.Signature && tried.Cell == repair.Cell && maps.Equal(tried.Env, repair.Env) && slices.Equal(tried.Packages, repair.Packages) &&
			(tried.Toolchain == nil) == (repair.Toolchain == nil) && (repair.Toolchain == nil || tried.Toolchain.Same(*repair.Toolchain)) {
			return false
		}
	}
	return own < maxRepairs
}

// otherCell proposes the best cell that fits and has not been followed yet.
func otherCell(e *ci.Evidence, cause string, fits func(ledger.Plan) bool) *ledger.Repair {
	if e.Draft == nil || e.Intended().Basis != ledger.BasisWorkflow || count(e, ledger.RepairCell) >= maxCellChanges || amendedByOthers(e) {
		return nil
	}
	for i, plan := range e.Draft.Plans {
		repair := ledger.Repair{Kind: ledger.RepairCell, Signature: "other-cell", Cell: plan.Cell, Reason: cause + "; SAG follows another job or matrix entry of the same CI."}
		if i > 0 && plan.Cell != fallbackCell && fits(plan) && allowed(e, repair) {
			return &repair
		}
	}
	return nil
}

func count(e *ci.Evidence, kind ledger.RepairKind) int {
	return len(slices.DeleteFunc(slices.Clone(e.Repairs), func(r ci.Repair) bool { return r.Kind != kind }))
}

// amendedByOthers reports whether the plan has an amendment other than a change of cell or a known failure's step, which is another Actor's work.
func amendedByOthers(e *ci.Evidence) bool {
	return len(e.Amendments) > count(e, ledger.RepairCell)+count(e, ledger.RepairStep)
}
