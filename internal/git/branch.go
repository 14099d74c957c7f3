package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// ErrMoved is wrapped when a branch has commits that the one to publish lacks.
var ErrMoved = errors.New("the branch has moved")

// Locate says where a location is, without going there: in an absolute folder, or as "owner/name"
// on a host. The host is empty for the short form that names none.
func Locate(location string) (folder, host, slug string, err error) {
	from, isAddress := parseAddress(location)
	switch u, _ := url.Parse(location); {
	case exists(location):
	case shorthand.MatchString(location):
		return "", "", strings.TrimSuffix(location, ".git"), nil
	case isAddress && len(from.parts()) == 2:
		return "", from.Hostname(), from.slug(), nil
	case u != nil && u.Scheme == "file":
		location = u.Path
	default:
		return "", "", "", fmt.Errorf("%s is neither a folder, nor owner/name, nor the URL of a repository", redact(location))
	}
	if folder, err = filepath.Abs(location); err == nil {
		folder, err = filepath.EvalSymlinks(folder)
	}
	return folder, "", "", err
}

// repo returns a runner on the repository's own folder, for commands that touch only refs.
func (st *store) repo() runner { return runner{gitDir: st.own, dir: st.gitDir} }

// Branch returns the name of the branch that was fetched, if one was.
func (s *Source) Branch() string { return s.trees[0].branch }

// Branches maps the repository's branches whose names start with prefix to their commits. With
// unmerged, those that the Source's commit holds are left out.
func (s *Source) Branches(ctx context.Context, prefix string, unmerged bool) (map[string]string, error) {
	top := s.trees[0]
	args := []string{"for-each-ref", "--format=%(objectname) %(refname:lstrip=2)"}
	if unmerged {
		args = append(args, "--no-merged="+top.commit)
	}
	out, err := top.repo().output(ctx, append(args, "refs/heads/"+prefix+"*")...)
	branches := map[string]string{}
	for line := range strings.Lines(out) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		branches[name] = commit
	}
	return branches, err
}

// Merged reports whether the default branch holds the commit. For a remote, that is the branch as
// it was when last fetched. In a folder it is what origin calls so, or else main or master.
func (s *Source) Merged(ctx context.Context) bool {
	top := s.trees[0]
	git, heads := top.repo(), []string{"refs/heads/main", "refs/heads/master"}
	if origin, err := git.output(ctx, "symbolic-ref", "refs/remotes/origin/HEAD"); err == nil {
		heads = []string{origin, strings.Replace(origin, "remotes/origin", "heads", 1)}
	} else if bare, _ := git.output(ctx, "rev-parse", "--is-bare-repository"); bare == "true" || filepath.Dir(top.own) == s.mirrors {
		heads = []string{"HEAD"}
	}
	return top.folder == "" && slices.ContainsFunc(heads, func(head string) bool {
		_, err := git.output(ctx, "merge-base", "--is-ancestor", top.commit, head)
		return err == nil
	})
}

// Commit returns a Source of a new commit on top of this one, in which the files have the given
// content; one that starts with "#!" can be run. If that changes nothing, the commit stays the
// same. The repository is left as it is until Publish. s must be from Fetch, of a whole commit.
func (s *Source) Commit(ctx context.Context, files map[string]string, message string) (_ *Source, err error) {
	top := s.trees[0]
	if top.folder != "" || !top.history {
		return nil, errors.New("a commit needs the top folder of a git repository")
	}
	next := &Source{repository: s.repository, fetched: s.fetched, mirrors: s.mirrors, histories: map[*tree]map[string]string{}}
	if next.scratch, err = newScratch(s.scratch.parent); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			next.Close()
		}
	}()
	st, err := next.open(ctx, top.own, top.commit)
	if err != nil {
		return nil, err
	}
	st.origin, st.branch = top.origin, top.branch
	if err := st.write(ctx, files, message); err != nil {
		return nil, fmt.Errorf("cannot commit: %w", err)
	}
	if err := next.addCommit(ctx, st, "", ""); err != nil {
		return nil, err
	}
	listed := slices.Clone(next.trees)
	next.neighbors.ctx, next.neighbors.server = s.neighbors.ctx, s.neighbors.server
	next.listing = sync.OnceValue(func() *listing { return newListing(listed) })
	next.repository.Commit = st.commit
	return next, nil
}

// write moves the store to a commit with the files, if they change anything.
func (st *store) write(ctx context.Context, files map[string]string, message string) error {
	git := st.with("GIT_WORK_TREE="+st.gitDir, "GIT_INDEX_FILE="+filepath.Join(st.gitDir, "draft"),
		"GIT_AUTHOR_NAME=SAG", "GIT_AUTHOR_EMAIL=sag@localhost", "GIT_COMMITTER_NAME=SAG", "GIT_COMMITTER_EMAIL=sag@localhost")
	before, err := git.output(ctx, "rev-parse", st.commit+"^{tree}")
	if err == nil {
		_, err = git.output(ctx, "read-tree", before)
	}
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		object, err := git.feed(ctx, files[name], "hash-object", "-w", "--no-filters", "--stdin")
		mode := "100644"
		if strings.HasPrefix(files[name], "#!") {
			mode = modeExecutable
		}
		if err = errors.Join(err, checkName(name)); err == nil {
			_, err = git.output(ctx, "update-index", "--add", "--cacheinfo", mode+","+object+","+name)
		}
		if err != nil {
			return err
		}
	}
	after, err := git.output(ctx, "write-tree", "--missing-ok")
	if err == nil && after != before {
		st.commit, err = git.feed(ctx, message, "commit-tree", "--no-gpg-sign", "-p", st.commit, after)
	}
	return err
}

// Diff returns what the commit changes since it left the given one.
func (s *Source) Diff(ctx context.Context, base string) (string, error) {
	top := s.trees[0]
	return top.output(ctx, "diff-tree", "-p", "--no-color", "--no-ext-diff", "--no-textconv", "--merge-base", base, top.commit)
}

// Publish makes a branch lead to the commit, never by force: on the server at a URL, or with no
// URL in the folder that the Source came from, whose work tree and index stay as they are.
func (s *Source) Publish(ctx context.Context, location, branch string) error {
	top, ref := s.trees[0], "refs/heads/"+branch
	if location == "" {
		return top.leave(ctx, ref)
	}
	to, ok := parseAddress(location)
	if !ok {
		return fmt.Errorf("%s is not the URL of a repository", redact(location))
	}
	git, url := to.reach(top.with("GIT_ALLOW_PROTOCOL="+strings.Join(schemes, ":")).configured("credential.helper=", "push.gpgSign=false"))
	out, err := git.output(ctx, "push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no", "--", url, top.commit+":"+ref)
	if _, why, refused := strings.Cut(out, "[remote rejected]"); refused {
		why, _, _ = strings.Cut(why, "\n")
		return fmt.Errorf("the server refused it%s", why)
	} else if strings.Contains(out, "[rejected]") {
		return ErrMoved
	}
	return err
}

// leave puts the new objects in the repository as a pack, and moves ref forward.
func (t *tree) leave(ctx context.Context, ref string) error {
	old, _ := t.repo().output(ctx, "rev-parse", "--verify", "--quiet", ref)
	if old == t.commit {
		return nil
	} else if _, err := t.output(ctx, "merge-base", "--is-ancestor", old, t.commit); old != "" && err != nil {
		return ErrMoved
	}
	if tree, _ := t.repo().output(ctx, "for-each-ref", "--format=%(worktreepath)", ref); tree != "" {
		return fmt.Errorf("%w: it is checked out in %s", ErrMoved, tree)
	}
	// pack-objects renames its files into place, so it must work on the repository's own file system.
	there := t.with("GIT_OBJECT_DIRECTORY="+filepath.Join(t.common, "objects"), "GIT_ALTERNATE_OBJECT_DIRECTORIES="+filepath.Join(t.gitDir, "objects"))
	_, err := there.feed(ctx, t.commit+"\n^"+t.commit+"^\n", "pack-objects", "--quiet", "--revs", filepath.Join(t.common, "objects", "pack", "pack"))
	if err == nil {
		_, err = t.repo().output(ctx, "update-ref", ref, t.commit, old)
	}
	return err
}
