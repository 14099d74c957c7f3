package setup

import (
	"context"
	"errors"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/recipe"
	"github.com/sag/sag/resultcard"
)

// Replay runs the recipe of the record in dir in a clean sandbox, with no model, as a run of its
// own. Its card compares the outcomes with the original's by test identity. The request's
// Location, if set, says where the repository is now; its Ref and Acceptance are the original's.
// A folder with uncommitted changes is refused there, unless the original had such changes too.
func Replay(ctx context.Context, config Config, dir string, request Request) (resultcard.Card, error) {
	original, err := ci.Load(dir)
	if err != nil {
		return resultcard.Card{}, err
	}
	kept, err := recipe.Of(original)
	if err != nil {
		return resultcard.Card{}, err
	}
	repo := kept.Repository
	if request.Location != "" {
		repo.Location = request.Location
	}
	source, err := config.refetch(ctx, repo)
	if err != nil {
		return resultcard.Card{}, err
	}
	if request.Location != "" {
		if err := git.CheckCommitted(ctx, source.Repository()); err != nil {
			return resultcard.Card{}, errors.Join(err, source.Close())
		}
	}
	config.Actors, config.Models = []phases.Actor{recipe.Actor{}}, Models{}
	s, err := (&Session{config: config, request: request, source: source}).open(ctx, func(run *phases.Config) (err error) {
		start, blobs := &run.Start, run.Record.Blobs()
		start.Mode, start.Parent = ledger.ModeReplay, original.Start.RunID
		start.Task, start.Target, start.Requirements = original.Start.Task, original.Start.Target, original.Start.Requirements
		for _, input := range []ledger.Blob{start.Task, start.Target, start.Requirements} {
			if err := blobs.Copy(original.Blobs, input); err != nil {
				return err
			}
		}
		if start.Original, err = original.Original(blobs); err != nil {
			return err
		}
		return kept.Configure(run)
	})
	if err != nil {
		return resultcard.Card{}, err
	}
	return s.Drive(ctx)
}
