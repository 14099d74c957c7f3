package envsetup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/recipe"
	"github.com/sag/sag/phases/tools"
	"github.com/sag/sag/resultcard"
)

// A validator follows the plan past every test step, so that all their failures are known at once.
type validator struct{}

func (validator) Name() string { return "validation" }

func (validator) Next(_ context.Context, run *phases.Run, _ []phases.Result) (move phases.Move, err error) {
	if call, ok := tools.ActionCall(phases.Next(run.Evidence(), phases.Policy{PastTests: true})); ok {
		move.Calls = []phases.Call{call}
	}
	return move, nil
}

// examine fills a validation in from its run.
func (j *job) examine(ctx context.Context, run *phases.Run, v *Validation, targets map[string][]Command) error {
	e := run.Evidence()
	a := ci.Assess(e)
	if v.Problems = a.Missing[ledger.PhaseProvision]; len(a.Steps)+len(v.Problems) == 0 {
		v.Problems = []string{"The validation stopped before its first step."}
	}
	// field is the file's name for the check, by which a secret may be said to block it.
	add := func(check Check, field string) {
		names := []string{field, check.ID}
		for _, c := range targets[check.ID] {
			names = append(names, c.ID)
		}
		if check.Problem != "" && check.BlockedBy == nil {
			if check.BlockedBy = blockers(j.result.Secrets, names...); check.BlockedBy == nil {
				v.Problems = append(v.Problems, failure(check.ID, check.Command, check.Problem))
			}
		}
		v.Checks = append(v.Checks, check)
	}
	for _, check := range readiness(e.Pass.Provisioned) {
		add(check, strings.TrimPrefix(check.ID, "terminal "))
	}
	for _, got := range e.Pass.Provisioned {
		if got.StandIn != "" {
			v.Notes = lists.AppendNew(v.Notes, "The service "+got.Service.Name+" had a stand-in: "+got.StandIn+".")
		}
	}
	for _, step := range a.Steps {
		check := Check{ID: step.ID, Command: step.Command, Result: notRun, Problem: whyFailed(step)}
		if step.Receipt == nil {
			// What kept it from running has been named, unless the run was cut off.
			if n := len(v.Checks); n > 0 {
				check.BlockedBy = v.Checks[n-1].BlockedBy
			}
			if len(v.Problems) > 0 {
				v.Checks = append(v.Checks, check)
				continue
			}
		} else if check.Result, check.output = fmt.Sprint("exit ", step.Receipt.Exit), step.Receipt.Output; step.Receipt.Tests != nil {
			check.Result += ", " + resultcard.TestWords(step.Receipt.Tests, false)
		} else if step.Name == "verify" && check.Problem == "" {
			v.Notes = append(v.Notes, step.ID+" passed by its exit status; no runner reported a test.")
		}
		for _, c := range targets[step.ID] {
			if c.CheckOutput && check.Problem == "" {
				if err := j.judge(ctx, run, v, c, &check); err != nil {
					return err
				}
			}
		}
		add(check, step.Name)
	}
	if v.Passed() && verifyIsHollow(a.Steps) {
		v.Problems = append(v.Problems, recipe.EnvironmentFile+": verify: it passed no test, though the goal's commands did; set it to the unit tests")
	}
	for _, doubt := range a.Unconfirmed {
		if slices.Contains([]string{"step_changed_sources", "exit_hidden", "packages_missing", "toolchain_substituted", "checkout_incomplete"}, doubt.Key) {
			v.Notes = append(v.Notes, doubt.Text)
		}
	}
	return nil
}

// readiness returns a Check for each service and terminal, by the last try to start it.
func readiness(provisioned []ledger.Provisioned) []Check {
	checks := map[string]Check{}
	for _, got := range provisioned {
		check := Check{Result: "ready"}
		if got.Problem != "" {
			check = Check{Result: "not ready", Problem: "did not come up: " + got.Problem}
		}
		switch {
		case got.Service != nil:
			check.ID, check.Command = "service "+got.Service.Name, got.Service.Image
		case got.Terminal != nil:
			check.ID, check.Command = "terminal "+got.Terminal.Name, got.Terminal.Command
		default:
			continue
		}
		checks[check.ID] = check
	}
	return slices.SortedFunc(maps.Values(checks), func(a, b Check) int { return strings.Compare(a.ID, b.ID) })
}

// verifyIsHollow reports whether a test command of the goal passed tests, and verify none.
func verifyIsHollow(steps []ci.StepResult) (hollow bool) {
	for _, step := range steps {
		if r := step.Receipt; r == nil || r.Tests == nil || r.Tests.Passed == 0 {
			continue
		} else if step.Name == "verify" {
			return false
		}
		hollow = hollow || strings.HasPrefix(step.ID, goalStep) && !step.Testless
	}
	return hollow
}

// failure is the line of a summary that says how a command failed.
func failure(id, command, problem string) string {
	return fmt.Sprintf("%s (`%s`) %s", id, brief(command), problem)
}

// whyFailed says why a step did not pass, or returns "". Red tests fail it, whatever it exited with.
func whyFailed(step ci.StepResult) string {
	r := step.Receipt
	switch {
	case r == nil:
		return "did not run"
	case len(r.Red) > 0:
		return fmt.Sprintf("exited %d with %s, the first %s: %s", r.Exit, text.Plural(r.Tests.Red(), "red test"), r.Red[0].ID(), text.Clip(text.Line(r.Red[0].Message), 300))
	case step.State == ci.StepComplete:
		return ""
	case r.Finished() && r.Exit != 0:
		return strings.TrimSuffix(fmt.Sprintf("exited %d: %s", r.Exit, text.Clip(text.Line(strings.Join(r.Errors, " ")), 400)), ": ")
	}
	return "failed: " + step.Problem
}
