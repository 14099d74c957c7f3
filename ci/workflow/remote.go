package workflow

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/lists"
)

// An origin is the repository that a file lies in. That of the checkout has only fsys.
type origin struct {
	fsys              fs.FS
	slug, ref, commit string
}

// name returns a file's name as a workflow would write it.
func (o origin) name(file string) string {
	if o.slug == "" {
		return file
	}
	return o.slug + "/" + file + "@" + o.ref
}

func (r *reader) local() origin { return origin{fsys: r.fsys} }

// fetch returns the repository that "owner/name/path@ref" names, and the path. Jobs that do not run fetch nothing.
func (r *reader) fetch(uses string) (from origin, file string, err error) {
	place, ref, _ := strings.Cut(uses, "@")
	parts := strings.SplitN(place+"/", "/", 3)
	fetcher, ok := r.fsys.(pipeline.Fetcher)
	if !ok || r.sampling || r.declared != nil || len(parts) < 3 || strings.Contains(place, ":") {
		return from, "", errors.ErrUnsupported
	}
	from.slug, from.ref = parts[0]+"/"+parts[1], ref
	from.fsys, from.commit, err = fetcher.Fetch(from.slug, ref)
	return from, path.Clean(parts[2]), err
}

// disclose says in a cell at which commit another repository was read, or why it was not.
func (o origin) disclose(cell *Cell, uses string, err error) {
	switch {
	case errors.Is(err, errors.ErrUnsupported):
	case err != nil:
		cell.Departures = lists.AppendNew(cell.Departures, fmt.Sprintf("%s could not be fetched: %s.", uses, strings.TrimSuffix(err.Error(), ".")))
	case o.slug != "":
		cell.Departures = lists.AppendNew(cell.Departures, fmt.Sprintf("%s@%s was read at its commit %s.", o.slug, o.ref, o.commit))
	}
}

// actionIn returns the file of the action in a folder, or "".
func (o origin) actionIn(folder string) string {
	return pipeline.System{Paths: []string{path.Join(folder, "action.yml"), path.Join(folder, "action.yaml")}}.Find(o.fsys)
}

// remoteComposite returns another repository's composite action, if it needs no files of its own.
func (w *stepper) remoteComposite(chain []string, uses string) *file {
	from, folder, err := w.fetch(uses)
	if err != nil {
		from.disclose(w.cell, uses, err)
		return nil
	}
	name := from.actionIn(folder)
	if f := w.load(from, name, true); !f.isComposite() || strings.Contains(strings.ToLower(strings.Join(f.lines, "")), "action_path") {
		return nil
	}
	from.disclose(w.cell, uses, nil)
	return w.enter(chain, from, name, true)
}

func (f *file) isComposite() bool {
	return f != nil && f.err == nil && f.action.Runs.Using == "composite" && f.Jobs["runs"] != nil
}
