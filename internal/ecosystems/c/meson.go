package c

import (
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const mesonBuild = "meson.build"

var meson = tooling.Toolchain{Name: "meson", Programs: []string{"meson"}, OnlyPrograms: true, Conda: []string{"meson=V"}, Probe: "meson --version", Input: true}

func usesMeson(p tooling.Project) bool { return p.Mentions(`(?m)^project\s*\(`, mesonBuild) }

func mesonSteps(p tooling.Project) (program string, steps []ledger.Step) {
	if !usesMeson(p) {
		return "", nil
	}
	build, source := buildFolder(p), p.Source(mesonBuild)
	setup := "meson setup " + build
	const option tooling.Pattern = `option\s*\(\s*'([\w-]+)'[^)]*?type\s*:\s*'(boolean|feature)'`
	for _, found := range option.Regexp().FindAllStringSubmatch(p.Read(p.First("meson.options", "meson_options.txt")), -1) {
		if turnsTestsOn(found[1]) {
			setup += " -D" + found[1] + map[string]string{"boolean": "=true", "feature": "=enabled"}[found[2]]
		}
	}
	steps = []ledger.Step{p.Step(ledger.RoleBuild, setup, source, "meson"), p.Step(ledger.RoleBuild, "meson compile -C "+build, source, "meson")}
	if _, tests := p.Find(`(?m)^\s*test\s*\(`, p.Glob(mesonBuild, "*/"+mesonBuild, "*/*/"+mesonBuild)...); tests != "" {
		steps = append(steps, p.Step(ledger.RoleTest, "meson test -C "+build+" --print-errorlogs", tests, "meson"))
	}
	return "meson", steps
}

const mesonLine = `^ *\d+/\d+ (?P<name>\S.*?) +`

var mesonRunner = tooling.Runner{
	Name: "meson", Configuration: `meson\.(?:build|options)|meson_options\.txt|subprojects/[^/]+\.wrap|meson-private/.+`, Variables: `MESON`,
	Calls:   []tooling.Rule{{Program: `meson(?:\.py)?`, Query: tooling.Word(`--version|--help|-h|--list|introspect`), Skips: ` --benchmark `, Tests: `^ (?:test|dist) `, Builds: tooling.Always}},
	Reports: []string{"**/meson-logs/testlog*.junit.xml"},
	// For a build folder outside the checkout.
	Dialect: tooling.Dialect{Settle: countNamed, Phrases: []tooling.Phrase{
		{Starts: digits, Status: ledger.Passed, Pattern: mesonLine + `(?:OK|EXPECTEDFAIL) +[\d.]+ ?s`},
		{Starts: digits, Status: ledger.Skipped, Pattern: mesonLine + `SKIP +[\d.]+ ?s`},
		{Starts: digits, Status: ledger.Failed, Pattern: mesonLine + `(?:FAIL|UNEXPECTEDPASS|TIMEOUT|ERROR|INTERRUPT) +[\d.]+ ?s`},
		{Starts: "O", Means: tooling.Totals, Pattern: `^Ok: {2,}\d+ *$`},
	}},
}
