// Package harvest turns a project's official CI into the files that a benchmark freezes: an
// acceptance task, a CI target and a draft of the requirements.
//
// It reads GitHub Actions, Jenkins, or logs and reports on disk. Commands come from what the log
// shows was run. Tests come from JUnit reports where the CI kept them, and else from the runners'
// printed totals.
package harvest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Request says what to harvest.
type Request struct {
	// Repo is "owner/name". Jenkins and logs on disk usually tell it themselves.
	Repo string
	// Commit, if empty, is the newest with a usable run; one that passed goes before one that failed.
	Commit string
	// Cell names the job to match. If empty, that is the best on Linux: green, with the most tests.
	Cell string
	// Command stands in for the commands that the log shows.
	Command string
	// Ecosystems knows the runners and what publishes. Nil means the built-in ones.
	Ecosystems *tooling.Set
}

// A Result holds the files. Its notes are in the Target.
type Result struct {
	Target *ci.Target
	// Task and Requirements are nil if the matched job shows no commands that fit a task. Requirements need review.
	Task         *ci.Task
	Requirements *ci.Requirements
}

// maxCommits is how many commits are looked at in search of a usable run.
const maxCommits = 20

// errUnusable is wrapped by the errors after which an older commit may still do.
var errUnusable = errors.New("no usable job")

func assemble(req Request, jobs []*job) (*Result, error) {
	if len(jobs) == 0 {
		return nil, fmt.Errorf("%w: no finished job was found for %.12s", errUnusable, req.Commit)
	}
	target := &ci.Target{SchemaVersion: 2, Repo: req.Repo, SHA: req.Commit, HarvestedAt: time.Now().UTC().Format(time.RFC3339)}
	var best *job
	var problems []string
	names := map[string]int{}
	for _, j := range jobs {
		if names[j.name]++; names[j.name] > 1 {
			j.name = fmt.Sprintf("%s (%d)", j.name, names[j.name])
		}
		if log := j.log; log != nil && log.commit != "" && log.commit != req.Commit && (log.repo == "" || strings.EqualFold(log.repo, req.Repo)) {
			j.otherCommit = true
			j.note("It built %s.", log.commit)
		}
		j.conclude(req.Ecosystems, req.Command)
		target.Cells = append(target.Cells, j.cell)
		if j.cell.LowerBound {
			target.Notes = append(target.Notes, ci.LowerBoundNote(j.name))
		}
		for _, note := range j.notes {
			target.Notes = append(target.Notes, j.name+": "+note)
		}
		problems = append(problems, fmt.Sprintf("%q: %s", j.name, cmp.Or(j.unusable(), "usable")))
		if (req.Cell == "" || req.Cell == j.name) && (best == nil || slices.Compare(j.merit(), best.merit()) > 0) {
			best = j
		}
	}
	if best == nil || best.unusable() != "" {
		return nil, fmt.Errorf("%w%s on %.12s (%s)", errUnusable, called(req.Cell), req.Commit, text.Clip(strings.Join(problems, "; "), 1000))
	}
	target.MatchedCell = best.name
	result := &Result{Target: target}
	result.addTask(best)
	data, err := json.Marshal(target)
	if err == nil {
		_, err = ci.ParseTarget("the target", data)
	}
	return result, err
}

func called(cell string) string {
	if cell == "" {
		return ""
	}
	return fmt.Sprintf(" called %q", cell)
}

func (r *Result) addTask(j *job) {
	notes := &r.Target.Notes
	for _, omission := range j.plan.LeftOut {
		*notes = append(*notes, fmt.Sprintf("The task leaves out `%s`: %s.", text.Clip(text.Line(omission.What), 200), omission.Reason))
	}
	if *notes = append(*notes, j.plan.Departures...); len(j.plan.Steps) == 0 {
		*notes = append(*notes, "There is no task: the matched job shows no command that builds or tests.")
		return
	}
	task, more, err := TaskOf(j.plan, ledger.Repository{Slug: r.Target.Repo, Commit: r.Target.SHA})
	if err != nil {
		*notes = append(*notes, fmt.Sprintf("There is no task: the matched job's commands do not fit one (%v).", err))
		return
	}
	r.Task, r.Requirements, *notes = task, draft(task, j.modules), append(*notes, more...)
}

// newest returns the result of the first commit whose matched job passed and gives a task, or else of the first usable one.
func newest(commits []string, harvest func(commit string) (*Result, error)) (*Result, error) {
	var fallback *Result
	var first error
	for _, commit := range commits[:min(len(commits), maxCommits)] {
		result, err := harvest(commit)
		switch {
		case errors.Is(err, errUnusable):
			first = cmp.Or(first, err)
		case err != nil:
			return nil, err
		case result.Task != nil && result.Target.Matched().Build == "ok":
			return result, nil
		case fallback == nil:
			fallback = result
		}
	}
	if fallback != nil {
		return fallback, nil
	}
	if len(commits) > 1 {
		first = fmt.Errorf("none of the %d newest commits will do; the newest has %w", min(len(commits), maxCommits), first)
	}
	return nil, cmp.Or(first, errors.New("the CI has no finished run to harvest"))
}
