package docker

import (
	"context"
	"errors"
	"fmt"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/mount"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// CacheSize implements sandbox.CacheSizer. An engine would measure all of its volumes or none, so
// a container does it.
func (d *Driver) CacheSize(ctx context.Context, cache string) (size int64, err error) {
	if err := rules.Name("cache", cache); err != nil {
		return 0, err
	}
	if _, err := d.api.VolumeInspect(ctx, cacheVolume(cache)); errdefs.IsNotFound(err) {
		return 0, nil
	}
	image, err := d.Image(ctx, false)
	if err != nil {
		return 0, err
	}
	w := d.workspace(sandbox.Info{}, newID(), image)
	// The volume can be removed only once the container has gone.
	defer func() { err = errors.Join(err, w.Close(), d.removeOwned(context.WithoutCancel(ctx), w.id)) }()
	if w.Project, _, err = w.temporary(ctx, "none", mount.Mount{Type: mount.TypeVolume, Source: cacheVolume(cache), Target: sandbox.Dependencies}); err != nil {
		return 0, err
	}
	out, err := sandbox.Output(ctx, w, sandbox.Command{Argv: []string{"sh", "-c", `du -sB1 "$0" || true`, sandbox.Dependencies}, Dir: "/"})
	if err == nil {
		_, err = fmt.Sscan(string(out), &size)
	}
	return size, err
}
