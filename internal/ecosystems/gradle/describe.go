package gradle

import (
	_ "embed" // the scripts
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

var toolchain = tooling.Toolchain{
	Name: "gradle", Programs: []string{"gradle"}, Wrapper: "gradlew", Direct: true, Conda: []string{"gradle=V"}, NoDeps: true, Source: &forAnyMachine, Default: "8",
	Probe: "gradle --version", RunsOn: "java", InstallEnv: map[string]string{"GRADLE_OPTS": jvm.QuickStart, "GRADLE_USER_HOME": sandbox.Toolchains + "/.gradle"},
	Input: true, Image: `(?:^|/)gradle:(\d[\d.]*)`,
}

// forAnyMachine has the releases from before August 2024, which conda-forge has packed only for x86-64 although they are all Java.
var forAnyMachine = tooling.Source{
	Name: "conda-forge's packages for x86-64", Suffix: "+x64", Lacks: `Could not solve for environment specs`,
	Commands: func(version, prefix string) []string {
		return []string{tooling.CondaCreate(prefix, "--platform linux-64 --no-deps "+strings.TrimSuffix("gradle="+version, "="))}
	},
}

var (
	//go:embed jacoco.sh
	fetchJaCoCo string
	//go:embed init.gradle
	initScript string
)

const (
	project    = `(?:\S*:)?`
	buildFiles = `\.gradle(?:\.kts)?$`
)

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{{
			Name: "gradle", Configuration: `[^/]+\.gradle(?:\.kts)?|gradle(?:-wrapper)?\.properties|init\.d/[^/]+|[^/]+\.versions\.toml`, Variables: `GRADLE|ORG_GRADLE`,
			Calls: []tooling.Rule{{
				Program: programs, Builds: tooling.Always, Clean: tasks,
				Query: tooling.Word(`-v|--version|--help|-h|--stop|--status|-m|--dry-run|` + project + `(?:properties|tasks|projects|dependencies)`),
				Tests: tooling.Word(project + `(?:test|check|build|buildNeeded|buildDependents|test[A-Z]\w*Test|[a-z][A-Za-z0-9]*Tests?|test(?:On|Java|Jdk|All)\w*)`),
				Maybe: `^(?: -\S+| \$\S+)* $|(?i) [^-\s]*(?:coverage|jacoco|kover|ci)\w* `,
			}},
			Selector: jvm.Selector("."), Inspect: inspect, Uploads: jvm.Uploads,
			Build: &tooling.Build{
				Place: jvm.Place("gradle"), NewLog: func() tooling.Log { return new(log) }, Strict: true, Incremental: true,
				Lenient: `(?i)ignoreFailures`, Settings: buildFiles + `|^gradle\.properties$`,
			},
			Coverage: jvm.Coverage(fetchJaCoCo),
		}},
		Commands: []tooling.CommandRule{{Purpose: tooling.Prints, Line: `^(?:\S*/)?gradlew? -v$`}},
		Files: tooling.Files{
			Installed: `modules-2|wrapper/dists`, Generated: `\.gradle`, Noise: `/daemon/[^/]+/[^/]+\.(?:log|bin|lock)$`,
			Artifacts: `(?:^|/)build/(?:libs|distributions)/[^/]+\.(?:jar|war|ear|aar|zip|tar|tar\.gz|tgz)$`, Modules: buildFiles, Locks: []string{"gradle.lockfile"},
		},
		Variables:  tooling.Variables{Harmless: map[string]tooling.Pattern{"GRADLE_OPTS": jvm.Options}},
		Instrument: []func(*tooling.Launch){instrument},
		Reuse:      reuse,
		Errors: []tooling.ErrorLine{
			{Hint: "* What went wrong", Pattern: `^\* What went wrong`, Follows: 4},
			{Hint: "FAIL", Pattern: `^\S+ > .* FAILED$`},
		},
		Actions: []tooling.Action{{
			Names: "gradle/actions/setup-gradle gradle/gradle-build-action eskatos/gradle-command-action burrunan/gradle-cache-action", Cwd: "inputs.build-root-directory",
			Run: `inputs.arguments && format('{0} {1}', !inputs.gradle-version && hashFiles(format('{0}/gradlew', inputs.build-root-directory || '.')) && './gradlew' || 'gradle', inputs.arguments)`,
		}},
		Cells: tooling.Cells{Subset: ` (?:--tests|:\S+:test)(?: |=|$)`},
		Prefetches: []tooling.Prefetch{{
			Toolchain: "gradle", Files: []string{"settings.gradle*", "*.gradle", "*.gradle.kts", "gradle.properties", "*.versions.toml"},
			Command: "gradle --no-daemon -q dependencies >/dev/null || true",
		}},
		Extras: []tooling.Extra{
			{Purpose: tooling.Builds, File: "build.gradle", Shows: `\S`, Command: "gradle assemble"},
			{Purpose: tooling.Builds, File: "build.gradle.kts", Shows: `\S`, Command: "gradle assemble"},
			{Purpose: tooling.Lints, File: "build.gradle", Shows: `com\.diffplug\.spotless`, Command: "gradle spotlessCheck"},
			{Purpose: tooling.Lints, File: "build.gradle.kts", Shows: `com\.diffplug\.spotless`, Command: "gradle spotlessCheck"},
		},
		Wrappers: []tooling.Wrapper{{File: "gradlew", Program: `^gradle `, Call: "./gradlew "}},
		Apps:     apps,
	}
}

func inspect(_ tooling.Command, call tooling.Call, d tooling.CommandInfo) tooling.CommandInfo {
	goals := jvm.Goals(call)
	if call.Maybe && !jvm.OnlyReports(goals) {
		d.Purpose, d.Guessed = tooling.Tests, true
	}
	return jvm.Inspect(call, goals, d)
}

func instrument(l *tooling.Launch) {
	if !l.ByActor && slices.ContainsFunc(l.Sources, func(name string) bool { return strings.Contains(name, ".gradle") }) {
		l.Files["init.gradle"] = initScript
		l.Shell = append(l.Shell, `init=${GRADLE_USER_HOME:-$HOME/.gradle}/init.d
command -p cmp -s "$folder/init.gradle" "$init/sag-receipt.gradle" ||
	{ command -p mkdir -p -- "$init" && command -p cp --remove-destination "$folder/init.gradle" "$init/sag-receipt.gradle"; }`)
	}
}

var (
	exclusion = lazy.Compile(` (?:-x|--exclude-task)[ =](\S+)`)
	// notTests matches words that look like test tasks and are none.
	notTests = lazy.Compile(` (?:(?:-p|--project-dir|--tests) \S+|` + project + `(?:compile|clean|assemble|checkstyle|pmd|spotbugs|detekt)\w*)`)
)

// tasks blanks the arguments that start no tests, those excluded with -x among them.
func tasks(args string) string {
	var excluded []string
	for _, match := range exclusion().FindAllStringSubmatch(args, -1) {
		excluded = append(excluded, match[1])
	}
	if slices.Contains(excluded, "test") || slices.Contains(excluded, "check") {
		excluded = append(excluded, "build", "check")
	}
	words := strings.Fields(notTests().ReplaceAllString(exclusion().ReplaceAllString(args, ""), " other"))
	for i, task := range words {
		if slices.Contains(excluded, task) || slices.Contains(excluded, task[strings.LastIndex(task, ":")+1:]) {
			words[i] = "other"
		}
	}
	return strings.Join(append([]string{""}, append(words, "")...), " ")
}
