// Package workflow is the [pipeline.Reader] of GitHub Actions. It gives a cell for each job and matrix
// combination that runs on Linux for a push or a pull request, with its expressions evaluated, its
// conditions decided, and reusable workflows and composite actions inlined. Those of other repositories
// are read if the checkout's files are a [pipeline.Fetcher].
//
// It evaluates as for a commit that has no secrets and misses every cache. It runs nothing, and
// which cell to follow is for its caller to say.
package workflow

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Folder is where GitHub looks for workflows.
const Folder = ".github/workflows"

// What [Read] returns is described in package pipeline.
type (
	// Cell is one job under one combination of its matrix.
	Cell = pipeline.Cell
	// Step is one step of a cell.
	Step = pipeline.Step
	// Want is a toolchain as a workflow asks for it.
	Want = pipeline.Want
)

// Read returns the cells of every workflow in fsys, in the order of files and lines, for a checkout
// in the folder workspace. Notes has a sentence for each thing that could not be read.
func Read(fsys fs.FS, repo ledger.Repository, workspace string) (cells []Cell, notes []string) {
	jobs, notes := pipeline.Read(Reader{}, pipeline.Checkout{FS: fsys, Repository: repo, Workspace: workspace})
	return pipeline.Cells(jobs), notes
}

// Reader reads GitHub Actions workflows.
type Reader struct{}

// System implements [pipeline.Reader].
func (Reader) System() pipeline.System {
	return pipeline.System{Name: "GitHub Actions", Noun: "workflow", Paths: []string{Folder}}
}

// Read implements [pipeline.Reader].
func (Reader) Read(checkout pipeline.Checkout) (jobs []pipeline.Job, notes []string) {
	r := newReader(checkout)
	var skipped []skippedJob
	entries, _ := fs.ReadDir(r.fsys, Folder)
	for _, entry := range entries {
		if ext := path.Ext(entry.Name()); ext != ".yml" && ext != ".yaml" {
			continue
		}
		f := r.load(r.local(), path.Join(Folder, entry.Name()), false)
		if f.err != nil || len(f.On) == 0 {
			r.note(f.name, cmp.Or(f.err, errors.New("it names no event under `on`")))
			continue
		}
		// A job is read under the first event that lets it run.
		events := r.events(f)
		runs := make([]*run, len(events))
		for i, event := range events {
			runs[i] = &run{reader: r, file: f, github: event, others: events, chain: []string{f.name}}
		}
		for _, job := range f.jobs() {
			if at := slices.IndexFunc(runs, func(run *run) bool { return !run.job(job).skipped }); at >= 0 {
				jobs = append(jobs, runs[at].job(job).jobs...)
			} else {
				skipped = append(skipped, skippedJob{f, job, len(events) > 0})
			}
		}
	}
	jobs = append(jobs, r.samples(skipped)...)
	return jobs, r.notes
}

type reader struct {
	set       *tooling.Set
	fsys      fs.FS
	repo      ledger.Repository
	workspace string
	files     map[string]*file
	parsed    map[string]actionlint.ExprNode
	// work counts the steps and cells evaluated, and text the bytes that came of it.
	work, text int
	notes      []string
	// names lists the repository's files, once a pattern has needed them; patterns has whether each matched.
	names    []string
	patterns map[string]bool
	// declared, if not nil, collects the scripts of every job, whatever its conditions and its system.
	declared *Declared
	// sampling is set while jobs are read that do not run: their first cell, whatever their conditions.
	sampling bool
}

func newReader(c pipeline.Checkout) *reader {
	return &reader{set: builtin.Or(c.Ecosystems), fsys: c.FS, repo: c.Repository, workspace: c.Workspace, files: map[string]*file{}, patterns: map[string]bool{}, parsed: map[string]actionlint.ExprNode{}}
}

// Limits on the whole reading, so that workflows which multiply each other end quickly.
const (
	maxWork = 100_000
	maxText = 64 << 20
)

var errTooMuch = fmt.Errorf("the workflows expand to more than %d steps or %d MiB", maxWork, maxText>>20)

func (r *reader) spend() error {
	if r.work++; r.work > maxWork || r.text > maxText {
		return errTooMuch
	}
	return nil
}

func (r *reader) note(where string, err error) {
	if errors.Is(err, errTooMuch) {
		where = "The rest of " + Folder
	}
	if note := fmt.Sprintf("%s was not used: %v.", where, err); !slices.Contains(r.notes, note) {
		r.notes = append(r.notes, note)
	}
}

// events returns the github contexts under which a workflow runs for an ordinary commit. A push to
// a side branch comes first, because it starts neither what publishes nor what compares with a base.
func (r *reader) events(f *file) []object {
	var push, pull bool
	for _, event := range f.On {
		hook, _ := event.(*actionlint.WebhookEvent)
		switch event.EventName() {
		case "push":
			push = hook == nil || r.forDefaultBranch(hook.Branches) && (!hook.Branches.IsEmpty() || !hook.BranchesIgnore.IsEmpty() || hook.Tags.IsEmpty() && hook.TagsIgnore.IsEmpty())
		case "pull_request", "merge_group":
			pull = pull || hook == nil || r.forDefaultBranch(hook.Branches)
		}
	}
	var events []object
	if push {
		events = append(events, r.github(f, "push", "refs/heads/sag"))
	}
	if pull {
		events = append(events, r.github(f, "pull_request", "refs/pull/1/merge"))
	}
	if push {
		events = append(events, r.github(f, "push", "refs/heads/main"), r.github(f, "push", "refs/heads/master"))
	}
	return events
}

func (r *reader) github(f *file, event, ref string) object {
	payload := object{"repository": object{"name": r.repo.Name, "default_branch": "main", "fork": false}}
	if event == "pull_request" {
		payload["pull_request"] = object{"draft": false, "head": object{"repo": object{"full_name": "fork/" + r.repo.Name, "fork": true}}}
	}
	github := object{
		"event_name": event, "event": payload, "ref": ref, "ref_type": "branch", "sha": r.repo.Commit,
		"ref_name": strings.SplitN(ref, "/", 3)[2], "workflow": cmp.Or(value(f.Name), f.name), "workspace": r.workspace,
		"run_id": "1", "run_number": "1", "run_attempt": "1", "actor": "sag", "server_url": "https://github.com",
		"repository": unknown("github.repository"), "repository_owner": unknown("github.repository_owner"),
	}
	if owner, _, ok := strings.Cut(r.repo.Slug, "/"); ok {
		github["repository"], github["repository_owner"] = r.repo.Slug, owner
	}
	return github
}

// The runner's folders. Every step gets the first as RUNNER_TEMP.
const (
	runnerTemp = "/tmp/runner"
	toolCache  = "/tmp"
)

// runnerEnv returns the variables of GitHub's runner that builds read.
func runnerEnv(github any) map[string]string {
	env := map[string]string{"GITHUB_ACTIONS": "true", "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64", "RUNNER_TOOL_CACHE": toolCache, "GITHUB_STEP_SUMMARY": "/dev/null"}
	for _, name := range strings.Fields("event_name ref ref_name ref_type sha repository repository_owner run_id run_number run_attempt server_url workflow job") {
		if text := toText(property(github, name)); text != "" && !vague(text) {
			env["GITHUB_"+strings.ToUpper(name)] = text
		}
	}
	return env
}
