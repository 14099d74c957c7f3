package planner

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

// plainGlob matches a path that needs no quotes.
const plainGlob tooling.Pattern = `^[\w.*][\w./*+-]*$`

// withArtifacts returns a cell that first does the work of the jobs whose artifacts it downloads. A
// download stays as it is unless a job that the cell needs makes the artifact by steps that can all be followed.
func withArtifacts(jobs []pipeline.Job, job pipeline.Job, cell pipeline.Cell) pipeline.Cell {
	var before []pipeline.Step
	for i, download := range cell.Steps {
		if download.Purpose != pipeline.DownloadsArtifact || download.Artifact == nil || download.Skipped != "" || !fs.ValidPath(download.Artifact.Path) {
			continue
		}
		store := fmt.Sprintf("/tmp/artifact-%d", i)
		for _, needed := range jobs {
			if needed.File != job.File || !slices.Contains(job.Needs, needed.Name) {
				continue
			}
			steps := production(needed, download.Artifact.Name, store)
			if steps == nil || slices.ContainsFunc(slices.Concat(before, cell.Steps), func(own pipeline.Step) bool {
				return own.ID != "" && slices.ContainsFunc(steps, func(s pipeline.Step) bool { return s.ID == own.ID })
			}) {
				continue
			}
			before, cell.Steps = append(before, steps...), slices.Clone(cell.Steps)
			cell.Steps[i] = script(download, fmt.Sprintf("mkdir -p %[2]s\ncp -R %[1]s/. %[2]s", store, shell.Quote(download.Artifact.Path)))
			cell.Departures = append(slices.Clip(cell.Departures), "The steps of the job "+needed.Name+", whose artifact this job uses, run first in the same workspace.")
		}
	}
	cell.Steps = slices.Concat(before, cell.Steps)
	return cell
}

// production returns the steps by which a job leaves an artifact's files in the folder store, or nil.
func production(job pipeline.Job, name, store string) []pipeline.Step {
	for _, cell := range job.Cells {
		var steps []pipeline.Step
		for _, step := range cell.Steps {
			if step.Skipped != "" {
				continue
			}
			if step.Artifact != nil && step.Purpose == pipeline.Publishes && plainGlob.Match(step.Artifact.Path) && !strings.Contains(step.Artifact.Path, "*/") {
				if fits, _ := path.Match(name, step.Artifact.Name); fits {
					return append(steps, script(step, fmt.Sprintf("mkdir -p %[1]s\nif [ -d %[3]s ]; then cp -R %[2]s/. %[1]s; else cp -R %[2]s %[1]s; fi", store, step.Artifact.Path, shell.Quote(step.Artifact.Path))))
				}
			}
			if len(step.Unknown) > 0 || step.Uses != "" && !step.Known && (step.Purpose == pipeline.Unclear || step.Purpose > pipeline.ServesRunner) {
				break
			}
			env := map[string]string{}
			maps.Copy(env, cell.Env)
			maps.Copy(env, step.Env)
			step.Env = env
			steps = append(steps, step)
		}
	}
	return nil
}

// script returns a step that runs in place of an action.
func script(action pipeline.Step, text string) pipeline.Step {
	return pipeline.Step{Name: action.Name, Source: action.Source, Run: text, Cwd: "."}
}
