// Package gradle describes Gradle.
package gradle

import (
	"slices"

	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Gradle.
type Ecosystem struct{}

const programs tooling.Pattern = `gradlew?|gradle-[0-9][0-9.]*`

const wrapper = "gradle/wrapper/gradle-wrapper.properties"

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "gradle" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string {
	return []string{"build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"}
}

// Needs implements [tooling.Ecosystem].
func (g Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !programs.Whole().Match(program) {
		return ledger.Plan{}, false
	}
	tool, ok := jvm.Wrapped(p, "gradle", wrapper)
	if !ok {
		tool, _ = toolchain.Pinned(p)
	}
	const level = `(?:JavaLanguageVersion\.of\(|jvmToolchain\(|VERSION_|Compatibility\s*=\s*["']?|release(?:\.set\(|\s*=\s*))(?:1[._])?(\d+)`
	needs := ledger.Plan{Toolchains: []ledger.Toolchain{jvm.JDK(p, level, newestJDKFor(tool.Version), g.Manifests()...)}}
	if program != "gradlew" {
		needs.Toolchains = append(needs.Toolchains, tool)
	}
	return needs, true
}

// Plan implements [tooling.Ecosystem].
func (g Ecosystem) Plan(p tooling.Project) ledger.Plan {
	program, command := jvm.Launcher(p, "gradle", "gradlew", wrapper)
	plan, _ := g.Needs(p, program)
	plan.Steps = []ledger.Step{p.Step(ledger.RoleTest, command+" assemble test", p.Source(g.Manifests()...), "gradle")}
	if hasAndroid(p) {
		plan.Notes = append(plan.Notes, "Some modules need the Android SDK, which SAG does not support.")
	}
	return plan
}

// newestJDKFor returns the newest long-term JDK that a version of Gradle runs on.
func newestJDKFor(gradle string) int {
	release := 100*tooling.Pattern(`^\d+`).Number(gradle) + tooling.Pattern(`^\d+\.(\d+)`).Number(gradle)
	for i, first := range []int{500, 703, 805, 901} {
		if gradle != "" && release < first {
			return jvm.LTS[i]
		}
	}
	return slices.Max(jvm.LTS)
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	newest := func(p tooling.Project) int {
		tool, _ := jvm.Wrapped(p, "gradle", wrapper)
		return newestJDKFor(tool.Version)
	}
	return append(jvm.Failures(newest),
		jvm.WrapperFailure("gradle", "gradlew", wrapper, `at org\.gradle\.wrapper\.(?:Download|Install)`, `class org\.gradle\.wrapper\.GradleWrapperMain`, `Unable to access jarfile \S*gradle-wrapper\.jar`),
		tooling.Failure{
			Name: "gradle-plugins", Signatures: []string{`Plugin \[id: '([^']+)'.* was not found in any of`, `Could not (?:GET|HEAD) 'https://plugins\.\S+/m2/(\S+?)/\d`, `Could not resolve all \w+ for configuration '\S*(classpath)'`},
			Cause: "A Gradle plugin ($1) could not be fetched", Next: "Allow Gradle's plugin portal on this network, or name a mirror of it (see docs/networks.md).", Outside: true,
			Repair: func(tooling.Incident) *ledger.Repair {
				// SAG's init script reads the variable.
				return &ledger.Repair{Kind: ledger.RepairVariable, Env: map[string]string{"SAG_GRADLE_PLUGINS": "central"}, Reason: "looks for plugins on Maven Central"}
			},
		},
		tooling.Failure{
			Name: "gradle-heap", Signatures: jvm.HeapSignatures, Cause: "The JVM ran out of heap", Next: "Raise org.gradle.jvmargs in gradle.properties, or the test task's maxHeapSize.",
			Repair: tooling.Extend("-Dorg.gradle.jvmargs=-Xmx3g", "GRADLE_OPTS"),
		},
		tooling.Failure{
			Name: "android", Signatures: []string{`SDK location not found`}, Outside: true,
			Cause: "The build needs the Android SDK, which SAG does not provide", Next: "Use a base image that has it (SAG_DOCKER_BASE_IMAGE).",
		},
	)
}
