package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/sandbox"
)

// labelOwner marks a fork that lasts as long as the process that made it. It names the machine and
// cache folder of that process, which holds the lock of the fork's note there.
const labelOwner = "owner"

// Snapshots returns the snapshots of a driver's workspaces.
func (c Config) Snapshots(driver sandbox.Driver) sandbox.Snapshots {
	return sandbox.Snapshots{Driver: driver, Dir: filepath.Join(c.CacheFolder(), "snapshots", driver.Name())}
}

// Fork makes a temporary fork of a workspace's snapshot, which discard closes and removes. If the
// process is killed first, the next Fork, run or Prune removes it. Without a name, spec gets one of its own.
func (c Config) Fork(ctx context.Context, driver sandbox.Driver, workspace string, spec sandbox.Spec) (ws sandbox.Workspace, discard func() error, err error) {
	c.sweepForks(ctx, driver)
	spec.Name = cmp.Or(spec.Name, fmt.Sprintf("%.100s-fork-%s", workspace, strings.ToLower(rand.Text()[:6])))
	labels := map[string]string{}
	maps.Copy(labels, spec.Labels)
	labels[labelOwner], spec.Labels = c.owner(), labels
	var note lock
	if ok, err := note.take(c.forkNote(driver.Name(), spec.Name)); !ok {
		return nil, nil, cmp.Or(err, fmt.Errorf("%w: %s", sandbox.ErrExists, spec.Name))
	}
	if ws, err = c.Snapshots(driver).Fork(ctx, workspace, spec); err != nil {
		note.release()
		_ = os.Remove(c.forkNote(driver.Name(), spec.Name))
		return nil, nil, err
	}
	return ws, func() error {
		defer note.release()
		return errors.Join(ws.Close(), c.removeFork(context.WithoutCancel(ctx), driver, ws.Info()))
	}, nil
}

func (c Config) owner() string {
	host, _ := os.Hostname()
	folder, _ := filepath.Abs(c.CacheFolder())
	return fmt.Sprintf("%s-%08x", host, crc32.ChecksumIEEE([]byte(folder)))
}

func (c Config) forkNote(driver, fork string) string {
	return filepath.Join(c.CacheFolder(), "used", driver, "forks", fork)
}

// ownerLives reports whether a workspace is a temporary fork of a process on this machine that still runs.
func (c Config) ownerLives(info sandbox.Info) bool {
	return info.Labels[labelOwner] == c.owner() && held(c.forkNote(info.Driver, info.Name))
}

// abandoned reports whether it is one of a process that has ended.
func (c Config) abandoned(info sandbox.Info) bool {
	return info.Labels[labelOwner] == c.owner() && !held(c.forkNote(info.Driver, info.Name))
}

func (c Config) removeFork(ctx context.Context, driver sandbox.Driver, info sandbox.Info) error {
	if err := c.remove(ctx, driver, info.Spec); err != nil && !errors.Is(err, sandbox.ErrNotFound) {
		return err
	}
	// Windows keeps a file that is open, and the next sweep finds it.
	_ = os.Remove(c.forkNote(info.Driver, info.Name))
	_ = os.Remove(c.workspaceNote(info.Driver, info.Name))
	return nil
}

// sweepForks removes the abandoned forks that it can. It asks the driver only if one has left its note.
func (c Config) sweepForks(ctx context.Context, driver sandbox.Driver) {
	notes := slices.DeleteFunc(filesIn(c.forkNote(driver.Name(), "")), held)
	if len(notes) == 0 {
		return
	}
	infos, err := driver.List(ctx)
	for _, info := range infos {
		if c.abandoned(info) {
			err = errors.Join(err, c.removeFork(ctx, driver, info))
		}
	}
	for _, note := range notes {
		// A new note may be about to be locked.
		if err == nil && untouched(time.Now().Add(-time.Minute), note) && !held(note) {
			_ = os.Remove(note)
		}
	}
}
