package git

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// A scratch is a Source's temporary folder. It is locked while in use, so that what a killed process
// left can be told apart.
type scratch struct {
	parent, dir string
	lock        *flock.Flock
	// mirrors are the locks of those that the Source reads.
	mirrors []*flock.Flock
}

// newScratch makes a folder in parent, or with none in the system's temporary folder.
func newScratch(parent string) (scratch, error) {
	if parent != "" {
		if err := os.MkdirAll(parent, 0o700); err != nil {
			return scratch{}, err
		}
		sweep(parent)
	}
	dir, err := os.MkdirTemp(parent, "sag-git-")
	if err != nil {
		return scratch{}, err
	}
	s := scratchAt(dir)
	s.parent = parent
	return s, s.lock.Lock()
}

func scratchAt(dir string) scratch {
	return scratch{dir: dir, lock: flock.New(filepath.Join(dir, ".lock"))}
}

func (s scratch) remove() error {
	if s.lock == nil {
		return nil
	}
	for _, lock := range s.mirrors {
		lock.Close()
	}
	return errors.Join(s.lock.Close(), os.RemoveAll(s.dir))
}

// sweep removes the folders that nobody holds. A young one may be about to be locked.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || time.Since(info.ModTime()) < time.Minute {
			continue
		}
		s := scratchAt(filepath.Join(parent, entry.Name()))
		if free, _ := s.lock.TryLock(); free {
			_ = s.remove()
		}
	}
}
