package phases

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/internal/reuse"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Fork says that a run's workspaces start from the snapshots of an earlier run. Its checkout then
// writes only the sources that differ, and takes over the receipts of the steps that those cannot affect.
type Fork struct {
	snapshot *ci.Evidence
	source   Source
	// before is the manifest of the snapshot's sources, and now that of the run's.
	before, now receipt.Manifest

	// Change is how the sources differ from the snapshot's.
	Change tooling.Change
	// Offline is set if the workspaces have no network.
	Offline bool
	// NoServices is set if no part has a service.
	NoServices bool
	// Select has the tests to run, if not all are.
	Select []tooling.Selected
}

// NewFork compares sources with those of the run that a snapshot was taken of, which must have frozen a plan.
func NewFork(ctx context.Context, set *tooling.Set, snapshot *ci.Evidence, source Source) (f *Fork, err error) {
	f = &Fork{snapshot: snapshot, source: source}
	first := f.Origin("")
	if f.before, err = receipt.ReadManifest(set, first.Blobs, first.Pass.Checkout); err != nil {
		return nil, err
	}
	f.now, err = receipt.Scan(ctx, set, func(ctx context.Context, w io.Writer) error {
		return f.writeFiles(ctx, w, func(string) bool { return true })
	})
	if err != nil {
		return nil, err
	}
	f.Change = f.now.Since(f.before)
	return f, nil
}

// Origin returns the evidence of the part whose snapshot a part starts from: its own, or else the first that came as far as its steps.
func (f *Fork) Origin(part string) *ci.Evidence {
	parts := slices.DeleteFunc(f.snapshot.EachPart(), func(e *ci.Evidence) bool { return e.Pass.Checkout == nil || e.Plan == nil })
	return parts[max(slices.IndexFunc(parts, func(e *ci.Evidence) bool { return e.Intended().Part == part }), 0)]
}

func (f *Fork) writeFiles(ctx context.Context, w io.Writer, wanted func(string) bool) error {
	if some, ok := f.source.(interface {
		WriteFiles(context.Context, io.Writer, func(string) bool) error
	}); ok {
		return some.WriteFiles(ctx, w, wanted)
	}
	return f.source.WriteTar(ctx, w)
}

// addVariables tells a step's tools that there is no network, and which tests are asked for.
func (f *Fork) addVariables(set *tooling.Set, env map[string]string) {
	var added []map[string]string
	if f.Offline {
		added = append(added, set.Reuse.Offline)
	}
	for _, narrow := range set.Reuse.Select {
		if len(f.Select) > 0 {
			added = append(added, narrow(f.Select))
		}
	}
	for _, variables := range added {
		for name, value := range variables {
			if !slices.Contains(strings.Fields(env[name]), value) {
				env[name] = strings.TrimSpace(env[name] + " " + value)
			}
		}
	}
}

// bringIn gives the workspace the run's sources. In a fork it also returns the events of the snapshot that stay in force.
func (r *Run) bringIn(ctx context.Context, e *ci.Evidence) (taker *receipt.Taker, checkout *ledger.Checkout, inherited []ledger.Payload, err error) {
	var kept *ledger.Reuse
	if fork := r.config.Fork; fork != nil && len(e.Earlier) == 0 {
		c := &reuse.Case{
			Set: r.Ecosystems(), Snapshot: fork.Origin(r.Evidence().Intended().Part), Now: r.Evidence(),
			Files: fork.source.FS(), Sources: fork.now.Names(), Change: fork.Change, Offline: fork.Offline,
		}
		d := c.Decide()
		if d.Empty == "" {
			if d.Empty, err = c.Installed(ctx, r.Workspace(), d.Unknown); err != nil {
				return nil, nil, nil, err
			}
		}
		// Without a network, what has been installed may not be available again.
		if d.Empty == "" || fork.Offline {
			return r.update(ctx, c.Snapshot, d)
		}
		if kept, err = (&ledger.Reuse{Emptied: d.Empty}), r.empty(ctx); err != nil {
			return nil, nil, nil, err
		}
	}
	if taker, checkout, err = receipt.CopyIn(ctx, r.Ecosystems(), r.Workspace(), r.Blobs(), CheckoutPath(e.Start.Repository), r.config.Source.WriteTar); err == nil {
		checkout.Reuse = kept
	}
	return taker, checkout, nil, err
}

func (r *Run) update(ctx context.Context, snapshot *ci.Evidence, d reuse.Decision) (*receipt.Taker, *ledger.Checkout, []ledger.Payload, error) {
	fork, commit := r.config.Fork, snapshot.Pass.Checkout.Commit
	u := receipt.Update{
		Root: snapshot.Pass.Checkout.Path, Old: fork.before, New: fork.now, Blobs: snapshot.Blobs, Outputs: d.Outputs, Reset: d.Reset,
		WriteFiles: fork.writeFiles, WriteTar: fork.source.WriteTar, SameCommit: commit != "" && commit == fork.source.Repository().Commit,
	}
	for i, taken := range snapshot.Pass.Receipts {
		if u.Receipts = append(u.Receipts, taken.Receipt); len(d.Skipped) > 0 && taken.Sequence == d.Skipped[len(d.Skipped)-1].Sequence {
			u.Kept = i + 1
		}
	}
	taker, checkout, err := u.Apply(ctx, r.Ecosystems(), r.Workspace(), r.Blobs())
	if err != nil {
		return nil, nil, nil, err
	}
	checkout.Reuse = &ledger.Reuse{NotEmptied: d.Empty}
	var inherited []ledger.Payload
	for _, got := range snapshot.Pass.Provisioned {
		// Processes are not in a snapshot. What could not be provided is not tried again, so every fork meets the same.
		if got.Service == nil && got.Terminal == nil {
			inherited = append(inherited, &got)
		}
	}
	if len(d.Skipped) > 0 {
		inherited = append(inherited, &ledger.PlanFrozen{Plan: *r.Evidence().Intended()})
	}
	for _, taken := range d.Skipped {
		reused := *taken.Receipt
		reused.Reused = true
		for _, blob := range ledger.BlobsOf(&reused) {
			if err := r.Blobs().Copy(snapshot.Blobs, blob); err != nil {
				return nil, nil, nil, err
			}
		}
		inherited = append(inherited, &reused)
	}
	return taker, checkout, inherited, nil
}
