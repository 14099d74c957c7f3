package envsetup

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/recipe"
)

// A Validation is what a clean sandbox showed of the environment file of one commit.
type Validation struct {
	Commit string `json:"commit"`
	// File is nil if it is missing or cannot be read.
	File   *recipe.Environment `json:"file,omitempty"`
	Checks []Check             `json:"checks,omitempty"`
	// Problems has a line for each fault of the file, and for each failure that no requested secret explains.
	Problems []string `json:"problems,omitempty"`
	// Notes has a sentence for each thing that it does not confirm.
	Notes []string `json:"notes,omitempty"`
	// Record is empty if nothing ran. Workspace is set if it was kept.
	Record    string `json:"record,omitempty"`
	Workspace string `json:"workspace,omitempty"`
}

// A Check is one command, service or terminal of a validation.
type Check struct {
	ID      string `json:"id"`
	Command string `json:"command"`
	// Result says in a few words how it ended. Problem is empty if it passed.
	Result  string `json:"result"`
	Problem string `json:"problem,omitempty"`
	// BlockedBy names the secrets that explain its Problem.
	BlockedBy []string `json:"blocked_by,omitempty"`

	output ledger.Blob
}

// Passed reports whether the file is right and everything worked.
func (v *Validation) Passed() bool {
	return len(v.Problems) == 0 && !slices.ContainsFunc(v.Checks, func(c Check) bool { return c.Problem != "" })
}

// next says what to do about a validation that failed.
func (v *Validation) next() string {
	if v.Record == "" {
		return "Correct " + recipe.EnvironmentFile + "; `sag env check` tests it."
	}
	return "Read the output with `sag inspect " + v.Record + "`, and add what a clean sandbox lacks to " + recipe.EnvironmentFile + "."
}

func (v *Validation) refutes(command Command) bool {
	return v != nil && slices.ContainsFunc(v.Checks, func(c Check) bool {
		return c.Problem != "" && c.Result != notRun && (c.ID == goalStep+command.ID || c.ID == "terminal "+command.ID)
	})
}

// A trial says what to validate.
type trial struct {
	stage   Stage
	source  *git.Source
	draft   *draft
	secrets map[string]string
	keep    bool
}

// goalStep starts the ID of a step that is a command of the goal.
const goalStep = "goal-"

const notRun = "not run"

func (j *job) validate(ctx context.Context, t trial) (v *Validation, err error) {
	v = &Validation{Commit: t.source.Repository().Commit}
	plan, targets := j.plan(t, v)
	if len(v.Problems) == 0 {
		_, err = j.run(ctx, stage{name: t.stage, source: t.source, actors: []phases.Actor{validator{}}, cold: true, keep: t.keep, adjust: func(run *phases.Config) error {
			run.Planner = func(fs.FS, ledger.Repository) ([]ledger.Plan, error) { return []ledger.Plan{plan}, nil }
			if v.Record = run.Record.Dir(); t.keep {
				v.Workspace = run.Workspace.Info().Name
			}
			if len(t.secrets) > 0 {
				giveSecrets(run, t.secrets)
			}
			return nil
		}, drive: func(ctx context.Context, run *phases.Run) error {
			cause := phases.Drive(ctx, run, validator{})
			if cause != nil && phases.Ending(cause).End.Resumable() {
				return cause
			}
			return cmp.Or(j.examine(ctx, run, v, targets), cause)
		}})
	}
	switch {
	case err != nil:
		return nil, err
	case v.Passed():
		j.config.tell(t.stage, "", "%.12s passed", v.Commit)
	case len(v.Problems) == 0:
		j.config.tell(t.stage, "", "%.12s passed, but for what secrets block", v.Commit)
	}
	for _, problem := range v.Problems {
		j.config.tell(t.stage, "", "%.12s failed: %s", v.Commit, problem)
	}
	return v, nil
}

// plan checks the file, and returns what is to run: install, start, verify and the goal's commands.
// The map has the commands of the goal that each step or terminal stands for.
func (j *job) plan(t trial, v *Validation) (plan ledger.Plan, targets map[string][]Command) {
	fault := func(format string, args ...any) {
		v.Problems = append(v.Problems, recipe.EnvironmentFile+": "+fmt.Sprintf(format, args...))
	}
	file, err := recipe.ReadEnvironment(t.source.FS())
	if err != nil {
		v.Problems = []string{err.Error()}
		return plan, nil
	} else if file == nil {
		fault("there is no such file")
		return plan, nil
	}
	v.File = file
	if err := file.Check(j.config.Setup.Rules()); err != nil {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fault("%s", line)
		}
	}
	if plan = file.Plan(j.config.Setup.Rules()); !slices.ContainsFunc(plan.Steps, isTest) {
		fault("verify: it must be set to the unit tests")
	}
	if j.Environment != "" && t.stage == StageValidation && file.Extends != j.Environment {
		fault("extends: the job asks for %s", j.Environment)
	}
	for _, m := range t.draft.mocks {
		if !slices.ContainsFunc(file.Mocks, m.listedAs) {
			fault("mocks: the reported stand-in for %q is not listed", m.What)
		}
	}
	for _, request := range j.result.Secrets {
		if !slices.Contains(file.BuildSecrets, request.Name) {
			fault("build_secrets: the requested %s is not listed", request.Name)
		}
	}
	if len(v.Problems) > 0 {
		return plan, nil
	}
	plans, err := j.config.Setup.Plan(t.source.FS(), t.source.Repository())
	if err != nil {
		fault("%v", err)
		return plan, nil
	}
	plan, targets = plans[0], map[string][]Command{}
	var requests, added []ledger.Step
	for _, c := range cmp.Or(j.result.Goal, &Goal{}).Commands {
		id := goalStep + c.ID
		switch same := slices.IndexFunc(plan.Steps, func(s ledger.Step) bool { return s.Command == strings.TrimSpace(c.Command) }); {
		case !c.Core && !slices.Contains(t.draft.works, c.ID):
			continue
		case c.Kind == kindStart:
			i := slices.IndexFunc(file.Terminals, c.startedBy)
			if i < 0 {
				fault("terminals: none starts the goal's `%s`, or has its port", brief(c.Command))
				continue
			}
			id = "terminal " + file.Terminals[i].Name
		case same >= 0:
			id = plan.Steps[same].ID
		case c.planned && t.draft.faithful && !c.CheckOutput:
			if id = "install"; c.Kind == kindTest {
				id = "verify"
			}
		default:
			// As test steps, they come after the terminals have started.
			step := ledger.Step{ID: id, Role: ledger.RoleTest, Command: c.Command, Cwd: ".", Source: "the goal", Testless: c.Kind != kindTest}
			if c.beyond && c.Kind == kindSmoke {
				requests = append(requests, step)
			} else {
				added = append(added, step)
			}
		}
		targets[id] = append(targets[id], c)
	}
	// The planner's own requests come before the tests, which may drop the app's tables.
	plan.Steps = slices.Insert(plan.Steps, max(slices.IndexFunc(plan.Steps, isTest), 0), requests...)
	// The others follow verify, which must pass on what the file alone installs, as it must once merged.
	plan.Steps = append(plan.Steps, added...)
	return plan, targets
}

func isTest(step ledger.Step) bool { return step.Role == ledger.RoleTest }
