// Package ecosystem has the built-in ecosystems, which know how projects of one kind are built when
// no CI says so. Embedders implement [Ecosystem] for a build system of their own, and hand it to
// the planner beside [All].
//
// Package ledger/tooling has the types, with every field. An ecosystem that is also a
// [tooling.Describer] brings its own toolchains, runners, guards and commands; see examples/ecosystem.
//
// An ecosystem only reads files. It runs nothing.
package ecosystem

import (
	"time"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/ecosystems/system"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

type (
	// An Ecosystem is one family of build tools.
	Ecosystem = tooling.Ecosystem
	// A Project is a folder of a repository.
	Project = tooling.Project
	// A Failure is a known way for a step to fail.
	Failure = tooling.Failure
	// An Incident is a failure that was seen.
	Incident = tooling.Incident
)

// All returns the built-in ecosystems. Of two that build the same sources, the first is preferred.
func All() []Ecosystem { return builtin.All() }

// NewSet returns the set that plans with the given ecosystems; nil means All. The built-in
// toolchains, runners and guards are always in it, after those of the others.
func NewSet(ecosystems []Ecosystem) *tooling.Set {
	if ecosystems == nil {
		return builtin.Set()
	}
	return builtin.NewSet(ecosystems)
}

// Common returns the failures that are no ecosystem's own. They are looked for after those.
func Common() []Failure { return system.Failures() }

// Require is [tooling.Require].
func Require(plan *ledger.Plan, needs ledger.Plan) { tooling.Require(plan, needs) }

// Rank is [tooling.Releases.Rank] for a built-in toolchain and a commit of today.
func Rank(name, version string) (rank int, available bool) {
	t, _ := builtin.Set().Toolchain(name)
	return t.Releases.Rank(version, time.Now())
}
