// Package conda describes conda and pixi environments. The tests in them are other ecosystems'.
package conda

import (
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/python"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is conda and pixi.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "conda" }

// Language implements [tooling.Sibling].
func (Ecosystem) Language() string { return "python" }

// environmentFiles has those that are meant for tests first.
var environmentFiles = []string{"environment-test.yml", "environment-test.yaml", "environment-dev.yml", "environment-dev.yaml", "environment.yml", "environment.yaml"}

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string {
	return lists.AppendNew([]string{"environment.yml", "pixi.toml", "pixi.lock"}, environmentFiles...)
}

const namesPytest = `(?m)^\s*- *["']?(?:[\w-]+::)?pytest\b`

// Recognises implements [tooling.Recogniser]. Beside Python's manifests, an environment without tests is mostly the documentation's.
func (Ecosystem) Recognises(p tooling.Project) bool {
	alone, file := !p.Has(python.Ecosystem{}.Manifests()...), p.First(environmentFiles...)
	if pixiManifest(p) != "" {
		return alone || testTask(p) != "" || p.Mentions(`(?m)^pytest *=`, pixiManifest(p))
	}
	return p.Mentions(`(?m)^dependencies *:`, file) && (alone || p.Mentions(namesPytest, file))
}

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	for _, t := range []tooling.Toolchain{conda, micromamba, pixi} {
		if slices.Contains(t.Programs, program) {
			tool, _ := t.Pinned(p)
			return ledger.Plan{Toolchains: []ledger.Toolchain{tool}}, true
		}
	}
	return ledger.Plan{}, false
}

// Plan implements [tooling.Ecosystem].
func (c Ecosystem) Plan(p tooling.Project) ledger.Plan {
	if pixiManifest(p) != "" {
		plan, _ := c.Needs(p, "pixi")
		plan.Steps = pixiSteps(p)
		return plan
	}
	plan, _ := c.Needs(p, "micromamba")
	file := p.First(environmentFiles...)
	const run = "micromamba run -n test "
	create, source := "micromamba create -y -n test -f "+file, p.Source(file)
	test, runner := python.TestCommand(p)
	if runner == "pytest" && !p.Mentions(namesPytest, file) {
		create += " pytest"
	}
	isPackage := p.Has("setup.py") || p.Mentions(`(?m)^\[(?:project|build-system)\]`, "pyproject.toml")
	if isPackage {
		create += " pip"
	}
	plan.Steps = []ledger.Step{p.Step(ledger.RoleInstall, create, source)}
	if isPackage {
		plan.Steps = append(plan.Steps, p.Step(ledger.RoleInstall, run+"python -m pip install -e .", p.Source("pyproject.toml", "setup.py")))
	}
	if runner != "" {
		plan.Steps = append(plan.Steps, p.Step(ledger.RoleTest, run+test, source, runner))
	}
	return plan
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return []tooling.Failure{
		{
			Name: "conda-download", Signatures: []string{`CondaHTTPError: HTTP (?:000|5\d\d)`, `Download error \((?:18|28|56)\)`}, Outside: true,
			Cause: "A download from a conda channel broke off", Next: "Check the network with `sag doctor`, and run again.",
			Repair: func(tooling.Incident) *ledger.Repair {
				return &ledger.Repair{Kind: ledger.RepairRetry, Reason: "tries again"}
			},
		},
		{
			Name: "conda-priority", Signatures: []string{`excluded by strict repo priority`},
			Cause: "The environment cannot be solved with the channels in strict order", Next: "List the channel that has the package first.",
			Repair: tooling.Extend("flexible", "CONDA_CHANNEL_PRIORITY", "MAMBA_CHANNEL_PRIORITY"),
		},
		{
			Name: "conda-unsolvable", Signatures: []string{`Could not solve for environment specs`, `PackagesNotFound\w*Error`, `ResolvePackageNotFound`, `Cannot solve the request because of`},
			Cause: "The conda environment cannot be solved", Next: "The step's output names the packages that conflict or are missing.",
		},
		{
			Name: "pixi-too-old", Signatures: []string{`requires pixi '`, `lock.?file version \d+ is newer`},
			Cause: "The project requires a newer pixi", Next: "Name that pixi in the workflow.", Repair: tooling.UseNewest(pixi.Name),
		},
	}
}

// activateInStep has a step activate an environment without the function that a login shell would have.
func activateInStep(e *tooling.Edit) {
	if len(e.Words) < 2 || e.Words[1] != "activate" && e.Words[1] != "deactivate" {
		return
	}
	hook := map[string]string{"conda": "conda shell.bash", "mamba": "conda shell.bash", "source": "conda shell.bash", "micromamba": "micromamba shell -s bash"}[e.Words[0]]
	if hook == "" || e.Words[0] == "source" && e.Has("activate") {
		return
	}
	e.Words = []string{"eval", `"$(` + hook + " " + strings.Join(e.Words[1:], " ") + ` || echo false)"`}
	e.Changes = append(e.Changes, "activates its environment without a login shell")
}
