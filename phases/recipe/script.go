package recipe

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/repairs"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/stepenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
)

// A stage is a step, a package or a free-form repair, as a script that needs nothing of SAG's. It
// starts in the checkout, under bash -e, with the recipe's variables.
type stage struct {
	step            ledger.Step
	comment, script string
	// tests is set from the first test step on.
	tests bool
}

// among returns the script as one of n under bash -e, so that it changes nothing for the others, and stops them if it fails.
func (s stage) among(n int) string {
	script := strings.TrimSpace(s.script)
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	switch {
	case n == 1 || err == nil && !slices.ContainsFunc(file.Stmts, needsSubshell):
		return script
	case strings.ContainsAny(script, "\n#"):
		return "(\n" + script + "\n)"
	}
	return "( " + script + " )"
}

// changeShell lists the commands that act on the shell which runs them.
var changeShell = strings.Fields("cd pushd popd set shopt source . eval exit return exec trap unset umask ulimit alias")

// needsSubshell is false for a plain call of a program, and for a pipeline. Anything else may change
// the shell, or fail without -e seeing it, as `a && b` does when a fails.
func needsSubshell(statement *syntax.Stmt) bool {
	switch command := statement.Cmd.(type) {
	case *syntax.CallExpr:
		return statement.Negated || len(command.Args) == 0 || slices.Contains(changeShell, command.Args[0].Lit())
	case *syntax.BinaryCmd:
		return statement.Negated || command.Op != syntax.Pipe
	}
	return true
}

// managers returns the package managers that work on a toolchain, after the system's own if asked for.
func (r *Recipe) managers(system bool) []tooling.Manager {
	if !system {
		return r.set().Managers
	}
	return append([]tooling.Manager{{Name: "apt", Command: "sudo apt-get install -y"}, {Name: "conda", Command: "micromamba install -y -c conda-forge"}}, r.set().Managers...)
}

// stages returns the recipe from top to bottom, beginning with its packages. With system set, they
// include what an image would have: the system's packages, and the toolchains that only some steps use.
func (r *Recipe) stages(system bool) ([]stage, error) {
	var stages []stage
	for _, got := range r.Installed {
		if system && slices.ContainsFunc(r.needs.Steps, func(s ledger.Step) bool { return r.isOwn(s.Toolchains, got) }) {
			d, err := r.describe(got)
			if err != nil {
				return nil, err
			}
			script := fmt.Sprintf("[ -d %s ] || {\nPATH=$PATH:%s\n%s\n}", prefix(r.set(), got), path.Dir(sandbox.Micromamba), strings.Join(d.Commands, "\n"))
			stages = append(stages, stage{comment: "A toolchain that only some steps use", script: script})
		}
	}
	for _, manager := range r.managers(system) {
		if names := r.packages(manager.Name); len(names) > 0 {
			stages = append(stages, stage{comment: "Needed besides the project's own dependencies", script: manager.Command + " " + strings.Join(names, " ")})
		}
	}
	tests := false
	for _, step := range r.needs.Steps {
		for _, repair := range r.Repairs {
			if !repairs.Due(&r.Plan, repair, step.ID) {
				continue
			}
			script, err := r.repairScript(repair)
			if err != nil {
				return nil, err
			}
			stages = append(stages, stage{comment: "A repair: " + repair.Reason, script: r.prelude(stepenv.Of(r.evidence, r.steps, step.ID, nil), script) + script, tests: tests})
		}
		tests = tests || step.Role == ledger.RoleTest
		standIns := repairs.StandIns(r.set(), r.evidence)
		for _, call := range slices.Backward(classify.Calls(r.set(), step.Command)) {
			if standIn := standIns[path.Base(call.Argv[0])]; standIn != "" && call.Program[0] >= 0 {
				step.Command = step.Command[:call.Program[0]] + standIn + step.Command[call.Program[1]:]
			}
		}
		stages = append(stages, stage{step: step, comment: "From " + step.Source, script: r.stepScript(step, stepenv.Of(r.evidence, r.steps, step.ID, step.Env)), tests: tests})
	}
	return stages, nil
}

// isOwn reports whether an installation is among a step's toolchains, and not the one of its name that all others have.
func (r *Recipe) isOwn(wanted []ledger.Toolchain, got ledger.Installation) bool {
	return slices.ContainsFunc(wanted, got.Wanted.Same) && !slices.ContainsFunc(stepenv.InUse(r.Installed), func(i ledger.Installation) bool { return i.Home == got.Home })
}

func (r *Recipe) repairScript(repair ledger.Repair) (string, error) {
	if pip := repairs.Pip(repair); len(pip) > 0 {
		return "python -m pip install " + strings.Join(quotedNames(pip, "pip"), " "), nil
	}
	if repair.Kind != ledger.RepairFile {
		// An Actor's commands ran without -e.
		if strings.ContainsAny(strings.TrimSpace(repair.Command), ";\n") {
			return "set +e\n" + repair.Command, nil
		}
		return repair.Command, nil
	}
	content, err := r.Blobs.Read(repair.Content)
	return fmt.Sprintf("mkdir -p %s && printf %%s %s >%s", shell.Quote(path.Dir(repair.Path)), shell.Quote(string(content)), shell.Quote(repair.Path)), err
}

// stepScript returns a step's command after what it had from the engine and from earlier steps.
func (r *Recipe) stepScript(step ledger.Step, account stepenv.Account) string {
	script := r.prelude(account, step.Command)
	if step.Pipefail && strings.Contains(step.Command, "|") {
		script += "set -o pipefail\n"
	}
	if step.Cwd != "." {
		script += "cd " + shell.Quote(step.Cwd) + "\n"
	}
	return script + step.Command
}

// prelude sets what a command's environment has beyond that of every stage.
func (r *Recipe) prelude(account stepenv.Account, command string) string {
	env, folders := map[string]string{}, account.Path
	for _, got := range stepenv.InUse(account.Toolchains) {
		if r.isOwn([]ledger.Toolchain{got.Wanted}, got) {
			d, _ := r.describe(got) // its installation has said why it fails
			maps.Copy(env, d.Env)
			folders = append(folders, d.Path...)
		}
	}
	for name, value := range account.Env {
		if common, ok := r.needs.Env[name]; (!ok || common != value) && (!strings.HasPrefix(name, "SAG_OUTPUT_") || strings.Contains(command, name)) {
			env[name] = value
		}
	}
	for name, value := range map[string]string{
		"GITHUB_ENV": "/dev/null", "GITHUB_PATH": "/dev/null", "GITHUB_OUTPUT": "/dev/null",
		"GITHUB_WORKSPACE": phases.CheckoutPath(r.Repository), "RUNNER_TEMP": receipt.RunnerTemp,
	} {
		if strings.Contains(command, name) {
			env[name] = value
		}
	}
	script := exports(env)
	if strings.Contains(fmt.Sprint(command, env, r.needs.OwnEnv()), receipt.RunnerTemp) {
		script += "mkdir -p " + receipt.RunnerTemp + "\n"
	}
	if folders != nil {
		script += "export PATH=" + shell.Quote(strings.Join(folders, ":")) + ":\"$PATH\"\n"
	}
	return script
}

var variableName = lazy.Compile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// exports returns a line of shell for each variable that a shell can set.
func exports(env map[string]string) string {
	var script string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if variableName.MatchString(name) {
			script += "export " + name + "=" + shell.Quote(env[name]) + "\n"
		}
	}
	return script
}

// packages returns the quoted names of one manager's packages that come before the steps.
func (r *Recipe) packages(manager string) []string {
	if manager == "pip" {
		// Those of repairs have their places among the steps.
		return quotedNames(slices.DeleteFunc(slices.Clone(r.needs.Packages), func(p ledger.Package) bool { return !slices.Contains(r.Plan.Packages, p) }), manager)
	}
	return quotedNames(r.needs.Packages, manager)
}

func quotedNames(packages []ledger.Package, manager string) (names []string) {
	for _, pkg := range packages {
		if pkg.Manager == manager {
			names = append(names, shell.Quote(pkg.Name))
		}
	}
	return names
}

// Script returns a step of a plan as a script that starts in the checkout, and sets its variables itself.
func Script(repo ledger.Repository, plan ledger.Plan, step ledger.Step) string {
	r := &Recipe{Repository: repo, needs: plan}
	return strings.TrimSpace(exports(r.needs.OwnEnv()) + r.stepScript(step, stepenv.Account{Env: step.Env}))
}
