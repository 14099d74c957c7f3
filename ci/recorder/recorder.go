// Package recorder takes the evidence of work that another agent does, in the same ledger as
// SAG's own runs.
//
// Observe runs an agent in a workspace and takes a receipt of each build that it launches. Inherit
// takes over a workspace that an agent has left, so that a task can be replayed there. The two
// have different origins, and a score never lets a replay stand for the agent's own work.
//
// Package phases/setup wires both to a sandbox, as Observe and Record.
package recorder

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/receipt"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// A Run is an open record with its workspace. *phases.Run is one. Its methods are called from several goroutines.
type Run interface {
	Record(...ledger.Payload) error
	Evidence() *ci.Evidence
	Blobs() ledger.Blobs
	Dir() string
	Workspace() sandbox.Workspace
}

// ecosystems returns the run's own, if it has a method Ecosystems as *phases.Run does.
func ecosystems(run Run) *tooling.Set {
	if own, ok := run.(interface{ Ecosystems() *tooling.Set }); ok {
		return own.Ecosystems()
	}
	return builtin.Set()
}

// Inherit records what the run's workspace holds from the earlier run that made it: the checkout,
// the toolchains and packages, and each change by hand that could fake a pass. No receipt of a
// step is carried over.
func Inherit(ctx context.Context, run Run, earlier *ci.Evidence) error {
	checkout := earlier.Pass.Checkout
	if checkout == nil {
		return fmt.Errorf("the run %s left no checkout in its workspace", earlier.Start.RunID)
	}
	if err := run.Blobs().Copy(earlier.Blobs, checkout.Manifest); err != nil {
		return err
	}
	events := []ledger.Payload{checkout}
	for _, got := range earlier.Pass.Provisioned {
		if got.Problem == "" && got.Service == nil && got.Terminal == nil {
			events = append(events, &got)
		}
	}
	taker, err := receipt.Resume(ctx, ecosystems(run), run.Workspace(), run.Blobs(), checkout)
	if err != nil {
		return err
	}
	var changes []ledger.Change
	bySteps := map[string]bool{}
	for _, r := range earlier.Pass.Receipts {
		for _, change := range r.Changes {
			if bySteps[change.Path] = r.Origin != ledger.OriginActor; r.Origin == ledger.OriginActor {
				changes = append(changes, change)
			}
		}
	}
	// A shell may have been opened in the workspace since that run.
	for _, change := range drift(taker) {
		if !bySteps[change.Path] {
			changes = append(changes, change)
		}
	}
	if len(changes) > 0 {
		events = append(events, byHand("(the agent's work before the replay)", earlier.Started, changes))
	}
	return run.Record(events...)
}

// generated matches what Maven's wrapper and extensions write among its configuration.
var generated = re(`(?:^|/)\.mvn/(?:wrapper/maven-wrapper\.jar$|\.develocity/|\.gradle-enterprise/)`)

// drift returns how the checkout differs from the commit, whoever caused that.
func drift(taker *receipt.Taker) []ledger.Change {
	return slices.DeleteFunc(taker.Drift(), func(c ledger.Change) bool {
		return c.Kind == ledger.ChangeConfiguration && generated.MatchString(c.Path)
	})
}

// byHand returns the receipt of changes whose commands nobody saw.
func byHand(what string, since time.Time, changes []ledger.Change) *ledger.Receipt {
	return &ledger.Receipt{
		Origin: ledger.OriginActor, Command: what, Cwd: ".", Ending: ledger.EndingUnseen,
		Started: since, Ended: time.Now(), Changes: changes,
	}
}
