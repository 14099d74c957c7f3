package git

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// CheckCommitted returns an error that names the tracked files whose uncommitted changes were
// passed over, if repo is a commit that was taken from a work tree. Such a work tree may well be at another commit.
func CheckCommitted(ctx context.Context, repo ledger.Repository) error {
	if repo.Ref == "" || !filepath.IsAbs(repo.Location) {
		return nil
	}
	if top, gitDir := discover(repo.Location); top == gitDir && gitDir != "" {
		return nil // It is bare.
	}
	s := newSource(Request{Location: repo.Location})
	s.trackedOnly = true
	defer s.Close()
	if err := s.fetch(ctx, Request{Location: repo.Location}); err != nil && !errors.Is(err, errEmpty) {
		return fmt.Errorf("cannot look for uncommitted changes in %s: %w", repo.Location, err)
	}
	var changed []string
	for _, t := range s.trees {
		for _, name := range t.changed {
			changed = append(changed, t.at+name)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	slices.Sort(changed)
	return fmt.Errorf("%s has uncommitted changes to %s, and the commit %.12s would be tested without them: commit or stash them, or name the repository by its file:// URL to ignore them",
		repo.Location, text.Line(text.Some(slices.Compact(changed), 20)), repo.Commit)
}
