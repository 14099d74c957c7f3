// Package maven describes Maven.
package maven

import (
	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Ecosystem is Maven.
type Ecosystem struct{}

const programs tooling.Pattern = `mvn[wd]?|mvn-?[0-9][0-9.]*`

const wrapper = ".mvn/wrapper/maven-wrapper.properties"

// Name implements [tooling.Ecosystem].
func (Ecosystem) Name() string { return "maven" }

// Manifests implements [tooling.Ecosystem].
func (Ecosystem) Manifests() []string { return []string{"pom.xml"} }

// Needs implements [tooling.Ecosystem].
func (Ecosystem) Needs(p tooling.Project, program string) (ledger.Plan, bool) {
	if !programs.Whole().Match(program) {
		return ledger.Plan{}, false
	}
	// A property such as ${java.level} is not followed: the properties that people use for it are read too.
	const level = `<(?:maven\.compiler\.(?:release|source|target|testRelease)|release|source|target|(?:java|jdk)[.-]?(?:[vV]ersion|level|release)|requireJavaVersion>\s*<version)>\[?(?:1\.)?(\d+)`
	needs := ledger.Plan{Toolchains: []ledger.Toolchain{jvm.JDK(p, level, tooling.NoLimit, "pom.xml")}}
	if program != "mvnw" {
		tool, _ := toolchain.Pinned(p)
		needs.Toolchains = append(needs.Toolchains, tool)
	}
	return needs, true
}

// Plan implements [tooling.Ecosystem].
func (m Ecosystem) Plan(p tooling.Project) ledger.Plan {
	program, command := jvm.Launcher(p, "mvn", "mvnw", wrapper)
	plan, _ := m.Needs(p, program)
	plan.Steps = []ledger.Step{p.Step(ledger.RoleTest, command+" -B verify"+unsigned(p), p.Source("pom.xml"), "maven")}
	return plan
}

// unsigned returns the flag that keeps a POM from signing its artifacts, which takes its owner's key.
func unsigned(p tooling.Project) string {
	if p.Mentions(`maven-gpg-plugin`, "pom.xml") {
		return " -Dgpg.skip"
	}
	return ""
}
