package bubblewrap

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/sag/sag/sandbox/internal/rules"
)

// Remove implements sandbox.Driver.
func (d *Driver) Remove(ctx context.Context, name string) error {
	if rules.Name("workspace", name) != nil {
		return rules.NotFound(name)
	}
	ctx = context.WithoutCancel(ctx)
	unlock, err := d.lockLayers(ctx)
	if err != nil {
		return err
	}
	// Once it has moved, no further holder can register.
	moved, err := d.toTrash(d.dir(name))
	if unlock(); errors.Is(err, fs.ErrNotExist) {
		return rules.NotFound(name)
	} else if err != nil {
		return err
	}
	return errors.Join(endHolders(filepath.Join(moved.path, "holders")), moved.delete(), d.emptyTrash(ctx))
}

// DropCache implements sandbox.Driver.
func (d *Driver) DropCache(ctx context.Context, cache string) error {
	if err := rules.Name("cache", cache); err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	unlock, err := d.lockLayers(ctx)
	if err != nil {
		return err
	}
	// What was written goes first: it makes no sense without the layers below it.
	var moved []trashed
	for _, dir := range []string{filepath.Join(d.data, dependencies, cache), d.cacheState(cache)} {
		if one, failure := d.toTrash(dir); failure == nil {
			moved = append(moved, one)
		} else if !errors.Is(failure, fs.ErrNotExist) {
			err = failure
			break
		}
	}
	unlock()
	for _, one := range moved {
		err = errors.Join(err, one.delete())
	}
	return errors.Join(err, d.emptyTrash(ctx))
}

// A trashed folder is locked until it has been deleted.
type trashed struct {
	path string
	lock *os.File
}

// toTrash frees a folder's name at once.
func (d *Driver) toTrash(dir string) (trashed, error) {
	t := trashed{path: filepath.Join(d.data, "trash", rand.Text())}
	t.lock, _ = lockFolder(dir)
	err := os.Rename(dir, t.path)
	if err != nil {
		t.lock.Close()
	}
	return t, err
}

func (t trashed) delete() error {
	defer t.lock.Close()
	return removeAll(t.path)
}

// emptyTrash deletes the layers that are no longer used, and what a process that was killed left in the trash.
func (d *Driver) emptyTrash(ctx context.Context) error {
	err := d.trashUnusedLayers(ctx)
	trash := filepath.Join(d.data, "trash")
	left, _ := os.ReadDir(trash)
	for _, entry := range left {
		lock, locked := lockFolder(filepath.Join(trash, entry.Name()))
		if locked {
			_ = removeAll(lock.Name())
		}
		lock.Close()
	}
	return err
}

// lockFolder opens a folder and, unless another has it, takes its lock until the file is closed.
func lockFolder(dir string) (f *os.File, locked bool) {
	f, err := os.Open(dir)
	return f, err == nil && unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil
}

// removeAll is os.RemoveAll for large trees, and for folders that are closed to their owner, as in
// Go's module cache. Deleting mostly waits for the disk, so it works on several folders at once.
func removeAll(dir string) error {
	if root, err := os.OpenRoot(dir); err == nil {
		empty(root, make(chan struct{}, 16))
	}
	return os.RemoveAll(dir)
}

// empty deletes what it can below root, and closes it. It avoids io/fs, which refuses names that are
// not UTF-8. A folder gets a goroutine of its own while workers has room.
func empty(root *os.Root, workers chan struct{}) {
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return
	}
	names, _ := dir.Readdirnames(-1)
	dir.Close()
	var group sync.WaitGroup
	for _, name := range names {
		if err := root.Remove(name); !errors.Is(err, fs.ErrExist) { // which a folder that is not empty gives
			continue
		}
		descend := func() {
			_ = root.Chmod(name, 0o700)
			if below, err := root.OpenRoot(name); err == nil {
				empty(below, workers)
			}
			_ = root.Remove(name)
		}
		select {
		case workers <- struct{}{}:
			group.Go(func() { descend(); <-workers })
		default:
			descend()
		}
	}
	group.Wait()
}
