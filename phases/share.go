package phases

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// A sharedSetUp is the first steps of several parts, where they are the same. The first of those
// parts runs them, and the others start from a copy of its workspace: the archive that snapshots
// fall back on, since the first stays open, and each part keeps its own dependency cache.
type sharedSetUp struct {
	leader *Run
	steps  int
	// settled is closed once there is a copy, or will be none.
	settled chan struct{}
	settle  func()
	// archive holds the copy, and receipts are those of the steps that made it.
	archive  *os.File
	receipts []ci.Receipt
}

// shareSetUp finds the parts that have not begun and begin alike. The function that it returns deletes the copies.
func (w *whole) shareSetUp() (discard func()) {
	var all []*sharedSetUp
	for _, part := range w.parts {
		e := part.Evidence()
		if e.Pass.Checkout != nil || len(e.Earlier) > 0 {
			continue
		}
		for _, shared := range all {
			if n := commonSteps(shared.leader.Evidence().Intended(), e.Intended()); n > 0 && part.shared == nil {
				shared.steps, shared.leader.shared, part.shared = min(shared.steps, n), shared, shared
			}
		}
		if part.shared == nil {
			settled := make(chan struct{})
			all = append(all, &sharedSetUp{leader: part, steps: len(e.Intended().Steps), settled: settled, settle: sync.OnceFunc(func() { close(settled) })})
		}
	}
	return func() {
		for _, shared := range all {
			if shared.archive != nil {
				_, _ = shared.archive.Close(), os.Remove(shared.archive.Name())
			}
		}
	}
}

// commonSteps counts the steps before any test that two plans run alike. What a service holds cannot be copied.
func commonSteps(a, b *ledger.Plan) (n int) {
	if len(a.Services)+len(b.Services) > 0 || !slices.EqualFunc(a.Toolchains, b.Toolchains, ledger.Toolchain.Same) ||
		!slices.EqualFunc(a.Packages, b.Packages, samePackage) || !maps.Equal(a.OwnEnv(), b.OwnEnv()) {
		return 0
	}
	for n < min(len(a.Steps), len(b.Steps)) && a.Steps[n].Role != ledger.RoleTest && a.Steps[n].ID == b.Steps[n].ID && sameCommand(a.Steps[n], b.Steps[n]) {
		n++
	}
	return n
}

// share is called between a part's moves. It makes the copy or takes it, when the part has come that far.
func (r *Run) share(ctx context.Context) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	shared, e := r.shared, r.Evidence()
	if shared == nil || r.job != nil {
		return nil
	}
	next := Next(e, Policy{})
	switch asPlanned := len(e.Repairs)+len(e.Earlier) == 0 && e.Pass.Touched == 0; {
	case !asPlanned:
	case r == shared.leader && len(e.Pass.Receipts) < shared.steps, e.Plan == nil:
		return nil
	case next.Kind != ActionStep || next.Step.Receipt != nil:
	case r == shared.leader:
		shared.copy(ctx, e.Pass.Receipts)
	case len(e.Pass.Receipts) == 0:
		r.shared = nil
		return r.adopt(ctx, shared)
	}
	r.unshare()
	return nil
}

// unshare lets the other parts go on, if they are waiting for this one.
func (r *Run) unshare() {
	if r.shared != nil && r.shared.leader == r {
		r.shared.settle()
	}
	r.shared = nil
}

var copiedFolders = []string{sandbox.Root, sandbox.Home, "/tmp", sandbox.Dependencies}

// What is assumed of the speed of a copy, there and back, each second.
const (
	copiedBytes = 150 << 20
	copiedFiles = 15_000
)

// copy archives the leader's workspace, if files are all that its steps have left, and that is quicker than they were.
func (s *sharedSetUp) copy(ctx context.Context, receipts []ci.Receipt) {
	var took time.Duration
	for _, r := range receipts {
		if took += r.Ended.Sub(r.Started); r.Background || r.Tests != nil {
			return
		}
	}
	if took < time.Second {
		return
	}
	ws := s.leader.Workspace()
	const measure = `find "$@" -printf '%s\n' | perl -ne '$bytes += $_; END { print "$. $bytes" }'`
	out, _ := sandbox.Output(ctx, ws, sandbox.Command{Argv: append([]string{"sh", "-c", measure, "sh"}, copiedFolders...)})
	var files, bytes float64
	if _, err := fmt.Sscan(string(out), &files, &bytes); err != nil || files/copiedFiles+bytes/copiedBytes > took.Seconds() {
		return
	}
	archive, err := os.CreateTemp(s.leader.Dir(), "set-up-*.tar")
	if err != nil {
		return
	}
	// Where an open file can be removed, not even a kill leaves it behind.
	_ = os.Remove(archive.Name())
	if s.archive = archive; sandbox.Pack(ctx, ws, archive) == nil {
		s.receipts = receipts
	}
}

// adopt puts the copy in the place of the part's own files, in a turn of the engine's, and takes over the receipts of what made it.
func (r *Run) adopt(ctx context.Context, shared *sharedSetUp) error {
	select {
	case <-shared.settled:
	case <-ctx.Done():
		return nil
	}
	if shared.receipts == nil {
		return nil
	}
	call := Call{Actor: "engine", Tool: "build", Arguments: "{}", Planned: true}
	_, err := r.takeTurn(call, "copy the set-up of "+shared.leader.part, func() (Result, error) {
		err := sandbox.Unpack(ctx, r.Workspace(), io.NewSectionReader(shared.archive, 0, 1<<62))
		if err == nil { // The leader's copies of the record are not this part's.
			err = sandbox.Run(ctx, r.Workspace(), sandbox.Command{Argv: []string{"rm", "-rf", sandbox.State}})
		}
		if _, failed := errors.AsType[*sandbox.ExitError](err); failed && !diskFull(err) {
			return Result{Summary: err.Error()}, r.Restart(ctx, "the set-up of "+shared.leader.part+" could not be copied")
		}
		r.taker, r.activated, r.mirrored = nil, activation{}, mirror{}
		for _, receipt := range shared.receipts {
			if err == nil {
				err = r.Record(receipt.Receipt)
			}
		}
		return Result{OK: true, Summary: text.Plural(len(shared.receipts), "step") + " not run again"}, err
	})
	return err
}
