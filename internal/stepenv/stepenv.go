// Package stepenv is the one account of the environment in which a step runs. The engine and the exports both follow it.
package stepenv

import (
	"maps"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

// An Account is what a command has besides the sandbox's own environment. Each field overrules those before it.
type Account struct {
	// Toolchains has all that are installed. Of several of one name, the last is in use.
	Toolchains []ledger.Installation
	// Env has the variables of the plan, of earlier steps, of the step itself, and of the repairs, in that order.
	Env map[string]string
	// Path has the folders that earlier steps put first on PATH.
	Path []string
}

// Of returns the account of a command that runs at the place of the step with the given ID, or after all steps. Own is that command's own variables.
func Of(e *ci.Evidence, steps []ci.StepResult, id string, own map[string]string) Account {
	a, plan := Account{Env: map[string]string{}}, e.Needs()
	at, _ := plan.Step(id)
	others := slices.DeleteFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return slices.ContainsFunc(at.Toolchains, t.Same) })
	for _, want := range append(others, at.Toolchains...) {
		if got, ok := e.Pass.Installation(want); ok {
			a.Toolchains = append(a.Toolchains, got)
		}
	}
	a.set(plan.Env)
	for _, earlier := range steps {
		if earlier.ID == id {
			break
		}
		// What an Actor's step exports has no effect.
		if r := earlier.Receipt; r != nil && r.Origin != ledger.OriginActor {
			a.set(r.Exports)
			for _, folder := range r.ExportedPath {
				a.Path = slices.Insert(a.Path, 0, folder)
			}
		}
	}
	a.set(own)
	for _, repair := range e.Kept() {
		a.set(repair.Env)
	}
	return a
}

func (a *Account) set(env map[string]string) {
	if maps.Copy(a.Env, env); env["PATH"] != "" {
		a.Path = nil
	}
}

// InUse returns the last installation of each name.
func InUse(installed []ledger.Installation) (used []ledger.Installation) {
	for _, got := range installed {
		used = append(slices.DeleteFunc(used, func(i ledger.Installation) bool { return i.Wanted.Name == got.Wanted.Name }), got)
	}
	return used
}
