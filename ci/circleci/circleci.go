// Package circleci is the [pipeline.Reader] of CircleCI. It follows workflows, and expands parameters, matrices,
// executors, commands, inline orbs, and the usual languages' orbs.
package circleci

import (
	"cmp"
	"embed"
	"slices"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
)

const file = ".circleci/config.yml"

//go:embed orbs.yml
var embedded embed.FS

const orbsFile = "orbs.yml"

// Reader reads .circleci/config.yml.
type Reader struct{}

// System implements [pipeline.Reader].
func (Reader) System() pipeline.System {
	return pipeline.System{Name: "CircleCI", Noun: "CircleCI workflow", Paths: []string{file}}
}

type reader struct {
	*cifile.Reading
	// root is the file with the pipeline's values for the event at hand, and orbs has the orbs that SAG knows.
	root, orbs *cifile.Node
	event      cifile.Event
	// gives has the jobs that leave files for later ones, and takes those that take some.
	gives, takes map[string]bool
}

// Read implements [pipeline.Reader].
func (Reader) Read(checkout pipeline.Checkout) ([]pipeline.Job, []string) {
	r := &reader{Reading: cifile.New(checkout), gives: map[string]bool{}, takes: map[string]bool{}}
	root := r.Open(file)
	if root == nil {
		return nil, r.Notes
	}
	r.orbs, _ = cifile.Parse(embedded, orbsFile) // a test reads it
	// A job is read under the first event that lets it run. In a last round, the rest are read as samples.
	events, done := slices.DeleteFunc(cifile.Events(), func(e cifile.Event) bool { return e.PullRequest }), map[place]bool{}
	for round, event := range append(events, events[0]) {
		r.event, r.root = event, r.fill(root, r.pipelineValues(root, event))
		if r.Note(file) {
			break
		}
		for name, workflow := range r.workflows().All() {
			r.workflow(name, workflow, done, round == len(events))
		}
	}
	r.link()
	return r.Jobs, r.Notes
}

func (r *reader) pipelineValues(root *cifile.Node, event cifile.Event) values {
	v := values{}
	for name, text := range map[string]string{
		"git.branch": event.Branch, "git.tag": "", "git.revision": r.Repository.Commit, "git.base_revision": "", "number": "1", "id": "1",
		"trigger_source": "webhook", "schedule.name": "", "project.type": "github",
	} {
		v["pipeline."+name] = root.NewText(text)
	}
	for name, declared := range root.Get("parameters").All() {
		v["pipeline.parameters."+name] = declared.Get("default")
	}
	return v
}

// workflows returns the workflows. Without any, the job named build runs.
func (r *reader) workflows() *cifile.Node {
	if own := r.root.Get("workflows"); own != nil {
		return own
	}
	all, only := r.root.New(cifile.Mapping), r.root.New(cifile.Mapping)
	only.Set("jobs", r.root.Get("jobs", "build").NewText("build"))
	all.Set("build", only)
	return all
}

// A place is one entry of a workflow's jobs.
type place struct {
	workflow string
	index    int
}

// workflow adds the jobs that run under the event at hand and are not done, or with rest set, all that are not done.
func (r *reader) workflow(name string, workflow *cifile.Node, done map[place]bool, rest bool) {
	started := workflow.Get("triggers") == nil && (workflow.Get("when") == nil || r.holds(workflow.Get("when"))) && !r.holds(workflow.Get("unless"))
	entries, held, needs := r.Items(workflow.Get("jobs")), map[string]bool{}, map[string][]string{}
	for _, entry := range entries {
		own, call := nameOf(entry)
		held[own] = !started || call.Get("type").String() == "approval" || !r.admits(call.Get("filters", "branches"))
		needs[own] = requires(call)
	}
	seen := map[string]bool{}
	var isHeld func(string) bool
	isHeld = func(job string) bool {
		if !seen[job] {
			seen[job] = true
			held[job] = held[job] || slices.ContainsFunc(needs[job], isHeld)
		}
		return held[job]
	}
	for i, entry := range entries {
		own, call := nameOf(entry)
		if done[place{name, i}] || isHeld(own) && !rest || call.Get("type").String() == "approval" {
			continue
		}
		done[place{name, i}] = true
		job := pipeline.Job{File: file, Name: own, Source: entry.Source(), Needs: needs[own]}
		if rest {
			job.Skipped = cifile.NotTriggered
		}
		for _, row := range r.rows(call.Get("matrix")) {
			job.Cells = append(job.Cells, r.cells(own, entry, row)...)
			r.Fits(len(job.Cells))
		}
		r.Add(job)
	}
	r.Note("The workflow " + name)
}

// nameOf returns the name by which other jobs require an entry, and its keys.
func nameOf(entry *cifile.Node) (string, *cifile.Node) {
	name, call := entry.First()
	if matrix := call.Get("matrix"); matrix != nil {
		return cmp.Or(matrix.Get("alias").String(), name), call
	}
	return cmp.Or(call.Get("name").String(), name), call
}

func requires(call *cifile.Node) (names []string) {
	for _, item := range call.Get("requires").Items() {
		name, _ := item.First()
		names = append(names, name)
	}
	return names
}

func (r *reader) admits(branches *cifile.Node) bool {
	fits := func(n *cifile.Node) bool {
		if !strings.HasPrefix(n.Text, "/") {
			return n.Text == r.event.Branch
		}
		matches, _ := r.Matches("^(?:"+strings.Trim(n.Text, "/")+")$", r.event.Branch)
		return matches
	}
	return (branches.Get("only") == nil || slices.ContainsFunc(r.Items(branches.Get("only")), fits)) && !slices.ContainsFunc(r.Items(branches.Get("ignore")), fits)
}

func (r *reader) rows(matrix *cifile.Node) []*cifile.Node {
	return slices.DeleteFunc(r.Product(matrix.Get("parameters")), func(row *cifile.Node) bool {
		return slices.ContainsFunc(r.Items(matrix.Get("exclude")), func(excluded *cifile.Node) bool {
			for key, value := range excluded.All() {
				if !r.Spend(0) || row.Get(key).String() != value.Text {
					return false
				}
			}
			return true
		})
	})
}

// link lets a job that attaches the workspace, or restores a cache that it does not save, start with the files of those before it.
func (r *reader) link() {
	needs := map[string][]string{}
	for _, job := range r.Jobs {
		needs[job.Name] = job.Needs
	}
	for i, job := range r.Jobs {
		seen := map[string]bool{}
		var visit func(string)
		visit = func(name string) {
			for _, needed := range needs[name] {
				if !seen[needed] && r.Spend(0) {
					seen[needed] = true
					if visit(needed); r.gives[needed] {
						r.Jobs[i].Inherits = append(r.Jobs[i].Inherits, needed)
					}
				}
			}
		}
		if r.takes[job.Name] {
			visit(job.Name)
		}
	}
	r.Note(file)
}

// find returns the job, command or executor of a name, and the configuration or orb that has it.
// What an orb's command is handed may name the configuration's own.
func (r *reader) find(scope *cifile.Node, kind, name string) (definition, owner *cifile.Node) {
	for _, owner = range []*cifile.Node{scope, r.root} {
		own := name
		if alias, rest, ok := strings.Cut(name, "/"); ok && owner.Get(kind, name) == nil {
			owner, own = owner.Get("orbs", alias), rest
			if orb, ok := strings.CutPrefix(owner.String(), "circleci/"); ok {
				orb, _, _ = strings.Cut(orb, "@")
				owner = r.orbs.Get(orb)
			}
		}
		if definition = owner.Get(kind, own); definition.Is(cifile.Mapping) {
			return definition, owner
		}
	}
	return nil, nil
}
