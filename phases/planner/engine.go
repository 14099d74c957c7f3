package planner

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const (
	// engineLibrary matches the libraries with which tests start containers. Without an engine, such tests often skip themselves.
	engineLibrary tooling.Pattern = `testcontainers|ory/dockertest|gnomock`
	engineImport  tooling.Pattern = `(?m)^\s*(?:import\b|from\b|use\b|\} from\b|.*\brequire\(|(?:\w+ )?"github\.com/).*(?:` + engineLibrary + `)`
	buildTag      tooling.Pattern = `(?m)^//go:build (\w+)$`
	// maxEngineFiles is how many files of tests are searched for one.
	maxEngineFiles = 5000
)

// engineTests lists the files of tests that start containers.
func (r *repository) engineTests() (files []string) {
	mentions := func(p project) bool {
		return p.Mentions(string(engineLibrary), slices.Concat(p.kind.Manifests(), p.Glob("requirements*.txt", "requirements/*.txt", "gradle/*.toml"))...)
	}
	if !slices.ContainsFunc(r.projects, func(p project) bool { return mentions(p) || slices.ContainsFunc(p.members, mentions) }) {
		return nil
	}
	all := slices.Concat(r.top.Glob("conftest.py", "*/conftest.py", "*/*/conftest.py"), r.testFiles())
	uncached := tooling.Project{FS: r.top.FS, Dir: "."}
	return slices.DeleteFunc(all[:min(len(all), maxEngineFiles)], func(file string) bool { return !engineImport.Match(uncached.Read(file)) })
}

// nameEngineTests names those of the files that a part's steps select.
func (d *draft) nameEngineTests(files []string) []ledger.Omission {
	var commands string
	for _, step := range d.plan.Steps {
		commands += step.Command + "\n"
	}
	for _, s := range d.selected {
		commands += s.filter + "\n"
	}
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		// Go's tags and Maven's integration tests are off unless a command asks for them.
		off := !strings.Contains(commands, buildTag.Find(d.top.Read(file))) ||
			strings.HasSuffix(file, "IT.java") && !tooling.Pattern(`verify|install|integration|failsafe|gradle`).Match(commands)
		return off || !slices.ContainsFunc(d.selected, func(s selection) bool { return s.reaches(file) && d.writtenIn(file, s.language) })
	})
	if len(files) == 0 {
		return nil
	}
	what := "the tests in " + files[0]
	if len(files) > 1 {
		what += " and " + text.Plural(len(files)-1, "further file")
	}
	return []ledger.Omission{{What: what, Source: files[0] + ":1", Reason: "they start containers of their own, which needs a Docker engine", Tests: true}}
}

// writtenIn reports whether a file may be of the language whose toolchain is named.
func (r *repository) writtenIn(file, language string) bool {
	return language == "" || slices.ContainsFunc(r.top.Set.Ecosystems, func(kind tooling.Ecosystem) bool {
		describer, ok := kind.(tooling.Describer)
		return ok && r.needsOf(kind, ".", r.programOf(language)) != nil && slices.Contains(describer.Describe().Files.Code, path.Ext(file))
	})
}
