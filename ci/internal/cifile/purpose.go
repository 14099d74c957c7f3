package cifile

import (
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/lazy"
)

// purposes says what an action is for, by its name. The first row that fits decides.
var purposes = []struct {
	purpose pipeline.Purpose
	pattern lazy.Regexp
}{
	{pipeline.ChecksOut, lazy.Compile(`^actions/checkout$`)},
	{pipeline.DownloadsArtifact, lazy.Compile(`download-artifact`)},
	{pipeline.Caches, lazy.Compile(`cache`)},
	{pipeline.Publishes, lazy.Compile(`upload|publish|deploy|release|codecov|coveralls|codacy|codeclimate|sonar|pages|slack|comment|submission|attest|login`)},
	{pipeline.Lints, lazy.Compile(`codeql|lint|pre-commit|ruff|black|clippy|audit|validation|spell|typos|scan|snyk|dependency-review`)},
	{pipeline.Reports, lazy.Compile(`report|summary|result|junit|annotat|badge|coverage|matcher`)},
	{pipeline.ServesRunner, lazy.Compile(`harden-runner|disk-space|cancel|skip-duplicate|paths-filter|changed-files|develocity|tmate|telemetry`)},
	{pipeline.Tests, lazy.Compile(`cypress|tarpaulin|emulator-runner`)},
}

// PurposeOf says what an action, an orb's command or a task is for, by its name in lower case.
func PurposeOf(action string) pipeline.Purpose {
	for _, row := range purposes {
		if row.pattern.MatchString(action) {
			return row.purpose
		}
	}
	return pipeline.Unclear
}
