// Package grading validates bugs and grades patches for them, in the formats of SWE-bench.
//
// [Validate] finds the tests that each instance's fix makes pass, and [Grade] says which candidates
// make them pass too. A repository is set up once for each set of dependencies, and every patch is tested
// in a fork of that snapshot. The sealed records of those runs are all the state there is: a call that
// was killed goes on where it was.
package grading

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/setup"
)

// DefaultTimeout is SWE-bench's limit for the tests of one patch.
const DefaultTimeout = 30 * time.Minute

// Config says where and how instances run. The zero value works.
type Config struct {
	// Setup is what every run starts from.
	Setup setup.Config
	// Out is the folder of the records ("grading" in Setup's LogDir). One call at a time may work in it.
	Out string
	// Parallel is how many runs go on at once (1).
	Parallel int
	// Timeout bounds the run of one patch (DefaultTimeout). Setup's budgets bound the set-up.
	Timeout time.Duration
	// Online gives the runs of patches the network that the set-up has.
	Online bool
	// Remove deletes a repository's snapshots once its instances are done. Otherwise later calls with the same Out use them.
	Remove bool
	// Progress, if set, is called for one event at a time.
	Progress func(Progress)
}

// Progress says that something has begun or ended. At most one of Note, Validation and Result is set.
type Progress struct {
	// Planned and Ended count the instances of Validate, or the predictions of Grade. Running counts sandboxes.
	Planned, Ended, Running int
	// Note says what has begun that may take long.
	Note       string
	Validation *Validation
	Result     *Result
}

type grader struct {
	Config
	set *tooling.Set
	// slots has an entry for each run that is going on, and folders a *sync.Mutex for each folder of a record.
	slots   chan struct{}
	folders sync.Map
	lock    *flock.Flock

	mu       sync.Mutex
	progress Progress
	// snapshots has those that are known, by their environments' keys.
	snapshots map[string]*snapshot
}

// open takes the folder, and removes the workspaces that a killed call has left.
func open(ctx context.Context, config Config, planned int) (_ *grader, err error) {
	config.Parallel, config.Timeout = max(config.Parallel, 1), cmp.Or(config.Timeout, DefaultTimeout)
	if config.Out, err = filepath.Abs(cmp.Or(config.Out, filepath.Join(cmp.Or(config.Setup.LogDir, "logs"), "grading"))); err != nil {
		return nil, err
	}
	// The driver may have slow set-up to tell of. The turns of many runs would only be noise.
	if config.Setup.Driver, err = config.Setup.NewDriver(ctx); err != nil {
		return nil, err
	}
	config.Setup.Console, config.Setup.Verbose = nil, false
	g := &grader{
		Config: config, set: ecosystem.NewSet(config.Setup.Ecosystems), slots: make(chan struct{}, config.Parallel),
		lock: flock.New(filepath.Join(config.Out, ".lock")), progress: Progress{Planned: planned}, snapshots: map[string]*snapshot{},
	}
	if err := os.MkdirAll(g.Out, 0o700); err != nil {
		return nil, err
	}
	if got, err := g.lock.TryLock(); !got {
		return nil, cmp.Or(err, fmt.Errorf("another process is validating or grading in %s: wait for it, or use another folder", g.Out))
	}
	if err := g.takeStock(ctx); err != nil {
		return nil, errors.Join(err, g.lock.Close())
	}
	return g, nil
}

// close removes what interrupted runs have left, and returns the error of ctx if it has ended.
func (g *grader) close(ctx context.Context) error {
	return errors.Join(g.takeStock(context.WithoutCancel(ctx)), g.lock.Close(), ctx.Err())
}

// A job is work on one instance.
type job struct {
	instance *Instance
	do       func(*subject)
}

// A repository is the jobs whose instances may share snapshots.
type repository struct {
	jobs     []job
	subjects func() map[*Instance]*subject
}

// runAll does the jobs, one repository after the other, so that few snapshots are needed at a time.
func (g *grader) runAll(ctx context.Context, jobs []job) error {
	var repositories []*repository
	byLocation := map[string]*repository{}
	for _, j := range jobs {
		location := j.instance.location()
		if byLocation[location] == nil {
			r := new(repository)
			r.subjects = sync.OnceValue(func() map[*Instance]*subject { return g.readAll(ctx, r.jobs) })
			byLocation[location], repositories = r, append(repositories, r)
		}
		byLocation[location].jobs = append(byLocation[location].jobs, j)
	}
	var work, removals errgroup.Group
	// While some jobs wait for another's set-up, later ones fill the free slots.
	work.SetLimit(4*g.Parallel - 3)
	for _, r := range repositories {
		var pending sync.WaitGroup
		pending.Add(len(r.jobs))
		for _, j := range r.jobs {
			work.Go(func() error {
				defer pending.Done()
				if ctx.Err() == nil {
					j.do(r.subjects()[j.instance])
				}
				return nil
			})
		}
		removals.Go(func() error {
			if pending.Wait(); !g.Remove || ctx.Err() != nil {
				return nil //nolint:nilerr // an interrupted run keeps its snapshots, to resume
			}
			return g.removeSnapshots(ctx, r.subjects())
		})
	}
	return errors.Join(work.Wait(), removals.Wait())
}

// readAll reads the instances of one repository, and lets those with the same dependencies share an environment.
func (g *grader) readAll(ctx context.Context, jobs []job) map[*Instance]*subject {
	subjects := map[*Instance]*subject{}
	var ordered []*subject
	for _, j := range jobs {
		if subjects[j.instance] == nil {
			subjects[j.instance] = &subject{Instance: *j.instance}
			ordered = append(ordered, subjects[j.instance])
		}
	}
	g.report(0, Progress{Note: fmt.Sprintf("Reading %s of %s", text.Plural(len(ordered), "instance"), ordered[0].title())})
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for _, s := range ordered {
		group.Go(func() error { s.problem = g.read(ctx, s); return nil })
	}
	_ = group.Wait() // Each keeps its own error.
	share(ordered)
	return subjects
}

// inSlot calls do once fewer than Parallel runs are going on. It may free its slot before it returns. A fault in it is that run's alone.
func (g *grader) inSlot(ctx context.Context, note string, do func(free func()) error) (err error) {
	select {
	case g.slots <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	g.report(1, Progress{Note: note})
	free := sync.OnceFunc(func() {
		g.report(-1, Progress{})
		<-g.slots
	})
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a fault in SAG: %v", fault)
		}
		free()
	}()
	return do(free)
}

func (g *grader) report(running int, event Progress) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.progress.Running += running; event.Validation != nil || event.Result != nil {
		g.progress.Ended++
	}
	if g.Progress != nil {
		event.Planned, event.Ended, event.Running = g.progress.Planned, g.progress.Ended, g.progress.Running
		g.Progress(event)
	}
}

// digest returns 16 hex digits that stand for the values.
func digest(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // They are plain data.
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

// folderName returns the start of a name in characters that every file system and driver takes.
func folderName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
			return r
		}
		return '-'
	}, name)
	return cmp.Or(strings.Trim(name[:min(len(name), 60)], "-"), "unnamed")
}
