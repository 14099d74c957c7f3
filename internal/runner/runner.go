// Package runner reads scripts and logs with the built-in ecosystems.
package runner

import (
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Call is one call of a runner.
type Call = tooling.Call

// Recognise lists the calls of runners in a script.
func Recognise(script string) []Call { return classify.Calls(builtin.Set(), script) }

// A Build folds the output of build tools. The zero value is ready.
type Build struct{ logs tooling.Logs }

// Line reads one line.
func (b *Build) Line(line []byte) {
	if b.logs == nil {
		b.logs = builtin.Set().NewLogs()
	}
	b.logs.Line(line)
}

// Modules returns the modules that were named.
func (b *Build) Modules() []ledger.Module { return b.logs.Modules() }
