package c

import (
	"cmp"
	"path"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const cmakeLists = "CMakeLists.txt"

// CMake 4 refuses projects that were written for a version before 3.5, so 3 is the default.
var cmake = tooling.Toolchain{
	Name: "cmake", Programs: []string{"cmake", "ctest", "cpack"}, OnlyPrograms: true, Conda: []string{"cmake=V"}, Default: "3", Probe: "cmake --version", Input: true,
}

var ninja = tooling.Tool("ninja", "ninja", "ninja")

func usesCMake(p tooling.Project) bool { return p.Mentions(`(?im)^\s*project\s*\(`, cmakeLists) }

func cmakeFor(p tooling.Project) ledger.Toolchain {
	tool, pinned := cmake.Pinned(p)
	if major, source := p.Find(`(?i)cmake_minimum_required\s*\(\s*VERSION\s+"?([4-9])\.`, cmakeLists); !pinned {
		tool.Version, tool.Source = major, source
	}
	return tool
}

func cmakeSteps(p tooling.Project) (program string, steps []ledger.Step) {
	if !usesCMake(p) {
		return "", nil
	}
	build, source := buildFolder(p), p.Source(cmakeLists)
	files := append([]string{cmakeLists}, p.Glob("cmake/*.cmake", "CMake/*.cmake", "[Tt]est*/"+cmakeLists, "src/"+cmakeLists)...)
	configure := []string{"cmake", "-S", ".", "-B", build}
	for _, file := range files {
		for _, found := range tooling.Pattern(`(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*(\w+)`).Regexp().FindAllStringSubmatch(p.Read(file), -1) {
			if turnsTestsOn(found[1]) {
				configure = lists.AppendNew(configure, "-D"+found[1]+"=ON")
			}
		}
	}
	steps = []ledger.Step{
		p.Step(ledger.RoleBuild, strings.Join(configure, " "), source, "cmake"),
		p.Step(ledger.RoleBuild, "cmake --build "+build+` --parallel "$(nproc)"`, source, "cmake"),
	}
	_, enabled := p.Find(`(?im)^\s*(?:enable_testing\s*\(|include\s*\(\s*CTest\s*\))`, files...)
	if enabled == "" {
		return "cmake", steps
	}
	// CTest sees only the tests at and below the folder that enables them.
	if file, _, _ := strings.Cut(strings.TrimPrefix(enabled, p.Dir+"/"), ":"); path.Base(file) == cmakeLists {
		build = path.Join(build, path.Dir(file))
	}
	// Such a target builds the tests that the default one leaves out.
	if p.Mentions(`EXCLUDE_FROM_ALL`, files...) {
		if target, at := p.Find(`(?i)add_custom_target\s*\(\s*(check|tests|build[_-]tests)\s`, files...); target != "" && target != "check" {
			steps = append(steps, p.Step(ledger.RoleBuild, "cmake --build "+buildFolder(p)+" --target "+target, at, "cmake"))
		} else if target != "" {
			return "cmake", append(steps, p.Step(ledger.RoleTest, "cmake --build "+buildFolder(p)+" --target check", at, "cmake"))
		}
	}
	return "cmake", append(steps, p.Step(ledger.RoleTest, "ctest --test-dir "+shell.Quote(build)+" --output-on-failure", cmp.Or(enabled, source), "ctest"))
}

// testTarget matches the targets by which generated build files run tests.
const testTarget = `(?:(?:run|unit)[_-]?)?(?:test|check)|run[_-]?tests|RUN_TESTS`

var cmakeRunner = tooling.Runner{
	Name: "cmake", Generic: true, Configuration: `CMakeLists\.txt|[^/]+\.cmake|CMake(?:User)?Presets\.json|CMakeCache\.txt`, Variables: `CMAKE_`,
	Calls: []tooling.Rule{{
		Program: `cmake3?`, Query: tooling.Word(`--version|--help\S*|-E|-P|--install`), Builds: tooling.Always,
		Tests: ` --workflow | (?:--target|-t)[ =](?:[^-]\S* )*(?:` + testTarget + `) | -- (?:\S+ )*(?:test|check) `,
	}},
}

var ninjaRunner = tooling.Runner{
	Name: "ninja", Generic: true, Configuration: `[^/]+\.ninja`, Variables: `NINJA`,
	Calls: []tooling.Rule{{Program: `ninja(?:-build)?`, Query: tooling.Word(`--version|-h|-n|-t`), Builds: tooling.Always, Tests: `(?:^|[^C]) (?:` + testTarget + `) `}},
}

const ctestLine = `^ *\d+/\d+ +Test +#\d+: (?P<name>.+?) \.* *`

var ctestRunner = tooling.Runner{
	Name: "ctest", Configuration: `CTest\w*\.(?:cmake|ctest|ini)|DartConfiguration\.tcl`, Variables: `CTEST_`,
	Calls:    []tooling.Rule{{Program: `ctest3?`, Query: tooling.Word(`--version|--help\S*|-N|--show-only\S*|--print-labels|--list-presets`), Tests: tooling.Always}},
	Selector: func(o ledger.Outcome) string { return o.Name },
	// "make test" calls it by its whole path, and so without a report.
	Dialect: tooling.Dialect{Settle: settleCTest, Phrases: []tooling.Phrase{
		{Starts: "T", Means: tooling.Begin, Pattern: `^Test project /`},
		{Starts: "N", Means: tooling.Totals, Pattern: `^No tests were found!!!$`},
		{Starts: digits, Status: ledger.Passed, Pattern: ctestLine + `Passed +[\d.]+ sec$`},
		{Starts: digits, Status: ledger.Skipped, Pattern: ctestLine + `\*\*\*Skipped `},
		{Starts: digits, Status: ledger.Failed, Pattern: ctestLine + `(?:\*\*\*(?:Failed|Timeout|Exception|Not Run +\d)|Subprocess \w+\*\*\*)`},
		{Starts: digits, Means: tooling.Totals, Pattern: `^\d+% tests passed(?:, \d+ tests? failed)? out of (?P<total>\d+)$`},
	}},
}

// CTest's summary takes a skipped test for one that passed, and its reports have a test's name as its class too.
func settleCTest(s *tooling.Summary) bool {
	for i, o := range s.Named {
		if s.Named[i].Class = o.Name; o.Status == ledger.Skipped {
			s.Counts[ledger.Skipped]++
		}
	}
	return true
}

func instrument(l *tooling.Launch) {
	if !l.ByActor {
		l.Shell = append(l.Shell, standIns)
	}
	if l.HasSource(cmakeLists) {
		// Versions before 3.21 ignore the option. In its other modes CTest takes the rest of the line for something else.
		l.Intercept("ctest", "ctest", `[[ " $* " =~ \ (--version|--help[^ ]*|-N|--show-only[^ ]*|--print-labels|--list-presets|--launch)\  ]] && pass
[[ " $* " =~ \ (--output-junit|--build-and-test|-S|-SP|--script|--)[\ =] ]] || set -- "$@" --output-junit "$report"`)
	}
}
