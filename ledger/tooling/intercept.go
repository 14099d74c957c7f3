package tooling

import (
	_ "embed" // the script
	"path"
	"slices"
	"strings"
)

//go:embed intercept.sh
var intercept string

// Intercept puts a script before a runner's program on PATH, which records how each call ends, wherever its output goes.
// Prepare is bash that may change "$@" so that the call writes JUnit to $report. It calls "pass" if the call runs no tests.
func (l *Launch) Intercept(program, runner, prepare string) {
	l.Files["bin/"+program] = strings.NewReplacer("@RUNNER@", runner, "@PREPARE@", prepare).Replace(intercept)
	l.Shell = append(l.Shell, `type -P `+program+` >/dev/null || command -p rm -f "$folder/bin/`+program+`"`)
}

// HasSource reports whether the name of one of the checkout's files ends in any of the suffixes.
func (l *Launch) HasSource(suffixes ...string) bool {
	return slices.ContainsFunc(l.Sources, func(name string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(path.Base(name), suffix) })
	})
}
