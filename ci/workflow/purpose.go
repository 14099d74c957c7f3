package workflow

import (
	"cmp"
	"strings"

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

func purposeOf(action string) pipeline.Purpose {
	for _, row := range purposes {
		if row.pattern.MatchString(action) {
			return row.purpose
		}
	}
	return pipeline.Unclear
}

// artifact says what an action uploads or downloads. It returns nil where that is not one known path of this run.
func (w *stepper) artifact(step Step, inputs object) *pipeline.Artifact {
	name, place := cmp.Or(step.With["name"], step.With["pattern"]), strings.TrimSpace(step.With["path"])
	switch {
	case vague(inputs["name"]), vague(inputs["path"]), strings.Contains(place, "\n"), strings.Contains(place, "**"):
		return nil
	case step.Uses == "actions/upload-artifact":
		return &pipeline.Artifact{Name: cmp.Or(name, "artifact"), Path: w.relative(place)}
	case step.Uses == "actions/download-artifact" && inputs["run-id"] == nil && (step.With["name"] != "" || step.With["merge-multiple"] == "true"):
		return &pipeline.Artifact{Name: cmp.Or(name, "*"), Path: w.relative(place)}
	}
	return nil
}
