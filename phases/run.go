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

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/version"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// A Run is one repository's way through the phases. Call and Finish may be used from several
// goroutines, and take turns. The methods that work in the workspace are for tools, inside Job.
type Run struct {
	config Config
	// specs describes config.Tools, in their order.
	specs []ToolSpec
	// ctx bounds the run's commands, which may outlive the call that started them.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// turn is held for the length of a call, and guards the three fields below it.
	turn    sync.Mutex
	job     *job
	claimed bool
	blocked *ledger.RunEnded

	// These four belong to the current workspace, and to whoever works in it.
	taker     *receipt.Taker
	activated activation
	mirrored  mirror
	started   map[string]bool

	// calls counts the calls that have been made of this value.
	calls atomic.Int64

	mu        sync.Mutex
	workspace sandbox.Workspace
	state     state

	finished sync.Once
	card     resultcard.Card
	fault    error
}

// state is the engine's fold of the ledger.
type state struct {
	ci.Evidence
	// turns is the number of the latest turn, and open is set until it has a result.
	turns           int
	open            bool
	outputs         []output
	replies, tokens int
	// spent counts the turns against the budget of calls. planned is the sequence of the latest turn's call, if it only follows the plan.
	spent   int
	planned int64
	// unfinished is set while the latest command has not been seen to exit.
	unfinished bool
	// blockedBy is the latest grading, if that was the end of a phase whose gate was never satisfied.
	blockedBy *ledger.GateGraded
}

// output is the whole result of a turn.
type output struct {
	turn int
	blob ledger.Blob
}

func (s *state) add(event ledger.Event) {
	s.Add(event)
	switch p := event.Payload.(type) {
	case *ledger.ToolCall:
		s.turns, s.open, s.spent, s.planned = p.Turn, true, s.spent+1, 0
		if p.Planned {
			s.planned = event.Sequence
		}
	case *ledger.CommandStarted:
		s.unfinished = true
	case *ledger.Receipt:
		s.unfinished = !p.Finished()
	case *ledger.ToolResult:
		// Following the plan is free, unless nothing came of it: that could go on for ever.
		if s.open = false; s.planned > 0 && event.Sequence > s.planned+1 {
			s.spent--
		}
		if !p.Full.IsZero() {
			s.outputs = append(s.outputs, output{p.Turn, p.Full})
		}
	case *ledger.GateGraded:
		if s.blockedBy = nil; p.Grade == ledger.GradeBlocked {
			s.blockedBy = p
		}
	case *ledger.ModelRequest:
		if !p.Advisor && p.Problem == "" {
			s.replies++
		}
		if p.Usage != nil {
			s.tokens += p.Usage.In + p.Usage.Out
		}
	}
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
	r := &Run{config: config, specs: specs, workspace: config.Workspace, started: map[string]bool{}}
	r.state.Blobs = config.Record.Blobs()
	ctx, expire := context.WithTimeoutCause(ctx, config.Budgets.WallClock,
		spent(config.Budgets.WallClock.String()+" of wall time", "SAG_MAX_WALL_CLOCK_SECONDS"))
	ctx, cancel := context.WithCancelCause(ctx)
	r.ctx, r.cancel = ctx, func(cause error) { cancel(cause); expire() }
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
	events := []ledger.Payload{&start, &ledger.PhaseEntered{Phase: ledger.PhaseProvision}}
	if parent := config.Parent; parent != nil {
		start.Mode, start.Parent, start.Repository = ledger.ModeFollowUp, parent.Start.RunID, parent.Start.Repository
		events, err = r.inherit(&start, parent)
	} else {
		start.Repository = config.Source.Repository()
	}
	for _, repair := range config.Repairs {
		events = append(events, &ledger.Repaired{Repair: repair})
	}
	if err == nil {
		err = r.Record(events...)
	}
	if err != nil {
		r.cancel(err)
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
func (r *Run) Record(payloads ...ledger.Payload) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, payload := range payloads {
		event, err := r.config.Record.Append(payload)
		if err != nil {
			r.cancel(err)
			return err
		}
		r.state.add(event)
		if r.config.Observer != nil {
			r.config.Observer(event)
		}
	}
	return nil
}

func (r *Run) snapshot() state {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state
}

// Evidence returns a snapshot of the evidence so far, for ci.Assess. It must not be changed.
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
