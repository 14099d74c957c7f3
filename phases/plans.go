package phases

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
)

const notChosen = "it was not chosen with --part"

// NotChosen reports whether an omission is a part that SelectParts has left out.
func NotChosen(o ledger.Omission) bool { return o.Part != "" && o.Reason == notChosen }

// SelectParts keeps the plans of the named parts, and lists the other parts as left out without
// holding them against the verdict. Without names it keeps all.
func SelectParts(plans []ledger.Plan, names []string) ([]ledger.Plan, error) {
	if len(names) == 0 || len(plans) == 0 {
		return plans, nil
	}
	var kept []ledger.Plan
	var known []string
	general := slices.DeleteFunc(slices.Clone(plans[0].LeftOut), func(o ledger.Omission) bool { return !isGeneral(o) })
	for i, omission := range general {
		if omission.Part != "" && slices.Contains(names, omission.Part) {
			return nil, fmt.Errorf("the part %s cannot run: %s", omission.Part, omission.Reason)
		} else if omission.Part != "" {
			general[i].Tests, general[i].Aside, general[i].Reason = false, true, notChosen
		}
	}
	for _, part := range ledger.Parts(plans) {
		name := part[0].Part
		if known = append(known, name); slices.Contains(names, name) {
			kept = append(kept, part...)
		} else {
			general = append(general, ledger.Omission{What: "the part " + name, Reason: notChosen, Aside: true, Part: name})
		}
	}
	for _, name := range names {
		if known[0] == "" {
			return nil, fmt.Errorf("there is no part %q: the repository has only one, so leave --part out", name)
		} else if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no part %q: the parts are %s", name, strings.Join(known, ", "))
		}
	}
	for i, plan := range kept {
		if plan.Part == kept[0].Part {
			own := slices.Clone(plan.LeftOut)
			if plan.Part == plans[0].Part {
				own = slices.DeleteFunc(own, isGeneral)
			}
			kept[i].LeftOut = slices.Concat(general, own)
		}
	}
	return kept, nil
}

// isGeneral reports whether an omission in the first part's plan is about the whole repository.
func isGeneral(o ledger.Omission) bool { return o.Part != "" || o.Aside }

// MergeParts makes one plan of several parts, for where there is only one workspace: first what each
// sets up, then the tests of each. Every step keeps its own variables and toolchains. The plans of one part stay as they are.
func MergeParts(plans []ledger.Plan) []ledger.Plan {
	parts := ledger.Parts(plans)
	if len(parts) < 2 {
		return plans
	}
	merged := ledger.Plan{Basis: plans[0].Basis, Toolchains: []ledger.Toolchain{}, Env: maps.Clone(plans[0].Env)}
	for _, part := range parts {
		maps.DeleteFunc(merged.Env, func(name, value string) bool { return part[0].Env[name] != value })
	}
	var names []string
	var setUp, tests []ledger.Step
	for _, part := range parts {
		plan, testing := part[0], false
		for _, step := range plan.Steps {
			step = standAlone(step, plan, merged.Env)
			if testing = testing || step.Role == ledger.RoleTest; testing {
				tests = append(tests, step)
			} else if !slices.ContainsFunc(setUp, func(done ledger.Step) bool { return sameWork(done, step) }) {
				setUp = append(setUp, step)
			}
		}
		names = append(names, plan.Part)
		merged.Toolchains = appendUnless(merged.Toolchains, plan.Toolchains, ledger.Toolchain.Same)
		merged.Packages = appendUnless(merged.Packages, plan.Packages, samePackage)
		merged.Services = appendUnless(merged.Services, plan.Services, func(a, b ledger.Service) bool { return a.Name == b.Name })
		merged.Terminals = appendUnless(merged.Terminals, plan.Terminals, func(a, b ledger.Terminal) bool { return a.Name == b.Name })
		merged.Ecosystems, merged.LeftOut = lists.AppendNew(merged.Ecosystems, plan.Ecosystems...), lists.AppendNew(merged.LeftOut, plan.LeftOut...)
		merged.Departures, merged.Notes = lists.AppendNew(merged.Departures, plan.Departures...), lists.AppendNew(merged.Notes, plan.Notes...)
	}
	merged.Steps = append(setUp, tests...)
	for i, step := range merged.Steps {
		// A step names a toolchain only where the plan has several of its name.
		merged.Steps[i].Toolchains = slices.DeleteFunc(step.Toolchains, func(own ledger.Toolchain) bool {
			return !slices.ContainsFunc(merged.Toolchains, func(t ledger.Toolchain) bool { return t.Name == own.Name && !t.Same(own) })
		})
	}
	merged.Departures = append(merged.Departures, "The parts "+strings.Join(names, ", ")+" run one after another in one workspace.")
	return []ledger.Plan{merged}
}

// MergedID returns the ID that MergeParts gives to a part's step.
func MergedID(part, id string) string { return strings.ReplaceAll(part, ".", "-") + "-" + id }

// standAlone returns a step with all that it took from its plan, other than the shared variables, and an ID that no other part has.
func standAlone(step ledger.Step, plan ledger.Plan, shared map[string]string) ledger.Step {
	var outputs []string
	for _, other := range plan.Steps {
		outputs = append(outputs, ledger.OutputVariable(other.ID, ""), ledger.OutputVariable(MergedID(plan.Part, other.ID), ""))
	}
	env := map[string]string{}
	maps.Copy(env, plan.Env)
	maps.DeleteFunc(env, func(name, _ string) bool { _, common := shared[name]; return common })
	maps.Copy(env, step.Env)
	step.ID, step.Command, step.Env = MergedID(plan.Part, step.ID), strings.NewReplacer(outputs...).Replace(step.Command), env
	step.Toolchains = slices.Clone(step.Toolchains)
	for _, tool := range slices.Backward(plan.Toolchains) {
		step.Toolchains = appendUnless(step.Toolchains, []ledger.Toolchain{tool}, func(a, b ledger.Toolchain) bool { return a.Name == b.Name })
	}
	return step
}

// sameWork reports whether a step only repeats another. One that has outputs never does, since they go by its ID.
func sameWork(a, b ledger.Step) bool {
	return sameCommand(a, b) && !strings.Contains(a.Command, "GITHUB_OUTPUT")
}

func sameCommand(a, b ledger.Step) bool {
	return a.Command == b.Command && a.Pipefail == b.Pipefail && a.Cwd == b.Cwd && a.Role == b.Role && maps.Equal(a.Env, b.Env) &&
		slices.EqualFunc(a.Toolchains, b.Toolchains, ledger.Toolchain.Same)
}

func samePackage(a, b ledger.Package) bool { return a.Manager == b.Manager && a.Name == b.Name }

func appendUnless[T any](list, more []T, same func(a, b T) bool) []T {
	for _, item := range more {
		if !slices.ContainsFunc(list, func(known T) bool { return same(known, item) }) {
			list = append(list, item)
		}
	}
	return list
}
