package setup

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/resultcard"
)

// A Request says what one run sets up. Only Location is required.
type Request struct {
	// Location is a URL, a folder, or "owner/name" on GitHub.
	Location string
	// Ref is a branch, tag or commit. Without it, a folder is taken as it stands.
	Ref string
	// Parts names the parts of the repository to run. The default is all.
	Parts []string
	// Name names the workspace; the default is "sag-" and the repository's name.
	Name string
	// Remove deletes the workspace when the run ends.
	Remove bool
	// Export also copies the workspace's state folder into the record.
	Export   bool
	Coverage bool
	// ColdCache gives the run an empty dependency cache of its own.
	ColdCache  bool
	Acceptance Acceptance
	// Labels are kept in the record.
	Labels map[string]string
}

// Project sets a repository up, builds it, runs its tests and returns the result card.
//
// If the run could not start, the card is zero and nothing is left behind. An error beside a card
// is a fault in ending the run, such as a record that could not be written.
func Project(ctx context.Context, config Config, request Request) (resultcard.Card, error) {
	session, err := Open(ctx, config, request)
	if err != nil {
		return resultcard.Card{}, err
	}
	return session.Drive(ctx)
}

// Open starts a run with the defaults wired in, for a caller that makes the calls itself.
func Open(ctx context.Context, config Config, request Request) (*Session, error) {
	inputs, err := request.Acceptance.read(&request)
	if err != nil {
		return nil, err
	}
	return config.open(ctx, request, inputs, func(*phases.Config) {})
}

// open fetches the sources, checks the inputs against them before any sandbox starts, and opens the run.
func (c Config) open(ctx context.Context, request Request, inputs *ci.Inputs, adjust func(*phases.Config)) (*Session, error) {
	if err := c.checkBeforeDownload(ctx, request.Location); err != nil {
		return nil, err
	}
	source, err := c.Fetch(ctx, request.Location, request.Ref)
	if err != nil {
		return nil, err
	}
	if inputs.Task == nil {
		_, err = c.Environment(source.FS())
	}
	// The check turns a command into a task, so the planner is chosen after it.
	err = cmp.Or(err, request.Acceptance.check(inputs, source.Repository()), checkCommitted(ctx, inputs, source.Repository()))
	read := choosing(request.Parts, lacking(source, pinned(inputs.Task, c.Plan)))
	if err == nil && len(request.Parts) > 0 {
		_, err = read(source.FS(), source.Repository())
	}
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	return (&Session{config: c, request: request, source: source}).open(ctx, func(run *phases.Config) error {
		run.Planner = read
		adjust(run)
		return inputs.Freeze(run.Record.Blobs(), &run.Start)
	})
}

// lacking returns a planner whose plans say which files with tests were kept out of the sandbox.
func lacking(source Source, read planFunc) planFunc {
	holder, ok := source.(interface{ HeldBackTests() []string })
	if !ok {
		return read
	}
	return func(files fs.FS, repo ledger.Repository) ([]ledger.Plan, error) {
		plans, err := read(files, repo)
		for _, name := range holder.HeldBackTests() {
			for i := range plans {
				plans[i].LeftOut = append(slices.Clip(plans[i].LeftOut), ledger.Omission{What: name, Reason: "it is untracked and holds a credential; to run it, `git add` it", Tests: true})
			}
		}
		return plans, err
	}
}

// OpenOn starts a run on sources that the caller has, and lets adjust have the last word on its
// configuration, which has no Planner yet. The sources stay the caller's to close.
func OpenOn(ctx context.Context, config Config, request Request, source phases.Source, adjust func(*phases.Config) error) (*Session, error) {
	return (&Session{config: config, request: request, source: lent{source}}).open(ctx, adjust)
}

type lent struct{ phases.Source }

func (lent) Close() error { return nil }

// A Source is a repository's files on the host. Close deletes what was made to hold them.
type Source = phases.FetchedSource

// Fetch gets a repository's sources onto the host. The caller closes them.
func (c Config) Fetch(ctx context.Context, location, ref string) (Source, error) {
	source, err := phases.Fetch(ctx, location, ref, c.CacheFolder())
	if own, ok := source.(*git.Source); ok && c.GitHub != "none" {
		own.UseGitHub(ctx, c.GitHub)
	}
	return source, err
}

// refetch returns the sources of an earlier run: at its commit, or the folder as it stands if it was taken so.
func (c Config) refetch(ctx context.Context, repo ledger.Repository) (Source, error) {
	if repo.Dirty {
		return c.Fetch(ctx, repo.Location, "")
	}
	if filepath.IsAbs(repo.Location) && repo.Ref == "" {
		if source, err := c.Fetch(ctx, repo.Location, ""); err == nil {
			if now := source.Repository(); now.Commit == repo.Commit && !now.Dirty {
				return source, nil
			}
			source.Close()
		}
	}
	return c.Fetch(ctx, repo.Location, cmp.Or(repo.Commit, repo.Ref))
}
