package phases

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/version"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// A Run is one repository's way through the phases. Call and Finish may be used from several
// goroutines, and take turns. The methods that work in the workspace are for tools, inside Job.
//
// A repository with several parts has a Run for each, which its tools and Actors are given. Open
// returns the first. Its Call, Over and Finish, and Drive, are about all of them.
type Run struct {
	whole  *whole
	part   string
	config Config
	// specs describes config.Tools, in their order.
	specs []ToolSpec
	// ctx bounds the run's commands, which may outlive the call that started them.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// turn is held for the length of a call, and guards the four fields below it.
	turn    sync.Mutex
	job     *job
	claimed bool
	blocked *ledger.RunEnded
	shared  *sharedSetUp

	// These belong to the current workspace, and to whoever works in it.
	taker      *receipt.Taker
	activated  activation
	mirrored   mirror
	started    map[string]bool
	idleSince  time.Time
	prefetched []*prefetch

	// calls counts the calls of an embedder's tools, which may write to the workspace while a step runs.
	calls atomic.Int64
	// unattended is since when Drive has made only a StatelessActor's planned calls, or nil.
	unattended atomic.Pointer[time.Time]

	mu        sync.Mutex
	workspace sandbox.Workspace
	released  sync.Once
}

func newRun(ctx context.Context, config Config) (*Run, error) {
	if config.Record == nil || config.Workspace == nil || config.Source == nil && config.Parent == nil {
		return nil, errors.New("a run needs a record, a source and a workspace")
	}
	for _, gate := range config.Gates {
		if phase := gate.Phase(); phase == ledger.PhaseReport || !slices.Contains(order, phase) {
			return nil, fmt.Errorf("a gate cannot belong to the phase %q: use provision, analyze, build or test", phase)
		}
	}
	var specs []ToolSpec
	for _, tool := range config.Tools {
		spec := tool.Spec()
		if slices.ContainsFunc(specs, func(s ToolSpec) bool { return s.Name == spec.Name }) {
			return nil, fmt.Errorf("two tools are named %q, and only one could be called", spec.Name)
		}
		specs = append(specs, spec)
	}
	config.Budgets = config.Budgets.withDefaults()
	if config.Log == nil {
		config.Log = io.Discard
	}
	w := &whole{config: config, evidence: ci.Evidence{Blobs: config.Record.Blobs()}, progress: map[string]progress{}}
	ctx, expire := context.WithTimeoutCause(ctx, config.Budgets.WallClock,
		spent(config.Budgets.WallClock.String()+" of wall time", "SAG_MAX_WALL_CLOCK_SECONDS"))
	ctx, cancel := context.WithCancelCause(ctx)
	w.ctx, w.cancel = ctx, func(cause error) { cancel(cause); expire() }
	r := w.addPart()
	r.specs = specs
	return r, nil
}

// Open starts a run in an empty record. When ctx ends, so do the run's commands.
func Open(ctx context.Context, config Config) (*Run, error) {
	r, err := newRun(ctx, config)
	if err != nil {
		return nil, err
	}
	start, info := config.Start, config.Workspace.Info()
	start.Format, start.Version, start.RunID = ledger.FormatVersion, version.String(), filepath.Base(r.Dir())
	start.Mode, start.Workspace, start.Driver = cmp.Or(start.Mode, ledger.ModeProject), info.Name, info.Driver
	events := []ledger.Payload{&start}
	if parent := config.Parent; parent != nil {
		start.Mode, start.Parent, start.Repository = ledger.ModeFollowUp, parent.Start.RunID, parent.Start.Repository
		events, err = r.inherit(&start, parent)
	} else {
		start.Repository = config.Source.Repository()
	}
	if err == nil {
		err = r.Record(events...)
	}
	if err == nil {
		err = r.whole.split()
	}
	if err == nil && config.Parent == nil {
		err = r.takeUp(r.ctx, true)
	}
	if err != nil {
		r.whole.cancel(err)
		return nil, err
	}
	return r, nil
}

// inherit returns the first events of a follow-up: what its workspace already holds.
func (r *Run) inherit(start *ledger.RunStarted, parent *ci.Evidence) ([]ledger.Payload, error) {
	checkout := parent.Pass.Checkout
	if checkout == nil {
		return nil, fmt.Errorf("the run %s left no checkout in its workspace", parent.Start.RunID)
	}
	if err := r.Blobs().Copy(parent.Blobs, checkout.Manifest); err != nil {
		return nil, err
	}
	events := []ledger.Payload{start, checkout, &ledger.PlanDrafted{Plans: []ledger.Plan{parent.Needs()}}}
	for _, got := range parent.Pass.Provisioned {
		events = append(events, &got)
	}
	return append(events, &ledger.PhaseEntered{Phase: ledger.PhaseBuild}), nil
}

// Record appends events to the ledger. If that fails, the run is stopped.
func (r *Run) Record(payloads ...ledger.Payload) error { return r.whole.record(r.part, payloads...) }

// Evidence returns a snapshot of the part's evidence so far, for ci.Assess. It must not be changed.
func (r *Run) Evidence() *ci.Evidence {
	s := r.snapshot()
	return &s.Evidence
}

// Dir returns the record's folder.
func (r *Run) Dir() string { return r.config.Record.Dir() }

// Blobs returns the record's blob store.
func (r *Run) Blobs() ledger.Blobs { return r.config.Record.Blobs() }

// Source returns the repository as the host has it. It is nil in a follow-up.
func (r *Run) Source() Source { return r.config.Source }

// Workspace returns the current workspace, which a new pass may have replaced.
func (r *Run) Workspace() sandbox.Workspace {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.workspace
}

// CheckoutPath returns where a repository lies in its workspace.
func CheckoutPath(repo ledger.Repository) string { return path.Join(sandbox.Root, repo.Name) }
