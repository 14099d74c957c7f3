package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/shell"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
)

// Acceptance names what a run is scored against. The zero value is nothing.
type Acceptance struct {
	ci.InputFiles
	// Command is one Maven or Gradle command that stands for a task. It needs a Target, which gives the commit.
	Command string
}

const commandFlag = "--acceptance-command"

// read reads the files, and lets the task, or else the target, select the commit.
func (a Acceptance) read(request *Request) (*ci.Inputs, error) {
	switch {
	case a.Command != "" && a.Task != "":
		return nil, errors.New(commandFlag + " stands for a task: give it or --acceptance-task-file, not both")
	case a.Command != "" && a.Target == "":
		return nil, errors.New(commandFlag + " needs --ci-target-file")
	case a.Requirements != "" && len(request.Ref) != 40:
		return nil, errors.New("--requirements-file needs --ref with the full commit, --acceptance-task-file and --ci-target-file")
	case a.AllowReviewRequired && a.Requirements == "":
		return nil, errors.New("--allow-review-required needs --requirements-file")
	}
	inputs, err := ci.ReadInputs(a.InputFiles)
	if err != nil {
		return nil, err
	}
	if a.Command != "" {
		request.Ref = cmp.Or(request.Ref, inputs.Target.SHA)
		_, err = a.step()
	} else if inputs.Task != nil {
		if request.Ref != "" && request.Ref != inputs.Task.SHA {
			return nil, fmt.Errorf("%s: sha: it is %s, against --ref %s", a.Task, inputs.Task.SHA, request.Ref)
		}
		request.Ref = inputs.Task.SHA
	}
	return inputs, err
}

func (a Acceptance) step() (ci.TaskStep, error) {
	// A variable would make the words differ from one machine to the next.
	words, err := shell.Fields(a.Command, func(string) string { return "" })
	if err != nil || strings.Contains(a.Command, "$") || len(words) == 0 || ci.BuildTool(words[0]) == "" {
		return ci.TaskStep{}, fmt.Errorf("%s: %q is not one plain call of Maven or Gradle; put anything else in a task file", commandFlag, a.Command)
	}
	return ci.TaskStep{ID: "acceptance", Runner: ci.BuildTool(words[0]), Argv: words}, nil
}

// check refuses inputs that are not for these sources. A command becomes a task here, once the commit is known in full.
func (a Acceptance) check(inputs *ci.Inputs, repo ledger.Repository) error {
	if a.Command != "" {
		step, _ := a.step()
		task, err := json.Marshal(ci.Task{Repo: cmp.Or(repo.Slug, inputs.Target.Repo), SHA: repo.Commit, Steps: []ci.TaskStep{step}})
		if err == nil {
			err = inputs.SetTask(repo.Location, task)
		}
		if err != nil {
			return err
		}
	}
	return inputs.Check(repo)
}

// checkCommitted refuses a folder whose uncommitted changes would be passed over, because the inputs chose a commit.
func checkCommitted(ctx context.Context, inputs *ci.Inputs, repo ledger.Repository) error {
	if inputs.Task == nil {
		return nil
	}
	return git.CheckCommitted(ctx, repo)
}

type planFunc = func(fs.FS, ledger.Repository) ([]ledger.Plan, error)

// pinned makes a task, if there is one, the plan.
func pinned(task *ci.Task, read planFunc) planFunc {
	if task == nil {
		return read
	}
	return func(files fs.FS, repo ledger.Repository) ([]ledger.Plan, error) {
		if err := checkWrappers(task, files); err != nil {
			return nil, err
		}
		// The repository only says which toolchains the task leaves open, so it need not have a plan.
		plans, _ := read(files, repo)
		var best ledger.Plan
		if len(plans) > 0 {
			best = plans[0]
		}
		return []ledger.Plan{task.PlanWith(best)}, nil
	}
}

var wrapped = regexp.MustCompile(`(?m)^\s*distributionUrl\s*=.*maven-(\d+(?:\.\d+)+)`)

// checkWrappers refuses a pinned Maven that the step's wrapper would not run, whichever Maven is first on PATH.
func checkWrappers(task *ci.Task, files fs.FS) error {
	for i, step := range task.Steps {
		if step.MavenVersion == "" || !strings.HasSuffix(step.Argv[0], "mvnw") {
			continue
		}
		name := path.Join(step.Cwd, path.Dir(step.Argv[0]), ".mvn/wrapper/maven-wrapper.properties")
		properties, _ := fs.ReadFile(files, name)
		if m := wrapped.FindSubmatch(properties); m == nil || string(m[1]) != step.MavenVersion {
			return fmt.Errorf("the task's steps[%d].maven_version is %s, and %s does not name that version", i, step.MavenVersion, name)
		}
	}
	return nil
}

// plannerFor returns the planner of a run that is resumed.
func (c Config) plannerFor(e *ci.Evidence) (planFunc, error) {
	if e.Start.Task.IsZero() {
		return c.Plan, nil
	}
	data, err := e.Blobs.Read(e.Start.Task)
	if err != nil {
		return nil, err
	}
	task, err := ci.ParseTask("the record's task", data)
	return pinned(task, c.Plan), err
}
