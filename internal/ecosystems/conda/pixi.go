package conda

import (
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/python"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/tomlfile"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A feature is a set of dependencies and tasks. A manifest's own are those of every environment.
type feature struct {
	Tasks, Dependencies map[string]any
	PyPI                map[string]any `toml:"pypi-dependencies"`
	Target              map[string]struct{ Tasks map[string]any }
}

type workspace struct {
	feature
	Feature      map[string]feature
	Environments map[string]any
}

func pixiManifest(p tooling.Project) string {
	if p.Mentions(`(?m)^\[tool\.pixi\.(?:project|workspace)\]`, "pyproject.toml") && !p.Has("pixi.toml") {
		return "pyproject.toml"
	}
	return p.First("pixi.toml")
}

// readWorkspace returns what it can: pixi itself reports a broken manifest.
func readWorkspace(p tooling.Project) (w workspace) {
	if pixiManifest(p) == "pixi.toml" {
		_ = tomlfile.Decode(p.Read("pixi.toml"), &w)
		return w
	}
	var pyproject struct{ Tool struct{ Pixi workspace } }
	_ = tomlfile.Decode(p.Read("pyproject.toml"), &pyproject)
	return pyproject.Tool.Pixi
}

func (f feature) task(name string) any {
	for _, target := range []string{"linux-64", "linux", "unix"} {
		if task := f.Target[target].Tasks[name]; task != nil {
			return task
		}
	}
	return f.Tasks[name]
}

// find returns the first feature that fits, by its name, which is "" for the manifest's own.
func (w workspace) find(fits func(feature) bool) (string, feature, bool) {
	if fits(w.feature) {
		return "", w.feature, true
	}
	for _, name := range slices.Sorted(maps.Keys(w.Feature)) {
		if fits(w.Feature[name]) {
			return name, w.Feature[name], true
		}
	}
	return "", feature{}, false
}

// option returns the words that choose an environment with the named feature, the default one if that will do.
func (w workspace) option(feature string) string {
	for _, name := range append([]string{"default", "test", "tests", "dev"}, slices.Sorted(maps.Keys(w.Environments))...) {
		features := w.Environments[name]
		if table, ok := features.(map[string]any); ok {
			features = table["features"]
		}
		if feature != "" && slices.Contains(words(features), feature) {
			return " -e " + shell.Quote(name)
		}
	}
	return ""
}

// words returns the texts in a value that is one, or a list of them or of tables that name tasks.
func words(value any) (all []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case map[string]any:
		return words(value["task"])
	case []map[string]any:
		for _, item := range value {
			all = append(all, words(item)...)
		}
	case []any:
		for _, item := range value {
			all = append(all, words(item)...)
		}
	}
	return all
}

func testTask(p tooling.Project) string {
	w := readWorkspace(p)
	for _, name := range []string{"test", "tests", "pytest"} {
		if _, _, ok := w.find(func(f feature) bool { return f.task(name) != nil }); ok {
			return name
		}
	}
	return ""
}

func pixiSteps(p tooling.Project) []ledger.Step {
	w, source, test := readWorkspace(p), p.Source(pixiManifest(p)), testTask(p)
	name, _, _ := w.find(func(f feature) bool { return f.task(test) != nil })
	if name == "" {
		name, _, _ = w.find(func(f feature) bool { return f.Dependencies["pytest"] != nil || f.PyPI["pytest"] != nil })
	}
	if test == "" {
		test, _ = python.TestCommand(p)
	}
	environment := w.option(name)
	steps := []ledger.Step{p.Step(ledger.RoleInstall, "pixi install"+environment, source)}
	if w.task("postinstall") != nil {
		steps = append(steps, p.Step(ledger.RoleInstall, "pixi run"+environment+" postinstall", source))
	}
	if test != "" {
		steps = append(steps, p.Step(ledger.RoleTest, "pixi run"+environment+" "+test, source))
	}
	return steps
}

const pixiValued = "-e --environment --manifest-path -m --color --auth-file"

// inspectTask looks into the task that "pixi run" names, and those that it depends on.
func inspectTask(c tooling.Command) (tooling.CommandInfo, bool) {
	call := tooling.Call{Argv: strings.Fields(c.Line), Maybe: true}
	operands := call.Operands(pixiValued)
	if call.Argv[0] != "pixi" || len(operands) < 2 || operands[0] != "run" && operands[0] != "r" {
		return tooling.CommandInfo{}, false
	}
	name, p := operands[1], c.Project
	if at := slices.IndexFunc(p.Upwards(), func(folder tooling.Project) bool { return pixiManifest(folder) != "" }); at >= 0 {
		p = p.Upwards()[at]
	}
	rest := " " + strings.Join(call.Argv[slices.Index(call.Argv[2:], name)+3:], " ")
	_, owner, isTask := readWorkspace(p).find(func(f feature) bool { return f.task(name) != nil })
	var within tooling.CommandInfo
	if !isTask {
		within = c.Within(c.Dir, name+rest)
		within.Programs = append([]string{"pixi"}, within.Programs...)
		return within, true
	}
	table, ok := owner.task(name).(map[string]any)
	if command, plain := owner.task(name).(string); plain {
		table = map[string]any{"cmd": command}
	} else if !ok {
		table = map[string]any{"depends-on": owner.task(name)}
	}
	for _, other := range slices.Concat(words(table["depends-on"]), words(table["depends_on"])) {
		within.Add(c.Within(p.Dir, "pixi run "+other))
	}
	if command := strings.Join(words(table["cmd"]), " "); command != "" {
		within.Add(c.Within(p.Path(strings.Join(words(table["cwd"]), "")), command+rest))
	}
	within.Programs = append([]string{"pixi"}, within.Programs...)
	d := tooling.CommandInfo{Purpose: tooling.Unclear}
	return d.ForTask(call, []string{name}, within), true
}
