package python

import "github.com/sag/sag/ledger/tooling"

// TestCommand returns the command that runs a project's tests in an environment that has its dependencies, and its runner.
// Both are "" if it shows no tests.
func TestCommand(p tooling.Project) (command, runner string) { return Ecosystem{}.test(p) }
