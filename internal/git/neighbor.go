package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"time"
)

// Limits on the other repositories that one Source fetches.
const (
	maxNeighbors = 20
	neighborTime = time.Minute
)

// neighbors fetches the repositories whose workflows and actions a Source's CI uses.
type neighbors struct {
	ctx    context.Context // planning has none of its own
	server string

	mu    sync.Mutex
	spent time.Duration
	found map[string]neighbor
}

type neighbor struct {
	source *Source
	err    error
}

// UseGitHub lets the Source's files fetch other repositories from a server, while ctx lasts. With no server, that is
// github.com if the Source's origin is there, and otherwise nothing is fetched.
func (s *Source) UseGitHub(ctx context.Context, server string) {
	if server == "" && s.RemoteHost() == "github.com" {
		server = "https://github.com"
	}
	s.neighbors.ctx, s.neighbors.server = ctx, strings.TrimSuffix(server, "/")
}

// withNeighbors is a Source's files, which implement pipeline.Fetcher.
type withNeighbors struct {
	*listing
	source *Source
}

// Fetch returns one commit of the repository "owner/name" on GitHub. It sends no credentials.
func (w withNeighbors) Fetch(slug, ref string) (fs.FS, string, error) {
	n := &w.source.neighbors
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.server == "" {
		return nil, "", errors.ErrUnsupported
	} else if n.found == nil {
		n.found = map[string]neighbor{}
	}
	got, ok := n.found[slug+"@"+ref]
	if !ok && len(n.found) >= maxNeighbors {
		return nil, "", fmt.Errorf("at most %d other repositories are fetched", maxNeighbors)
	} else if !ok {
		start := time.Now()
		got.source, got.err = w.source.fetchNeighbor(slug, ref)
		n.spent, n.found[slug+"@"+ref] = n.spent+time.Since(start), got
	}
	if got.err != nil {
		return nil, "", got.err
	}
	return got.source.listing(), got.source.trees[0].commit, nil
}

func (s *Source) fetchNeighbor(slug, ref string) (*Source, error) {
	n := &s.neighbors
	if !shorthand.MatchString(slug) || ref == "" || !validRef.MatchString(ref) || strings.Contains(slug+ref, "..") {
		return nil, errors.New("that is no owner/name@ref")
	}
	ctx, cancel := context.WithTimeout(n.ctx, neighborTime-n.spent)
	defer cancel()
	other := newSource(Request{})
	other.mirrors = s.mirrors
	var err error
	if other.scratch, err = newScratch(s.scratch.parent); err != nil {
		return nil, err
	}
	if err = other.fetchCommit(ctx, n.server+"/"+slug, ref); err != nil {
		other.Close()
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("fetching other repositories took more than a minute")
		}
		return nil, err
	}
	other.listing = sync.OnceValue(func() *listing { return newListing(other.trees) })
	return other, nil
}

// fetchCommit takes one commit, without its history or submodules, from wherever the user's url.insteadOf rules lead.
func (s *Source) fetchCommit(ctx context.Context, location, ref string) error {
	led, err := runner{gitDir: s.scratch.dir}.output(ctx, "ls-remote", "--get-url", location)
	if err != nil {
		return err
	}
	from, ok := parseAddress(led)
	if !ok {
		return errors.New("your git configuration leads its address to no server")
	} else if !strings.HasPrefix(from.Scheme, "http") {
		if from, ok = parseAddress(location); !ok || !strings.HasPrefix(from.Scheme, "http") {
			return fmt.Errorf("%s is no https address", redact(location))
		}
	}
	from.User = nil
	st, err := s.mirror(ctx, remote{address: from, anonymous: true, protocols: "https:" + from.Scheme, shallow: true}, ref)
	if err != nil {
		return err
	}
	return s.addCommit(ctx, st, "", "")
}

func (n *neighbors) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, got := range n.found {
		if got.source != nil {
			_ = got.source.Close() // a later run sweeps what is left
		}
	}
}
