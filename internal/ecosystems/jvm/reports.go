package jvm

import (
	"path"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var (
	resultsFolder = lazy.Compile(`(?:^|/)([^/]*(?:surefire|failsafe)-[^/]*reports?[^/]*|surefire|failsafe|test-results|test-reports)/`)
	outputFolder  = lazy.Compile(`(?:^|/)(?:target|build|out)/`)
	nestedProject = lazy.Compile(`(?:^|/)(?:src/(?:test|it|main)|test-classes|resources|testdata)/`)
)

// Place returns the function that finds the reports of "maven" or "gradle".
func Place(runner string) func(string, func(string) bool) (tooling.Place, bool) {
	return func(file string, isModule func(string) bool) (tooling.Place, bool) {
		found, ok := place(file, isModule)
		return found, ok && found.Runner == runner
	}
}

// IsSuiteFile reports whether a file is named as a suite's report is. Gradle 9.3.0 puts "__" before a name that it has shortened.
func IsSuiteFile(file string) bool {
	return strings.HasPrefix(strings.TrimPrefix(path.Base(file), "__"), "TEST-") && path.Ext(file) == ".xml"
}

// Selector returns what names a test's method, and its class before the separator, without any parameters.
func Selector(separator string) func(ledger.Outcome) string {
	return func(o ledger.Outcome) string {
		if m := method().FindStringSubmatch(o.Name); m != nil {
			return o.Class + separator + m[1]
		}
		return o.Class // The name is one for display, which selects nothing.
	}
}

var method = lazy.Compile(`^([\pL_$][\pL\d_$]*)(?:$|[(\[{])`)

func place(file string, isModule func(dir string) bool) (tooling.Place, bool) {
	if !strings.HasSuffix(file, ".xml") {
		return tooling.Place{}, false
	}
	all := resultsFolder().FindAllStringSubmatchIndex(file, -1)
	if all == nil {
		return tooling.Place{}, false
	}
	at := all[len(all)-1]
	above, below := file[:at[2]], file[at[1]:]
	place := tooling.Place{Runner: "maven", Module: path.Clean(above), Results: file[:at[3]]}
	if file[at[2]:at[3]] == "test-results" {
		place.Runner = "gradle"
		if task, _, ok := strings.Cut(below, "/"); ok {
			place.Goal, place.Results = task, place.Results+"/"+task
		}
	}
	// A module may itself be called "build", so its output folder is the first below the deepest module.
	module := place.Module
	for module != "." && !isModule(module) {
		module = path.Dir(module)
	}
	inside := strings.TrimPrefix(above, module+"/")
	outputs := outputFolder().FindAllStringIndex(strings.ReplaceAll(inside, "/", "//"), -1)
	if output := outputFolder().FindStringIndex(inside); output != nil {
		place.Module = path.Join(module, inside[:output[0]])
	}
	switch {
	case !IsSuiteFile(file) || strings.Contains(below, "junitreports/"):
		place.SetAside = "it repeats or totals the runner's TEST-*.xml files"
	case len(outputs) > 1 || nestedProject.MatchString(inside):
		place.SetAside = "it belongs to a sample project or to a test's data"
	}
	return place, true
}
