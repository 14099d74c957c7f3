package workflow

import (
	"cmp"
	"strings"

	"github.com/sag/sag/ci/pipeline"
)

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
