package docker

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/mount"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// plainCache mounts a dependency cache for a workspace that has no stack.
func plainCache(cache string) mount.Mount {
	m := mount.Mount{Type: mount.TypeVolume, Target: sandbox.Dependencies}
	if cache != "" {
		m.Source = "sag-dependencies-" + cache
	}
	return m
}

// cacheVolumes returns the mounts for a cache's plain volume, and those for its stack, if it has them.
func (d *Driver) cacheVolumes(ctx context.Context, cache string) (found [][]mount.Mount, err error) {
	if err := rules.Name("cache", cache); err != nil {
		return nil, err
	}
	plain := plainCache(cache)
	if _, err := d.api.VolumeInspect(ctx, plain.Source); !errdefs.IsNotFound(err) {
		found = append(found, []mount.Mount{plain})
	}
	all, err := d.notes(ctx)
	if top, ok := all.cache(cache); ok {
		var dir string
		dir, err = d.volumesDir(ctx)
		found = append(found, top.stack().mounts(dir, top))
	}
	return found, err
}

// inCache calls use with a container that has only the cache.
func (d *Driver) inCache(ctx context.Context, mounts []mount.Mount, use func(*workspace) error) (err error) {
	image, err := d.Image(ctx, false)
	if err != nil {
		return err
	}
	w := d.workspace(sandbox.Info{}, newID(), image)
	// The volume can be removed only once the container has gone.
	defer func() { err = errors.Join(err, w.Close(), d.removeOwned(context.WithoutCancel(ctx), w.id)) }()
	if w.Project, _, err = w.temporary(ctx, "none", mounts...); err != nil {
		return err
	}
	return use(w)
}

// DropCache implements sandbox.Driver. An engine keeps a volume that a workspace has mounted, so
// such a one is emptied instead.
func (d *Driver) DropCache(ctx context.Context, cache string) error {
	if err := rules.Name("cache", cache); err != nil {
		return err
	}
	_ = d.api.VolumeRemove(ctx, plainCache(cache).Source, false)
	if err := d.removeUnused(ctx, cache); err != nil {
		return err
	}
	kept, err := d.cacheVolumes(ctx, cache)
	for _, mounts := range kept {
		err = errors.Join(err, d.inCache(ctx, mounts, func(w *workspace) error { return w.Project.EmptyDependencies(ctx) }))
	}
	return err
}

// CacheSize implements sandbox.CacheSizer. An engine would measure all of its volumes or none, so
// a container does it.
func (d *Driver) CacheSize(ctx context.Context, cache string) (total int64, err error) {
	volumes, err := d.cacheVolumes(ctx, cache)
	for _, mounts := range volumes {
		err = errors.Join(err, d.inCache(ctx, mounts, func(w *workspace) error {
			dir := sandbox.Dependencies
			if len(mounts) > 1 { // The layers may have files that the overlay no longer shows.
				dir = layersDir
			}
			var out bytes.Buffer
			var size int64
			err := w.Project.AsRoot(ctx, sandbox.Command{Stdout: &out}, `du -sB1 "$1" 2>/dev/null || true`, dir)
			if err == nil {
				_, err = fmt.Fscan(&out, &size)
			}
			total += size
			return err
		}))
	}
	return total, err
}
