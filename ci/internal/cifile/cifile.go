// Package cifile has what the readers of CI systems share: YAML with its lines, limits, matrices, conditions,
// and the steps that stand for the commands of one shell.
package cifile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/yamlfile"
	"github.com/sag/sag/ledger/tooling"
)

// Limits on one file, one job, and a whole reading, so that files which multiply each other end quickly.
const (
	MaxFile       = 512 << 10
	MaxCells      = 256
	MaxSteps      = 1000
	MaxNesting    = 10
	MaxExpression = 21_000

	maxFiles = 150
	maxWork  = 1_000_000
	maxText  = 64 << 20
)

// OtherSystem matches a machine that does not run Linux, and NotLinux says so of a job.
const (
	OtherSystem tooling.Pattern = `(?i)windows|macos|darwin|osx`
	NotLinux    string          = "it runs only on Windows or macOS"
)

// NotTriggered is why a job is skipped that no ordinary commit starts.
const NotTriggered = "it does not run by itself for a push to a branch or for a pull request"

// An Event is something that starts CI for an ordinary commit.
type Event struct {
	// Branch is the one pushed to, or a pull request's target. Default is the repository's default branch.
	Branch, Default string
	PullRequest     bool
}

// Events returns the events under which a job may run. A push to a side branch comes first, because it
// starts neither what publishes nor what compares with a base.
func Events() []Event {
	events := []Event{{Branch: "sag", Default: "main"}}
	for _, pull := range []bool{true, false} {
		for _, name := range []string{"main", "master", "develop"} {
			events = append(events, Event{Branch: name, Default: name, PullRequest: pull})
		}
	}
	return events
}

// A Reading is the state of one reader at work. Its first error stands until [Reading.Add] or [Reading.Note] takes it.
type Reading struct {
	pipeline.Checkout
	// Top is the repository's top folder.
	Top   tooling.Project
	Jobs  []pipeline.Job
	Notes []string

	err        error
	files      map[string]*Node
	names      map[string]int
	work, text int
}

// New starts a reading.
func New(checkout pipeline.Checkout) *Reading {
	top := tooling.Project{FS: checkout.FS, Dir: ".", Date: checkout.Repository.CommitTime, Set: builtin.Or(checkout.Ecosystems)}
	return &Reading{Checkout: checkout, Top: top.Cached(), files: map[string]*Node{}, names: map[string]int{}}
}

// Open returns the mapping that a system's main file holds. Where it cannot, it leaves a note and returns nil.
func (r *Reading) Open(name string) *Node {
	root, err := r.load(name)
	r.err = err
	r.Note(name)
	return root
}

// Include returns the mapping of a file that the last of chain includes, or fails and returns nil.
func (r *Reading) Include(chain []string, name string) *Node {
	if !r.Enter(chain, name) {
		return nil
	}
	root, err := r.load(name)
	if err != nil {
		r.Failf("it includes %s, and %w", name, err)
	}
	return root
}

// Enter reports whether a file, template or command may be expanded inside those of chain, and fails if not.
func (r *Reading) Enter(chain []string, name string) bool {
	if slices.Contains(chain, name) {
		r.Failf("%s includes itself", name)
	} else if len(chain) > MaxNesting {
		r.Failf("%s is nested more than %d deep", name, MaxNesting)
	}
	return r.Spend(0)
}

func (r *Reading) load(name string) (*Node, error) {
	if root, ok := r.files[name]; ok {
		return root, nil
	}
	if len(r.files) >= maxFiles {
		return nil, fmt.Errorf("more than %d files are included", maxFiles)
	}
	root, err := Parse(r.FS, name)
	if err == nil {
		r.files[name] = root
	}
	return root, err
}

// Parse reads a file that holds a mapping.
func Parse(fsys fs.FS, name string) (*Node, error) {
	document, err := yamlfile.Open(fsys, name, MaxFile)
	switch {
	case err != nil:
		return nil, err
	case document.Root == nil:
		return nil, errors.New("it is empty")
	case document.Root.Kind != yaml.MappingNode:
		return nil, errors.New("it is not a YAML mapping")
	}
	return convert(document.Root, name, map[*yaml.Node]*Node{}), nil
}

var errTooMuch = fmt.Errorf("it expands to more than %d values or %d MiB", maxWork, maxText>>20)

// Spend counts a value of so many bytes, and reports whether the work may go on.
func (r *Reading) Spend(bytes int) bool {
	if r.work, r.text = r.work+1, r.text+bytes; r.work > maxWork || r.text > maxText {
		r.err = errTooMuch
	}
	return r.err == nil
}

// SpendOn counts the keys of a mapping, with their text, or the items of a sequence, before they are copied or searched.
func (r *Reading) SpendOn(nodes ...*Node) bool {
	for _, n := range nodes {
		r.work += n.Len()
		for key, value := range n.All() {
			r.text += len(key) + len(value.Text)
		}
	}
	return r.Spend(0)
}

// Items returns a node's items, and counts them. It returns none after a failure.
func (r *Reading) Items(n *Node) []*Node {
	if !r.Spend(0) {
		return nil
	}
	items := n.Items()
	if r.work += len(items); !r.SpendOn(n) || slices.ContainsFunc(items, func(item *Node) bool { return !r.Spend(len(item.Text)) }) {
		return nil
	}
	return items
}

// Failf says why what is being read cannot be used.
func (r *Reading) Failf(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf(format, args...)
	}
}

// Note turns a failure into a note on what was being read, and reports whether there was one.
func (r *Reading) Note(what string) bool {
	err := r.err
	if r.err = nil; errors.Is(err, errTooMuch) {
		what = "The rest of the CI configuration"
	}
	if err != nil && len(r.Notes) < MaxCells {
		r.Notes = lists.AppendNew(r.Notes, fmt.Sprintf("%s was not used: %v.", what, err))
	}
	return err != nil
}

// Add adds a job, unless reading it failed. It drops the cells that are not for Linux, keeps a sample
// of a job that is skipped, and numbers a name that is taken.
func (r *Reading) Add(job pipeline.Job) {
	if slices.ContainsFunc(job.Cells, func(c pipeline.Cell) bool { return len(c.Steps) > MaxSteps }) {
		r.Failf("it has more than %d steps", MaxSteps)
	}
	if r.Note(fmt.Sprintf("The job %s (%s)", job.Name, job.Source)) || len(job.Cells) == 0 {
		return
	}
	first := job.Cells[0]
	if job.Cells = slices.DeleteFunc(job.Cells, func(c pipeline.Cell) bool { return OtherSystem.Match(c.RunsOn) }); len(job.Cells) == 0 || job.Skipped != "" {
		job.Skipped, job.Sample, job.Cells = cmp.Or(job.Skipped, NotLinux), &first, nil
	}
	if r.names[job.Name]++; r.names[job.Name] > 1 {
		job.Name += fmt.Sprint(" #", r.names[job.Name])
	}
	r.Jobs = append(r.Jobs, job)
}

// Product returns a mapping for each combination of the items under a mapping's keys. It fails if there are too many.
func (r *Reading) Product(axes *Node) []*Node {
	rows := []*Node{axes.New(Mapping)}
	for key, axis := range axes.All() {
		values := r.Items(axis)
		if len(values) == 0 {
			continue
		}
		if !r.Fits(len(rows) * len(values)) {
			return nil
		}
		var longer []*Node
		for _, row := range rows {
			for _, value := range values {
				if !r.SpendOn(row) {
					return nil
				}
				longer = append(longer, Overlay(row))
				longer[len(longer)-1].Set(key, value)
			}
		}
		rows = longer
	}
	return rows
}

// Fits reports whether a job may have so many cells, and fails if not.
func (r *Reading) Fits(cells int) bool {
	if cells > MaxCells {
		r.Failf("its matrix has more than %d entries", MaxCells)
	}
	return r.Spend(0)
}

// Want returns the request for a toolchain, or none if no ecosystem describes it.
func (r *Reading) Want(name, spec string) []pipeline.Want {
	if _, ok := r.Top.Set.Toolchain(name); !ok {
		return nil
	}
	return []pipeline.Want{{Name: name, Spec: spec}}
}
