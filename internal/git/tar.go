package git

import (
	"archive/tar"
	"bufio"
	"bytes"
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
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// WriteTar writes the checkout, with its submodules and its .git, as a tar archive whose names
// are relative to the checkout. It may be called again.
func (s *Source) WriteTar(ctx context.Context, w io.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	buffered := bufio.NewWriterSize(w, 256<<10)
	a := &archive{Writer: tar.NewWriter(buffered), now: s.fetched, folders: map[string]bool{".": true}, buffer: make([]byte, 256<<10)}
	for i := 0; i < len(s.trees); i++ { // grows as submodules are found
		if err := s.writeTree(ctx, a, s.trees[i]); err != nil {
			return fmt.Errorf("cannot copy %s: %w", s.repository.Location, err)
		}
	}
	return errors.Join(a.Close(), buffered.Flush())
}

func (s *Source) writeTree(ctx context.Context, a *archive, t *tree) error {
	// The history is packed while the files are on their way.
	group, groupCtx := errgroup.WithContext(ctx)
	if _, prepared := s.histories[t]; !prepared {
		group.Go(func() (err error) {
			var history map[string]string
			if t.history {
				history, err = s.makeHistory(groupCtx, t)
			}
			if err == nil {
				err = s.addSubmodules(groupCtx, t)
			}
			if err == nil {
				s.histories[t] = history
			}
			return err
		})
	}
	group.Go(func() error {
		if t.folder != "" {
			return a.addWorkTree(groupCtx, t)
		}
		return a.addCommit(groupCtx, t, s.checkoutTime(t.store))
	})
	if err := group.Wait(); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(t.submodules)) {
		if err := a.addFolder(t.at + name); err != nil {
			return err
		}
	}
	return a.addHistory(t, s.histories[t])
}

// An archive is a tar.Writer that names each folder once, before what it holds.
type archive struct {
	*tar.Writer
	now     time.Time
	folders map[string]bool
	buffer  []byte
}

func (a *archive) addFolder(name string) error {
	if a.folders[name] {
		return nil
	}
	a.folders[name] = true
	if err := a.addFolder(path.Dir(name)); err != nil {
		return err
	}
	return a.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755, ModTime: a.now})
}

// add writes a regular file, or a link if header has a Linkname.
func (a *archive) add(header tar.Header, content io.Reader) error {
	if err := a.addFolder(path.Dir(header.Name)); err != nil {
		return err
	}
	if header.Linkname != "" {
		header.Typeflag = tar.TypeSymlink
	}
	// The writer would round, which can date a file in the future.
	header.ModTime = header.ModTime.Truncate(time.Second)
	if err := a.WriteHeader(&header); err != nil || header.Size == 0 {
		return err
	}
	n, err := io.CopyBuffer(a, io.LimitReader(content, header.Size), a.buffer)
	if err == nil && n < header.Size {
		return fmt.Errorf("%s changed while it was read", header.Name)
	}
	return err
}

// addFile adds a file of the host's as it is now. One that is gone is left out.
func (a *archive) addFile(name string, mode fs.FileMode, root *os.Root, place string) error {
	// Opening does not wait if the file has become a named pipe.
	f, err := root.OpenFile(place, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	return a.add(tar.Header{Name: name, Mode: int64(mode), Size: info.Size(), ModTime: info.ModTime()}, f)
}

func (a *archive) addWorkTree(ctx context.Context, t *tree) error {
	root, err := os.OpenRoot(t.folder)
	if err != nil {
		return err
	}
	defer root.Close()
	for files := t.files; len(files) > 0; {
		n, dir := 1, path.Dir(files[0].name)
		for n < len(files) && path.Dir(files[n].name) == dir {
			n++
		}
		if err := a.addSiblings(ctx, root, dir, files[:n]); err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}

// addSiblings adds files of one folder. It opens that once, since a Root opens every part of a path.
func (a *archive) addSiblings(ctx context.Context, root *os.Root, dir string, files []*file) error {
	folder, err := root.OpenRoot(filepath.FromSlash(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer folder.Close()
	for _, f := range files {
		if content := f.takeContent(); content != nil && f.mode.IsRegular() {
			err = a.add(tar.Header{Name: f.tree.at + f.name, Mode: int64(f.mode), Size: f.size, ModTime: f.modTime}, bytes.NewReader(*content))
		} else if f.mode.IsRegular() {
			err = a.addFile(f.tree.at+f.name, f.mode, folder, f.Name())
		} else if target, gone := f.target(); gone == nil {
			err = a.add(tar.Header{Name: f.tree.at + f.name, Mode: 0o777, Linkname: target, ModTime: f.modTime}, nil)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// addCommit adds a commit's files with the line ends and encodings that a checkout on Linux has.
func (a *archive) addCommit(ctx context.Context, t *tree, modTime time.Time) error {
	object, err := t.withoutAbsent(ctx)
	if err != nil {
		return err
	}
	cmd := t.configured("core.autocrlf=false", "core.eol=lf", "tar.umask=022").command(ctx, "archive", "--format=tar", object)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return failure(ctx, cmd, err)
	}
	listed := make(map[string]bool, len(t.files)) // Edit may have taken some out
	for _, f := range t.files {
		listed[f.name] = true
	}
	buffered := bufio.NewReaderSize(out, 64<<10)
	files := tar.NewReader(buffered)
	for {
		h, err := files.Next()
		if err != nil { // git's exit status tells the end from a fault
			_, _ = io.Copy(io.Discard, buffered)
			return failure(ctx, cmd, errors.Join(cmd.Wait(), notEOF(err)))
		}
		if h.Typeflag != tar.TypeReg && h.Typeflag != tar.TypeSymlink || !listed[h.Name] {
			continue
		}
		if err := a.add(tar.Header{Name: t.at + h.Name, Mode: h.Mode, Size: h.Size, Linkname: h.Linkname, ModTime: modTime}, files); err != nil {
			out.Close()
			_ = cmd.Wait()
			return err
		}
	}
}

func notEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// withoutAbsent returns a tree object that has only the files whose content is there.
func (t *tree) withoutAbsent(ctx context.Context) (string, error) {
	if len(t.absent) == 0 {
		return t.object, nil
	}
	git := t.with("GIT_INDEX_FILE="+filepath.Join(t.gitDir, "present"), "GIT_WORK_TREE="+t.gitDir)
	if _, err := git.output(ctx, "read-tree", t.object); err != nil {
		return "", err
	}
	if _, err := git.feed(ctx, strings.Join(t.absent, "\x00"), "update-index", "-z", "--force-remove", "--stdin"); err != nil {
		return "", err
	}
	return git.output(ctx, "write-tree", "--missing-ok")
}

func (a *archive) addHistory(t *tree, files map[string]string) error {
	if files == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		var err error
		if folder, ok := strings.CutSuffix(t.at+".git/"+name, "/"); ok {
			err = a.addFolder(folder)
		} else {
			err = a.add(tar.Header{Name: folder, Mode: 0o644, Size: int64(len(files[name])), ModTime: a.now}, strings.NewReader(files[name]))
		}
		if err != nil {
			return err
		}
	}
	root, err := os.OpenRoot(t.gitDir)
	if err != nil {
		return err
	}
	defer root.Close()
	packs, _ := fs.Glob(root.FS(), "objects/pack/pack-*")
	for _, name := range append(packs, "index") {
		if err := a.addFile(t.at+".git/"+name, 0o644, root, name); err != nil {
			return err
		}
	}
	return nil
}
