package grading

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Validation is an instance with the tests that Validate found.
type Validation struct {
	Instance Instance
	// Problem says why the instance cannot be used. If it is empty, FailToPass has a test.
	Problem string
}

// Validate runs each instance's tests twice with its fix and twice without, and returns the instances in their order, with
// FailToPass, PassToPass and Flaky filled in. An instance's failure is only its own. When ctx ends, Validate
// returns its error with those that were finished.
func Validate(ctx context.Context, config Config, instances []Instance) ([]Validation, error) {
	g, err := open(ctx, config, len(instances))
	if err != nil {
		return nil, err
	}
	validations, jobs := make([]*Validation, len(instances)), make([]job, len(instances))
	for i := range instances {
		jobs[i] = job{&instances[i], func(s *subject) {
			if v := g.validate(ctx, s); ctx.Err() == nil {
				validations[i] = &v
				g.report(0, Progress{Validation: &v})
			}
		}}
	}
	err = errors.Join(g.runAll(ctx, jobs), g.close(ctx))
	return finished(validations), err
}

func finished[T any](all []*T) []T {
	values := []T{}
	for _, v := range all {
		if v != nil {
			values = append(values, *v)
		}
	}
	return values
}

// validate takes the first environment in which the fix makes a test pass. If there is none, the last has the say.
func (g *grader) validate(ctx context.Context, s *subject) Validation {
	v, problem := Validation{Instance: s.Instance}, s.problem
	v.Instance.FailToPass, v.Instance.PassToPass, v.Instance.Flaky = nil, nil, nil
	if problem == nil && strings.TrimSpace(s.Patch) == "" {
		problem = errors.New("it has no patch")
	}
	if problem == nil {
		for _, e := range s.environments {
			if problem = g.compare(ctx, s, e, &v.Instance); !errors.Is(problem, errSetup) && !errors.Is(problem, errFixFails) {
				break
			}
		}
	}
	if problem != nil {
		v.Problem = problem.Error()
	}
	return v
}

// errFixFails is wrapped where the reference fix leaves tests red, which may be the environment's fault.
var errFixFails = errors.New("the reference fix does not work")

// compare fills in the instance's lists of tests.
func (g *grader) compare(ctx context.Context, s *subject, e *environment, in *Instance) error {
	var before, after []*run
	for n := 1; n <= 2; n++ {
		with, err := g.run(ctx, s, e, s.withFix(n))
		if err != nil {
			return err
		} else if with.unfinished != "" {
			return fmt.Errorf("with the reference fix, %s (see %s)", with.unfinished, with.record)
		} else if len(with.tests) == 0 {
			return fmt.Errorf("%w: %s (see %s)", errFixFails, with.failure, with.record)
		}
		// These may hang, if that is the bug.
		without, err := g.run(ctx, s, e, withoutFix(n))
		if err != nil {
			return err
		}
		before, after = append(before, without), append(after, with)
	}
	in.FailToPass, in.PassToPass, in.Flaky = sortTests(before, after)
	switch {
	case len(in.FailToPass) > 0:
		return nil
	case slices.ContainsFunc(after[0].tests, isRed):
		return fmt.Errorf("%w: no test fails without it and passes with it; %s (see %s)", errFixFails, after[0].failure, after[0].record)
	case len(s.given) > 0:
		return fmt.Errorf("no test fails without the reference fix; %s", s.givenFiles())
	}
	return errors.New("no test fails without the reference fix and passes with it")
}

// sortTests sorts the tests of two runs without a fix and two with it. A test that the bug keeps from running has failed.
func sortTests(before, after []*run) (failToPass, passToPass, unsteady Names) {
	seen := map[string]bool{}
	for _, with := range after {
		for _, t := range with.tests {
			id := identity(t)
			if seen[id] {
				continue
			}
			seen[id] = true
			was, is := min(before[0].state(id), red), after[0].state(id)
			switch name := with.nameOf(t); {
			case was != min(before[1].state(id), red), is != after[1].state(id), was == flaky, is == flaky:
				unsteady = append(unsteady, name)
			case is == passed && was == red:
				failToPass = append(failToPass, name)
			case is == passed && was == passed:
				passToPass = append(passToPass, name)
			}
		}
	}
	for _, names := range []Names{failToPass, passToPass, unsteady} {
		slices.Sort(names)
	}
	return failToPass, passToPass, unsteady
}
