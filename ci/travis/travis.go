// Package travis is the [pipeline.Reader] of Travis CI. It expands the build matrix, decides the conditions
// of jobs and stages, and gives each phase that a job leaves out its language's default.
package travis

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
)

const file = ".travis.yml"

// Reader reads .travis.yml.
type Reader struct{}

// System implements [pipeline.Reader].
func (Reader) System() pipeline.System {
	return pipeline.System{Name: "Travis CI", Noun: "Travis build", Paths: []string{file}}
}

type reader struct {
	*cifile.Reading
	root *cifile.Node
	// jobs is the key of that name, which is also spelt "matrix".
	jobs *cifile.Node
}

// Read implements [pipeline.Reader].
func (Reader) Read(checkout pipeline.Checkout) ([]pipeline.Job, []string) {
	r := reader{Reading: cifile.New(checkout)}
	if r.root = r.Open(file); r.root == nil {
		return nil, r.Notes
	}
	if imports := r.root.Get("import"); imports != nil {
		r.Failf("SAG does not read imported configurations")
		r.Note("The import at " + imports.Source())
	}
	r.jobs = cmp.Or(r.root.Get("jobs"), r.root.Get("matrix"))
	rows := r.rows()
	if r.Note(file) {
		return nil, r.Notes
	}
	var jobs []pipeline.Job
	for _, row := range rows {
		job := r.job(row)
		if r.Note("The job at " + row.Source()) {
			continue
		}
		at := slices.IndexFunc(jobs, func(other pipeline.Job) bool {
			return other.Name == job.Name && other.Skipped == job.Skipped &&
				!slices.ContainsFunc(other.Cells, func(c pipeline.Cell) bool { return maps.Equal(c.Matrix, job.Cells[0].Matrix) })
		})
		if at < 0 {
			jobs = append(jobs, job)
		} else {
			jobs[at].Cells = append(jobs[at].Cells, job.Cells...)
		}
	}
	for _, job := range jobs {
		r.Add(job)
	}
	return r.Jobs, r.Notes
}

// rows returns the keys that each job has of its own.
func (r reader) rows() []*cifile.Node {
	matrix, first := r.root.New(cifile.Mapping), r.root.New(cifile.Mapping)
	for _, key := range axes {
		values := r.root.Get(key)
		if key == "env" && cmp.Or(values.Get("global"), values.Get("jobs"), values.Get("matrix")) != nil {
			values = cmp.Or(values.Get("jobs"), values.Get("matrix"))
		}
		if items := r.Items(values); len(items) > 0 {
			matrix.Set(key, values)
			first.Set(key, items[0])
		}
	}
	rows, included := r.Product(matrix), r.Items(r.jobs.Or("include"))
	if len(rows) == 1 && len(included) > 0 {
		rows = nil // the included jobs then are the whole build
	}
	rows = slices.DeleteFunc(rows, func(row *cifile.Node) bool { return r.listed(row, "exclude") })
	stage := r.root.NewText("test")
	for _, own := range included {
		if !r.Fits(len(rows)+1) || !r.SpendOn(own) {
			return nil
		}
		stage = cmp.Or(own.Get("stage"), stage)
		row := cifile.Overlay(first, own)
		row.Set("stage", stage)
		rows = append(rows, row)
	}
	return rows
}

// listed reports whether a job has all the values of an entry under exclude or allow_failures.
func (r reader) listed(row *cifile.Node, list string) bool {
	return slices.ContainsFunc(r.Items(r.jobs.Get(list)), func(entry *cifile.Node) bool {
		for key, value := range entry.All() {
			if key != "if" && r.words(value) != r.words(cmp.Or(row.Get(key), r.root.Get(key))) {
				return false
			}
		}
		return entry.Len() > 0 && entry.Get("if") == nil
	})
}

// words returns values on one line, with a mapping's as NAME=value. What is encrypted is left out.
func (r reader) words(values *cifile.Node) string {
	var words []string
	for _, item := range r.Items(values) {
		if r.SpendOn(item); item.Is(cifile.Scalar) {
			words = append(words, item.Text)
		}
		for name, value := range item.All() {
			if name != "secure" && !value.Is(cifile.Mapping) {
				words = append(words, name+"="+quoted(value.Text))
			}
		}
	}
	return strings.Join(words, " ")
}

func quoted(value string) string {
	if strings.Contains(value, " ") && !strings.ContainsAny(value, `"'`) {
		return `"` + value + `"`
	}
	return value
}

// job reads one row as a job with one cell, under the first event that lets it run.
func (r reader) job(row *cifile.Node) pipeline.Job {
	stage := cmp.Or(row.Get("stage").String(), "test")
	job := pipeline.Job{File: file, Name: cmp.Or(row.Get("name").String(), stage), Source: row.Source()}
	conditions := []*cifile.Node{r.root.Get("if"), row.Get("if")}
	for _, declared := range r.Items(r.root.Get("stages")) {
		if strings.EqualFold(declared.Get("name").String(), stage) {
			conditions = append(conditions, declared.Get("if"))
		}
	}
	b := build{reader: r, row: row}
	events, env := cifile.Events(), b.cell(cifile.Event{}).Env
	at := slices.IndexFunc(events, func(event cifile.Event) bool {
		return !slices.ContainsFunc(conditions, func(c *cifile.Node) bool { return c != nil && !r.Holds(c.Text, b.attributes(event, env)) })
	})
	if at < 0 {
		job.Skipped = cifile.NotTriggered
	}
	job.Cells = []pipeline.Cell{b.cell(events[max(at, 0)])}
	return job
}

// attributes returns the operands of conditions.
func (b build) attributes(event cifile.Event, env map[string]string) func(string, *cifile.Tokens) string {
	known := map[string]string{
		"type": eventType(event), "repo": b.Repository.Slug, "branch": event.Branch, "tag": "", "commit_message": "", "sender": "sag", "fork": "false",
		"head_repo": "", "head_branch": "", "os": b.system(), "language": b.text("language"), "dist": b.text("dist"), "sudo": b.text("sudo"), "group": b.text("group"),
	}
	var operand func(string, *cifile.Tokens) string
	operand = func(word string, t *cifile.Tokens) string {
		name := strings.ToLower(word)
		if (name == "env" || name == "concat") && t.Take("(") {
			text := strings.Join(cifile.Arguments(t, func() string { return operand(t.Next(), t) }), "")
			if name == "env" && b.Spend(len(env[text])) {
				return env[text]
			}
			return text
		}
		if value, ok := known[name]; ok {
			t.Bad = t.Bad || name == "repo" && value == "" // only CI knows
			return value
		}
		return cifile.Unquote(word)
	}
	return operand
}

func eventType(event cifile.Event) string {
	if event.PullRequest {
		return "pull_request"
	}
	return "push"
}
