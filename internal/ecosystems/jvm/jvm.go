// Package jvm describes the JDK, and holds what Maven and Gradle share.
package jvm

import (
	_ "embed" // the scripts
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/lifecycle"
	"github.com/sag/sag/ledger/tooling"
)

// Options matches the options of a JVM that can neither choose tests nor change how they are reported.
const Options = `(-X(mx|ms|ss)\d+[kmgKMG]?|-XX:Max\w+Size=\d+[kmgKMG]?|--add-(opens|exports)=[\w./]+=[\w.,-]+|-D(file\.encoding|user\.(language|country|timezone))=[\w/-]+| )*`

// Describe describes the JDK, and what its build tools share.
func Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{java, {Name: "ant", Programs: []string{"ant"}, Conda: []string{"ant=V"}, NoDeps: true, Probe: "ant -version", RunsOn: "java"}},
		Commands:   []tooling.CommandRule{{Purpose: tooling.Builds, Starts: `javac`}},
		Files: tooling.Files{
			Configuration: `junit-platform\.properties|testng\.xml|lombok\.config|META-INF/services/[^/]+`,
			Code:          strings.Fields(".java .kt .kts .groovy .scala .clj .class .jar .pom .module"),
			Noise:         `^/tmp/hsperfdata_[^/]*(?:/\d+)?$`,
			Coverage:      `(?i)(?:jacoco|kover)[^/]*\.xml$|/reports/kover/.*\.xml$`,
		},
		Variables:  tooling.Variables{Steering: `_?JAVA|JDK_|CLASSPATH$`, Harmless: map[string]tooling.Pattern{"JAVA_TOOL_OPTIONS": Options}},
		Instrument: []func(*tooling.Launch){claimVendor},
		Errors: []tooling.ErrorLine{
			{Hint: "e: ", Pattern: `^e: \S+`},
			{Rank: 1, Hint: "Exception", Pattern: `^Exception in thread|^(?:Caused by: )?[\w.]+Exception: `},
		},
		Actions: []tooling.Action{{Names: "actions/setup-java oracle-actions/setup-java olafurpg/setup-scala joschi/setup-jdk", Toolchain: "java", Spec: "inputs.release"}},
	}
}

// Goals of Maven and tasks of Gradle that send something away, and those that neither compile nor test.
const (
	publishes tooling.Pattern = `^(?:deploy|\S*:deploy\S*|site-deploy|release:\w+|\S*sonar\S*|coveralls\S*|\S*scm-publish\S*|nexus-staging:\S+|\S*jib(?::build)?|\S*:push|` +
		`(?:\S*:)?(?:publish(?:Plugins|To(?:Sonatype|MavenCentral)\w*|\w+Repository|AndRelease\w*)?|upload\w*|\w+Upload|artifactoryPublish|closeAndRelease\w*|release|jreleaser\w*|gitPublishPush|dockerPush\w*))$`
	reports tooling.Pattern = `(?i)site|report|javadoc|dokka|asciidoc|jacoco|checkstyle|spotless|spotbugs|pmd|license|rat:|lint|detekt|japicmp|revapi|formatter`
)

// Goals returns the goals or tasks of a call.
func Goals(call tooling.Call) []string { return call.Operands(lifecycle.Valued(call.Runner)) }

// Uploads returns the arguments of a call that send something away.
func Uploads(call tooling.Call) []string {
	goals := Goals(call)
	return slices.DeleteFunc(slices.Clone(call.Argv[1:]), func(arg string) bool {
		return arg != "--scan" && (!publishes.Match(arg) || !slices.Contains(goals, arg))
	})
}

// OnlyReports reports whether all of the goals make reports or check style.
func OnlyReports(goals []string) bool {
	return !slices.ContainsFunc(goals, func(goal string) bool { return !reports.Match(goal) })
}

// Inspect says what a call with the given goals does.
func Inspect(call tooling.Call, goals []string, d tooling.CommandInfo) tooling.CommandInfo {
	uploads := slices.ContainsFunc(goals, publishes.Match)
	d.Uploads = uploads || slices.Contains(call.Argv, "--scan")
	switch {
	case d.Purpose == tooling.Tests:
	case uploads:
		d.Purpose = tooling.Publishes
	case !call.Works():
		d.Purpose = tooling.Prepares
	case len(goals) > 0 && OnlyReports(goals):
		if d.Purpose = tooling.Documents; tooling.PurposeOf(goals...) == tooling.Lints {
			d.Purpose = tooling.Lints
		}
	}
	return d
}

//go:embed coverage.sh
var measure string

// Coverage returns the measurement with JaCoCo, given the script that fetches version $jacoco of it into $tools.
func Coverage(fetch string) func(string, []string) string {
	return func(string, []string) string { return "jacoco=0.8.14\n" + fetch + measure }
}
