// Package sbt describes sbt. Its launcher downloads the version that a project names.
package sbt

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is sbt.
type Ecosystem struct{}

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "sbt" }

// Language implements [tooling.Sibling].
func (Ecosystem) Language() string { return "java" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"build.sbt"} }

var toolchain = tooling.Toolchain{
	Name: "sbt", Programs: []string{"sbt"}, Conda: []string{"sbt=V"}, NoDeps: true, Default: "1", Probe: "sbt --script-version", RunsOn: "java",
	// Ivy's "local" and sbt's cache of tasks hold what a project has built, and stay in the workspace.
	Caches: []string{".cache/coursier", ".sbt/boot", ".ivy2/cache"}, Image: `(?:^|/)(?:scala-)?sbt:()`,
}

// newestJDK returns the newest long-term JDK that a project's sbt runs on.
func newestJDK(p tooling.Project) int {
	version, _ := p.Find(`sbt\.version\s*=\s*(\d+\.\d+)`, "project/build.properties")
	minor := tooling.Pattern(`^1\.(\d+)`).Number(version)
	switch {
	case strings.HasPrefix(version, "0.") || version == "1.0":
		return 8
	case 0 < minor && minor < 6:
		return 11
	case 0 < minor && minor < 9:
		return 17
	}
	return slices.Max(jvm.LTS)
}

// Needs implements [tooling.Ecosystem].
func (s Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if program != "sbt" && program != "sbtn" {
		return ledger.Plan{}, false
	}
	const level = `"-{1,2}(?:release|target)(?:",\s*"|:(?:jvm-)?)(?:1\.)?(\d+)`
	return ledger.Plan{Toolchains: []ledger.Toolchain{jvm.JDK(p, level, newestJDK(p), s.Manifests()...), {Name: toolchain.Name}}}, true
}

// Plan implements [tooling.Ecosystem].
func (s Ecosystem) Plan(p tooling.Project) ledger.Plan {
	plan, _ := s.Needs(p, "sbt")
	plan.Steps = []ledger.Step{p.Step(ledger.RoleTest, "sbt -batch test", p.Source(s.Manifests()...), "sbt")}
	return plan
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return append(jvm.Failures(newestJDK),
		tooling.Failure{
			Name: "scala-jdk-too-new", Signatures: []string{`bad constant pool index`, `The Security Manager is deprecated and will be removed in a future release\s+at `, `object java\.lang\.Object in compiler mirror not found`},
			Cause: "This version of Scala or sbt does not support the JDK", Next: "Name an older JDK in .java-version.",
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Use("java", "11") },
		},
		tooling.Failure{
			Name: "sbt-heap", Signatures: jvm.HeapSignatures, Cause: "The JVM ran out of heap", Next: "Raise it in .jvmopts.", Repair: tooling.Extend("-Xmx3g", "SBT_OPTS"),
		},
		tooling.Failure{
			Name: "sbt-download", Signatures: []string{`Error downloading ([\w.-]+:[\w.-]+)`}, Outside: true,
			Cause: "sbt could not download $1", Next: "Allow the repository that has it on this network, or name a mirror (see docs/networks.md).",
		},
	)
}

const (
	// Spaces within an argument reach a rule as underscores.
	task                     = `[ _;+/:]`
	tests    tooling.Pattern = task + `(?:test(?:Only|Quick|Full|All)?|scripted)[ _;]`
	uploads  tooling.Pattern = `(?:^|[ ;+/])(?:publish(?:Signed)?|ci-release|release|tlCiRelease|tlRelease|coveralls|sonatype\w+|sonaRelease|ghpagesPushSite)(?:$|[ ;])`
	linters  tooling.Pattern = `(?i)scalafmt|scalafix|headerCheck|mima|githubWorkflowCheck|javafmt|scalastyle|undeclaredCompile|unusedCompile`
	reporter tooling.Pattern = `(?:^|/)\+?(?:(?:uni|m)?doc|makeSite|paradox|tlSite|coverage(?:Report|Aggregate))$`
)

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{{
			Name: "sbt", Configuration: `[^/]+\.sbt|project/[^/]+\.(?:scala|properties)|\.(?:sbtopts|jvmopts|sbtrc)|\.sbt/repositories|sbt/sbtopts`, Variables: `SBT_|JVM_OPTS|COURSIER_`,
			Calls:   []tooling.Rule{{Program: `sbtn?`, Query: tooling.Word(`-{1,2}(?:version|help|script-version)|-h|sbtVersion|about`), Tests: tests, Builds: tooling.Always}},
			Reports: []string{"**/target/**/{test,it}-reports/*.xml"}, Selector: func(o ledger.Outcome) string { return o.Class }, Inspect: inspect,
			Uploads: func(call tooling.Call) []string {
				return slices.DeleteFunc(slices.Clone(call.Argv[1:]), func(arg string) bool { return !uploads.Match(arg) || tests.Match(" "+arg+" ") })
			},
		}},
		Plain:     tooling.Plain{Unsafe: `^sbt.* (?:set|eval|run\w*|session|apply|console|alias)\b`},
		Reuse:     reuse,
		Files:     tooling.Files{Code: []string{".sbt", ".sc", ".tasty"}, Installed: `\.cache/coursier|\.ivy2|\.sbt/boot`},
		Variables: tooling.Variables{Harmless: map[string]tooling.Pattern{"SBT_OPTS": jvm.Options}, Mirrors: `COURSIER_REPOSITORIES`},
		Errors:    []tooling.ErrorLine{{Hint: "[error] ", Pattern: `^\[error\] (?:-- |\S+\.(?:scala|sbt|java):\d+)`, Follows: 1}, {Rank: 2, Hint: "[error] ", Pattern: `^\[error\] +\S`}},
		Actions: []tooling.Action{
			{Names: "sbt/setup-sbt", Toolchain: "sbt"},
			{Names: "coursier/setup-action", Toolchain: "java", Spec: "inputs.jvm"},
		},
		Cells:      tooling.Cells{Subset: `^sbt (?:.* )?\+?(?:[a-z]\w{2,}/test\w*|testOnly)(?: |$)`, Task: `^\+?(?:(?:\w+/)?(?:IntegrationTest/|It/|it[:/])test|(?:\w+/)?scripted)$`},
		Prefetches: []tooling.Prefetch{{Toolchain: "sbt", Files: []string{"build.sbt", "*.sbt", "build.properties"}, Command: "sbt -batch update || true"}},
		Apps:       tooling.Apps{Commands: `sbt ~?run`},
	}
}

// inspect says what a call's commands do, with the build's aliases put in.
func inspect(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	var commands []string
	for _, word := range strings.FieldsFunc(strings.Join(call.Operands(""), " "), func(r rune) bool { return r == ' ' || r == ';' }) {
		if alias, _ := c.Find(`addCommandAlias\(\s*"`+regexp.QuoteMeta(strings.TrimPrefix(word, "+"))+`",((?:[^()]|\([^()]*\))*)`, "build.sbt"); alias != "" {
			commands = append(commands, tooling.Pattern(`[\w/:+-]+`).Regexp().FindAllString(alias, -1)...)
		} else if !tooling.Pattern(`^(?:\+\+.*|[\d.x]+!?|clean|project)$`).Match(word) {
			commands = append(commands, word)
		}
	}
	only := func(kind tooling.Pattern) bool {
		return commands != nil && !slices.ContainsFunc(commands, func(command string) bool { return !kind.Match(command) })
	}
	switch d.Uploads = slices.ContainsFunc(commands, uploads.Match); {
	case tests.Match(" " + strings.Join(commands, " ") + " "):
		d.Purpose = tooling.Tests
	case d.Uploads:
		d.Purpose = tooling.Publishes
	case only(reporter):
		d.Purpose = tooling.Documents
	case only(linters.Or(reporter)):
		d.Purpose = tooling.Lints
	}
	return d
}
