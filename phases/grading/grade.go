package grading

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// MaxPatch is the size of the largest prediction that is tried.
const MaxPatch = 16 << 20

// Status is what became of a prediction.
type Status string

// The statuses. With Error, the tests could not decide: the patch did not apply or hung, or the instance does not work.
const (
	Resolved   Status = "resolved"
	Unresolved Status = "unresolved"
	Error      Status = "error"
)

// A Result is the grade of one prediction.
type Result struct {
	InstanceID string `json:"instance_id"`
	Model      string `json:"model_name_or_path"`
	Status     Status `json:"status"`
	// Reason says why it is not resolved.
	Reason string `json:"reason,omitempty"`
	Empty  bool   `json:"empty_patch,omitempty"`
	// Failed and Missing name the instance's tests that did not pass, and those that did not run.
	Failed  []string `json:"failed_tests,omitempty"`
	Missing []string `json:"missing_tests,omitempty"`
	// Ignored names the files whose changes were left out, because they are the instance's.
	Ignored []string `json:"ignored_files,omitempty"`
	// Record is the folder of the sealed record. It is empty if nothing ran.
	Record string `json:"record,omitempty"`
}

// Grade tests each prediction on its instance. An instance without FailToPass is validated first. A prediction's
// failure is only its own. When ctx ends, Grade returns its error with the report so far.
func Grade(ctx context.Context, config Config, instances []Instance, predictions []Prediction) (Report, error) {
	byID := map[string]*Instance{}
	for i := range instances {
		if byID[instances[i].ID] != nil {
			return Report{}, fmt.Errorf("two instances have the ID %.100q", instances[i].ID)
		}
		byID[instances[i].ID] = &instances[i]
	}
	g, err := open(ctx, config, len(predictions))
	if err != nil {
		return Report{}, err
	}
	var jobs []job
	results, samples := make([]*Result, len(predictions)), map[[2]string]int{}
	for i, p := range predictions {
		result := Result{InstanceID: p.InstanceID, Model: p.Model, Status: Error, Empty: strings.TrimSpace(p.Patch) == ""}
		end := func(problem error) {
			if problem != nil {
				result.Status, result.Reason = Error, problem.Error()
			}
			if ctx.Err() == nil {
				results[i] = &result
				g.report(0, Progress{Result: &result})
			}
		}
		if byID[p.InstanceID] == nil {
			end(errors.New("there is no such instance"))
			continue
		} else if len(p.Patch) > MaxPatch {
			end(errors.New("the patch is larger than 16 MiB"))
			continue
		}
		key := [2]string{p.InstanceID, p.Model}
		samples[key]++
		model := cmp.Or(p.Model, "unnamed")
		t := trial{name: fmt.Sprint(model, "-", samples[key]), model: model, patch: p.Patch}
		jobs = append(jobs, job{byID[p.InstanceID], func(s *subject) { end(g.grade(ctx, *s, t, &result)) }})
	}
	err = errors.Join(g.runAll(ctx, jobs), g.close(ctx))
	return newReport(instances, finished(results)), err
}

// grade fills in a result from the first environment in which the instance works.
func (g *grader) grade(ctx context.Context, s subject, t trial, result *Result) (problem error) {
	if s.problem != nil {
		return fmt.Errorf("the instance cannot be used: %w", s.problem)
	}
	if len(s.FailToPass) == 0 {
		v := g.validate(ctx, &s)
		if v.Problem != "" {
			return fmt.Errorf("the instance has no FAIL_TO_PASS, and %s", v.Problem)
		}
		s.FailToPass, s.PassToPass = v.Instance.FailToPass, v.Instance.PassToPass
	}
	for _, e := range s.environments {
		if problem = g.gradeIn(ctx, &s, e, t, result); !errors.Is(problem, errSetup) && !errors.Is(problem, errFixFails) {
			break
		}
	}
	return problem
}

func (g *grader) gradeIn(ctx context.Context, s *subject, e *environment, t trial, result *Result) error {
	candidate, err := g.run(ctx, s, e, t)
	if err != nil {
		return err
	}
	result.Record, result.Ignored = candidate.record, candidate.ignored
	if candidate.unfinished != "" && !result.Empty {
		return errors.New(candidate.unfinished)
	}
	var reference *run
	result.Failed, result.Missing = s.unmet(candidate, nil)
	if len(result.Failed)+len(result.Missing) > 0 && strings.TrimSpace(s.Patch) != "" {
		// A candidate is blamed only where the reference fix does better.
		if reference, err = g.run(ctx, s, e, s.withFix(1)); err != nil {
			return err
		}
		if failed, missing := s.unmet(reference, reference); len(failed)+len(missing) > 0 {
			return fmt.Errorf("%w here: %s (see %s)", errFixFails, shortfall(reference, failed, missing), reference.record)
		}
		result.Failed, result.Missing = s.unmet(candidate, reference)
	}
	switch {
	case result.Empty:
		result.Status, result.Reason = Unresolved, "the patch is empty"
		return nil
	case len(result.Failed)+len(result.Missing) > 0:
		result.Status, result.Reason = Unresolved, shortfall(candidate, result.Failed, result.Missing)
		return nil
	case len(s.given) > 0 || e.mayHoldFix:
		// Some of the fix was within reach, so the tests have to show that they need more.
		baseline, err := g.run(ctx, s, e, withoutFix(1))
		if err != nil {
			return err
		}
		if failed, missing := s.unmet(baseline, reference); len(failed)+len(missing) == 0 {
			return errors.New(strings.TrimSuffix("the instance's tests pass with no patch; "+s.givenFiles(), "; "))
		}
	}
	result.Status = Resolved
	return nil
}

// unmet returns the instance's tests that a run did not pass. One may fail as expected, or if it is
// of PassToPass be skipped, only if it ends so with the reference fix, which may be nil.
func (s *subject) unmet(r, reference *run) (failed, absent []string) {
	for i, name := range slices.Concat(s.FailToPass, s.PassToPass) {
		switch state := r.state(name); {
		case state == missing:
			absent = append(absent, name)
		case state <= flaky:
		case reference != nil && reference.state(name) == state && (state == expectedFailure || state == skipped && i >= len(s.FailToPass)):
		default:
			failed = append(failed, name)
		}
	}
	return failed, absent
}

func shortfall(r *run, failed, missing []string) string {
	var parts []string
	if len(failed) > 0 {
		parts = append(parts, fmt.Sprintf("%s did not pass (%s)", text.Plural(len(failed), "test"), text.Some(failed, 1)))
	}
	if len(missing) > 0 {
		parts = append(parts, fmt.Sprintf("%s did not run (%s)", text.Plural(len(missing), "test"), text.Some(missing, 1)))
	}
	if len(r.tests) == 0 {
		parts = append(parts, cmp.Or(r.unfinished, r.failure))
	}
	return strings.Join(parts, "; ")
}

func (s *subject) givenFiles() string {
	if len(s.given) == 0 {
		return ""
	}
	return "every candidate gets the fix's " + text.Some(slices.Sorted(maps.Keys(s.given)), 3) + ", which is configuration"
}

func isRed(t ledger.Outcome) bool { return t.Status.Red() }
