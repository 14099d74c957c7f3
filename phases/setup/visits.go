package setup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/sag/sag/sandbox"
)

// A visit is a person's shell in a workspace. Each holds a shared lock on the workspace's visit
// note, whose time says when one last began or ended.
type visit struct{ note *flock.Flock }

func (c Config) visitNote(driver, workspace string) string {
	return filepath.Join(c.CacheFolder(), "used", driver, "visits", workspace)
}

func (c Config) beginVisit(info sandbox.Info) (visit, error) {
	v := visit{flock.New(c.visitNote(info.Driver, info.Name))}
	if err := os.MkdirAll(filepath.Dir(v.note.Path()), 0o700); err != nil {
		return v, err
	}
	return v, errors.Join(v.note.RLock(), v.stamp())
}

func (v visit) stamp() error { return os.Chtimes(v.note.Path(), time.Time{}, time.Now()) }

func (v visit) end() error {
	if v.note == nil {
		return nil
	}
	err := v.stamp()
	if errors.Is(err, fs.ErrNotExist) { // The workspace has been removed.
		err = nil
	}
	return errors.Join(err, v.note.Close())
}

// lastVisit returns when a shell was last open in a workspace.
func (c Config) lastVisit(info sandbox.Info) time.Time {
	probe := flock.New(c.visitNote(info.Driver, info.Name), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	if free, err := probe.TryLock(); err == nil && !free {
		return time.Now()
	}
	note, err := os.Stat(probe.Path())
	if err != nil {
		return time.Time{}
	}
	return note.ModTime()
}
