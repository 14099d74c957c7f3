package git

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sag/sag/internal/parallel"
)

// addWorkTree adds the files of folder as they stand. top is the top of the store's work tree.
func (s *Source) addWorkTree(ctx context.Context, st *store, at, top, folder string) error {
	t := &tree{store: st, at: at, folder: folder, subfolder: subfolderOf(top, folder), history: folder == top && st.own != "", submodules: map[string]string{}}
	git, err := st.onWorkTree(top, folder)
	if err != nil {
		return err
	}
	list := []string{"ls-files", "-z", "-t", "--stage", "--cached", "--modified"}
	if !s.trackedOnly {
		list = append(list, "--others", "--exclude-standard")
	}
	out, err := git.output(ctx, list...)
	if err != nil {
		return err
	}
	s.trees = append(s.trees, t)
	candidates, err := t.candidates(out)
	if err != nil {
		return err
	}
	var remembered atomic.Int64
	parallel.Each(candidates, func(c *candidate) { t.examine(c, &remembered) })
	folders := map[string]bool{".": true}
	for _, c := range candidates {
		name, mode, info := c.name, c.mode, c.info
		t.dirty = t.dirty || mode == "" && !c.credentials
		switch {
		case c.credentials:
			s.heldBack = append(s.heldBack, at+name)
		case os.IsPermission(c.err):
			return c.err
		case c.err != nil || !filepath.IsLocal(name) || !t.isFolder(path.Dir(name), folders):
			if c.skipped {
				t.absent = append(t.absent, name)
			}
		case info.IsDir() && (mode == modeSubmodule || mode == "") && exists(filepath.Join(folder, name, ".git")):
			place := filepath.Join(folder, name)
			nested, err := s.open(ctx, filepath.Join(place, ".git"), "")
			if err == nil {
				err = s.addWorkTree(ctx, nested, at+name+"/", place, place)
			}
			if err != nil {
				s.note("The repository in %s%s is left out: %v.", at, name, err)
			}
		case info.IsDir() && mode == modeSubmodule:
			t.submodules[name] = c.object
		case info.Mode().IsRegular() || info.Mode()&fs.ModeSymlink != 0:
			t.files = append(t.files, &file{tree: t, name: name, mode: st.modeOf(info, mode), size: info.Size(), modTime: info.ModTime(), read: c.content})
		}
	}
	if st.commit != "" {
		out, err = git.output(ctx, "diff-index", "-z", "--cached", "--name-only", "--relative", st.commit, "--", ".")
		t.changed = append(t.changed, records(out)...)
	}
	t.dirty = t.dirty || len(t.changed) > 0
	return err
}

// maxRemembered is how much of the files that were searched is kept for the archive, in bytes.
const maxRemembered = 64 << 20

// examine looks at what lies at a candidate's name.
func (t *tree) examine(c *candidate, remembered *atomic.Int64) {
	file := filepath.Join(t.folder, c.name)
	if c.info, c.err = os.Lstat(file); c.mode != "" {
		return
	}
	var read func() []byte
	if c.err == nil && c.info.Mode().IsRegular() {
		buffer := scanBuffers.Get().(*[maxScan]byte)
		defer scanBuffers.Put(buffer)
		read = sync.OnceValue(func() []byte {
			text, start := readText(file, buffer[:])
			if size := int64(len(start)); size == c.info.Size() && remembered.Add(size) <= maxRemembered {
				c.content = new(atomic.Pointer[[]byte])
				c.content.Store(new(bytes.Clone(start)))
			}
			return text
		})
	}
	c.credentials = holdsCredentials(c.name, read, t.commit == "")
}

// A candidate is a name that git lists in a work tree, and what lies there.
type candidate struct {
	// mode and object are the index's; an untracked file has none.
	name, mode, object string
	// skipped is set if a sparse checkout leaves it out.
	skipped bool
	// credentials is set if it is untracked and must stay on the host.
	credentials bool
	// content is set for a small file that has been read whole.
	content *atomic.Pointer[[]byte]
	info    fs.FileInfo
	err     error
}

// candidates reads the output of ls-files, and notes the files that have changed.
func (t *tree) candidates(out string) ([]candidate, error) {
	listed := records(out)
	found := make([]candidate, 0, len(listed))
	for _, record := range listed {
		status := record[0]
		c := candidate{name: strings.TrimSuffix(record[2:], "/"), skipped: status == 'S'}
		if status != '?' {
			var facts string
			facts, c.name, _ = strings.Cut(c.name, "\t")
			c.mode, c.object = facts[:6], facts[7:len(facts)-2]
			if status != 'H' && !c.skipped {
				t.changed = append(t.changed, c.name)
			}
		}
		if c.name == "." || len(found) > 0 && c.name == found[len(found)-1].name { // changed and unmerged files are listed again
			continue
		}
		if err := checkName(c.name); err != nil {
			return nil, err
		}
		found = append(found, c)
	}
	return found, nil
}

// onWorkTree returns a runner that reads the repository's index and files, and writes neither.
func (st *store) onWorkTree(top, folder string) (runner, error) {
	git := st.with("GIT_WORK_TREE=" + top)
	git.dir = folder
	if st.own == "" {
		return git, nil
	}
	for key, value := range st.settings {
		git = git.configured(key + "=" + value)
	}
	// git looks for the base of a split index in the git folder, not beside the index.
	bases := map[string]string{}
	names, _ := fs.Glob(os.DirFS(st.own), "sharedindex.*")
	for _, name := range names {
		bases[name] = readSmall(filepath.Join(st.own, name))
	}
	return git.with("GIT_INDEX_FILE=" + filepath.Join(st.own, "index")), writeFiles(st.gitDir, bases)
}

// isFolder reports whether name is a folder that is reached through no link.
func (t *tree) isFolder(name string, known map[string]bool) bool {
	is, ok := known[name]
	if !ok {
		info, err := os.Lstat(filepath.Join(t.folder, name))
		is = err == nil && info.IsDir() && t.isFolder(path.Dir(name), known)
		known[name] = is
	}
	return is
}

// modeOf returns a file's mode on Linux. Where the host's file system has no run bits or no
// links, the index knows them; indexed is its mode, or empty.
func (st *store) modeOf(info fs.FileInfo, indexed string) fs.FileMode {
	switch {
	case info.Mode()&fs.ModeSymlink != 0, indexed == modeLink && st.settings["core.symlinks"] == "false":
		return fileMode(modeLink)
	case indexed == modeExecutable && (runtime.GOOS == "windows" || st.settings["core.filemode"] == "false"),
		indexed == "" && runtime.GOOS == "windows", info.Mode()&0o100 != 0:
		return fileMode(modeExecutable)
	}
	return fileMode("")
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// subfolderOf returns the slash-separated way from top to folder: empty, or ending in a slash.
func subfolderOf(top, folder string) string {
	return strings.TrimPrefix(filepath.ToSlash(folder[len(top):])+"/", "/")
}
