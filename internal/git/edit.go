package git

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/sag/sag/ledger"
)

// A File is the content of a regular file, or where a link points.
type File struct {
	Mode fs.FileMode
	Data []byte
}

// Empty returns a Source without files, which Edit can fill. The caller closes it.
func Empty(repo ledger.Repository, cacheDir string) (*Source, error) {
	s := newSource(Request{})
	s.repository, s.listing = repo, sync.OnceValue(func() *listing { return newListing(nil) })
	var err error
	if s.scratch, err = newScratch(filepath.Join(cacheDir, "scratch")); err != nil {
		return nil, err
	}
	st, err := s.emptyStore("sha1")
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.trees = []*tree{{store: st, folder: st.gitDir}}
	return s, nil
}

// Edit changes the Source, never what it was fetched from: it writes each file, or deletes the one
// that is nil. No other method may be running.
func (s *Source) Edit(files map[string]*File) error {
	if len(files) == 0 {
		return nil
	}
	before := s.listing()
	for name, content := range files {
		if err := checkName(name); err != nil {
			return err
		}
		if content != nil {
			if err := checkPlace(name, before, files); err != nil {
				return err
			}
		}
	}
	folder, err := os.MkdirTemp(s.scratch.dir, "")
	if err != nil {
		return err
	}
	edits := &tree{store: new(store), folder: folder}
	root, err := os.OpenRoot(edits.folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if content := files[name]; content != nil {
			// A link is kept as its text, as in a work tree without links.
			if err := errors.Join(root.MkdirAll(path.Dir(name), 0o700), root.WriteFile(name, content.Data, 0o600)); err != nil {
				return err
			}
			edits.files = append(edits.files, &file{tree: edits, name: name, mode: content.Mode, size: int64(len(content.Data)), modTime: s.fetched})
		}
	}
	for _, t := range s.trees {
		t.files = slices.DeleteFunc(t.files, func(f *file) bool {
			_, edited := files[t.at+f.name]
			return edited
		})
	}
	s.trees = append(s.trees, edits)
	listed := slices.Clone(s.trees)
	s.listing = sync.OnceValue(func() *listing { return newListing(listed) })
	s.repository.Dirty = s.repository.Commit != ""
	return nil
}

// checkPlace refuses a file that would lie below another, or in the place of a folder, once the edits are made.
func checkPlace(name string, before *listing, edits map[string]*File) error {
	var holdsFile func(name string) bool
	isFile := func(name string) bool {
		if content, edited := edits[name]; edited {
			return content != nil
		}
		return before.files[name] != nil && !before.files[name].IsDir()
	}
	holdsFile = func(dir string) bool {
		return slices.ContainsFunc(before.children[dir], func(child *file) bool {
			inside := path.Join(dir, child.Name())
			return isFile(inside) || holdsFile(inside)
		})
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if isFile(dir) {
			return fmt.Errorf("%s cannot be written: %s is no folder", name, dir)
		}
	}
	if holdsFile(name) {
		return fmt.Errorf("%s cannot be written: it is a folder", name)
	}
	return nil
}

// ReadFile returns a file or link, or nil if there is none of that very name.
func (s *Source) ReadFile(name string) (*File, error) {
	f := s.listing().files[name]
	if f == nil || f.IsDir() {
		return nil, nil
	}
	if f.mode&fs.ModeSymlink != 0 {
		target, err := f.target()
		return &File{f.mode, []byte(target)}, err
	}
	content, err := f.open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	return &File{f.mode, data}, err
}

// WriteFiles is WriteTar for the files that wanted accepts. It may leave .git out, and may write more than is wanted.
func (s *Source) WriteFiles(ctx context.Context, w io.Writer, wanted func(name string) bool) error {
	s.mu.Lock()
	trees := slices.Clone(s.trees)
	unfetched := slices.ContainsFunc(trees, func(t *tree) bool {
		_, prepared := s.histories[t]
		return len(t.submodules) > 0 && !prepared
	})
	s.mu.Unlock()
	if unfetched {
		return s.WriteTar(ctx, w)
	}
	buffered := bufio.NewWriterSize(w, 256<<10)
	a := &archive{Writer: tar.NewWriter(buffered), now: s.fetched, folders: map[string]bool{".": true}, buffer: make([]byte, 256<<10)}
	for _, t := range trees {
		some := &tree{store: t.store, at: t.at, folder: t.folder, object: t.object, absent: t.absent}
		some.files = slices.DeleteFunc(slices.Clone(t.files), func(f *file) bool { return !wanted(t.at + f.name) })
		var err error
		switch {
		case len(some.files) == 0:
		case t.folder != "":
			err = a.addWorkTree(ctx, some)
		default:
			err = a.addCommit(ctx, some, s.checkoutTime(t.store))
		}
		if err != nil {
			return fmt.Errorf("cannot copy %s: %w", s.repository.Location, err)
		}
	}
	return errors.Join(a.Close(), buffered.Flush())
}

// Rename gives the repository another name, and with that its checkout another folder.
func (s *Source) Rename(name string) { s.repository.Name = name }
