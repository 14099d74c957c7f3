package python

import (
	_ "embed" // the scripts
	"path"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

func runners() []tooling.Runner {
	both := []string{"pytest", "unittest"}
	return []tooling.Runner{
		{
			Name: "pytest", Configuration: `conftest\.py|\.?pytest\.(?:ini|toml)`, Variables: `PYTEST`, Alike: both, NoTests: 5, Coverage: coverage,
			Calls: []tooling.Rule{
				{Program: `py\.?test(?:-?3[0-9.]*)?`, Query: tooling.Word(`--version|-V|--help|-h|--collect-?only|--co|--fixtures|--markers|--setup-plan|--setup-only`), Tests: tooling.Always},
				{Program: `hatch`, Only: `^ (?:[-+]\S+ )*test `, Tests: tooling.Always},
			},
			Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
				{Starts: "F", Status: ledger.Failed, Pattern: `^FAILED (?P<class>\S+?)::(?P<name>.+?)(?: - .*)?$`},
				{Starts: "E", Status: ledger.Errored, Pattern: `^ERROR (?P<class>\S+?)::(?P<name>.+?)(?: - .*)?$`},
				{Starts: "E", Means: tooling.Broken, Pattern: `^ERROR (?P<class>\S+\.py)(?: - .*)?$`},
				{Starts: "=0123456789", Means: tooling.Totals, Pattern: `^(?:=+ )?\d+ (?:passed|failed|skipped|errors?|xfailed|xpassed)(?:, \d+ [a-z ]+)* in [\d.]+ ?s`},
			}},
		},
		{
			Name: "unittest", Configuration: `(?:site|user)customize(?:\.pyc?|/.+)|[^/]+\.pth`, Variables: `PYTHON`, Prints: both, Alike: both, Coverage: coverage,
			Calls: []tooling.Rule{
				{Program: `unittest|nose2|nosetests|run_?(?:all_?)?tests?\.py|tests?\.py|test_\w+\.py`, Query: tooling.Help, Tests: tooling.Always},
				{Program: `setup\.py|manage\.py|django-admin|django`, Only: ` test `, Tests: tooling.Always},
			},
			Dialect: tooling.Dialect{WordFirst: true, Phrases: []tooling.Phrase{
				{Starts: "E", Means: tooling.Broken, Pattern: `^ERROR: (?P<class>\S+) \(unittest\.loader\.`},
				{Starts: "EF", Pattern: `^(?P<status>ERROR|FAIL): (?P<name>\w+) \((?P<class>[\w.]+)\)`},
				{Starts: "R", Means: tooling.Totals, Pattern: `^Ran (?P<total>\d+) tests? in [\d.]+s$`},
				{Starts: "OFN", Means: tooling.More, Pattern: `^(?:OK|FAILED|NO TESTS RAN)(?: \(.*\))?$`},
			}},
		},
		{
			Name: "doctest", Configuration: `(?:site|user)customize(?:\.pyc?|/.+)|[^/]+\.pth`, Variables: `PYTHON`, Coverage: coverage,
			Calls: []tooling.Rule{{Program: `doctest`, Query: tooling.Help, Tests: tooling.Always}},
		},
		{
			Name: "tox", Configuration: `tox\.(?:ini|toml)|toxfile\.py`, Variables: `TOX`, Prints: both, Inspect: inspectSessions,
			Calls: []tooling.Rule{{
				Program: `tox`, Query: tooling.Word(`--version|--help|-h|-l|-a|-av|--listenvs(?:-all)?|--showconfig|list|config`),
				Skips: tooling.Word(`--notest|-n|--pkg-only|devenv`), Tests: tooling.Always,
			}},
		},
		{
			Name: "nox", Configuration: `noxfile\.py`, Variables: `NOX`, Prints: both, Inspect: inspectSessions,
			Calls: []tooling.Rule{{Program: `nox`, Query: tooling.Word(`--version|--help|-h|-l|--list(?:-sessions)?`), Skips: ` --install-only `, Tests: tooling.Always}},
		},
	}
}

var (
	//go:embed sitecustomize.py
	sitecustomize string
	//go:embed hooks.py
	hooks string
	//go:embed coverage.sh
	measure string
)

const bringBack = `import os, sys; lib = os.environ.get("SAG_SESSIONS", "").replace("/run/sessions", "/lib"); lib and lib not in sys.path and sys.path.insert(0, lib)`

func instrument(l *tooling.Launch) {
	l.Files["lib/sitecustomize.py"], l.Files["lib/hooks.py"] = sitecustomize, hooks
	l.Shell = append(l.Shell, `[[ $PYTHONPATH: == "$folder/lib":* ]] || export PYTHONPATH="$folder/lib${PYTHONPATH:+:$PYTHONPATH}"`)
	if !l.ByActor {
		// Where a script sets PYTHONPATH itself, a file among the packages of the Pythons at hand brings the hooks back.
		l.Shell = append(l.Shell, `hash python 2>/dev/null
for prefix in "${BASH_CMDS[python]%/bin/*}" {"${directory:-.}","$GITHUB_WORKSPACE"}/{.venv,venv}; do
	for packages in "$prefix"/lib/python3*/site-packages; do
		[[ $prefix && -w $packages && ! -e $packages/sag-receipt.pth ]] && echo '`+bringBack+`' >"$packages/sag-receipt.pth"
	done
done`)
	} else {
		// Looking at a project then leaves no bytecode, so any that appears was put there.
		l.Shell = append(l.Shell, "export PYTHONDONTWRITEBYTECODE=1")
	}
}

const notProduct tooling.Pattern = `^(?:tests?|test_.*|.*_tests?|testing|conftest|setup|noxfile|run_?tests|docs?|examples?|benchmarks?)$|\W`

// coverage measures the packages and modules at the top of the step's folder and of its src.
func coverage(cwd string, sources []string) string {
	words := []string{"set", "--"}
	for _, file := range sources {
		module, isPython := strings.CutSuffix(strings.Replace(file, "/__init__.py", ".py", 1), ".py")
		dir, name := path.Dir(module), path.Base(module)
		if isPython && (dir == path.Clean(cwd) || dir == path.Join(cwd, "src")) && !notProduct.Match(name) {
			words = append(words, name)
		}
	}
	return shell.Line(words...) + measure
}
