package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A store is a repository's objects, seen through a git folder of our own. Only commands that
// read refs and settings ever run on the repository's own folder, so none of its configuration
// can start a program.
type store struct {
	runner
	// own and common are the repository's folders; they differ in a linked work tree.
	own, common string
	format      string
	// settings are the few that say how its work tree is to be read.
	settings map[string]string
	// origin is zero if there is none on a server.
	origin    address
	anonymous bool

	// commit is empty before the first commit; branch is empty if the commit was not named by one.
	commit, branch string
	time           time.Time
	// refs are the tags and published branches, under the names that a clone gives them.
	refs    map[string]string
	shallow string
}

const workTreeSettings = `^(core\.(autocrlf|eol|excludesfile|filemode|ignorecase|precomposeunicode|symlinks)|remote\.origin\.url)$`

// skeleton returns the files of an empty git folder. A name that ends in a slash is a folder.
func skeleton(format string) map[string]string {
	config := "[core]\n\trepositoryformatversion = 0\n"
	if format == "sha256" {
		config = "[extensions]\n\tobjectformat = sha256\n[core]\n\trepositoryformatversion = 1\n"
	}
	return map[string]string{
		"HEAD": "ref: " + remoteHead + "\n", "config": config,
		"hooks/": "", "info/": "", "objects/info/": "", "objects/pack/": "", "refs/heads/": "", "refs/tags/": "",
	}
}

// writeFiles writes those of the files that do not have their content already.
func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		folder, file := filepath.Split(dir + "/" + name)
		err := os.MkdirAll(folder, 0o700)
		if err == nil && file != "" && readSmall(folder+file) != content {
			err = os.WriteFile(folder+file, []byte(content), 0o600)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readSmall returns a regular file's content, or nothing.
func readSmall(name string) string {
	if info, err := os.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxRead {
		return ""
	}
	content, _ := os.ReadFile(name)
	return string(content)
}

// emptyStore makes a git folder in which no attribute calls a filter or alters an archive.
func (s *Source) emptyStore(format string) (*store, error) {
	dir, err := os.MkdirTemp(s.scratch.dir, "")
	if err != nil {
		return nil, err
	}
	all := skeleton(format)
	// Each folder costs more to make and delete than git takes to start.
	files := map[string]string{"HEAD": all["HEAD"], "config": all["config"], "objects/": "", "refs/": "", "info/attributes": "* -filter -export-ignore -export-subst\n"}
	return &store{runner: runner{gitDir: dir}, format: format}, writeFiles(dir, files)
}

// open reads the repository whose git folder, or .git file, is gitDir. An empty ref is HEAD.
func (s *Source) open(ctx context.Context, gitDir, ref string) (*store, error) {
	theirs := runner{gitDir: gitDir, dir: s.scratch.dir}
	out, err := theirs.output(ctx, "rev-parse", "--absolute-git-dir", "--git-common-dir", "--show-object-format", "--is-bare-repository")
	if err != nil {
		return nil, err
	}
	facts := strings.Split(out, "\n")
	if len(facts) != 4 {
		return nil, errors.New("the path of its git folder has a line break in it")
	}
	st, err := s.emptyStore(facts[2])
	if err != nil {
		return nil, err
	}
	st.own, st.common = facts[0], facts[1]
	for _, commit := range strings.Fields(readSmall(filepath.Join(st.common, "shallow"))) {
		if fullHash.MatchString(commit) {
			st.shallow += commit + "\n"
		}
	}
	st.settings = theirs.settings(ctx, workTreeSettings)
	if origin, ok := parseAddress(st.settings["remote.origin.url"]); ok {
		st.origin = origin
	}
	delete(st.settings, "remote.origin.url")
	if err := writeFiles(st.gitDir, map[string]string{
		"objects/info/alternates": filepath.ToSlash(st.common) + "/objects\n",
		"info/exclude":            readSmall(filepath.Join(st.common, "info", "exclude")),
		"shallow":                 st.shallow,
	}); err != nil {
		return nil, err
	}
	published := "refs/remotes/origin/"
	if facts[3] == "true" || filepath.Dir(gitDir) == s.mirrors {
		published = "refs/heads/"
	}
	if err := st.readRefs(ctx, theirs, published); err != nil {
		return nil, err
	}
	return st, st.resolve(ctx, theirs, ref)
}

func (st *store) readRefs(ctx context.Context, theirs runner, published string) error {
	out, err := theirs.output(ctx, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags/", published)
	st.refs = map[string]string{}
	for line := range strings.Lines(out) {
		object, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if branch, ok := strings.CutPrefix(name, published); ok {
			name = "refs/remotes/origin/" + branch
		}
		st.refs[name] = object
	}
	return err
}

// resolve finds the commit that ref names, its branch and its time.
func (st *store) resolve(ctx context.Context, theirs runner, ref string) error {
	candidates := []string{ref, "refs/remotes/origin/" + ref, "refs/heads/" + strings.TrimPrefix(ref, "origin/")}
	if ref == "" {
		candidates = []string{"HEAD"}
	}
	for _, name := range candidates {
		out, err := theirs.output(ctx, "rev-parse", name+"^{commit}", "--symbolic-full-name", name, "--")
		commit, full, _ := strings.Cut(strings.TrimSuffix(out, "\n--"), "\n")
		if err != nil || !fullHash.MatchString(commit) {
			continue
		}
		st.commit = commit
		for _, prefix := range []string{"refs/heads/", "refs/remotes/origin/"} {
			if branch, ok := strings.CutPrefix(full, prefix); ok {
				st.branch = branch
			}
		}
		if full == remoteHead {
			st.branch = st.branchAt(commit)
		}
		out, err = st.output(ctx, "rev-list", "--timestamp", "--no-walk", commit)
		seconds, _ := strconv.ParseInt(strings.TrimSuffix(out, " "+commit), 10, 64)
		st.time = time.Unix(seconds, 0).UTC()
		return err
	}
	if ref == "" || ctx.Err() != nil {
		return ctx.Err()
	}
	return fmt.Errorf("it has no branch, tag or commit %q", ref)
}

// branchAt returns the likeliest name for a server's default branch, given its commit.
func (st *store) branchAt(commit string) string {
	const prefix = "refs/remotes/origin/"
	for _, name := range append([]string{prefix + "main", prefix + "master"}, slices.Sorted(maps.Keys(st.refs))...) {
		if branch, ok := strings.CutPrefix(name, prefix); ok && st.refs[name] == commit {
			return branch
		}
	}
	return ""
}
