// Package builtin lists the ecosystems that SAG comes with. Each has a folder in internal/ecosystems.
package builtin

import (
	"slices"
	"sync"

	"github.com/sag/sag/internal/ecosystems/bun"
	"github.com/sag/sag/internal/ecosystems/c"
	"github.com/sag/sag/internal/ecosystems/conda"
	"github.com/sag/sag/internal/ecosystems/deno"
	"github.com/sag/sag/internal/ecosystems/golang"
	"github.com/sag/sag/internal/ecosystems/gradle"
	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/internal/ecosystems/maven"
	"github.com/sag/sag/internal/ecosystems/node"
	"github.com/sag/sag/internal/ecosystems/php"
	"github.com/sag/sag/internal/ecosystems/python"
	"github.com/sag/sag/internal/ecosystems/ruby"
	"github.com/sag/sag/internal/ecosystems/rust"
	"github.com/sag/sag/internal/ecosystems/sbt"
	"github.com/sag/sag/internal/ecosystems/system"
	"github.com/sag/sag/internal/ecosystems/task"
	"github.com/sag/sag/ledger/tooling"
)

// All returns the ecosystems. Of two that build the same sources, the first is preferred.
func All() []tooling.Ecosystem {
	return []tooling.Ecosystem{
		maven.Ecosystem{}, gradle.Ecosystem{}, sbt.Ecosystem{}, conda.Ecosystem{}, python.Ecosystem{}, golang.Ecosystem{}, rust.Ecosystem{},
		ruby.Ecosystem{}, php.Ecosystem{}, bun.Ecosystem{}, node.Ecosystem{}, deno.Ecosystem{}, c.Ecosystem{}, task.Ecosystem{},
	}
}

// NewSet returns the set that plans with the given ecosystems. Their descriptions come first, and
// the built-in ones always follow, so that leaving an ecosystem out never lifts its guards.
func NewSet(ecosystems []tooling.Ecosystem) *tooling.Set {
	var descriptions []tooling.Description
	describe := func(kinds []tooling.Ecosystem) {
		for _, kind := range kinds {
			if d, ok := kind.(tooling.Describer); ok {
				descriptions = append(descriptions, d.Describe())
			}
		}
	}
	describe(slices.DeleteFunc(slices.Clone(ecosystems), func(kind tooling.Ecosystem) bool { return slices.Contains(All(), kind) }))
	descriptions = append(descriptions, jvm.Describe())
	describe(All())
	return tooling.NewSet(ecosystems, append(descriptions, system.Describe())...)
}

var standard = sync.OnceValue(func() *tooling.Set { return NewSet(All()) })

// Set returns the set of All.
func Set() *tooling.Set { return standard() }

// Or returns a set, or the built-in one in place of nil.
func Or(set *tooling.Set) *tooling.Set {
	if set == nil {
		return Set()
	}
	return set
}
