package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

// ErrNoSnapshot is wrapped by errors about a workspace of which no snapshot has been taken.
var ErrNoSnapshot = errors.New("the workspace has no snapshot")

// LabelOrigins is the label of a fork that has the ID of each workspace that it descends from,
// the nearest first, with spaces between them.
const LabelOrigins = "origins"

// ID names a workspace for good. Its Name alone may be given again.
func (i Info) ID() string { return fmt.Sprint(i.Name, "@", i.Created.UnixNano()) }

// Origins returns the IDs of the workspaces that a fork descends from, the nearest first.
func (s Spec) Origins() []string { return strings.Fields(s.Labels[LabelOrigins]) }

// A Snapshotter is a Driver that keeps snapshots without copying files. Callers use Snapshots,
// which states the contracts.
type Snapshotter interface {
	// Snapshot changes nothing and returns errors.ErrUnsupported if the files have to be copied this time.
	Snapshot(ctx context.Context, workspace string) error
	SnapshotTime(ctx context.Context, workspace string) (time.Time, error)
	Fork(ctx context.Context, workspace string, spec Spec) (Workspace, error)
}

// Snapshots takes and forks the snapshots of any Driver's workspaces.
//
// A snapshot is the frozen state of a workspace: Root, Home, /tmp, Dependencies and its Debian
// packages, with the files' modes and times of modification. It has no processes and no services.
// Nothing changes it: not its workspace, nor a fork, nor what becomes of the dependency cache.
// A workspace has one snapshot at most, which goes when the workspace does.
type Snapshots struct {
	Driver Driver
	// Dir is a folder of the host. It holds the snapshots that the Driver cannot keep, as archives.
	// If it is empty, such a snapshot cannot be taken.
	Dir string
}

// Take makes the present state of a workspace its snapshot, in place of any earlier one. Close the
// workspace first: one that is open has to be copied. It can be opened again afterwards, and from
// then on may have a Dependencies of its own.
func (s Snapshots) Take(ctx context.Context, workspace string) error {
	info, err := s.find(ctx, workspace)
	if err != nil {
		return err
	}
	err = errors.ErrUnsupported
	if native, ok := s.Driver.(Snapshotter); ok {
		err = native.Snapshot(ctx, workspace)
	}
	if err == nil {
		err = s.discard(workspace)
	} else if errors.Is(err, errors.ErrUnsupported) {
		err = s.save(ctx, info)
	}
	if err != nil {
		return fmt.Errorf("taking a snapshot of %s: %w", workspace, err)
	}
	return nil
}

// Time returns when a workspace's snapshot was taken.
func (s Snapshots) Time(ctx context.Context, workspace string) (time.Time, error) {
	info, err := s.find(ctx, workspace)
	if err != nil {
		return time.Time{}, err
	}
	if archive, err := os.Stat(s.archive(info)); err == nil {
		return archive.ModTime().UTC(), nil
	}
	if native, ok := s.Driver.(Snapshotter); ok {
		return native.SnapshotTime(ctx, workspace)
	}
	return time.Time{}, fmt.Errorf("%w: %s", ErrNoSnapshot, workspace)
}

// Fork makes a new workspace that starts from the snapshot of another, and outlasts that. Its
// Dependencies is its own, so spec.Cache does not count. It is a workspace like any other, and can
// have a snapshot in turn. Calls may run concurrently. If one fails, nothing is left behind.
func (s Snapshots) Fork(ctx context.Context, workspace string, spec Spec) (Workspace, error) {
	origin, err := s.find(ctx, workspace)
	if err != nil {
		return nil, err
	}
	labels := map[string]string{}
	maps.Copy(labels, spec.Labels)
	labels[LabelOrigins] = strings.Join(append([]string{origin.ID()}, origin.Origins()...), " ")
	spec.Cache, spec.Labels = "", labels
	if _, err := os.Stat(s.archive(origin)); err == nil {
		return s.restore(ctx, origin, spec)
	}
	if native, ok := s.Driver.(Snapshotter); ok {
		return native.Fork(ctx, workspace, spec)
	}
	return nil, fmt.Errorf("%w: %s", ErrNoSnapshot, workspace)
}

// Remove is Driver.Remove, and also deletes the workspace's archive.
func (s Snapshots) Remove(ctx context.Context, workspace string) error {
	if err := s.Driver.Remove(ctx, workspace); err != nil {
		return err
	}
	return s.discard(workspace)
}

func (s Snapshots) find(ctx context.Context, name string) (Info, error) {
	infos, err := s.Driver.List(ctx)
	if err != nil {
		return Info{}, err
	}
	if i := slices.IndexFunc(infos, func(info Info) bool { return info.Name == name }); i >= 0 {
		return infos[i], nil
	}
	return Info{}, fmt.Errorf("%w: %q", ErrNotFound, name)
}
