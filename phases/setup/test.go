package setup

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/tools"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// A TestRequest says what Test runs. Only Workspace is required.
type TestRequest struct {
	// Workspace names the run whose snapshot is used, in any way that FindRecord takes.
	Workspace string
	// From and Ref name the sources, as a Request's Location and Ref do. From defaults to where the run's
	// came from. Without either, Patches and Files are about the snapshot's own sources.
	From, Ref string
	// Patches are applied in order.
	Patches []Patch
	// Protect, if set, accepts the paths that only a Trusted patch may add, change or delete.
	Protect func(path string) bool
	// Files are written last. One that is nil is deleted.
	Files map[string][]byte

	// Parts names the parts to run, and Select the tests, as the runner or the record names them. The default is all.
	Parts, Select []string
	// SamePlan keeps the snapshot's steps, whatever has become of the files that they were read from.
	SamePlan bool
	// Offline takes the network away, as sandbox.NetworkNone in the Config does.
	Offline bool
	// Labels are kept in the record.
	Labels map[string]string
	// Ended, if set, is called when the tests have ended and the record is sealed, before the last fork is removed.
	Ended func()
}

// A Patch is a unified diff, as git or diff writes it. A blank one changes nothing.
type Patch struct {
	Name string
	Diff []byte
	// Trusted exempts it from TestRequest.Protect.
	Trusted bool
}

// A PatchError is a patch that does not apply.
type PatchError = git.PatchError

// A TestResult is what came of Test.
type TestResult struct {
	// Card.Change lists the tests that have ended otherwise than in the snapshot.
	Card resultcard.Card
	// Tests has every test that ran.
	Tests []ci.Test
}

// Test runs the tests of changed sources in a fork of the snapshot that an earlier run has kept. It
// repeats each step that the change can affect, repairs nothing, and writes a record of its own. The
// fork is removed afterwards. Any number of calls may use one snapshot at once.
//
// As with Project, the card is zero if the run could not start.
func Test(ctx context.Context, config Config, request TestRequest) (TestResult, error) {
	s, err := config.openTest(ctx, request)
	if err != nil {
		return TestResult{}, err
	}
	s.ended = request.Ended
	card, err := s.Drive(ctx)
	tests, unread := card.Assessment.EachTest(s.Blobs())
	return TestResult{card, tests}, errors.Join(err, unread)
}

func (c Config) openTest(ctx context.Context, request TestRequest) (*Session, error) {
	request.Patches = slices.Clone(request.Patches)
	for i := range request.Patches {
		request.Patches[i].Name = cmp.Or(request.Patches[i].Name, fmt.Sprint("patch ", i+1))
	}
	if c.Actors, c.Models = []phases.Actor{tester{}}, (Models{}); request.Offline {
		c.HostNetwork, c.NetworkMode = false, sandbox.NetworkNone
	}
	snap, err := c.findSnapshot(ctx, request.Workspace)
	if err != nil {
		return nil, err
	}
	selected, theirParts, err := snap.selected(request.Select)
	if err != nil {
		return nil, err
	}
	if len(request.Parts) == 0 {
		request.Parts = theirParts
	}
	source, fork, err := snap.sources(ctx, ecosystem.NewSet(c.Ecosystems), request)
	if err != nil {
		return nil, err
	}
	fork.Select, fork.Offline = selected, c.NetworkMode == sandbox.NetworkNone && !c.HostNetwork
	plans, unplanned := snap.plans(source, fork, request)
	if unplanned == nil {
		if plans, err = phases.SelectParts(plans, request.Parts); err != nil {
			return nil, errors.Join(err, source.Close())
		}
	}
	fork.NoServices = !slices.ContainsFunc(plans, func(plan ledger.Plan) bool { return len(plan.Services) > 0 }) &&
		!slices.ContainsFunc(snap.EachPart(), func(part *ci.Evidence) bool { return len(part.Needs().Services) > 0 })
	s := &Session{config: c, source: source, driver: snap.driver, fork: fork, request: Request{Remove: true, Labels: request.Labels}}
	return s.openWith(ctx, opening{
		workspace: func(ctx context.Context) error {
			if len(plans) == 0 {
				return s.forkPart(ctx, "")
			}
			return s.forkPart(ctx, plans[0].Part)
		},
		adjust: func(run *phases.Config) error {
			run.Fork, run.Planner = fork, func(fs.FS, ledger.Repository) ([]ledger.Plan, error) { return plans, unplanned }
			return snap.describe(run, plans, request)
		},
	})
}

// describe gives a run what it keeps of the snapshot's: the outcomes and the repairs of the parts that it has.
func (snap *snapshot) describe(run *phases.Config, plans []ledger.Plan, request TestRequest) (err error) {
	start, blobs := &run.Start, run.Record.Blobs()
	start.Mode, start.Parent = ledger.ModeTest, snap.Start.RunID
	start.Fork = &ledger.Fork{Snapshot: snap.Start.Workspace, Files: listed(run.Fork.Change), Select: request.Select, Offline: run.Fork.Offline}
	for _, patch := range request.Patches {
		kept := ledger.Patch{Name: patch.Name}
		if kept.Diff, err = blobs.Put(bytes.NewReader(patch.Diff)); err != nil {
			return err
		}
		start.Fork.Patches = append(start.Fork.Patches, kept)
	}
	compared := *snap.Evidence
	compared.Parts = slices.DeleteFunc(slices.Clone(compared.Parts), func(part ci.Evidence) bool {
		return len(request.Parts) > 0 && !slices.Contains(request.Parts, part.Part)
	})
	if start.Original, err = compared.Original(blobs); err != nil {
		return err
	}
	for _, plan := range plans {
		origin := run.Fork.Origin(plan.Part)
		if origin.Intended().Part != plan.Part {
			continue
		}
		for _, kept := range origin.Kept() {
			if kept.Part = ""; len(plans) > 1 {
				kept.Part = plan.Part
			}
			run.Repairs, err = append(run.Repairs, kept.Repair), cmp.Or(err, blobs.Copy(snap.Blobs, kept.Content))
		}
	}
	return err
}

// maxListed is how many paths of one kind a record names as changed.
const maxListed = 1000

func listed(c tooling.Change) ledger.FileChanges {
	first := func(paths []string) []string { return paths[:min(len(paths), maxListed)] }
	return ledger.FileChanges{Added: first(c.Added), Modified: first(c.Modified), Deleted: first(c.Deleted), Count: len(c.Paths())}
}

// tester follows the plan and repairs nothing. It goes on after any test step, so that one which is broken hides no other's tests.
type tester struct{}

func (tester) Name() string { return "test" }

func (tester) Stateless() {}

func (tester) Next(_ context.Context, run *phases.Run, _ []phases.Result) (phases.Move, error) {
	if call, ok := tools.ActionCall(phases.Next(run.Evidence(), phases.Policy{PastRed: true, PastTests: true})); ok {
		return phases.Move{Calls: []phases.Call{call}}, nil
	}
	return phases.Move{}, nil
}
