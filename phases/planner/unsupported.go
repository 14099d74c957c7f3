package planner

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/ecosystems/gradle"
	"github.com/sag/sag/ledger/tooling"
)

// A language is one that SAG cannot provide. It is known only so that its tests are not passed over in silence.
type language struct {
	// toolchain is shared by the languages that may run the same tests.
	name, toolchain string
	// tests matches a command that runs them.
	tests tooling.Pattern
	// A folder with one of the manifests and one of the signs is a project with tests. Both are globs.
	manifests string
	signs     []string
}

var unsupported = []language{
	{".NET", "dotnet", `dotnet test`, "*.sln* *.??proj", []string{"*/*Test*.??proj", "*/*/*Test*.??proj"}},
	// Bazel's tests may be any language's, and are mostly those of another build too.
	{name: "Bazel", tests: `bazel(?:isk)?(?: -\S+)* (?:test|coverage)`, manifests: "MODULE.bazel WORKSPACE WORKSPACE.bazel"},
	{"Elixir", "elixir", `mix test`, "mix.exs", []string{"test/test_helper.exs"}},
	{"Swift", "swift", `swift test`, "Package.swift", []string{"Tests"}},
	{"Dart", "dart", `(?:dart|flutter) test`, "pubspec.yaml", []string{"test/*_test.dart"}},
}

// android is known by its projects, since its commands are Gradle's.
var android = language{name: "the Android SDK", toolchain: "java", manifests: "settings.gradle settings.gradle.kts", signs: []string{"src/test", "*/src/test", "*/*/src/test"}}

// unsupportedTests returns the language whose tests a script runs, if no ecosystem knows the command.
func unsupportedTests(e classify.Rewritten) language {
	for _, l := range unsupported {
		if slices.ContainsFunc(e.Kept, func(c classify.Statement) bool {
			return c.Purpose >= tooling.Unclear && c.Runners == nil && l.tests.Between(`^(?:(?:\S*/)?(?:xvfb-run|time|env)(?: -\S+| \S+=\S*)* )*(?:\S*/)?`, `(?: |$)`).Match(c.Line)
		}) {
			return l
		}
	}
	return language{}
}

// lacking is unsupportedTests, unless a step of the cell installs the language by itself.
func (d *draft) lacking(e classify.Rewritten) language {
	if slices.ContainsFunc(e.Kept, func(c classify.Statement) bool {
		return slices.Contains(c.Runners, "gradle") && gradle.IsAndroid(c.Project)
	}) {
		return android
	}
	l := unsupportedTests(e)
	installs := tooling.Pattern(` (?:install|i|add) (?:.* )?` + regexp.QuoteMeta(strings.ToLower(l.name)) + `\b`)
	if l.name != "" && slices.ContainsFunc(d.cell.Steps, func(s pipeline.Step) bool { return s.Skipped == "" && installs.Match(s.Run) }) {
		return language{}
	}
	return l
}

func (l language) reason() string { return "it needs " + l.name + ", which SAG does not support" }

// findUnsupported makes a draft that cannot run of each such project with tests in a folder, and notes a language's first one without.
func (r *repository) findUnsupported(folder tooling.Project, files []string) {
	for _, l := range append(unsupported, android) {
		at := slices.IndexFunc(files, l.isManifest)
		if isAndroid := l.name == android.name; at < 0 || isAndroid && !gradle.IsAndroid(folder) || !isAndroid && r.isManifest(files[at]) {
			continue
		}
		if len(folder.Glob(l.signs...)) > 0 {
			r.foreign = append(r.foreign, &draft{
				repository: r, obstacle: l.reason(), selected: []selection{{language: l.toolchain, dir: folder.Dir}},
				project: &project{Project: folder, name: strings.TrimSuffix(strings.TrimPrefix(l.name, "the "), " SDK"), manifest: files[at]},
			})
		} else if !slices.Contains(r.seenLanguages, l.name) {
			r.unbuilt = append(r.unbuilt, folder.Path(files[at])+" is not built: "+l.reason()+".")
		}
		r.seenLanguages = append(r.seenLanguages, l.name)
	}
}

// foreignNotes has a sentence for each of those projects with tests.
func (r *repository) foreignNotes() (notes []string) {
	for _, d := range r.foreign {
		notes = append(notes, d.project.Path(d.project.manifest)+" is not built: "+d.obstacle+".")
	}
	return notes
}

func (l language) isManifest(name string) bool {
	return slices.ContainsFunc(strings.Fields(l.manifests), func(glob string) bool { fits, _ := path.Match(glob, name); return fits })
}
