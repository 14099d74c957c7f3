// Package campaign runs many projects, with several arms and repeats, and sums the records up.
//
// A slot is one project, one arm and one repeat. It is finished once its folder holds a sealed
// record, and that is all the state there is: a campaign that was killed goes on where it was.
package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/aggregate"
	"github.com/sag/sag/phases/setup"
)

// Config says where and how a campaign runs. Only Out is required.
type Config struct {
	// Setup is what every run starts from. Its LogDir is not used.
	Setup setup.Config
	// Out is the folder of the records and summaries.
	Out string
	// Parallel is how many runs go on at once (1).
	Parallel int
	// AllowReviewRequired admits requirements that are a draft.
	AllowReviewRequired bool
	// RetryPause is the wait after a first outage, and doubles (5 seconds).
	RetryPause time.Duration
	// Progress, if set, is called for one event at a time.
	Progress func(Progress)
}

// Progress says that a slot has started or ended.
type Progress struct {
	Planned, Ended, Running int
	// Score is that of the slot which has ended. It is nil when one has started.
	Score *ci.Score
	// Earlier is set if the slot was finished before this call of Run.
	Earlier bool
}

type campaign struct {
	Config
	manifest *Manifest
	arms     []Arm
	runners  []runner
	// id starts the name of each of its workspaces.
	id string

	mu       sync.Mutex
	progress Progress
}

// Run runs every slot that is not finished, and writes the summaries into config.Out. Whatever
// would stop all runs of an arm or a project is refused before any starts; after that, a run's
// failure is only its own. When ctx ends, Run returns its error with the summary so far.
func Run(ctx context.Context, manifest *Manifest, config Config) (summary aggregate.Summary, err error) {
	if config.Out == "" {
		return summary, errors.New("a campaign needs a folder to write to")
	}
	c := &campaign{Config: config}
	if c.Out, err = filepath.Abs(c.Out); err != nil {
		return summary, err
	}
	if c.manifest, err = manifest.named(); err != nil {
		return summary, err
	}
	inputs, err := c.prepare(ctx)
	if err != nil {
		return summary, err
	}
	unlock, err := lockFolder(c.Out)
	if err != nil {
		return summary, err
	}
	defer unlock()
	if c.id, err = inputs.admit(c.Out); err != nil {
		return summary, err
	}
	if err := c.removeWorkspaces(ctx); err != nil {
		return summary, err
	}

	slots := c.slots()
	c.progress.Planned = len(slots)
	var group errgroup.Group
	group.SetLimit(max(c.Parallel, 1))
	for _, s := range slots {
		group.Go(func() error { c.fill(ctx, s); return nil })
	}
	_ = group.Wait() // Each slot keeps its own error.
	summary, err = c.summarise(slots)
	return summary, errors.Join(err, c.removeWorkspaces(context.WithoutCancel(ctx)), ctx.Err())
}

// prepare checks all that can be checked without a run, and returns what the runs depend on.
func (c *campaign) prepare(ctx context.Context) (*inputs, error) {
	m := c.manifest
	files, err := m.hashFiles()
	if err != nil {
		return nil, err
	}
	if err := m.checkFrozen(files); err != nil {
		return nil, err
	}
	limits := m.Limits
	if m.Frozen == nil {
		limits = limits.or(limitsOf(c.Setup))
	}
	limits.applyTo(&c.Setup)
	if c.arms = m.Arms; len(c.arms) == 0 {
		c.arms = []Arm{armOf(c.Setup)}
		if n := len(c.Setup.Actors); n > 0 {
			c.arms = []Arm{{Name: c.Setup.Actors[n-1].Name()}}
		}
	}
	observer := slices.IndexFunc(c.arms, func(a Arm) bool { return a.Actor == "agent" })
	for i, p := range m.Projects {
		read, err := ci.ReadInputs(m.inputFiles(p, c.AllowReviewRequired))
		switch {
		case err != nil:
			return nil, err
		case read.Task == nil && observer >= 0:
			return nil, fmt.Errorf("%s has no task, which the agent of the arm %s needs", p.Name, c.arms[observer].Name)
		case read.Task != nil && p.Ref != "" && p.Ref != read.Task.SHA:
			return nil, fmt.Errorf("%s: its ref is %s, and its task is for %s", p.Name, p.Ref, read.Task.SHA)
		case read.Task != nil:
			m.Projects[i].Ref = read.Task.SHA
		case read.Target != nil:
			m.Projects[i].Ref = cmp.Or(p.Ref, read.Target.SHA)
		}
	}
	// The driver may have slow set-up to tell of. The turns of many runs would only be noise.
	if c.Setup.Driver, err = c.Setup.NewDriver(ctx); err != nil {
		return nil, err
	}
	c.Setup.Console, c.Setup.Verbose = nil, false
	for _, arm := range c.arms {
		run, err := m.runner(arm, c.Setup)
		if err != nil {
			return nil, fmt.Errorf("the arm %s: %w", arm.Name, err)
		}
		c.runners = append(c.runners, run)
	}
	return c.inputs(limits, files), nil
}

// removeWorkspaces removes what a killed or failed run of this campaign has left.
func (c *campaign) removeWorkspaces(ctx context.Context) error {
	infos, err := c.Setup.Driver.List(ctx)
	for _, info := range infos {
		if strings.HasPrefix(info.Name, c.id) {
			err = errors.Join(err, c.removeWorkspace(ctx, info.Name))
		}
	}
	return err
}

func (c *campaign) report(running, ended int, score *ci.Score, earlier bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := &c.progress
	p.Running, p.Ended, p.Score, p.Earlier = p.Running+running, p.Ended+ended, score, earlier
	if c.Progress != nil {
		c.Progress(*p)
	}
}

// lockFolder makes a folder, and keeps other campaigns out of it.
func lockFolder(dir string) (unlock func(), err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, ".campaign.lock"))
	if got, err := lock.TryLock(); !got {
		return nil, cmp.Or(err, fmt.Errorf("another campaign is working in %s", dir))
	}
	return func() { lock.Close() }, nil
}
