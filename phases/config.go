package phases

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// A Source is a repository as the host has it.
type Source interface {
	Repository() ledger.Repository
	// FS returns the files, for the planner to read.
	FS() fs.FS
	// WriteTar writes the files to copy into a workspace. It is called once for each pass.
	WriteTar(ctx context.Context, w io.Writer) error
	// Notes returns one sentence for each part that WriteTar could not get.
	Notes() []string
}

// Config describes a run. Record, Source and Workspace are required.
type Config struct {
	// Record is where the run is written. Finish closes it.
	Record *ledger.Writer
	// Start describes the run. The engine fills in what it knows itself.
	Start  ledger.RunStarted
	Source Source
	// Workspace is where commands run. It stays the caller's to close; see Run.Workspace.
	Workspace sandbox.Workspace
	// Renew replaces the workspace with a fresh one, for a new pass. If it is nil, the engine
	// empties the workspace's writable folders instead.
	Renew func(ctx context.Context) (sandbox.Workspace, error)
	// Taint, if set, is called before each of an Actor's own commands, which may write to the dependency cache.
	Taint func() error
	// LastVisit, if set, returns when a person last had a shell open in the workspace: now, if one is
	// open. Only a clean pass can then vouch for a step during which the sources changed.
	LastVisit func() time.Time

	// OpenPart gives a further part of the repository a workspace of its own: it sets Workspace, Renew,
	// Taint, LastVisit and Release, and says whether the workspace is new. The evidence is that of the
	// part, which a resumed run may have begun. If OpenPart is nil, the parts are merged into one plan.
	OpenPart func(ctx context.Context, part *ci.Evidence, config *Config) (fresh bool, err error)
	// Release, if set, is called when one of several parts has ended, and needs its workspace no more.
	Release func(ctx context.Context, part *ci.Evidence) error
	// Parallel is how many parts Drive may run at once.
	Parallel int

	// Ecosystems describes the toolchains and runners; see ecosystem.NewSet. Nil means the built-in ones.
	Ecosystems *tooling.Set
	// Planner reads the plans, the best first. Its error becomes the reason why there is none.
	Planner func(fs.FS, ledger.Repository) ([]ledger.Plan, error)
	// Repairs are in force from the start, as in a replay.
	Repairs []ledger.Repair
	// Parent is the run whose workspace a follow-up task continues in.
	Parent *ci.Evidence

	// Fork is set if the workspaces are forks of a snapshot, which already hold an earlier run's work.
	Fork *Fork

	Tools []Tool
	// Gates must be satisfied besides the engine's own.
	Gates   []Gate
	Budgets Budgets
	// ServiceImages lists the images that services may use. Nil means the official ones that SAG knows.
	ServiceImages []string

	// Observer is given each event once it is on disk. It must not call the Run.
	Observer func(ledger.Event)
	// Log takes the output of provisioning.
	Log io.Writer
	// Signer, if set, signs the seal.
	Signer note.Signer
	// Reporter, if set, writes the run's report; report.Write is one.
	Reporter Reporter
}

// Ecosystems returns what the run knows of toolchains and runners.
func (r *Run) Ecosystems() *tooling.Set { return builtin.Or(r.config.Ecosystems) }

// Budgets bound a run. A zero field has the default that its comment gives.
type Budgets struct {
	// Iterations bounds the acting model's replies (50).
	Iterations int
	// ToolCalls bounds the Actors' calls, apart from those that only follow the plan (150).
	ToolCalls int
	// Tokens bounds both models' tokens together (no bound).
	Tokens int
	// WallClock bounds one process's share of the run (2 hours).
	WallClock time.Duration
	// SoftTimeout is when a long command comes back as a background job (15 minutes).
	SoftTimeout time.Duration
	// Stall is when a silent, idle command is stopped (10 minutes).
	Stall time.Duration
}

func (b Budgets) withDefaults() Budgets {
	b.Iterations = cmp.Or(b.Iterations, 50)
	b.ToolCalls = cmp.Or(b.ToolCalls, 150)
	b.WallClock = cmp.Or(b.WallClock, 2*time.Hour)
	b.SoftTimeout = cmp.Or(b.SoftTimeout, 15*time.Minute)
	b.Stall = cmp.Or(b.Stall, 10*time.Minute)
	return b
}
