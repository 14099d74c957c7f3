package c

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const autotools = "apt:autoconf apt:automake apt:libtool"

func autotoolsFor(p tooling.Project) []ledger.Package {
	names := strings.Fields(autotools)
	for macro, name := range map[string]string{`AM_GNU_GETTEXT|AM_ICONV`: "apt:autopoint", `\bAX_\w+`: "apt:autoconf-archive", `GTK_DOC_CHECK`: "apt:gtk-doc-tools"} {
		if p.Mentions(macro, "configure.ac", "configure.in") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return tooling.Install(names...).Packages
}

// autotoolsSteps also serves a configure script that was written by hand.
func autotoolsSteps(p tooling.Project) (program string, steps []ledger.Step) {
	source := p.Source("configure.ac", "configure.in", "configure")
	if source == "" {
		return "", nil
	}
	start := func(script string) string {
		if p.Executable(script) {
			return "./" + script
		}
		return "sh ./" + script
	}
	program, configure := "configure", start("configure")
	if !p.Has("configure") {
		generate := "autoreconf -fi"
		if script := p.First("autogen.sh", "bootstrap.sh", "bootstrap", "buildconf"); p.Read(script) != "" {
			generate = "NOCONFIGURE=1 " + start(script)
		}
		program, configure, steps = "autoreconf", "./configure", []ledger.Step{p.Step(ledger.RoleBuild, generate, source)}
	}
	steps = append(steps, p.Step(ledger.RoleBuild, configure, source), p.Step(ledger.RoleBuild, `make -j"$(nproc)"`, source, "make"))
	if _, tests := p.Find(`(?m)^\s*(?:TESTS\s*\+?=|check-local\s*:)`, p.Glob("Makefile.am", "*/Make*.am", "*/*/Make*.am")...); tests != "" {
		return program, append(steps, p.Step(ledger.RoleTest, "make -k check", tests, "make"))
	}
	return program, append(steps, makeTest(p, append([]string{"Makefile.in"}, makefiles...)...)...)
}

func makeSteps(p tooling.Project) (program string, steps []ledger.Step) {
	if !p.Has(makefiles...) {
		return "", nil
	}
	steps = makeTest(p, makefiles...)
	// A first target that is the tests' would run them twice.
	if first, _ := p.Find(`(?m)^(\w[\w-]*) *:(?:[^=]|$)`, makefiles...); steps == nil || steps[0].Command != "make "+first {
		steps = slices.Insert(steps, 0, p.Step(ledger.RoleBuild, "make", p.Source(makefiles...), "make"))
	}
	if steps[len(steps)-1].Role != ledger.RoleTest {
		for _, dir := range []string{"test", "tests"} {
			steps = append(steps, makeTest(p.In(p.Path(dir)), makefiles...)...)
		}
	}
	return "make", steps
}

// makeTest returns the step for a makefile's target that runs tests, if it has one.
func makeTest(p tooling.Project, files ...string) []ledger.Step {
	for _, name := range []string{`check`, `test`, `run[_-]?tests?`, `unit[_-]?tests?`, `tests`} {
		for _, file := range files {
			target, source := p.Find(`(?m)^(?:[\w-]+ +)*(`+name+`)(?: +[\w-]+)* *:(?:[^=]|$)`, file)
			// Beside a test target that is no program's name, check tends to be lint.
			if target == "check" && p.Mentions(`(?m)^test *:`, file) && !p.Mentions(`(?m)^check *:.*test`, file) || source == "" {
				continue
			}
			return []ledger.Step{p.Step(ledger.RoleTest, "make "+target, source, "make")}
		}
	}
	return nil
}

// testProgram matches the name of a program that a build makes of tests.
const testProgram tooling.Pattern = `(?i)^(?:[\w.-]*[_.-])?(?:run|unit|all|self|g)?_?tests?(?:suite|runner)?(?:[_.-][\w.-]*|\d*)$|^\w+Tests?$`

// inspectProgram knows the call of a test program by its name, since only the build makes it.
func inspectProgram(c tooling.Command) (tooling.CommandInfo, bool) {
	program, _, _ := strings.Cut(c.Line, " ")
	if !strings.Contains(program, "/") || !testProgram.Match(path.Base(program)) || c.Read(program) != "" || !(Ecosystem{}).builds(c.Project) {
		return tooling.CommandInfo{}, false
	}
	return tooling.CommandInfo{Purpose: tooling.Tests, Guessed: true, Programs: []string{"cc"}}, true
}

// automakeRunner is the harness behind "make check".
var automakeRunner = tooling.Runner{
	Name: "automake", Configuration: `(?:GNUm|M)akefile\.(?:am|in)|configure(?:\.ac|\.in)?|config\.(?:site|status|cache)|test-driver|[^/]+\.(?:m4|trs)`,
	Variables: `(?:XFAIL_)?TESTS$|TESTS_ENVIRONMENT|TEST_LOGS|RECHECK_LOGS|\w*LOG_(?:COMPILER|DRIVER|FLAGS)|AM_|CONFIG_(?:SITE|SHELL)|AUTOM4TE|AUTOCONF|AUTOMAKE|ACLOCAL`,
	Dialect: tooling.Dialect{WordFirst: true, Settle: settleAutomake, Phrases: []tooling.Phrase{
		{Starts: "PFSXE", Pattern: `^(?P<status>X?PASS|X?FAIL|SKIP|ERROR): (?P<name>\S.*?)(?: # (?:SKIP|TODO).*)?$`},
		{Starts: "T", Means: tooling.Totals, Pattern: `^Testsuite summary`},
		{Starts: "#=", Means: tooling.More, Pattern: `^=+$|^# (?:TOTAL|X?PASS|X?FAIL|SKIP|ERROR): +\d+$`},
		// The serial harness
		{Starts: "A" + digits, Means: tooling.Totals, Pattern: `^(?:(?:All \d+ tests|1 test) (?:passed|behaved as expected.*)|\d+ of \d+ tests? (?:failed|did not behave as expected).*)$`},
	}},
}

func settleAutomake(s *tooling.Summary) bool {
	for i := range s.Named {
		s.Named[i].Class = "automake"
	}
	if len(s.Counts) > 0 {
		return true
	}
	return countNamed(s)
}
