package bubblewrap

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// Snapshot implements sandbox.Snapshotter.
func (d *Driver) Snapshot(ctx context.Context, name string) error {
	info, err := d.info(name)
	if err != nil {
		return err
	}
	if _, err := d.workingOverlayOptions(); err != nil {
		return err
	}
	defer func() { _ = removeAll(filepath.Join(d.dir(name), "flat")) }()
	flat, err := d.flatten(ctx, info)
	if err == nil {
		err = d.freeze(ctx, info, flat)
	}
	if err != nil || len(flat) == 0 {
		return err
	}
	return d.emptyTrash(ctx)
}

// stackInUse returns the layers that a workspace sees, and the dependency cache that it writes.
// The caller holds lockLayers.
func (d *Driver) stackInUse(info sandbox.Info) (s stack, cache string, err error) {
	if s, err = d.settledStack(info.Name); err != nil {
		return s, "", err
	}
	if cache = s.sharedCache(info.Cache); len(d.holdersOfFiles(info.Name, cache)) > 0 {
		return s, cache, fmt.Errorf("%w: the workspace or its dependency cache is open", errors.ErrUnsupported)
	}
	if cache != "" {
		s, err = readStack(d.cacheState(cache))
	}
	return s, cache, err
}

// flatten copies each folder that has rules.MaxLayers to the workspace's folder "flat", and returns their names.
func (d *Driver) flatten(ctx context.Context, info sandbox.Info) (folders []string, err error) {
	unlock, err := d.lockLayers(ctx)
	if err != nil {
		return nil, err
	}
	s, cache, err := d.stackInUse(info)
	unlock()
	folders = slices.DeleteFunc(slices.Clone(ownFolders), func(folder string) bool { return len(s.Folders[folder]) < rules.MaxLayers })
	if err != nil || len(folders) == 0 {
		return nil, err
	}
	flat := filepath.Join(d.dir(info.Name), "flat")
	if err := errors.Join(removeAll(flat), d.mkdirs(flat, ".")); err != nil {
		return nil, err
	}
	w, err := d.open(ctx, info)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	defer context.AfterFunc(ctx, func() { w.lifeline.Close() })()
	for _, folder := range folders {
		from, to := d.staged(filepath.Join(d.data, writtenFolder(info.Name, cache, folder))), d.staged(filepath.Join(flat, folder))
		out, err := d.shell(`exec "$@"`, append(w.enter(w.outer), "cp", "-aT", "--reflink=auto", from, to)...).CombinedOutput()
		if err != nil {
			return nil, fmt.Errorf("merging the layers of %s (%w): %s", folder, err, strings.TrimSpace(string(out)))
		}
	}
	return folders, nil
}

// writtenFolder returns the place below data of one of a workspace's ownFolders.
func writtenFolder(workspace, cache, folder string) string {
	if folder == dependencies && cache != "" {
		return path.Join(dependencies, cache)
	}
	return path.Join("workspaces", workspace, folder)
}

// freeze turns a workspace's folders into layers.
func (d *Driver) freeze(ctx context.Context, info sandbox.Info, flat []string) error {
	unlock, err := d.lockLayers(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	old, cache, err := d.stackInUse(info)
	if err != nil {
		return err
	}
	s := stack{Folders: map[string][]string{}, Packages: old.Packages, Taken: time.Now().UTC()}
	toLayer := func(from string) string {
		id := rand.Text()[:16]
		s.Moves = append(s.Moves, move{from, id})
		return id
	}
	own := path.Join("workspaces", info.Name)
	for _, folder := range ownFolders {
		written, layers := writtenFolder(info.Name, cache, folder), old.Folders[folder]
		if err := d.mkdirs(d.data, written); err != nil {
			return err
		}
		if slices.Contains(flat, folder) {
			toLayer(written) // which no stack names
			layers = []string{toLayer(path.Join(own, "flat", folder))}
		} else if entries, err := os.ReadDir(filepath.Join(d.data, written)); len(entries) > 0 || err != nil || layers == nil {
			layers = append([]string{toLayer(written)}, layers...)
		}
		s.Folders[folder] = layers
	}
	for n := len(s.Packages) + 1; n <= d.packageLayers(info.Name); n++ {
		s.Packages = append(s.Packages, toLayer(path.Join(own, "packages", "layers", strconv.Itoa(n))))
	}
	if s.LoaderCache, err = os.ReadFile(filepath.Join(d.dir(info.Name), loaderCache)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.write(d.dir(info.Name)); err != nil {
		return err
	}
	if _, err := d.settledStack(info.Name); err != nil || cache == "" {
		return err
	}
	if err := d.mkdirs(d.data, path.Join(dependencies, cache), path.Join("caches", cache)); err != nil {
		return err
	}
	return stack{Folders: map[string][]string{dependencies: s.Folders[dependencies]}}.write(d.cacheState(cache))
}

// SnapshotTime implements sandbox.Snapshotter.
func (d *Driver) SnapshotTime(_ context.Context, name string) (time.Time, error) {
	if _, err := d.info(name); err != nil {
		return time.Time{}, err
	}
	s, err := readStack(d.dir(name))
	if err == nil && s.Taken.IsZero() {
		err = rules.NoSnapshot(name)
	}
	return s.Taken, err
}

// Fork implements sandbox.Snapshotter.
func (d *Driver) Fork(ctx context.Context, origin string, spec sandbox.Spec) (sandbox.Workspace, error) {
	spec.Cache = ""
	return d.create(ctx, spec, func(draft string) error {
		if _, err := d.SnapshotTime(ctx, origin); err != nil {
			return err
		}
		s, err := d.settledStack(origin)
		if err == nil && s.LoaderCache != nil {
			name := filepath.Join(draft, loaderCache)
			err = errors.Join(os.WriteFile(name, s.LoaderCache, 0o644), d.handOver(name))
		}
		if err != nil {
			return err
		}
		return d.lay(draft, stack{Folders: s.Folders, Packages: s.Packages})
	})
}
