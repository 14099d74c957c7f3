package jvm

import (
	"slices"

	"github.com/sag/sag/ledger"
)

// Modules collects the modules that a log names. Several builds in one output merge by name, and a failure is never forgotten.
type Modules struct {
	all    []*ledger.Module
	byName map[string]*ledger.Module
}

// The most that is kept of one log.
const (
	MaxModules = 10_000
	maxGoals   = 500
)

// Has reports whether a module was named.
func (m *Modules) Has(name string) bool { return m.byName[name] != nil }

// Get returns the named module, which is added if it is new.
func (m *Modules) Get(name string) *ledger.Module {
	if m.byName == nil {
		m.byName = map[string]*ledger.Module{}
	}
	module := m.byName[name]
	if module == nil {
		module = &ledger.Module{Name: name}
		if len(m.all) < MaxModules {
			m.byName[name], m.all = module, append(m.all, module)
		}
	}
	return module
}

// SetStatus sets a module's status, unless it has failed.
func SetStatus(module *ledger.Module, status string) {
	if module.Status != "failure" {
		module.Status = status
	}
}

// SetGoal records a goal once. Work that was done stays on record when a later call finds nothing to do.
func SetGoal(module *ledger.Module, name, status string) {
	goal := ledger.Goal{Name: name, Status: status}
	if i := slices.IndexFunc(module.Goals, func(g ledger.Goal) bool { return g.Name == name }); i >= 0 {
		if old := module.Goals[i].Status; old == "failed" || old == "ran" && status != "failed" {
			goal.Status = old
		}
		if module.Goals[i].Status == goal.Status && status != "ran" {
			return
		}
		module.Goals = slices.Delete(module.Goals, i, i+1)
	}
	if len(module.Goals) < maxGoals {
		module.Goals = append(module.Goals, goal)
	}
	if status == "failed" {
		module.Status = "failure"
	}
}

// List returns the modules in the order of their first mention. One that was begun and never
// reported as built is a failure.
func (m *Modules) List() []ledger.Module {
	var modules []ledger.Module
	for _, module := range m.all {
		modules = append(modules, *module)
		if module.Status == "" {
			modules[len(modules)-1].Status = "failure"
		}
	}
	return modules
}
