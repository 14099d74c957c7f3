package builtin_test

import (
	"slices"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox/toolchain"
)

func TestTheSetIsWhole(t *testing.T) {
	if err := builtin.Set().Check(); err != nil {
		t.Error(err)
	}
}

var project = tooling.Project{FS: fstest.MapFS{}, Dir: ".", Set: builtin.Set()}

func TestWhatProvidesAMissingProgramExists(t *testing.T) {
	programs := append(project.Set.Programs(), "protoc")
	for program := range project.Set.Packages {
		programs = append(programs, program)
	}
	for _, program := range programs {
		repair := tooling.Incident{Project: project, Receipt: &ledger.Receipt{}}.Provide(program)
		if repair == nil {
			if project.Set.Runner(program).Name == "" {
				t.Errorf("nothing provides %s", program)
			}
			continue
		}
		for _, p := range repair.Packages {
			if err := toolchain.CheckPackage(p); err != nil {
				t.Errorf("%s: %v", program, err)
			}
		}
		if repair.Toolchain != nil {
			if _, ok := project.Set.Toolchain(repair.Toolchain.Name); !ok {
				t.Errorf("%s: there is no toolchain %s", program, repair.Toolchain)
			}
		}
	}
}

func TestEveryNameOfABuildToolGetsItsLanguage(t *testing.T) {
	for program, want := range map[string]string{"mvnd": "java", "mvn-3.9.9": "java", "mvnw": "java", "gradle-8.5": "java", "go1.22.1": "go", "richgo": "go"} {
		var plan ledger.Plan
		for _, kind := range builtin.All() {
			needs, _ := kind.Needs(project, program)
			tooling.Require(&plan, needs)
		}
		if !classify.RunsTests(project.Set, program+" test") || !slices.ContainsFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return t.Name == want }) {
			t.Errorf("%s gets %v", program, plan.Toolchains)
		}
	}
}

func TestLeavingAnEcosystemOutKeepsItsToolsAndGuards(t *testing.T) {
	set := builtin.NewSet(builtin.All()[:1])
	if _, ok := set.Toolchain("python"); !ok || len(set.Ecosystems) != 1 || !set.IsConfiguration("/w/conftest.py") || !set.IsSteering("PYTEST_ADDOPTS") {
		t.Error("Python's description went with its plans")
	}
}
