// Package git is the one place that runs git on the host. It turns a location into a Source:
// files to plan from, and an archive to copy into a sandbox.
//
// A repository is untrusted, a local one's configuration included. No hook, filter, file system
// monitor or transport of its choosing runs. The user's credentials go to the location itself, and
// to submodules of the same server and owner. The .git in the archive is made here, from the
// commit's ancestors alone, with their tags and the published branches.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// A Request says what to fetch.
type Request struct {
	// Location is a URL, a folder, or "owner/name" on GitHub if there is no such folder.
	Location string
	// Ref is a branch, tag or commit. Without it a work tree is taken as it stands, and anything
	// else at its default branch.
	Ref string
	// CacheDir holds temporary files, and keeps mirrors of remote repositories between runs. If empty, none is kept.
	CacheDir string
}

// A Source is a repository's files at one moment. Its methods may be called concurrently.
type Source struct {
	repository ledger.Repository
	fetched    time.Time
	mirrors    string
	scratch    scratch
	listing    func() *listing
	// trackedOnly passes over a work tree's untracked files.
	trackedOnly bool
	// heldBack names the untracked files that look like credentials.
	heldBack  []string
	neighbors neighbors
	// patcher applies patches, once there has been one.
	patcher *store

	mu sync.Mutex
	// trees has the top one first, and every other after the one that holds it.
	trees []*tree
	notes []string
	// histories has the files of each tree's .git that has been made.
	histories map[*tree]map[string]string
}

var (
	shorthand = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9-]*/[\w.-]+$`)
	// A ref may be a revision such as HEAD~2, but no option, range, search or refspec.
	validRef = regexp.MustCompile(`^([^-+^\x00-\x20:*?\[\\][^\x00-\x20:*?\[\\]*)?$`)
)

// Fetch finds the files at a location. The caller closes the Source.
func Fetch(ctx context.Context, req Request) (*Source, error) {
	if !validRef.MatchString(req.Ref) || strings.Contains(req.Ref, "..") {
		return nil, fmt.Errorf("%q is not the name of a branch, tag or commit", req.Ref)
	}
	s := newSource(req)
	if err := s.fetch(ctx, req); err != nil {
		s.Close()
		return nil, fmt.Errorf("cannot use %s: %w", s.repository.Location, err)
	}
	if len(s.heldBack) > 0 {
		s.note("Untracked files that look like credentials were held back: %s. To copy one, `git add` it.", text.Some(byFolder(s.heldBack), 30))
	}
	top, listed := s.trees[0], slices.Clone(s.trees)
	s.listing = sync.OnceValue(func() *listing { return newListing(listed) })
	s.repository.Commit, s.repository.CommitTime = top.commit, top.time
	s.repository.Dirty = top.commit != "" && slices.ContainsFunc(listed, func(t *tree) bool { return t.dirty })
	if top.history {
		s.repository.Slug = top.origin.slug()
	}
	return s, nil
}

func newSource(req Request) *Source {
	return &Source{
		repository: ledger.Repository{Location: redact(req.Location), Ref: req.Ref},
		fetched:    time.Now().Truncate(time.Second),
		histories:  map[*tree]map[string]string{},
	}
}

var errEmpty = errors.New("it is empty, or every file in it is ignored by git or looks like credentials")

func (s *Source) fetch(ctx context.Context, req Request) (err error) {
	parent := ""
	if req.CacheDir != "" {
		if req.CacheDir, err = filepath.Abs(req.CacheDir); err != nil {
			return err
		}
		parent = filepath.Join(req.CacheDir, "scratch")
	}
	if s.scratch, err = newScratch(parent); err != nil {
		return err
	}
	s.mirrors = filepath.Join(cmp.Or(req.CacheDir, s.scratch.dir), "git")
	if shorthand.MatchString(req.Location) && !exists(req.Location) {
		req.Location = "https://github.com/" + req.Location
		s.repository.Location = req.Location
		defer func() {
			if err != nil {
				err = fmt.Errorf("%w (and there is no folder of that name here)", err)
			}
		}()
	}
	from, isAddress := parseAddress(req.Location)
	switch u, _ := url.Parse(req.Location); {
	case exists(req.Location):
		err = s.fetchLocal(ctx, req.Location, req.Ref)
	case isAddress:
		err = s.fetchRemote(ctx, from, req.Ref)
	case u != nil && u.Scheme == "file":
		if filepath.VolumeName(strings.TrimPrefix(u.Path, "/")) != "" {
			u.Path = u.Path[1:]
		}
		if req.Ref == "" {
			req.Ref = "HEAD"
		}
		err = s.fetchLocal(ctx, u.Path, req.Ref)
		s.repository.Location = redact(req.Location)
	default:
		return errors.New("it is neither a folder nor the https, ssh or file URL of a repository")
	}
	if err == nil && !slices.ContainsFunc(s.trees, func(t *tree) bool { return len(t.files)+len(t.submodules) > 0 }) {
		return errEmpty
	}
	return err
}

func (s *Source) fetchRemote(ctx context.Context, from address, ref string) error {
	s.repository.Location, s.repository.Name = from.String(), safeName(path.Base(from.Path))
	st, err := s.mirror(ctx, remote{address: from, protocols: strings.Join(schemes, ":") + ":file"}, ref)
	if err != nil {
		return err
	}
	return s.addCommit(ctx, st, "", "")
}

func (s *Source) fetchLocal(ctx context.Context, location, ref string) error {
	folder, err := filepath.Abs(location)
	if err != nil {
		return err
	}
	if filepath.Base(folder) == ".git" {
		folder = filepath.Dir(folder)
	}
	s.repository.Location, s.repository.Name = folder, safeName(filepath.Base(folder))
	if folder, err = filepath.EvalSymlinks(folder); err != nil {
		return errors.New("there is no such folder")
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return errors.New("it is a file: name the project's folder")
	}
	top, gitDir := discover(folder)
	if gitDir == "" {
		return s.fetchPlain(ctx, folder, ref)
	}
	st, err := s.open(ctx, gitDir, ref)
	if err != nil {
		return err
	}
	subfolder := subfolderOf(top, folder)
	if subfolder != "" {
		if _, err := st.output(ctx, "cat-file", "-e", st.commit+":"+subfolder); err != nil && ref != "" {
			return fmt.Errorf("the repository in %s has no such folder at %q", top, ref)
		} else if err != nil {
			return s.fetchPlain(ctx, folder, ref)
		}
		s.note("The folder is part of the repository in %s, whose other files and history are left out.", top)
	}
	switch {
	case ref == "" && gitDir != top:
		return s.addWorkTree(ctx, st, "", top, folder)
	case st.commit == "":
		return errors.New("it has no default branch: it is empty, or needs a ref")
	}
	return s.addCommit(ctx, st, "", subfolder)
}

// fetchPlain takes a folder that no commit knows.
func (s *Source) fetchPlain(ctx context.Context, folder, ref string) error {
	if ref != "" {
		return fmt.Errorf("it is not a git repository, so it has no %q", ref)
	}
	st, err := s.emptyStore("sha1")
	if err != nil {
		return err
	}
	return s.addWorkTree(ctx, st, "", folder, folder)
}

// discover finds the repository that folder belongs to. git is not asked, because a repository's
// core.worktree could name any folder of the user's.
func discover(folder string) (top, gitDir string) {
	isBare := func(dir string) bool {
		return exists(filepath.Join(dir, "HEAD")) && exists(filepath.Join(dir, "objects")) && exists(filepath.Join(dir, "refs"))
	}
	for top = folder; ; top = filepath.Dir(top) {
		gitDir = filepath.Join(top, ".git")
		switch {
		case isBare(gitDir) || readSmall(gitDir) != "":
			return top, gitDir
		case top == folder && isBare(top):
			return top, top
		case top == filepath.Dir(top):
			return "", ""
		}
	}
}

// Repository says what was fetched.
func (s *Source) Repository() ledger.Repository { return s.repository }

// RemoteHost returns the host of the repository's origin, or "" if it has none on a server.
func (s *Source) RemoteHost() string { return s.trees[0].origin.Hostname() }

// FS returns the files, without .git and without submodules that only WriteTar fetches. It
// follows no link out of them, and implements fs.ReadLinkFS.
func (s *Source) FS() fs.FS { return withNeighbors{s.listing(), s} }

// Notes has a sentence for each thing that the checkout lacks. It is complete after WriteTar.
func (s *Source) Notes() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.notes)
}

func (s *Source) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// Close deletes the Source's temporary files.
func (s *Source) Close() error {
	s.neighbors.close()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.trees {
		t.blobs.close()
	}
	return s.scratch.remove()
}
