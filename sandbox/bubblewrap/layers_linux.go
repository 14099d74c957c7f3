package bubblewrap

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A layer is a folder of data/layers that never changes again. A snapshot moves a workspace's folders
// there. From then on each is an overlay: the layers, with an empty folder in the old place to take
// what is written. Forks start from the same layers, and so does the dependency cache. A layer goes
// when no stack names it.

// A stack says which layers a workspace or a dependency cache lies on.
type stack struct {
	// Folders has the layers of each of ownFolders, the uppermost first.
	Folders map[string][]string `json:"folders,omitempty"`
	// Packages has the first layers of packages/layers, in their order, and LoaderCache goes with them.
	Packages    []string `json:"packages,omitempty"`
	LoaderCache []byte   `json:"loader_cache,omitempty"`
	// Taken is set if the stack is the workspace's own snapshot, and not only its origin's.
	Taken time.Time `json:"taken,omitzero"`
	// Moves has the folders that are yet to become layers. With it a killed snapshot is completed.
	Moves []move `json:"moves,omitempty"`
}

// A move names a folder below data, and the layer that it becomes.
type move struct{ From, Layer string }

const stackFile = "layers.json"

// ownFolders are those of a workspace that its commands can write.
var ownFolders = []string{dependencies, "root", "home", "tmp"}

const dependencies = "dependencies"

func (d *Driver) layer(id string) string { return filepath.Join(d.data, "layers", id) }

// cacheState returns the folder that has a dependency cache's stack, if that lies on layers.
func (d *Driver) cacheState(cache string) string { return filepath.Join(d.data, "caches", cache) }

// lockLayers is held while stacks change, and from reading one until its holder is registered.
func (d *Driver) lockLayers(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(filepath.Join(d.data, "layers.lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return nil, err
	}
	return func() { lock.Close() }, nil
}

// readStack returns the stack of a workspace's folder or a cache's, which may be empty.
func readStack(dir string) (s stack, err error) {
	data, err := os.ReadFile(filepath.Join(dir, stackFile))
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err == nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return s, fmt.Errorf("reading the layers of %s: %w", filepath.Base(dir), err)
	}
	return s, nil
}

func (s stack) write(dir string) error {
	data, _ := json.Marshal(s) // plain data
	name := filepath.Join(dir, stackFile)
	if err := os.WriteFile(name+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(name+".new", name)
}

// settledStack returns a workspace's stack once its moves are made. The caller holds lockLayers.
func (d *Driver) settledStack(name string) (stack, error) {
	dir := d.dir(name)
	s, err := readStack(dir)
	if err != nil || s.Moves == nil {
		return s, err
	}
	for _, m := range s.Moves {
		if _, err := os.Lstat(d.layer(m.Layer)); err == nil {
			continue
		}
		if err := os.Rename(filepath.Join(d.data, m.From), d.layer(m.Layer)); err != nil {
			return s, err
		}
	}
	s.Moves = nil
	return s, d.lay(dir, s)
}

// lay puts a workspace's folder on a stack whose layers exist.
func (d *Driver) lay(dir string, s stack) error {
	if err := errors.Join(d.mkdirs(dir, ownFolders...), d.mkdirs(dir, "packages/layers")); err != nil {
		return err
	}
	for i, id := range s.Packages {
		if err := os.Symlink("../../../../layers/"+id, fmt.Sprint(dir, "/packages/layers/", i+1)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return s.write(dir)
}

// trashUnusedLayers moves to the trash the layers that no stack names.
func (d *Driver) trashUnusedLayers(ctx context.Context) error {
	if layers, _ := os.ReadDir(d.layer(".")); len(layers) == 0 {
		return nil
	}
	unlock, err := d.lockLayers(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	used := map[string]bool{}
	for _, parent := range []string{d.dir("."), d.cacheState(".")} {
		entries, err := os.ReadDir(parent)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			s, err := readStack(filepath.Join(parent, entry.Name()))
			if err != nil {
				return nil // It may name any layer, until it is removed.
			}
			for _, id := range s.layers() {
				used[id] = true
			}
		}
	}
	layers, err := os.ReadDir(d.layer("."))
	for _, entry := range layers {
		if !used[entry.Name()] {
			err = errors.Join(err, os.Rename(d.layer(entry.Name()), filepath.Join(d.data, "trash", rand.Text())))
		}
	}
	return err
}

func (s stack) layers() (ids []string) {
	for _, folder := range s.Folders {
		ids = append(ids, folder...)
	}
	for _, m := range s.Moves {
		ids = append(ids, m.Layer)
	}
	return append(ids, s.Packages...)
}
