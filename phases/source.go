package phases

import (
	"context"
	"io"

	"github.com/sag/sag/internal/git"
)

// A FetchedSource is a Source that Fetch made. Close deletes what was made to hold its files.
type FetchedSource interface {
	Source
	io.Closer
}

// Fetch gets a repository onto the host: a folder as it stands, or a URL or folder at ref. cacheDir,
// if not empty, keeps mirrors of remote repositories between runs.
func Fetch(ctx context.Context, location, ref, cacheDir string) (FetchedSource, error) {
	source, err := git.Fetch(ctx, git.Request{Location: location, Ref: ref, CacheDir: cacheDir})
	if err != nil {
		return nil, err
	}
	return source, nil
}
