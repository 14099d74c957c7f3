package python

import (
	_ "embed" // the script
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

//go:embed uninstall.sh
var uninstallOwn string

// wheelhouse is where hooks.py keeps the wheels that pip has downloaded.
const wheelhouse = sandbox.Home + "/.sag/wheels"

const pipCall = `(?:\S*/)?(?:python[\d.]* (?:-\w+ )*-\w*m |uv )?pip[\d.]*`

var reuse = tooling.Reuse{
	Dependencies: `(?:^|/)(?:[^/]*(?:requirements|constraints)[^/]*\.(?:txt|in|pip)|requirements/[^/]+\.(?:txt|in|pip)|(?:uv|poetry|pdm|hatch|tox)\.toml|pylock[^/]*\.toml)$`,
	Resolved:     `(?:^|/)pytest\.ini$`,
	Unaffected: `(?:\S*/)?(?:python[\d.]* -\w*m (?:venv|virtualenv|ensurepip)|virtualenv|uv venv|poetry (?:config|env use))(?: .*)?|(?:source|\.) \S*/activate|` +
		pipCall + ` (?:list|freeze|debug|config)(?: .*)?|(?:pipx|uv tool) install(?: -\S+| \w[\w.=<>~,\[\]-]*)+`,
	Effects: []func(tooling.Command, tooling.Change) (tooling.Effect, bool){effect},
	Outputs: []tooling.Output{
		{Paths: `(?:^|/)__pycache__/$`},
		// Hatch installs the project once, and writes the version then.
		{Paths: `(?:^|/)_+version_*\.py$`},
	},
	Environments: []string{"pyvenv.cfg"},
	Scratch:      `/sag-receipt\.pth$`,
	Reset:        []func(tooling.Rerun) string{reset},
	Offline:      map[string]string{"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheelhouse, "UV_OFFLINE": "1"},
	Select: []func([]tooling.Selected) map[string]string{func(tests []tooling.Selected) map[string]string {
		return tooling.Narrow("SAG_SELECT_PYTHON", "\n", tests, func(test tooling.Selected) []string { return []string{test.ID} })
	}},
}

const (
	installCall tooling.Pattern = `^` + pipCall + ` install (.*)`
	syncProject tooling.Pattern = `^(?:\S*/)?(?:python[\d.]* -m )?(?:uv sync|(?:poetry|pdm|pipenv) (?:install|sync))(?: |$)`
	sessions    tooling.Pattern = `^(?:\S*/)?(?:python[\d.]* -\w*m |uvx |uv run (?:-\S+ )*)?[tn]ox(?: |$)`
	// pathDependency matches a dependency on a folder or file, in a manifest or lock file.
	pathDependency tooling.Pattern = `(?m)\{[^}\n]*\b(?:path|directory)"?\s*[=:]|@ *file:|^type = "(?:directory|file)"|^path = "\.`
)

func effect(c tooling.Command, change tooling.Change) (tooling.Effect, bool) {
	switch {
	case installCall.Match(c.Line):
		return installEffect(c.Project, change, strings.Fields(installCall.Find(c.Line)), 0), true
	case sessions.Match(c.Line):
		return tooling.RunAgain, true
	case !syncProject.Match(c.Line):
		return tooling.Unknown, false
	case tooling.Pattern(` --(?:no-editable|project|directory)| -[CPp] `).Match(c.Line), c.Env["UV_NO_EDITABLE"] != "",
		c.Mentions(string(pathDependency), append([]string{"pyproject.toml", "Pipfile"}, locks...)...):
		return copyEffect(change), true
	}
	return editableEffect(c.Project, change), true
}

// maxNested is how deep files of requirements may name each other.
const maxNested = 8

const (
	localPackage tooling.Pattern = `^[./~]|file:|^[^:]*\.(?:whl|zip|tgz|tar\.\w+)(?:\[|$)|^[^:@]*/`
	// elsewhere matches the options with which pip reads or writes a folder that uninstall.sh cannot follow.
	elsewhere tooling.Pattern = `^(?:-t|--target|--prefix|--root|--src|--no-index)$`
)

// installEffect says what a change means for pip's arguments, or for the words of a file of requirements.
func installEffect(p tooling.Project, change tooling.Change, words []string, depth int) tooling.Effect {
	least := tooling.Skip
	for i := 0; i < len(words); i++ {
		option, value := words[i], ""
		if found := tooling.Pattern(`^(-[rcef]|--(?:requirements?|constraints?|editable|find-links))(?:=?([^=].*))?$`).Regexp().FindStringSubmatch(option); found != nil {
			if option, value = found[1], found[2]; value == "" && i+1 < len(words) {
				i++
				value = words[i]
			}
		}
		switch name, _, _ := strings.Cut(option, "="); {
		case strings.ContainsAny(option+value, "$`") || elsewhere.Match(name) || depth > maxNested:
			return tooling.Unknown
		case option == "-f" || option == "--find-links":
			if !strings.HasPrefix(value, "http") {
				return tooling.Unknown
			}
		case option == "-e" || option == "--editable":
			least = min(least, editableEffect(p, change))
		case value != "":
			if path.IsAbs(value) || slices.Contains(change.Paths(), p.Path(value)) {
				return tooling.Unknown
			}
			listed := tooling.Pattern(`(?m)(?:^|\s)#.*`).Regexp().ReplaceAllString(p.Read(value), "")
			least = min(least, installEffect(p.In(path.Dir(p.Path(value))), change, strings.Fields(listed), depth+1))
		case !strings.HasPrefix(option, "-") && localPackage.Match(option):
			least = min(least, copyEffect(change))
		}
	}
	return least
}

// copyEffect is the effect on an installed copy of the project.
func copyEffect(change tooling.Change) tooling.Effect {
	if len(change.Paths()) == 0 {
		return tooling.Skip
	}
	return tooling.RunAgain
}

var builds = []string{"pyproject.toml", "setup.py", "setup.cfg"}

const (
	plainBackend tooling.Pattern = `^(?:|setuptools\.build_meta\S*|hatchling\.build|flit_core\.buildapi|poetry\.(?:core\.)?masonry\.api|pdm\.backend|uv_build)$`
	// compilesPython matches a build that may make something of a module, and compilesOther one that may of any other file.
	compilesPython = `(?i)cythonize|mypyc|cmdclass|cffi_modules|\.hooks\.(?:[^v]|v[^c])|force-include|use_2to3|(?m:^\[tool\.poetry\.build\]|^build\s*=\s*["'])`
	compilesOther  = `(?i)ext[_-]modules|extension|data[_-]files|shared-data|\bscripts\s*=|` + crateBuilders
	testFile       = `(?:^|/)(?:tests?/|test_[^/]*\.py$|[^/]*_test\.py$)`
)

// editableEffect is the effect on projects that are installed in place. They read their modules from
// the checkout, so only their metadata, their list of packages and what they compile can be out of date.
func editableEffect(p tooling.Project, change tooling.Change) tooling.Effect {
	for _, file := range change.Paths() {
		for _, project := range p.In(path.Dir(file)).Upwards() {
			if project.Has(builds...) && affectsBuild(project, file, change) {
				return tooling.RunAgain
			}
		}
	}
	return tooling.Skip
}

func affectsBuild(p tooling.Project, file string, change tooling.Change) bool {
	backend, _ := p.Find(`(?m)^build-backend\s*=\s*["']([^"']*)`, "pyproject.toml")
	name, beside := path.Base(file), p.In(path.Dir(file))
	_, modified := slices.BinarySearch(change.Modified, file)
	switch isModule := path.Ext(file) == ".py"; {
	case isModule && tooling.Pattern(testFile).Match(file):
		return false
	case !plainBackend.Match(backend) || p.Mentions(compilesPython, builds...) || p.Has("pdm_build.py", "hatch_build.py"):
		return true
	case !isModule:
		return p.Mentions(compilesOther, builds...) || slices.ContainsFunc(builds, func(build string) bool { return strings.Contains(p.Read(build), name) })
	case !modified && (name == "__init__.py" || !beside.Has("__init__.py")):
		return true
	}
	static := p.Mentions(`(?m)^version\s*=\s*["']?\d`, builds...) || p.Mentions(`\bversion\s*=\s*["']\d`, "setup.py")
	return !static && beside.Mentions(`(?im)^_*version\w*\s*[:=]`, name)
}

// maxBytecode is how many modules' bytecode is deleted by name.
const maxBytecode = 200

func reset(r tooling.Rerun) string {
	if !slices.ContainsFunc(r.Sources, func(name string) bool { return path.Ext(name) == ".py" }) {
		return ""
	}
	script := uninstallOwn
	// Python trusts bytecode that has the source's size and second.
	modules := slices.DeleteFunc(r.Paths(), func(name string) bool { return path.Ext(name) != ".py" })
	if len(modules) > maxBytecode {
		script += "find . -name site-packages -prune -o -name __pycache__ -prune -exec rm -rf -- {} +\n"
		modules = nil
	}
	for _, module := range modules {
		script += "rm -f -- " + shell.Quote(path.Dir(module)+"/__pycache__/"+strings.TrimSuffix(path.Base(module), "py")) + "*\n"
	}
	if strings.Contains(r.Script, "uv venv") {
		script += "rm -rf .venv\n" // uv refuses to replace it
	}
	if r.Offline {
		script += "mkdir -p " + wheelhouse + "\n"
	}
	return script
}
