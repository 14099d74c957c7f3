package python

import (
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

// TestCommand returns the command that runs a project's tests in an environment that has its dependencies, and its runner.
// Both are "" if it shows no tests.
func TestCommand(p tooling.Project) (command, runner string) { return Ecosystem{}.test(p) }

// withoutRoot returns Poetry's option for a project that has no package of its name, which Poetry would refuse to install.
func withoutRoot(p tooling.Project) string {
	name, _ := p.Find(`(?m)^\[(?:project|tool\.poetry)\] *\n(?:(?:[^[\n].*)?\n)*?name *= *["']([^"']+)`, "pyproject.toml")
	module := strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToLower(name))
	if name == "" || p.Has(module, module+".py", "src/"+module, "src/"+module+".py") ||
		p.Mentions(`(?m)^(?:packages *=|\[\[tool\.poetry\.packages|package-mode *=|build-backend *= *["'](?:[^p]|pdm))`, "pyproject.toml") {
		return ""
	}
	return " --no-root"
}
