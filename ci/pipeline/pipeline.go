// Package pipeline describes a repository's CI without the syntax of any CI system: jobs, the cells
// of their matrices, and steps that are bash scripts. A [Reader] turns one system's files into
// these, and the planner reads nothing else.
package pipeline

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Reader reads the files of one CI system. It runs nothing, and the files are untrusted.
type Reader interface {
	System() System
	// Read returns the jobs in the order written, as for a push or a pull request of a commit
	// that has no secrets and misses every cache. Notes has a sentence for each thing that could not be read.
	Read(Checkout) (jobs []Job, notes []string)
}

// A System says how messages name a CI system, and where its files are.
type System struct {
	// Name begins with the vendor, as in "GitHub Actions". Noun is what it calls one of its files, such as "workflow".
	Name, Noun string
	// Paths lists files or folders. A repository that has one of them uses the system.
	Paths []string
}

// Find returns the first of the system's paths that fsys has, or "".
func (s System) Find(fsys fs.FS) string {
	for _, name := range s.Paths {
		if _, err := fs.Stat(fsys, name); err == nil {
			return name
		}
	}
	return ""
}

// A Checkout is the repository that a Reader reads.
type Checkout struct {
	FS         fs.FS
	Repository ledger.Repository
	// Workspace is the folder that the files will have in the sandbox.
	Workspace string
	// Ecosystems has the setup actions and images. Nil means the built-in ones.
	Ecosystems *tooling.Set
}

// A Fetcher is a Checkout's FS that can also get the files of another repository on GitHub.
type Fetcher interface {
	// Fetch returns the repository "owner/name" at a branch, tag or commit. Its error
	// is errors.ErrUnsupported if there is no server to ask.
	Fetch(slug, ref string) (files fs.FS, commit string, err error)
}

// Read calls a reader, and fills in the fields that readers may leave empty.
func Read(reader Reader, checkout Checkout) (jobs []Job, notes []string) {
	jobs, notes = reader.Read(checkout)
	for _, job := range jobs {
		for i := range job.Cells {
			job.Cells[i].complete(job)
		}
		if job.Sample != nil {
			job.Sample.complete(job)
		}
	}
	return jobs, notes
}

func (c *Cell) complete(job Job) {
	c.Job, c.Source = path.Base(job.File)+": "+job.Name, cmp.Or(c.Source, job.Source, job.File)
	if c.Name = c.Job; len(c.Matrix) > 0 {
		c.Name += " (" + c.Combination() + ")"
	}
	for i := range c.Steps {
		step := &c.Steps[i]
		step.Source, step.Cwd = cmp.Or(step.Source, c.Source), path.Clean(step.Cwd)
		if step.Scope == nil && step.Run != "" {
			step.Scope = map[string]string{}
			maps.Copy(step.Scope, c.Env)
			maps.Copy(step.Scope, step.Env)
		}
	}
}

// Cells returns the cells of all the jobs.
func Cells(jobs []Job) (cells []Cell) {
	for _, job := range jobs {
		cells = append(cells, job.Cells...)
	}
	return cells
}

// Combination returns the cell's matrix as "key=value, ...".
func (c Cell) Combination() string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(c.Matrix)) {
		pairs = append(pairs, key+"="+strings.Join(strings.Fields(c.Matrix[key]), " "))
	}
	return strings.Join(pairs, ", ")
}
