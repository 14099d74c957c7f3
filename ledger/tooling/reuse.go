package tooling

import (
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
)

// Reuse says what a fork of a snapshot may keep when the sources have changed. Where it says nothing,
// every step runs again, in a checkout from which all but the sources and installed packages has been removed.
type Reuse struct {
	// Dependencies matches the paths, besides manifests and lock files, that decide what is installed. A
	// change to any of them empties the workspace, but for its downloads.
	Dependencies Pattern
	// Resolved matches the manifests and lock files that are no such cause, since the tool reads them at each build.
	Resolved Pattern

	// Unaffected matches the whole lines of commands that read no source but manifests, lock files and the files that they name.
	Unaffected Pattern
	// Effects say what a change means for a command where the project's files decide that. They are asked
	// first, and report false for a command of another tool.
	Effects []func(Command, Change) (Effect, bool)

	// Outputs are kept in the checkout, because the tool that wrote them brings them up to date.
	Outputs []Output
	// Environments names the files that mark their folder as one of installed packages, which is kept.
	Environments []string
	// Scratch matches the absolute paths among installed packages and in the home that a step may write without having installed anything.
	Scratch Pattern
	// Reset returns bash that removes what the steps which run again would wrongly take for current. It
	// runs in the checkout, before them. Those steps first began at $since, in seconds since 1970.
	Reset []func(Rerun) string
	// Offline has the variables with which the tools use only what they have downloaded.
	Offline map[string]string
	// Select returns the variables with which a runner runs some tests, and few others. A value is added to the one
	// that a step has, after a space. Without any, the runner runs all its tests.
	Select []func([]Selected) map[string]string
}

// An Output is what a runner writes in the checkout, and may find there again.
type Output struct {
	// Runner must be among those that the steps start. Empty means any.
	Runner string
	// Paths matches paths relative to the checkout. That of a folder in Files.Skipped ends in a slash.
	Paths Pattern
	// Unless, if set, reports whether they could be wrong this time, as when they would outlive their source.
	Unless func(Rerun) bool
}

// An Effect is what a change of the sources means for a command that has run before.
type Effect int

// The effects.
const (
	// Unknown runs it again: in an emptied workspace if it has installed anything.
	Unknown Effect = iota
	// RunAgain says that running it again, after Reset, leaves what a first run would.
	RunAgain
	// Skip says that it would do the same as before.
	Skip
)

// A Change is how the sources differ from those of a snapshot, in sorted paths relative to the checkout.
type Change struct{ Added, Modified, Deleted []string }

// Paths returns all of them.
func (c Change) Paths() []string { return slices.Concat(c.Added, c.Modified, c.Deleted) }

// A Rerun is the steps that are about to run again in a fork.
type Rerun struct {
	Change
	// Sources names the checkout's files, and Script has the steps' commands.
	Sources []string
	Script  string
	// Runs reports whether they are known to start a runner.
	Runs func(runner string) bool
	// Offline is set if there is no network.
	Offline bool
}

// Selected is a name by which tests were asked for. Known has the snapshot's tests of that name, which may be none.
type Selected struct {
	ID    string
	Known []ledger.Outcome
}

// maxSelection bounds a variable that selects tests, in bytes.
const maxSelection = 32 << 10

// Narrow returns a variable that has the words for each test, joined by separator. It returns nil
// if there are none for one of them, or too many.
func Narrow(variable, separator string, tests []Selected, words func(Selected) []string) map[string]string {
	var all []string
	for _, test := range tests {
		own := words(test)
		if len(own) == 0 || len(own) > maxSelection {
			return nil
		}
		all = lists.AppendNew(all, own...)
	}
	if value := strings.Join(all, separator); len(value) <= maxSelection {
		return map[string]string{variable: value}
	}
	return nil
}
