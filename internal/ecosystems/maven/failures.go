package maven

import (
	"github.com/sag/sag/internal/ecosystems/jvm"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const serveIt = "If a mirror stands in for that repository, have it serve the file; else name a repository that has it (see docs/networks.md)."

// switchOff returns a Repair that turns a part of Maven's work off. A pinned command has to do all of its work.
func switchOff(properties string) func(tooling.Incident) *ledger.Repair {
	return func(in tooling.Incident) *ledger.Repair {
		if in.Plan.Pinned() {
			return nil
		}
		return tooling.Extend(properties, "MAVEN_OPTS")(in)
	}
}

// Failures implements [tooling.Ecosystem].
func (Ecosystem) Failures() []tooling.Failure {
	return append(jvm.Failures(func(tooling.Project) int { return tooling.NoLimit }),
		jvm.WrapperFailure("maven", "mvnw", wrapper, `at org\.apache\.maven\.wrapper\.`, `class org\.apache\.maven\.wrapper\.MavenWrapperMain`, `: Failed to fetch \S+apache-maven`,
			`Failed to validate Maven distribution`, `mvnw: .*(?:unzip|curl|wget): (?:command )?not found`, `failed to (?:unzip|untar)`),
		tooling.Failure{
			Name: "maven-too-old", Signatures: []string{`Detected Maven Version: \S+ is not in the allowed range \[?(\d[\d.]*\d)`, `requires Maven version (\d[\d.]*\d)`},
			Cause: "The build requires Maven $1", Next: "Add the Maven wrapper to the project, or name the version in .tool-versions.",
			Repair: func(in tooling.Incident) *ledger.Repair { return in.Use("maven", in.Detail) },
		},
		tooling.Failure{
			Name: "maven-heap", Signatures: jvm.HeapSignatures, Cause: "The JVM ran out of heap", Next: "Raise -Xmx in .mvn/jvm.config, or in Surefire's argLine.",
			Repair: tooling.Extend("-Xmx3g", "MAVEN_OPTS"),
		},
		tooling.Failure{
			Name: "maven-signing", Signatures: []string{`Failed to execute goal \S+maven-gpg-plugin`}, Outside: true,
			Cause: "The build signs its artifacts, with a key that only its CI has", Next: "Pin a command with -Dgpg.skip through --acceptance-task-file.",
			Repair: switchOff("-Dgpg.skip=true"),
		},
		tooling.Failure{
			Name: "maven-report-skin", Signatures: []string{`failed: skin cannot be null`}, Outside: true,
			Cause: "A report has no skin, because the Maven repository does not serve the parent's site descriptor", Next: serveIt,
			Repair: tooling.Extend("-Doutput.format=xhtml", "MAVEN_OPTS"), // the report and its check still run
		},
		tooling.Failure{
			Name: "maven-site-skin", Signatures: []string{`maven-site-plugin.*The skin does not exist`}, Outside: true,
			Cause: "The project's web site cannot be made, because the Maven repository does not serve its skin", Next: serveIt,
			Repair: switchOff("-Dmaven.site.skip=true"),
		},
		tooling.Failure{
			Name: "maven-javadoc-links", Signatures: []string{`\[ERROR\] .*Error fetching URL: https?://([\w.-]+)`}, Outside: true,
			Cause: "Javadoc links to $1, which could not be reached", Next: "Allow $1 on this network, or name a proxy (see docs/networks.md).",
			Repair: switchOff("-Dmaven.javadoc.skip=true -Dmaven.javadoc.failOnError=false"), // a POM may fix either
		},
		tooling.Failure{
			Name: "maven-snapshot", Signatures: []string{`Could not find artifact (\S+-SNAPSHOT)`}, Outside: true,
			Cause: "The build depends on $1, which is in no repository that it names", Next: "Try a released commit with --ref, or name the snapshot repository (see docs/networks.md).",
		},
		tooling.Failure{
			Name: "maven-artifact", Signatures: []string{`\[ERROR\] .*Could not find artifact (\S+) in `}, Outside: true,
			Cause: "The Maven repository has no $1", Next: serveIt,
		},
	)
}
