package workflow

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ci/pipeline"
)

// A skippedJob is one that no push to a branch and no pull request runs.
type skippedJob struct {
	file *file
	job  *actionlint.Job
	// triggered is set when its workflow does run.
	triggered bool
}

// samples reads the skipped jobs, so that those with tests can be named. What cannot be read of them is not noted.
func (r *reader) samples(skipped []skippedJob) (jobs []pipeline.Job) {
	notes, runs := r.notes, map[*file]*run{}
	r.sampling = true
	for _, s := range skipped {
		if _, called := s.file.FindWorkflowCallEvent(); called && len(s.file.On) == 1 {
			continue
		}
		if runs[s.file] == nil {
			runs[s.file] = &run{reader: r, file: s.file, github: r.github(s.file, "schedule", "refs/heads/main"), chain: []string{s.file.name}}
		}
		for _, job := range runs[s.file].job(s.job).jobs {
			if len(job.Cells) > 0 {
				job.Sample, job.Cells = &job.Cells[0], nil
			}
			if job.Skipped = "its workflow does not run for a push to a branch or a pull request"; s.triggered {
				job.Skipped = "its condition, or that of a job it needs, is false for a push to a branch and for a pull request"
			}
			if !s.triggered && r.forOtherBranches(s.file) {
				job.Skipped = "its workflow runs only for other branches than the default one"
			}
			jobs = append(jobs, job)
		}
	}
	r.notes, r.sampling = notes, false
	return jobs
}

// holdsOnOtherEvent reports whether a condition holds under another of the events that start the workflow.
func (w *stepper) holdsOnOtherEvent(condition *actionlint.String) bool {
	own := w.contexts["github"]
	defer func() { w.contexts["github"] = own }()
	return slices.ContainsFunc(w.events, func(event object) bool {
		w.contexts["github"] = event
		holds, sure := w.condition(condition)
		return holds && sure
	})
}

var mentionsSecret = regexp.MustCompile(`\$\{\{[^}]*\b(?:secrets[.\[]|github\.token\b)`)

func usesSecret(run *actionlint.String, env *actionlint.Env) bool {
	for _, v := range cmp.Or(env, &actionlint.Env{}).Vars {
		if mentionsSecret.MatchString(value(v.Value)) {
			return true
		}
	}
	return mentionsSecret.MatchString(value(run))
}
