package envsetup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/recipe"
)

// These are the repository's own files that a set-up adds to, keeping what is there.
const agentsFile, versionsFile = "AGENTS.md", ".tool-versions"

// editable returns the text of a file that set-up adds to. One that is a link or a folder is left alone.
func editable(files fs.FS, name string) (string, bool) {
	if info, err := fs.Lstat(files, name); err != nil || !info.Mode().IsRegular() {
		return "", errors.Is(err, fs.ErrNotExist)
	}
	content, err := fs.ReadFile(files, name)
	return string(content), err == nil
}

// appended returns a text with more lines after it, which end as its own do.
func appended(old, lines string) string {
	if old != "" && !strings.HasSuffix(old, "\n") {
		lines = "\n" + lines
	}
	return old + endingAs(old, lines)
}

func endingAs(old, lines string) string {
	if strings.Contains(old, "\r\n") {
		return strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return lines
}

// pinVersions returns .tool-versions with each toolchain of the run that the repository's own version files do not name.
func pinVersions(set *tooling.Set, content string, files fs.FS, e *ci.Evidence) string {
	kept, err := recipe.Of(e)
	if err != nil {
		return content
	}
	kept.Ecosystems = set
	top := ecosystem.Project{FS: files, Dir: ".", Date: e.Start.Repository.CommitTime, Set: set}
	kept.Installed = slices.DeleteFunc(kept.Installed, func(got ledger.Installation) bool {
		pinned, ok := top.Pinned(got.Wanted.Name)
		return ok && (pinned.Same(got.Wanted) || pinned.Accepts(got.Version))
	})
	versions := kept.ToolVersions()
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		line := name + " " + versions[name]
		if old := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `[ \t]+\S+`); old.MatchString(content) {
			content = old.ReplaceAllLiteralString(content, line)
		} else {
			content = appended(content, line+"\n")
		}
	}
	return content
}

const sectionStart, sectionEnd = "<!-- sag env setup: begin -->", "<!-- sag env setup: end -->"

// withSection returns AGENTS.md with the section on the environment, in place of an earlier one of SAG's.
func withSection(content string, file *recipe.Environment, also []Command, notes string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "## Development environment\n\n`%s` describes it, and `sag project .` builds it in a sandbox.\n", recipe.EnvironmentFile)
	script := func(heading string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&b, "\n%s:\n\n%s\n", heading, strings.Replace(text.Fenced(strings.Join(lines, "\n")), "text", "sh", 1))
		}
	}
	script("Install", file.Install...)
	script("Before each session", file.Start...)
	for _, t := range file.Terminals {
		script("Run "+text.Code(t.Name)+", which keeps running", t.Command)
	}
	script("Run the tests", file.Verify...)
	byKind := map[string][]string{}
	for _, c := range also {
		byKind[c.Kind] = append(byKind[c.Kind], c.Command)
	}
	script("Further tests", byKind[kindTest]...)
	script("Build", byKind[kindBuild]...)
	script("Check", byKind[kindLint]...)
	script("See that it answers", byKind[kindSmoke]...)
	var facts []string
	for _, name := range slices.Sorted(maps.Keys(file.Services)) {
		facts = append(facts, fmt.Sprintf("The service %s (%s) is reachable by that name.", text.Code(name), text.Code(file.Services[name].Image)))
	}
	for _, m := range file.Mocks {
		facts = append(facts, "Mocked: "+describeMock(m))
	}
	for _, name := range file.BuildSecrets {
		facts = append(facts, "The secret "+text.Code(name)+" is needed.")
	}
	if len(facts) > 0 {
		b.WriteString("\n- " + strings.Join(facts, "\n- ") + "\n")
	}
	if notes = strings.TrimSpace(text.Terminal(notes)); notes != "" {
		b.WriteString("\n" + notes + "\n")
	}
	// Nothing inside the section may look like one of its ends.
	section := sectionStart + "\n" + strings.ReplaceAll(b.String(), "<!-- sag", "<!--  sag") + sectionEnd
	before, after, ended := strings.Cut(content, sectionEnd)
	if start := strings.LastIndex(before, sectionStart); ended && start >= 0 {
		return before[:start] + endingAs(content, section) + after
	} else if content != "" {
		section = "\n" + section
	}
	return appended(content, section+"\n")
}

func describeMock(m recipe.Mock) string {
	words := text.Code(m.What)
	for _, part := range [][2]string{{"how", m.How}, {"why", m.Why}} {
		if part[1] != "" {
			words += "; " + part[0] + ": " + text.Code(part[1])
		}
	}
	return words
}
