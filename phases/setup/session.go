package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/tools"
	"github.com/sag/sag/report"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// A Session is a run together with its sources, workspace and record, which Finish lets go of.
type Session struct {
	*phases.Run

	config  Config
	request Request
	actors  []phases.Actor
	source  Source
	driver  sandbox.Driver
	ws      sandbox.Workspace
	record  *ledger.Writer
	stream  *report.Stream
	// created is set if the session made ws, and discard if that is of no use. vacated is set while ws
	// has been closed or removed, so that its name may be another run's.
	created, discard, vacated bool
	// snapshot is set once ws is in the state that Test starts from.
	snapshot bool

	// fork is set if the workspaces are forks of a snapshot, and discardFork closes and removes ws then.
	fork        *phases.Fork
	discardFork func() error
	// ended is TestRequest.Ended.
	ended func()

	// name is that of the first workspace, after which those of further parts are named.
	name string

	workspaceLock, cacheLock lock
	// slots is shared by the sessions of a run's parts, and slot is the one that this session holds.
	slots *cacheSlots
	slot  string

	refusals refusals
	finished sync.Once
	card     resultcard.Card
	fault    error
}

// An opening says how a session begins.
type opening struct {
	// workspace gives the session its driver and its workspace.
	workspace func(context.Context) error
	// adjust has the last word on the run's configuration.
	adjust func(*phases.Config) error
	// begin starts the engine. Nil means phases.Open.
	begin func(context.Context, phases.Config) (*phases.Run, error)
}

// open opens a new run in a new workspace.
func (s *Session) open(ctx context.Context, adjust func(*phases.Config) error) (*Session, error) {
	return s.openWith(ctx, opening{workspace: s.createWorkspace, adjust: adjust})
}

// openWith is the one way into a session. It makes a record, unless the session has one to resume.
// On failure nothing is left that it made, and the sources are closed.
func (s *Session) openWith(ctx context.Context, how opening) (*Session, error) {
	resumed := s.record != nil
	s.slots = new(cacheSlots)
	err := s.start(ctx, how)
	if err == nil {
		return s, nil
	}
	s.request.Remove = s.created
	if err = errors.Join(err, s.release(ctx)); s.record != nil {
		if err = errors.Join(err, s.record.Close()); !resumed {
			err = errors.Join(err, os.RemoveAll(s.record.Dir()))
		}
	}
	return nil, err
}

func (s *Session) start(ctx context.Context, how opening) error {
	if how.begin == nil {
		how.begin = phases.Open
	}
	if err := checkName(s.request.Name); err != nil {
		return err
	}
	run, err := s.wire()
	if err != nil {
		return err
	}
	if s.record == nil {
		if s.record, err = ledger.Create(s.config.logDir()); err != nil {
			return err
		}
		s.config.noteLogFolder()
		if err := saveOptions(s.record.Dir(), s.request); err != nil {
			return err
		}
	}
	s.config.Network.Refused = s.refusals.record
	if err := how.workspace(ctx); err != nil {
		return err
	}
	s.attach(&run)
	run.Start.Keeps = !s.request.Remove
	if err := how.adjust(&run); err != nil {
		return err
	}
	s.Run, err = how.begin(ctx, run)
	s.refusals.run.Store(s.Run)
	return err
}

// enter takes a workspace that an earlier process made, and its dependency cache, for this session alone.
func (s *Session) enter(driver sandbox.Driver, ws sandbox.Workspace) error {
	s.driver, s.ws = driver, ws
	info := ws.Info()
	if ok, err := s.workspaceLock.take(s.config.workspaceNote(info.Driver, info.Name)); !ok {
		return cmp.Or(err, fmt.Errorf("a run is still working in %s: wait until it has ended", info.Name))
	}
	if info.Cache == "" {
		return nil
	}
	if family, _, _ := strings.Cut(info.Cache, "."); s.slots.take(family) {
		s.slot = family
	}
	if ok, err := s.cacheLock.take(s.config.cacheNote(driver.Name(), info.Cache)); !ok {
		return cmp.Or(err, fmt.Errorf("another run of the same repository is using the dependency cache of %s: wait until it has ended", info.Name))
	}
	return nil
}

// wire chooses the Actors, and returns the part of a run's configuration that needs no record or workspace.
func (s *Session) wire() (phases.Config, error) {
	c := s.config
	if c.Actor == "planner" && len(c.Actors) == 0 {
		c.Models = Models{}
	}
	model, modelTools, err := c.Models.wire()
	if err != nil {
		return phases.Config{}, err
	}
	start := ledger.RunStarted{Actor: cmp.Or(c.Actor, "auto"), Coverage: s.request.Coverage, Labels: s.request.Labels}
	switch {
	case len(c.Actors) > 0:
		s.actors, start.Actor = c.Actors, c.Actors[len(c.Actors)-1].Name()
	case start.Actor == "model" && model == nil:
		return phases.Config{}, errors.New("SAG_ACTOR is model, and no model is named: set SAG_ACTION_MODEL")
	case start.Actor == "model":
		s.actors, start.Model = []phases.Actor{model}, c.Models.Name
	case start.Actor == "planner" || model == nil:
		s.actors = []phases.Actor{planner.Actor{}}
	default:
		s.actors, start.Model = []phases.Actor{planner.Actor{}, model}, c.Models.Name
	}
	set := ecosystem.NewSet(c.Ecosystems)
	if c.Ecosystems != nil {
		if err := set.Check(); err != nil {
			return phases.Config{}, fmt.Errorf("Config.Ecosystems: %w", err)
		}
	}
	return phases.Config{
		Ecosystems: set, Start: start, Tools: slices.Concat(tools.All(), modelTools, c.Tools), Gates: c.Gates, Budgets: c.Budgets,
		ServiceImages: c.Rules().ServiceImages, Signer: c.Signer, Reporter: report.Write,
	}, nil
}

// attach gives a run's configuration the session's record, sources, workspace and console.
func (s *Session) attach(run *phases.Config) {
	s.stream = report.NewStream(s.config.console(), s.record.Dir())
	run.Record, run.Observer, s.name = s.record, s.stream.Add, s.ws.Info().Name
	run.OpenPart, run.Parallel = s.openPart, s.config.parallel()
	s.lend(run)
	run.Source = s.source
	if run.Log = io.Discard; s.config.Verbose {
		run.Log, run.Observer = s.stream, s.stream.Debug
	}
}

// lend gives a run's configuration, or a part's, the session's workspace.
func (s *Session) lend(run *phases.Config) {
	run.Workspace, run.Renew, run.Release = s.ws, s.renew, s.leave
	if s.fork != nil {
		run.Renew = nil
	}
	run.Taint = func() error { return s.config.retire(s.ws.Info().Cache) }
	run.LastVisit = func() time.Time { return s.config.lastVisit(s.ws.Info()) }
}

// createWorkspace makes a workspace on the first driver that can.
func (s *Session) createWorkspace(ctx context.Context) error {
	var failures []error
	for driver, err := range s.config.eachDriver(ctx) {
		if err == nil {
			if s.driver != nil {
				fmt.Fprintf(s.config.console(), "%v\nTrying %s instead.\n", failures[len(failures)-1], driver.Name())
			}
			s.driver = driver
			if err = s.createOnDriver(ctx); err == nil || ctx.Err() != nil {
				return err
			}
			err = fmt.Errorf("%s cannot make a workspace: %w", driver.Name(), err)
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// spec describes the session's workspace, but for its dependency cache.
func (s *Session) spec() (sandbox.Spec, error) {
	dir, err := filepath.Abs(s.record.Dir())
	repo := s.source.Repository()
	return sandbox.Spec{
		Name: cmp.Or(s.request.Name, "sag-"+repo.Name), CPUs: s.config.CPUs, Memory: s.config.Memory,
		HostNetwork: s.config.HostNetwork, Network: s.config.NetworkMode, RemoteHost: remoteHost(s.source),
		Labels: map[string]string{LabelRecord: dir, LabelRepository: repo.Title()},
	}, err
}

func (s *Session) createOnDriver(ctx context.Context) error {
	spec, err := s.spec()
	if err != nil {
		return err
	}
	repo := s.source.Repository()
	if !s.request.ColdCache {
		for n := 1; s.slot == ""; n++ {
			if family := strings.TrimSuffix(fmt.Sprint(cacheFamily(repo), "-", n), "-1"); s.slots.take(family) {
				s.slot = family
			}
		}
		if spec.Cache, err = s.claimCache(s.slot); err != nil {
			return err
		} else if spec.Cache == "" {
			fmt.Fprintln(s.config.console(), "Another run of this repository is using its dependency cache, so this one starts with an empty one.")
		}
	}
	ws, err := create(ctx, s.driver, spec)
	if err == nil {
		s.ws, s.created = ws, true
	}
	return err
}

// renew replaces the workspace with an empty one of the same name, unless another run takes that first.
func (s *Session) renew(ctx context.Context) (sandbox.Workspace, error) {
	spec := s.ws.Info().Spec
	if err := cmp.Or(s.ws.Close(), s.config.remove(context.WithoutCancel(ctx), s.driver, spec)); err != nil {
		return nil, err
	}
	if s.vacated = true; spec.Cache != "" {
		// If an Actor had the old cache in reach, this is a new one.
		var err error
		if spec.Cache, err = s.claimCache(spec.Cache); err != nil {
			return nil, err
		}
	}
	ws, err := create(ctx, s.driver, spec)
	if err == nil {
		s.ws, s.vacated = ws, false
	}
	return ws, err
}

// Drive lets the configured Actors take the run to its end, and finishes it.
func (s *Session) Drive(ctx context.Context) (resultcard.Card, error) {
	return s.Finish(ctx, phases.Drive(ctx, s.Run, s.actors...))
}

// Finish ends the run as phases.Run.Finish does, and lets go of its sources and workspace.
func (s *Session) Finish(ctx context.Context, cause error) (resultcard.Card, error) {
	s.finished.Do(func() { s.card, s.fault = s.finish(ctx, cause) })
	return s.card, s.fault
}

func (s *Session) finish(ctx context.Context, cause error) (resultcard.Card, error) {
	s.refusals.run.Store(nil)
	card, err := s.Run.Finish(ctx, cause)
	if err == nil {
		err = afterSeal(card)
	}
	if s.ended != nil {
		s.ended()
	}
	s.leaveReport(ctx, card)
	return card, errors.Join(err, s.leave(ctx, s.Evidence()), s.release(ctx))
}

// leave lets go of the workspace, once the part whose evidence is given has ended.
func (s *Session) leave(ctx context.Context, e *ci.Evidence) (err error) {
	if s.ws == nil || s.vacated || s.fork != nil {
		return s.closeWorkspace(ctx)
	}
	if s.request.Export {
		if err = exportState(context.WithoutCancel(ctx), s.ws, s.record.Dir()); err != nil {
			err = fmt.Errorf("cannot export the workspace's state: %w", err)
		}
	}
	s.snapshot = !s.request.Remove && !s.discard && worthSnapshot(e)
	// A workspace that never got its checkout is of no use to anyone.
	if s.discard = s.discard || e.Pass.Checkout == nil; !s.discard && !s.request.Remove && len(e.Needs().Services) > 0 {
		err = errors.Join(err, stopServices(ctx, s.ws))
	}
	s.keepWithinSizes(ctx, e)
	return errors.Join(err, s.closeWorkspace(ctx))
}

// closeWorkspace closes the workspace, removes it if that was asked for, and frees it and its cache for others.
func (s *Session) closeWorkspace(ctx context.Context) (err error) {
	defer func() {
		s.workspaceLock.release()
		s.cacheLock.release()
		s.slots.release(s.slot)
		s.slot, s.vacated = "", true
	}()
	if s.ws == nil || s.vacated {
		return nil
	}
	if s.discardFork != nil {
		return s.discardFork()
	}
	if err = s.ws.Close(); s.request.Remove || s.discard {
		if removal := s.config.remove(context.WithoutCancel(ctx), s.driver, s.ws.Info().Spec); !errors.Is(removal, sandbox.ErrNotFound) {
			err = errors.Join(err, removal)
		}
	} else if s.snapshot && err == nil {
		s.takeSnapshot(ctx)
	}
	return err
}

// afterSeal writes the score beside a sealed record that has something to be scored against.
func afterSeal(card resultcard.Card) error {
	if card.Seal == "" {
		return nil
	}
	err := os.RemoveAll(filepath.Join(card.Record, optionsFile))
	if start := readHead(card.Record); err == nil && (!start.Task.IsZero() || !start.Target.IsZero()) {
		_, err = ci.WriteScore(card.Record)
	}
	return err
}

func (s *Session) release(ctx context.Context) error {
	if s.stream != nil {
		s.stream.Close()
	}
	err := s.closeWorkspace(ctx)
	if s.source != nil {
		err = errors.Join(err, s.source.Close())
	}
	return err
}
