package ci

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/ecosystems/lifecycle"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
)

// Plan returns the task as a pinned plan.
func (t *Task) Plan() ledger.Plan { return t.PlanWith(ledger.Plan{}) }

// PlanWith is like Plan, and takes what the task leaves open from the plan that the repository
// itself declares: the toolchains that no step pins, and the runners behind a script.
func (t *Task) PlanWith(declared ledger.Plan) ledger.Plan {
	plan := ledger.Plan{Basis: ledger.BasisTask, Toolchains: []ledger.Toolchain{}, Ecosystems: slices.Clone(declared.Ecosystems)}
	var opaque, tested bool
	for i, s := range t.Steps {
		step := ledger.Step{
			ID: s.ID, Role: ledger.RoleBuild, Command: s.Command(), Cwd: path.Clean(s.Cwd),
			Source: fmt.Sprintf("task:steps[%d]", i), Testless: s.onJVM() && lifecycle.Read(s.Argv).Testless(),
		}
		if s.onJVM() {
			step.Runners = []string{s.Runner}
			step.Toolchains = s.toolchains(declared.Toolchains, step.Source)
			plan.Ecosystems = lists.AppendNew(plan.Ecosystems, s.Runner)
		} else {
			opaque = true
			for _, other := range declared.Steps {
				step.Runners = lists.AppendNew(step.Runners, other.Runners...)
			}
		}
		if s.onJVM() && !step.Testless || !s.onJVM() && !tested && i == len(t.Steps)-1 {
			step.Role, tested = ledger.RoleTest, true
		}
		plan.Steps = append(plan.Steps, step)
	}
	var wanted []ledger.Toolchain
	for _, step := range plan.Steps {
		wanted = append(wanted, step.Toolchains...)
	}
	for _, toolchain := range declared.Toolchains {
		if opaque && named(wanted, toolchain.Name) < 0 {
			plan.Toolchains = append(plan.Toolchains, toolchain)
		}
	}
	for _, toolchain := range wanted {
		if i := slices.IndexFunc(plan.Toolchains, toolchain.Same); i < 0 {
			plan.Toolchains = append(plan.Toolchains, toolchain)
		} else if toolchain.Exact {
			plan.Toolchains[i].Exact = true
		}
	}
	return plan
}

// toolchains returns what must be in use for a Maven or Gradle step. A wrapper brings its own build tool.
func (s TaskStep) toolchains(declared []ledger.Toolchain, source string) []ledger.Toolchain {
	choose := func(name, pinned string) ledger.Toolchain {
		if i := named(declared, name); i >= 0 && pinned == "" {
			return declared[i]
		}
		return ledger.Toolchain{Name: name, Version: pinned, Exact: pinned != "", Source: source}
	}
	var java string
	if s.JavaMajor != 0 {
		java = strconv.Itoa(s.JavaMajor)
	}
	toolchains := []ledger.Toolchain{choose("java", java)}
	if !strings.HasSuffix(s.Argv[0], "w") || s.MavenVersion != "" {
		toolchains = append(toolchains, choose(s.Runner, s.MavenVersion))
	}
	return toolchains
}

// named returns the index of the last toolchain with the name, which is the one in use, or -1.
func named(toolchains []ledger.Toolchain, name string) int {
	for i, toolchain := range slices.Backward(toolchains) {
		if toolchain.Name == name {
			return i
		}
	}
	return -1
}
