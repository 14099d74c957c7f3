package harvest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/sag/sag/ci/workflow"
	"github.com/sag/sag/ledger"
)

// addDeclared gives the steps of a run's logs what only its workflow says of them.
func (a actions) addDeclared(ctx context.Context, run workflowRun, jobs []*job) error {
	name, _, _ := strings.Cut(run.Path, "@")
	if path.Dir(name) != workflow.Folder {
		return nil
	}
	files := &remoteFiles{files: fstest.MapFS{}, fetch: func(name string) (string, error) { return a.file(ctx, run.Commit, name) }}
	declared, err := workflow.ReadDeclared(files, ledger.Repository{Name: path.Base(a.repo), Slug: a.repo, Commit: run.Commit}, name)
	for _, j := range jobs {
		if err != nil {
			j.note("%s cannot be read, so working directories and continue-on-error are unknown: %v.", name, err)
		} else if j.log != nil {
			j.matchScripts(declared, name)
		}
	}
	return files.err
}

// matchScripts matches the log's scripts with those that the workflow declares for the job, in order.
func (j *job) matchScripts(declared *workflow.Declared, file string) {
	scripts, found := declared.Scripts(j.name)
	if !found {
		j.note("Its steps were not found through %s, so working directories and continue-on-error are unknown.", file)
	}
	for _, step := range j.log.steps {
		i := slices.IndexFunc(scripts, func(s workflow.Script) bool { return s.Matches(step.script) })
		if i < 0 || step.script == "" {
			continue
		}
		if scripts[i].Cwd == "" {
			j.note("The working directory of %.60q is not known.", step.script)
		}
		step.cwd, step.tolerated, scripts = scripts[i].Cwd, scripts[i].Optional, scripts[i+1:]
	}
}

// maxRemoteFiles is how many workflows and actions are asked for in one run.
const maxRemoteFiles = 100

// remoteFiles has the YAML files of a commit, each fetched when it is first opened.
type remoteFiles struct {
	fetch func(name string) (string, error)
	asked []string
	files fstest.MapFS
	// err is the first failure other than a missing file.
	err error
}

func (r *remoteFiles) Open(name string) (fs.File, error) {
	ext := path.Ext(name)
	if (ext == ".yml" || ext == ".yaml") && fs.ValidPath(name) && r.err == nil && len(r.asked) < maxRemoteFiles && !slices.Contains(r.asked, name) {
		r.asked = append(r.asked, name)
		if content, err := r.fetch(name); err == nil {
			r.files[name] = &fstest.MapFile{Data: []byte(content)}
		} else if !errors.Is(err, errGone) {
			r.err = fmt.Errorf("%s: %w", name, err)
		}
	}
	return r.files.Open(name)
}
