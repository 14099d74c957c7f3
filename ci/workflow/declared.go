package workflow

import (
	"cmp"
	"io/fs"
	"regexp"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

// Declared is what a workflow says of the scripts of its jobs, and the logs of a finished run do not.
type Declared struct{ cells []declaredCell }

type declaredCell struct {
	// title is the pattern of the name that GitHub's API gives the job.
	title   string
	matrix  map[string]string
	scripts []Script
}

// A Script is a step that runs a script.
type Script struct {
	// Cwd is relative to the checkout. It is empty if only the run knew it, or it is outside.
	Cwd string
	// Optional is set by continue-on-error.
	Optional bool

	pattern string
}

// ReadDeclared reads one workflow, with the local workflows and actions that it calls. It takes every
// condition to hold, and leaves out the jobs that cannot be read.
func ReadDeclared(fsys fs.FS, repo ledger.Repository, name string) (*Declared, error) {
	r := newReader(pipeline.Checkout{FS: fsys, Repository: repo, Workspace: "/workspace"})
	r.declared = &Declared{}
	f := r.load(r.local(), name, false)
	if f.err != nil {
		return nil, f.err
	}
	all := &run{reader: r, file: f, github: r.github(f, "push", "refs/heads/main"), chain: []string{name}}
	for _, job := range f.jobs() {
		all.job(job)
	}
	return r.declared, nil
}

// Scripts returns the scripts of the job that GitHub's API calls name, such as "test (3.12)" or
// "caller / callee". Of a matrix it takes the cell of whose values the name shows the most.
func (d *Declared) Scripts(name string) (scripts []Script, found bool) {
	best, fits := -1, map[string]bool{}
	for _, cell := range d.cells {
		if _, tried := fits[cell.title]; !tried {
			fits[cell.title] = matches(cell.title, name)
		}
		shown := 0
		for _, value := range cell.matrix {
			if strings.Contains(name, value) {
				shown += len(value)
			}
		}
		if fits[cell.title] && shown > best {
			best, scripts = shown, cell.scripts
		}
	}
	return scripts, best >= 0
}

// Matches reports whether a log's text is this script, with any values in the place of its expressions.
func (s Script) Matches(text string) bool { return matches(s.pattern, text) }

func (w *stepper) declare(text string, step Step, cwdKnown bool) {
	if w.declared == nil {
		return
	}
	script := Script{Optional: step.Optional, pattern: pattern(text)}
	if cwdKnown && fs.ValidPath(step.Cwd) {
		script.Cwd = step.Cwd
	}
	w.scripts = append(w.scripts, script)
}

// titleOf allows for a matrix's values after the name. GitHub cuts them off at 100 characters.
func (r *run) titleOf(job *actionlint.Job) string {
	return r.title + pattern(cmp.Or(value(job.Name), job.ID.Value)) + `(?:\(.*(?:\)|\.\.\.))?`
}

var expression = lazy.Compile(`\$\{\{.*?\}\}`)

// pattern returns a regular expression for text without its blank space, and with any value for each expression.
func pattern(text string) string {
	parts := expression().Split(strings.ToValidUTF8(squeeze(text), ""), -1)
	for i := range parts {
		parts[i] = regexp.QuoteMeta(parts[i])
	}
	return strings.Join(parts, ".*")
}

func matches(pattern, text string) bool {
	ok, _ := regexp.MatchString("^"+pattern+"$", squeeze(text)) // one that is too large matches nothing
	return ok
}

func squeeze(text string) string { return strings.Join(strings.Fields(text), "") }
