package setup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/resultcard"
)

const maxTask = 8 << 10

// FollowUp lets the model carry out a task in a workspace that a finished run left, and writes a
// record of its own. The task is done if the model says so and its last command passed. That proves
// less than a frozen plan does, so the card's verdict is never success.
func FollowUp(ctx context.Context, config Config, workspace, task string) (card resultcard.Card, done bool, err error) {
	s, err := openFollowUp(ctx, config, workspace, task)
	if err != nil {
		return card, false, err
	}
	card, err = s.Drive(ctx)
	end := s.Evidence().End
	return card, end != nil && end.End == ledger.EndCompleted, err
}

func openFollowUp(ctx context.Context, config Config, workspace, task string) (*Session, error) {
	switch task = strings.TrimSpace(task); {
	case task == "" || len(task) > maxTask:
		return nil, fmt.Errorf("the task must have from 1 to %d bytes of text", maxTask)
	case config.Models.Name == "" && config.Models.Model == nil && len(config.Actors) == 0:
		return nil, errors.New("a task in words needs a model: set SAG_ACTION_MODEL")
	}
	config.Actor = "model"
	s := &Session{config: config}
	var parent *ci.Evidence
	return s.openWith(ctx, opening{
		workspace: func(ctx context.Context) error {
			place, err := s.config.Reopen(ctx, workspace)
			if err != nil {
				return err
			}
			switch parent = place.Evidence; {
			case parent == nil:
				err = fmt.Errorf("the record of the run that made %s is gone: set the repository up again", workspace)
			case parent.Seal == "":
				// Its steps would go on among changes that its record knows nothing of.
				err = fmt.Errorf("the run that made %s has not finished: wait for it, or carry on with `sag resume %[1]s`", workspace)
			default:
				return s.enter(place.driver, place.Workspace)
			}
			return errors.Join(err, place.Close())
		},
		adjust: func(run *phases.Config) (err error) {
			run.Start.Goal, run.Gates = task, []phases.Gate{shown{}}
			run.Parent, err = config.lastFollowUp(parent)
			return err
		},
	})
}

// lastFollowUp returns the end of the chain of tasks that followed a run, which knows all that they provided.
func (c Config) lastFollowUp(e *ci.Evidence) (*ci.Evidence, error) {
	next := map[string]string{}
	for record := range c.records() {
		if record.Mode == ledger.ModeFollowUp && next[record.Parent] == "" {
			next[record.Parent] = record.dir
		}
	}
	for dir := next[e.Start.RunID]; dir != ""; dir = next[e.Start.RunID] {
		delete(next, e.Start.RunID)
		later, err := ci.Load(dir)
		if err != nil || later.Pass.Checkout == nil {
			return e, err
		}
		e = later
	}
	return e, nil
}

// shown is the gate of a follow-up: words alone do not finish a task.
type shown struct{}

func (shown) Phase() ledger.Phase { return ledger.PhaseBuild }

func (shown) Missing(e *ci.Evidence) []string {
	if n := len(e.Pass.Receipts); n == 0 || !e.Pass.Receipts[n-1].Passed() {
		return []string{"The last command must pass, and show that the task is done."}
	}
	return nil
}
