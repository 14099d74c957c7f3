package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/recorder"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// An Observation says which other agent works on a task.
type Observation struct {
	recorder.Agent
	// Name is what the record calls the agent; the default is its program.
	Name string
	// Toolchains are provided besides the task's, for the agent's own needs.
	Toolchains []ledger.Toolchain
	// Interventions is how often a person steps in, where that is known.
	Interventions *int
}

// Observe lets another agent work on the request's task in a fresh workspace, and records the
// builds that it launches. SAG runs no step for it. An empty Location is the task's repository on GitHub.
func Observe(ctx context.Context, config Config, request Request, agent Observation) (resultcard.Card, error) {
	if len(agent.Command) == 0 {
		return resultcard.Card{}, errors.New("the agent has no command")
	}
	if agent.Provider != nil {
		if err := agent.Provider.Check(); err != nil {
			return resultcard.Card{}, err
		}
	}
	s, err := config.openTask(ctx, request, func(run *phases.Config) {
		run.Start.Mode, run.Start.Actor = ledger.ModeObserve, cmp.Or(agent.Name, path.Base(agent.Command[0]))
		read := run.Planner
		run.Planner = func(files fs.FS, repo ledger.Repository) ([]ledger.Plan, error) {
			plans, err := read(files, repo)
			for i := range plans {
				plans[i].Toolchains = slices.Concat(agent.Toolchains, plans[i].Toolchains)
			}
			return plans, err
		}
	})
	if err != nil {
		return resultcard.Card{}, err
	}
	return s.Finish(ctx, cmp.Or(s.intervened(agent.Interventions), s.observe(ctx, agent.Agent)))
}

func (s *Session) observe(ctx context.Context, agent recorder.Agent) error {
	if _, err := s.Prepare(ctx); err != nil {
		return err
	}
	// An agent without its toolchains would be judged for a fault that is not its own.
	if a := ci.Assess(s.Evidence()); len(a.Lacks) > 0 {
		return fmt.Errorf("could not provide %s: %s", a.Lacks[0], a.Lacks[0].Problem)
	} else if len(a.Steps) == 0 {
		return nil
	}
	env, err := phases.Environment(ctx, s.ws, s.Evidence(), s.Ecosystems())
	if err != nil {
		return err
	}
	limit := cmp.Or(s.config.Budgets.WallClock, 2*time.Hour)
	ctx, cancel := context.WithTimeoutCause(ctx, limit, &phases.Stop{End: ledger.EndBudget, Reason: fmt.Sprintf("the budget of %s of wall time is spent", limit)})
	defer cancel()
	if err = recorder.Observe(ctx, s.Run, env, agent); errors.Is(err, recorder.ErrTokensSpent) {
		return &phases.Stop{End: ledger.EndBudget, Reason: err.Error()}
	}
	if receipts := s.Evidence().Pass.Receipts; err == nil && receipts[len(receipts)-1].Exit != 0 {
		return &phases.Stop{
			End: ledger.EndBlocked, Reason: fmt.Sprintf("the agent exited %d", receipts[len(receipts)-1].Exit),
			Next: "See its output with --verbose. A program on the host must be copied in with --file.",
		}
	}
	return err
}

// Record runs the steps of the request's task, with no repair, as an independent replay. If Location
// names a workspace, that is as an agent left it; any other Location gets a fresh one. interventions
// is how often a person stepped into the agent's work, or nil where that is not known.
func Record(ctx context.Context, config Config, request Request, interventions *int) (resultcard.Card, error) {
	var s *Session
	driver, info, err := config.findWorkspace(ctx, request.Location)
	if errors.Is(err, sandbox.ErrNotFound) {
		s, err = config.openTask(ctx, request, func(run *phases.Config) { run.Start.Mode, run.Start.Actor = ledger.ModeRecord, "recorder" })
	} else if err == nil {
		s, err = config.takeOver(ctx, request, driver, info)
	}
	if err != nil {
		return resultcard.Card{}, err
	}
	if err = s.intervened(interventions); err == nil {
		_, _, err = s.RunPlan(ctx)
	}
	return s.Finish(ctx, err)
}

func (s *Session) intervened(count *int) error {
	if count == nil {
		return nil
	}
	return s.Record(&ledger.Intervention{Count: *count})
}

func readTask(request *Request) (*ci.Inputs, error) {
	if request.Acceptance.Task == "" {
		return nil, errors.New("recording needs a task")
	}
	inputs, err := ci.ReadInputs(request.Acceptance.InputFiles)
	if err == nil {
		request.Ref = inputs.Task.SHA
	}
	return inputs, err
}

// openTask opens a run of a task in a fresh workspace with a cache of its own, and with no Actor of SAG's.
func (c Config) openTask(ctx context.Context, request Request, adjust func(*phases.Config)) (*Session, error) {
	inputs, err := readTask(&request)
	if err != nil {
		return nil, err
	}
	request.Location, request.ColdCache = cmp.Or(request.Location, "https://github.com/"+inputs.Task.Repo), true
	return c.withoutModel().open(ctx, request, inputs, adjust)
}

func (c Config) withoutModel() Config {
	c.Actor, c.Actors, c.Models = "planner", nil, Models{}
	return c
}

// takeOver opens a replay in the workspace that an earlier run made.
func (c Config) takeOver(ctx context.Context, request Request, driver sandbox.Driver, info sandbox.Info) (*Session, error) {
	inputs, err := readTask(&request)
	if err != nil {
		return nil, err
	}
	earlier, err := ci.Load(info.Labels[LabelRecord])
	switch {
	case err != nil:
		return nil, fmt.Errorf("the record of the run that made %s: %w", info.Name, err)
	case c.busy(info):
		return nil, fmt.Errorf("a run is still working in %s: wait until it has left", info.Name)
	}
	earlier = earlier.InWorkspace(info.Name)
	if err := inputs.Check(earlier.Start.Repository); err != nil {
		return nil, err
	}
	source, err := c.Fetch(ctx, earlier.Start.Repository.Location, request.Ref)
	if err != nil {
		return nil, err
	}
	s := &Session{config: c.withoutModel(), request: request, source: source}
	return s.openWith(ctx, opening{
		workspace: func(ctx context.Context) error {
			ws, err := driver.Open(ctx, info.Name)
			if err != nil {
				return err
			}
			return s.enter(driver, ws)
		},
		adjust: func(run *phases.Config) error {
			run.Planner = pinned(inputs.Task, c.Plan)
			run.Start.Mode, run.Start.Actor, run.Start.Parent = ledger.ModeRecord, earlier.Start.Actor, earlier.Start.RunID
			for _, repair := range earlier.Kept() {
				// What a free-form repair did is in the workspace already.
				if !repair.FreeForm() && repair.Service == nil {
					run.Repairs = append(run.Repairs, repair.Repair)
				}
			}
			return inputs.Freeze(run.Record.Blobs(), &run.Start)
		},
		begin: func(ctx context.Context, config phases.Config) (*phases.Run, error) {
			run, err := phases.Open(ctx, config)
			if err != nil {
				return nil, err
			}
			return run, recorder.Inherit(ctx, run, earlier)
		},
	})
}
