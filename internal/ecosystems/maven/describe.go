package maven

import (
	"cmp"
	_ "embed" // the scripts
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var toolchain = tooling.Toolchain{
	Name: "maven", Programs: []string{"mvn"}, Wrapper: "mvnw", Direct: true,
	Conda: []string{"maven=V"}, NoDeps: true, Source: &repository, Default: "3.9",
	Probe: "mvn --batch-mode --version", RunsOn: "java", InstallEnv: map[string]string{"MAVEN_OPTS": jvm.QuickStart},
	Input: true, Image: `(?:^|/)maven:(\d+\.[\d.]+)`,
}

var repository = tooling.Source{
	Name: "the Maven repository", Suffix: "+maven", Lacks: `Could not find artifact org\.apache\.maven:apache-maven`,
	Commands: func(version, prefix string) []string {
		if strings.Count(version, ".") != 2 {
			return nil
		}
		helper := prefix + "/helper"
		return []string{
			tooling.CondaCreate(helper, "maven=3.9 openjdk=17"),
			fmt.Sprintf(`JAVA_HOME=%[1]s/lib/jvm %[1]s/bin/mvn -B -q -Dmaven.repo.local=%[1]s/repository -Duser.home="$HOME" `+
				`org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy -DoutputDirectory=%[1]s `+
				`-Dartifact=org.apache.maven:apache-maven:%[2]s:tar.gz:bin`, helper, version),
			fmt.Sprintf("tar -xzf %s/apache-maven-%s-bin.tar.gz --no-same-owner --strip-components=1 -C %s", helper, version, prefix),
			"rm -rf " + helper,
		}
	},
}

//go:embed jacoco.sh
var fetchJaCoCo string

const (
	testGoals  tooling.Pattern = `test|prepare-package|package|(?:pre-|post-)?integration-test|verify|install|deploy|\S*(?:surefire|failsafe)\S*:(?:test|integration-test)(?:@\S+)?`
	skipsTests tooling.Pattern = `(?:-D ?|--define )(?:skipTests|maven\.test\.skip(?:\.exec)?)(?:=true)?`
	operands   tooling.Pattern = ` (?:-pl|--projects|-f|--file|-s|--settings|-P|--activate-profiles|-T|--threads|-t|--toolchains|--color) \S+`
)

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{{
			Name: "maven", Configuration: `pom\.xml|\.mvn/.+|\.?mavenrc|\.m2/[^/]+\.xml`, Variables: `MAVEN|MVNW|M2_`,
			Calls: []tooling.Rule{{
				Program: programs, Query: tooling.Word(`-v|-version|--version|--help|-h|\S*help(?:-plugin\S*)?:[a-z-]+`),
				Skips: tooling.Word(skipsTests), Tests: tooling.Word(testGoals), Builds: tooling.Always,
				Maybe:           `^(?: (?:-D|--define) \S+| -\S+| \$\S+)* $`,
				IgnoresFailures: tooling.Word(`(?:-D ?|--define )(?:maven\.test\.failure\.ignore|testFailureIgnore)(?:=true)?|-fn|--fail-never`),
				Clean:           func(arguments string) string { return operands.Regexp().ReplaceAllString(arguments, "") },
			}},
			Selector: jvm.Selector("#"), Inspect: inspect, Uploads: jvm.Uploads, Instead: map[string]string{"deploy": "install -Dgpg.skip"},
			Build: &tooling.Build{
				Place: jvm.Place("maven"), NewLog: func() tooling.Log { return &log{byArtifact: map[string]*ledger.Module{}} },
				TestsBegin: `--- (?:maven-)?(surefire|failsafe)(?:-plugin)?:\S+:(?:test|integration-test) .*@ (\S+) ---`,
				Lenient:    `(?i)testFailureIgnore|maven\.test\.failure\.ignore`, Settings: `^pom\.xml$|\.config$`,
			},
			Coverage: jvm.Coverage(fetchJaCoCo),
		}},
		Commands:  []tooling.CommandRule{{Purpose: tooling.Prints, Line: `^(?:\S*/)?mvnw? -v$`}},
		Amend:     []func(*tooling.Edit){withoutDaemon},
		Plain:     tooling.Plain{Unsafe: `^\S*mvn.* [^- ]\S*:`, Safe: ` (?:dependency:(?:tree|list|resolve|go-offline)|help:[a-z-]+)\b`},
		Files:     tooling.Files{Installed: `\.m2/repository`, Generated: `target`, Artifacts: `(?:^|/)target/[^/]+\.(?:jar|war|ear|aar)$`, Modules: `(?:^|/)pom\.xml$`},
		Variables: tooling.Variables{Harmless: map[string]tooling.Pattern{"MAVEN_OPTS": jvm.Options}},
		Reuse:     reuse,
		Errors: []tooling.ErrorLine{
			{Hint: "[ERROR] ", Pattern: `^\[ERROR\] +(?:\S+\.(?:java|kt|scala|groovy):|Failed to execute goal|Non-resolvable|Plugin \S+ or one|Unknown lifecycle|The goal you|Rule \d|Detected |Source option|\S+[.#]\S+:\d+ )`},
		},
		Actions:    []tooling.Action{{Names: "stcarolas/setup-maven s4u/setup-maven-action", Toolchain: "maven"}},
		Cells:      tooling.Cells{Subset: ` (?:-pl|--projects|-Dtest=\S+)(?: |=|$)`},
		Prefetches: []tooling.Prefetch{{Toolchain: "maven", Files: []string{"pom.xml"}, Command: "mvn -B -q --fail-never dependency:go-offline"}},
		Extras: []tooling.Extra{
			{Purpose: tooling.Builds, File: "pom.xml", Shows: `<project\b`, Command: "mvn -B package -DskipTests"},
			{Purpose: tooling.Lints, File: "pom.xml", Shows: `<artifactId>(?:maven-)?(checkstyle|spotless)-(?:maven-)?plugin<`, Command: "mvn -B $1:check"},
		},
		Wrappers: []tooling.Wrapper{{File: "mvnw", Program: `^mvn `, Call: "./mvnw "}},
		Apps:     apps,
	}
}

func inspect(c tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	goals := jvm.Goals(call)
	if call.Maybe {
		// A POM that names no default goal inherits one, or else CI itself would fail.
		text, _ := c.Find(`<defaultGoal>([^<]*)`, cmp.Or(call.Option("-f", "--file"), "pom.xml"))
		if goals = strings.Fields(text); len(goals) == 0 || slices.ContainsFunc(goals, testGoals.Whole().Match) && !skipsTests.Match(text) {
			d.Purpose = tooling.Tests
		}
	}
	return jvm.Inspect(call, goals, d)
}

// withoutDaemon has Maven stand in for its daemon, which no source of toolchains has.
func withoutDaemon(e *tooling.Edit) {
	if i := slices.Index(e.Words, "mvnd"); i >= 0 && len(e.Calls) == 1 && e.Calls[0].Runner == "maven" {
		e.Words[i], e.Changes = "mvn", append(e.Changes, "runs `mvn` in place of `mvnd`")
	}
}
