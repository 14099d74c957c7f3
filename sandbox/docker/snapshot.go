package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"
	"github.com/gofrs/flock"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// snapshotImages is the repository of the images that hold snapshots' Debian packages. Each is
// tagged with the id of the container that it was made from.
const snapshotImages = "sag-snapshot"

// A state is what the engine has of a workspace.
type state struct {
	*workspace
	found container.InspectResponse
	// stack is that of its container, and nil on an engine without overlays.
	stack stack
	notes notes
}

func (d *Driver) state(ctx context.Context, name string) (s state, err error) {
	found, info, err := d.find(ctx, name)
	if err != nil {
		return s, err
	}
	s = state{workspace: d.workspace(info, found.Config.Labels[labelOwner], found.Image), found: found}
	if s.container = found.ID; json.Unmarshal([]byte(found.Config.Labels[labelLayers]), &s.stack) == nil {
		s.notes, err = d.notes(ctx)
	}
	return s, err
}

// outdated returns the stack that the workspace must move to before it runs again, and its top. A
// snapshot has frozen its own, or another workspace's snapshot that of its cache.
func (s state) outdated() (next stack, top note, outdated bool) {
	top, found := s.notes.snapshot(s.id)
	switch {
	case found:
		next = top.stack()
	case s.stack == nil || s.info.Cache == "":
		return nil, top, false
	default:
		next, top = s.withCache(s.notes)
	}
	return next, top, !slices.Equal(next[dependencies], s.stack[dependencies])
}

// Snapshot implements sandbox.Snapshotter. All that takes time is left to the first Fork or Open.
func (d *Driver) Snapshot(ctx context.Context, name string) error {
	s, err := d.state(ctx, name)
	if err != nil {
		return err
	}
	if s.stack == nil {
		return errors.ErrUnsupported
	}
	last, again := s.notes.snapshot(s.id)
	next := note{Name: fmt.Sprint(s.id, "-snapshot-", last.Number+1), Workspace: s.id, Number: last.Number + 1, Taken: time.Now().UTC()}
	if _, _, outdated := s.outdated(); outdated && again { // It has not run since.
		next.Below, next.Packages = last.Below, last.Packages
		return d.createVolume(ctx, next)
	} else if outdated {
		if s, err = d.renew(ctx, name); err != nil {
			return err
		}
	}
	if err := s.awaitClosed(ctx); err != nil {
		return err
	}
	if next.Packages, err = s.hasOwnPackages(ctx); err != nil {
		return err
	}
	release, err := s.flatten(ctx)
	defer release()
	if next.Below = s.stack; err != nil {
		return err
	}
	steady := context.WithoutCancel(ctx)
	if err := d.createVolume(steady, next); err != nil {
		return err
	}
	// It would only idle. The engine does not wait for this signal to act.
	_ = d.api.ContainerKill(steady, s.container, "TERM")
	if again || s.info.Cache == "" {
		return nil
	}
	return d.createVolume(steady, s.notes.nextCache(s.info.Cache, stack{dependencies: s.stack[dependencies]}))
}

func (d *Driver) createVolume(ctx context.Context, n note) error {
	_, err := d.api.VolumeCreate(ctx, volume.CreateOptions{Name: n.Name, Labels: n.labels()})
	return err
}

// awaitClosed returns errors.ErrUnsupported if a process has the workspace open, or another that
// writes its cache. The engine learns of a session's end a moment after Close.
func (s state) awaitClosed(ctx context.Context) error {
	writers, err := s.api.ContainerList(ctx, container.ListOptions{Filters: filters.NewArgs(
		filters.Arg("label", labelInfo), filters.Arg("volume", s.stack[dependencies][0].Volume))})
	if err != nil {
		return err
	}
	deadline := time.Now().Add(2 * time.Second)
	for _, c := range writers {
		found, err := s.api.ContainerInspect(ctx, c.ID)
		if err != nil && !errdefs.IsNotFound(err) {
			return err
		} else if err != nil {
			continue
		}
		for _, id := range found.ExecIDs {
			for {
				if process, _ := s.api.ContainerExecInspect(ctx, id); !process.Running {
					break
				} else if time.Now().After(deadline) {
					return fmt.Errorf("%w: the workspace or its dependency cache is open", errors.ErrUnsupported)
				}
				time.Sleep(5 * time.Millisecond)
			}
		}
	}
	return ctx.Err()
}

// hasOwnPackages reports whether packages have been installed in the container itself.
func (s state) hasOwnPackages(ctx context.Context) (bool, error) {
	status, err := s.api.ContainerStatPath(ctx, s.container, "/var/lib/dpkg/status")
	if err != nil {
		return false, err
	}
	created, err := time.Parse(time.RFC3339Nano, s.found.Created)
	return status.Mtime.After(created), err
}

// flatten replaces in s.stack the layers of each folder that has too many with a copy of them. The
// copies are in use until release is called.
func (s state) flatten(ctx context.Context) (release func(), err error) {
	w := s.Driver.workspace(sandbox.Info{}, s.id, s.image)
	release = func() { w.Close() }
	var mounts []mount.Mount
	var names []string
	for folder, layers := range s.stack {
		if len(layers) <= rules.MaxLayers {
			continue
		}
		from := slices.IndexFunc(s.found.Mounts, func(m container.MountPoint) bool { return m.Destination == folders[folder] })
		names, s.stack[folder] = append(names, folder), []layer{{Volume: newID()}}
		mounts = append(mounts,
			mount.Mount{Type: mount.TypeVolume, Source: s.found.Mounts[from].Name, Target: "/from/" + folder},
			mount.Mount{Type: mount.TypeVolume, Source: s.stack[folder][0].Volume, Target: "/to/" + folder, VolumeOptions: &mount.VolumeOptions{Labels: note{}.labels()}})
	}
	if names == nil {
		return release, nil
	}
	if w.Project, _, err = w.temporary(ctx, "none", mounts...); err != nil {
		return release, err
	}
	return release, w.Project.AsRoot(ctx, sandbox.Command{}, `for folder; do cp -aT --reflink=auto "/from/$folder" "/to/$folder" || exit; done`, names...)
}

// SnapshotTime implements sandbox.Snapshotter.
func (d *Driver) SnapshotTime(ctx context.Context, name string) (time.Time, error) {
	s, err := d.state(ctx, name)
	snapshot, found := s.snapshot()
	if err == nil && !found {
		err = rules.NoSnapshot(name)
	}
	return snapshot.Taken, err
}

func (s state) snapshot() (note, bool) {
	if s.stack == nil {
		return note{}, false
	}
	return s.notes.snapshot(s.id)
}

// Fork implements sandbox.Snapshotter.
func (d *Driver) Fork(ctx context.Context, origin string, spec sandbox.Spec) (sandbox.Workspace, error) {
	spec.Cache = ""
	if err := rules.Spec(spec); err != nil {
		return nil, err
	}
	s, err := d.state(ctx, origin)
	if snapshot, _ := s.snapshot(); err == nil && snapshot.Packages {
		s, err = d.renew(ctx, origin) // which gives it an image that has them
	}
	snapshot, found := s.snapshot()
	if err != nil {
		return nil, err
	} else if !found {
		return nil, rules.NoSnapshot(origin)
	}
	return d.create(ctx, spec, s.image, func(ctx context.Context, w *workspace) error {
		top := note{Name: w.id + "-top", Below: snapshot.Below}
		if err := w.create(ctx, containerName(spec.Name), top.stack(), top); err != nil {
			return err
		}
		// If the snapshot went meanwhile, the engine has made empty volumes in the place of its layers.
		_, err := d.api.VolumeInspect(ctx, snapshot.Name)
		if errdefs.IsNotFound(err) {
			return rules.NoSnapshot(origin)
		}
		return err
	})
}

// renew gives a workspace that is outdated a new container, since a container's mounts are fixed.
func (d *Driver) renew(ctx context.Context, name string) (s state, err error) {
	if s, err = d.state(ctx, name); err != nil {
		return s, err
	} else if _, _, outdated := s.outdated(); !outdated {
		return s, nil
	}
	if err := os.MkdirAll(d.config.CacheDir, 0o700); err != nil {
		return s, err
	}
	lock := flock.New(filepath.Join(d.config.CacheDir, "docker-snapshot.lock"))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return s, err
	}
	defer lock.Close()
	if s, err = d.state(ctx, name); err != nil {
		return s, err
	}
	next, top, outdated := s.outdated()
	if !outdated {
		return s, nil
	}
	if err := s.replaceContainer(context.WithoutCancel(ctx), next, top); err != nil {
		return s, fmt.Errorf("moving the workspace %s onto the layers of a snapshot: %w", name, err)
	}
	return d.state(ctx, name)
}

// replaceContainer leaves one of the two containers whole wherever it is cut off. find knows both names.
func (s state) replaceContainer(ctx context.Context, next stack, top note) (err error) {
	old, name, packages := s.container, s.info.Name, top.Packages
	if top.Workspace == "" {
		if packages, err = s.hasOwnPackages(ctx); err != nil {
			return err
		}
	}
	if packages {
		s.image = fmt.Sprintf("%s:%.12s", snapshotImages, old)
		changes := []string{`LABEL ` + labelOwner + `="" ` + labelInfo + `="" ` + labelLayers + `=""`}
		if _, err := s.api.ContainerCommit(ctx, old, container.CommitOptions{Reference: s.image, Changes: changes, Config: &container.Config{}}); err != nil {
			return err
		}
	}
	if err := s.removeContainer(ctx, nextContainerName(name)); err != nil {
		return err
	}
	if err := s.create(ctx, nextContainerName(name), next, top); err != nil {
		return err
	}
	if err := s.removeContainer(ctx, old); err != nil {
		return err
	}
	_, _, err = s.find(ctx, name)
	return err
}
