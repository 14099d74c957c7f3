package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A Mirror is the copy of a remote repository that a cache keeps.
type Mirror struct {
	Dir      string
	LastUsed time.Time
}

// useLock is shared by the Sources that read a mirror. Its time is that of the last use. It outlives
// the mirror, since a lock on a file that was deleted would keep nobody out.
func useLock(dir string) *flock.Flock {
	return flock.New(filepath.Join(filepath.Dir(dir), ".used-"+filepath.Base(dir)))
}

// use keeps a mirror from being freed until the Source is closed.
func (s *Source) use(ctx context.Context, dir string) error {
	lock := useLock(dir)
	if _, err := lock.TryRLockContext(ctx, 50*time.Millisecond); err != nil {
		return err
	}
	s.scratch.mirrors = append(s.scratch.mirrors, lock)
	return os.Chtimes(lock.Path(), time.Time{}, time.Now())
}

// Mirrors lists those in a Request's CacheDir.
func Mirrors(cacheDir string) (mirrors []Mirror) {
	entries, _ := os.ReadDir(filepath.Join(cacheDir, "git"))
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasSuffix(entry.Name(), ".git") {
			continue
		}
		m := Mirror{Dir: filepath.Join(cacheDir, "git", entry.Name())}
		for _, name := range []string{useLock(m.Dir).Path(), filepath.Join(m.Dir, "FETCH_HEAD")} {
			if info, err := os.Stat(name); err == nil && info.ModTime().After(m.LastUsed) {
				m.LastUsed = info.ModTime()
			}
		}
		mirrors = append(mirrors, m)
	}
	return mirrors
}

// Free deletes the mirror unless a Source is reading it, and reports whether it did.
func (m Mirror) Free() (bool, error) {
	lock := useLock(m.Dir)
	if free, err := lock.TryLock(); !free {
		return false, err
	}
	defer lock.Close()
	// Half a mirror would break every later fetch.
	trash := m.Dir + ".trash"
	err := errors.Join(os.RemoveAll(trash), os.Rename(m.Dir, trash), os.RemoveAll(trash))
	return err == nil, err
}
