package grading

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox"
)

// A snapshot is what the set-up of an environment has left.
type snapshot struct {
	sync.Mutex
	// record is that of the set-up. Without one, problem says why it failed, or it has not been tried.
	record  string
	problem error
}

// errSetup is wrapped where an environment is of no use, and another one may be.
var errSetup = errors.New("it cannot be set up")

func (g *grader) snapshotOf(key string) *snapshot {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.snapshots[key] == nil {
		g.snapshots[key] = new(snapshot)
	}
	return g.snapshots[key]
}

// snapshot returns the record of an environment's set-up, and sets it up unless that is done. Lost is a record whose workspace is gone.
func (g *grader) snapshot(ctx context.Context, s *subject, e *environment, lost string) (string, error) {
	kept := g.snapshotOf(e.key)
	kept.Lock()
	defer kept.Unlock()
	if kept.problem == nil && (kept.record == "" || kept.record == lost) {
		kept.problem = retry(ctx, func() error {
			return g.inSlot(ctx, fmt.Sprintf("Setting up %s at %.12s", s.title(), e.commit), func(func()) (err error) {
				kept.record, err = g.setUp(ctx, s, e)
				return err
			})
		})
	}
	return kept.record, kept.problem
}

func (g *grader) setUp(ctx context.Context, s *subject, e *environment) (record string, err error) {
	source, err := g.fetch(ctx, e.location, e.commit)
	if err != nil {
		return "", err
	}
	defer source.Close()
	if err := source.Edit(e.edits); err != nil {
		return "", fmt.Errorf("%w: %w", errSetup, err)
	}
	config := g.Setup
	config.LogDir = filepath.Join(g.Out, "snapshots", e.key)
	request := setup.Request{Name: "sag-" + folderName(s.title()) + "-" + digest(config.LogDir)[:8]}
	session, err := setup.OpenOn(ctx, config, request, source, func(run *phases.Config) error {
		run.Planner = config.Plan
		return nil
	})
	if err != nil {
		return "", err
	}
	card, err := session.Drive(ctx)
	if err != nil {
		return "", err
	}
	return card.Record, usable(card.Record)
}

// usable returns why patches cannot be tested on what a run has left. Red tests are no reason.
func usable(record string) error {
	e, err := ci.Load(record)
	if err != nil {
		return err
	}
	if e.Seal == "" {
		return cutOff(e)
	}
	a := ci.Assess(e)
	if !slices.ContainsFunc(a.Steps, func(step ci.StepResult) bool { return step.Role == ledger.RoleTest && step.Receipt != nil }) {
		return fmt.Errorf("%w: %s (see %s)", errSetup, cmp.Or(strings.TrimSuffix(e.End.Reason, "."), "it has no tests"), record)
	}
	return nil
}

// takeStock notes the snapshots whose records are in the folder, and removes every other workspace that has its record there.
func (g *grader) takeStock(ctx context.Context) error {
	infos, err := g.Setup.Driver.List(ctx)
	for _, info := range infos {
		record := info.Labels[setup.LabelRecord]
		inside, ours := strings.CutPrefix(record, g.Out+string(filepath.Separator))
		switch parts := strings.Split(filepath.ToSlash(inside), "/"); {
		case !ours || parts[0] != "snapshots" && parts[0] != "runs":
		case parts[0] == "snapshots" && len(parts) == 3 && usable(record) == nil:
			g.snapshotOf(parts[1]).record = record
		default:
			err = errors.Join(err, g.removeWorkspace(ctx, info.Name))
		}
	}
	return err
}

func (g *grader) removeSnapshots(ctx context.Context, subjects map[*Instance]*subject) error {
	folders := map[string]bool{}
	for _, s := range subjects {
		for _, e := range s.environments {
			folders[filepath.Join(g.Out, "snapshots", e.key)] = true
		}
	}
	infos, err := g.Setup.Driver.List(ctx)
	for _, info := range infos {
		if folders[filepath.Dir(info.Labels[setup.LabelRecord])] {
			err = errors.Join(err, g.removeWorkspace(ctx, info.Name))
		}
	}
	return err
}

func (g *grader) removeWorkspace(ctx context.Context, name string) error {
	if err := g.Setup.RemoveWorkspace(ctx, name); !errors.Is(err, sandbox.ErrNotFound) {
		return err
	}
	return nil
}
