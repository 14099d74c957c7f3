// Package python describes Python, with its installers and its runners.
package python

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/internal/ecosystems/rust"
	"github.com/sag/sag/internal/tomlfile"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Python.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "python" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string {
	return []string{"pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "requirements.txt", "tox.ini", "noxfile.py", "pytest.ini"}
}

// Needs implements [tooling.Ecosystem].
func (y Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !tooling.Pattern(`^(?:python[\d.]*|pip[\d.]*|pipx|py\.?test|tox|nox|nosetests|uvx?|poetry|pdm|hatch|pipenv|coverage)$`).Match(program) {
		return ledger.Plan{}, false
	}
	limit := tooling.NoLimit
	if newest := newestPythonNamed(p); newest > 0 {
		limit = max(newest, 7)
	}
	needs := ledger.Plan{Toolchains: []ledger.Toolchain{toolchain.Preferred(p, limit, y.Manifests()...)}}
	old := p.Day().Format(time.DateOnly) < "2022-12-07" // the day of tox 4 and of packaging 22
	if tool := tooling.Pattern(`^(uv|pipx|poetry|pdm|hatch|pipenv)`).Find(program); tool != "" {
		needs.Toolchains = append(needs.Toolchains, toolOfItsTime(tool, p.Day(), needs.Toolchains[0].Version))
	} else if program == "tox" && old {
		// tox 4 refuses many files that were written for 3, and a later virtualenv seeds a setuptools that fails beside old packages.
		needs.Packages = []ledger.Package{{Manager: "pip", Name: "tox<4"}, {Manager: "pip", Name: "virtualenv<20.17"}}
	} else if program == "tox" || program == "nox" {
		needs.Packages = []ledger.Package{{Manager: "pip", Name: program}}
	} else if program == "nosetests" {
		needs.Packages = []ledger.Package{{Manager: "pip", Name: "nose"}}
	}
	if p.Has("setup.py") && old {
		// From 71 on it uses the environment's own "packaging", and fails with one before 22.
		needs.Packages = append(needs.Packages, ledger.Package{Manager: "pip", Name: "setuptools<71"})
	}
	for _, crate := range p.Glob("Cargo.toml", "*/Cargo.toml", "src/*/Cargo.toml") {
		if dir := path.Dir(crate); p.Mentions(`["'](?:`+crateBuilders+`)\b`, "pyproject.toml", "setup.py", dir+"/pyproject.toml") {
			p.Dir = p.Path(dir)
			compiler, _ := rust.Ecosystem{}.Needs(p, "cargo")
			tooling.Require(&needs, compiler)
			break
		}
	}
	return needs, true
}

// newestPythonNamed returns the minor number of the newest Python 3 in the project's classifiers, or 0.
func newestPythonNamed(p tooling.Project) (newest int) {
	for _, file := range []string{"pyproject.toml", "setup.cfg", "setup.py"} {
		for _, found := range tooling.Pattern(`Python :: 3\.(\d+)`).Regexp().FindAllStringSubmatch(p.Read(file), -1) {
			newest = max(newest, releases.Number("3."+found[1]))
		}
	}
	return newest
}

// pyproject is what planning needs of pyproject.toml.
type pyproject struct {
	Project *struct {
		Extras map[string]any `toml:"optional-dependencies"`
	}
	BuildSystem map[string]any `toml:"build-system"`
	Groups      map[string]any `toml:"dependency-groups"`
	Tool        struct {
		Poetry *struct{ Group map[string]any }
		Hatch  struct {
			Envs map[string]struct{ Scripts map[string]any }
		}
	}
}

// forTests returns the extra or group that holds the tests' dependencies, or "".
func forTests(groups map[string]any) string {
	for _, name := range []string{"test", "tests", "testing", "dev", "develop", "development"} {
		if groups[name] != nil {
			return name
		}
	}
	return ""
}

var testRequirements = []string{
	"requirements-test.txt", "requirements_test.txt", "requirements-tests.txt", "test-requirements.txt", "test_requirements.txt",
	"requirements/test.txt", "requirements/tests.txt", "requirements/testing.txt", "tests/requirements.txt", "test/requirements.txt",
	"requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt", "dev_requirements.txt", "requirements/dev.txt",
}

// Plan implements [tooling.Ecosystem].
func (y Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := y.Needs(p, "python")
	var meta pyproject
	if err := tomlfile.Decode(p.Read("pyproject.toml"), &meta); err != nil {
		plan.Notes = append(plan.Notes, p.Path("pyproject.toml")+" could not be read: "+err.Error()+".")
	}
	source := p.Source(y.Manifests()...)
	test, runner := y.test(p)
	extra, group := testExtra(p, meta), forTests(meta.Groups)
	with := func(tool, file string, commands ...string) ledger.Plan {
		needs, _ := y.Needs(p, tool)
		tooling.Require(&plan, needs)
		for _, command := range commands[:len(commands)-1] {
			plan.Steps = append(plan.Steps, p.Step(ledger.RoleInstall, command, cmp.Or(p.Source(file), source)))
		}
		if runner != "" {
			plan.Steps = append(plan.Steps, p.Step(ledger.RoleTest, commands[len(commands)-1], source, runner))
		}
		return plan
	}
	pytest := "pytest"
	if releases.Number(plan.Toolchains[0].Version) < 10 { // old releases of pytest do not run on later ones
		pytest = pytestOfItsTime(p)
	}
	declared := extra != "" || group != "" || p.Has(testRequirements...)
	switch hatchEnv := hatchTestEnv(meta); {
	case p.Has("uv.lock"):
		run := "uv run --no-sync "
		if runner == "pytest" && !p.Mentions(`pytest`, "pyproject.toml") {
			run += "--with pytest "
		}
		return with("uv", "uv.lock", "uv sync --frozen"+flag(" --extra ", extra)+flag(" --group ", group), run+test)
	case p.Has("poetry.lock") || meta.Tool.Poetry != nil && meta.Project == nil:
		if meta.Tool.Poetry != nil {
			group = cmp.Or(forTests(meta.Tool.Poetry.Group), group)
		}
		return with("poetry", "pyproject.toml", "poetry install --all-extras"+flag(" --with ", group)+withoutRoot(p), "poetry run "+test)
	case p.Has("pdm.lock"):
		return with("pdm", "pdm.lock", "pdm install"+flag(" -G ", cmp.Or(group, extra)), "pdm run "+test)
	case p.Has("Pipfile") && !declared:
		return with("pipenv", "Pipfile", "pipenv install --dev", "pipenv run "+test)
	case !declared && hatchEnv != "":
		return with("hatch", "pyproject.toml", hatchEnv)
	case !declared && pytest == "pytest" && p.Mentions(`(?s)\[testenv\].*(?:py\.?test|unittest)`, "tox.ini") && !p.Mentions(`codecov|coveralls`, "tox.ini"):
		return with("tox", "tox.ini", "tox -e py")
	case !declared && p.Mentions(`def tests?\(`, "noxfile.py"):
		session, _ := p.Find(`def (tests?)\(`, "noxfile.py")
		return with("nox", "noxfile.py", "nox -s "+session)
	}
	var commands []string
	words := flag(" -r ", p.First("requirements.txt")) + flag(" -r ", p.First(testRequirements...)) + flag(" --group ", group)
	if meta.Project != nil || meta.BuildSystem != nil || p.Has("setup.py") {
		// An editable install builds C extensions in place, where tests that run from the checkout import them.
		words += " -e " + cmp.Or(flag("'.[", extra, "]'"), ".")
	}
	if !declared {
		words += flag(" ", strings.Join(olderTestDependencies(p), " "))
	}
	if runner == "pytest" {
		words += " " + pytest
	}
	if words != "" {
		commands = append(commands, "python -m pip install"+words)
	}
	return with("", "", append(commands, test)...)
}

// olderTestDependencies returns the packages, pytest apart, that tox's deps or else setuptools' tests_require name.
func olderTestDependencies(p tooling.Project) (names []string) {
	list, _ := p.Find(`(?m)^\[testenv\] *\n(?:(?:[^[\n].*)?\n)*?deps *=(.*(?:\n[ \t].*)*)`, "tox.ini")
	if list == "" {
		list, _ = p.Find(`(?m)^tests_require *=(.*(?:\n[ \t].*)*)`, "setup.cfg")
	}
	if list == "" {
		literal, _ := p.Find(`tests_require\s*=\s*\[([^\]]*)`, "setup.py")
		list = strings.Join(tooling.Pattern(`'[^']*'|"[^"]*"`).Regexp().FindAllString(literal, -1), "\n")
	}
	for _, found := range tooling.Pattern(`(?m)^[\s'"]*([A-Za-z][\w.-]*)[<>=!~\d., '"]*$`).Regexp().FindAllStringSubmatch(list, -1) {
		if found[1] != "pytest" {
			names = append(names, found[1])
		}
	}
	return names
}

// flag returns its parts joined, or "" when the second, the value, is empty.
func flag(parts ...string) string {
	if parts[1] == "" {
		return ""
	}
	return strings.Join(parts, "")
}

func testExtra(p tooling.Project, meta pyproject) string {
	if meta.Project != nil && meta.Project.Extras != nil {
		return forTests(meta.Project.Extras)
	}
	extra, _ := p.Find(`(?s)extras_require.*?(?:\n|["'])(test|tests|testing|dev)(?:\s*=|["']\s*:)`, "setup.cfg", "setup.py")
	return extra
}

// hatchTestEnv returns the command that runs the tests in the project's own Hatch environment, or "".
func hatchTestEnv(meta pyproject) string {
	envs := meta.Tool.Hatch.Envs
	for _, name := range []string{"test", "tests", "default"} {
		if envs[name].Scripts["test"] != nil {
			return "hatch run " + name + ":test"
		}
	}
	if _, ok := envs["hatch-test"]; ok {
		return "hatch test"
	}
	return ""
}

// test returns the command that runs the project's tests, and its runner; both are "" if it shows none.
func (y Ecosystem) test(p tooling.Project) (command, runner string) {
	files := p.Glob("test*.py", "*_test.py", "*/test*.py", "*/*_test.py", "*/test*/*.py", "test*/*/*.py", "src/*/test*/*.py")
	if len(files) == 0 && !p.Has("tests", "test") {
		return "", ""
	}
	if p.Has("manage.py") && !p.Mentions(`pytest`, slices.Concat(y.Manifests(), testRequirements)...) {
		return "python manage.py test", "unittest"
	}
	// pytest also runs unittest's cases, and finds them in folders that are no packages.
	command = "python -m pytest"
	// By itself it finds no tests in a file called tests.py or test.py.
	has := func(pattern string) bool {
		return slices.ContainsFunc(files, tooling.Pattern(pattern).Regexp().MatchString)
	}
	uncollected := func(file string) bool {
		return tooling.Pattern(`(?:^|/)tests?\.py$`).Match(file) && p.Mentions(`(?m)^\s*(?:async )?def test`, file)
	}
	if p.Mentions(`python_files`, y.Manifests()...) {
		return command, "pytest"
	}
	if has(`(?:^|/)test[^/]*$`) && !has(`(?:^|/)test_[^/]*$|_test\.py$`) || slices.ContainsFunc(files, uncollected) {
		command += " -o 'python_files=test*.py *_test.py'"
	}
	return command, "pytest"
}

// pytestOfItsTime returns the requirement for the pytest that was current when the project last
// named a Python: a suite from long ago uses hooks that pytest has since removed.
func pytestOfItsTime(p tooling.Project) string {
	era := p.Day()
	if newest := newestPythonNamed(p); newest > 0 && newest < 8 {
		era = releases.Released(newest + 1)
	}
	for _, next := range [][2]string{{"4", "2018-11-13"}, {"5", "2019-06-28"}, {"6", "2020-07-28"}} {
		if era.Format(time.DateOnly) < next[1] {
			return "'pytest<" + next[0] + "'"
		}
	}
	return "pytest"
}

// needsCompiler is the failure of a package with an extension that is not written in C.
var needsCompiler = tooling.Failure{
	Name: "python-needs-rust", Signatures: []string{`can't find Rust compiler`, `Cargo, the Rust package manager, is not installed`, `Rust not found, installing into`},
	Cause: "A package is compiled with Rust, which is not installed", Next: "Set Rust up in the workflow.",
	Repair: func(in tooling.Incident) *ledger.Repair { return in.Provide("cargo") },
}

// crateBuilders matches the build backends that compile Rust.
const crateBuilders = `maturin|setuptools[-_]rust`
