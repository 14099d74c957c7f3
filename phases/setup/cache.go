package setup

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// A repository has a family of dependency caches, of which one is current. A cache serves one run
// at a time, since what a run installs there would count in another's result. Once an Actor has had
// it in reach, or a shell has changed it, it is retired, and goes with the last workspace that has it.

func cacheFamily(repo ledger.Repository) string {
	sum := sha256.Sum256([]byte(repo.Location))
	return fmt.Sprintf("%s-%x", strings.ReplaceAll(repo.Name, ".", "-"), sum[:6])
}

// generationFile holds the suffix of the current cache of a cache's family. The first has none.
func (c Config) generationFile(cache string) string {
	family, _, _ := strings.Cut(cache, ".")
	return filepath.Join(c.CacheFolder(), "generations", family)
}

// currentCache returns the one of a cache's family that new workspaces get.
func (c Config) currentCache(cache string) string {
	file := c.generationFile(cache)
	generation, _ := os.ReadFile(file)
	return filepath.Base(file) + string(generation)
}

func (c Config) retired(cache string) bool { return cache != "" && c.currentCache(cache) != cache }

// retire is noted on the host before the Actor's command runs, so it holds even if the run is killed.
func (c Config) retire(cache string) error {
	if cache == "" || c.retired(cache) {
		return nil
	}
	file := c.generationFile(cache)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, []byte("."+strings.ToLower(rand.Text()[:8])), 0o600)
}

// claimCache takes the current one of a cache's family for this session, in place of the one that
// it had. It returns "" if another run has it.
func (s *Session) claimCache(cache string) (string, error) {
	for {
		s.cacheLock.release()
		cache = s.config.currentCache(cache)
		if ok, err := s.cacheLock.take(s.config.cacheNote(s.driver.Name(), cache)); !ok {
			return "", err
		}
		// The run that had it until now may have retired it.
		if !s.config.retired(cache) {
			return cache, nil
		}
	}
}

// remove deletes a workspace, and with the last workspace of a retired cache that cache too.
func (c Config) remove(ctx context.Context, driver sandbox.Driver, spec sandbox.Spec) error {
	if err := c.Snapshots(driver).Remove(ctx, spec.Name); err != nil {
		return err
	}
	// A shell that still holds the note is not in the next workspace of this name.
	_ = os.Remove(c.visitNote(driver.Name(), spec.Name))
	if c.sizeFile(driver.Name(), "workspaces", spec.Name).remove() { // what it kept in use may go now
		c.lastTrim(driver.Name()).remove()
	}
	if !c.retired(spec.Cache) {
		return nil
	}
	others, err := driver.List(ctx)
	if err != nil || hasCache(others, spec.Cache) {
		return err
	}
	return c.dropCache(ctx, driver, spec.Cache)
}

func hasCache(workspaces []sandbox.Info, cache string) bool {
	return slices.ContainsFunc(workspaces, func(info sandbox.Info) bool { return info.Cache == cache })
}

func (c Config) dropCache(ctx context.Context, driver sandbox.Driver, cache string) error {
	if err := driver.DropCache(ctx, cache); err != nil {
		return err
	}
	c.sizeFile(driver.Name(), "caches", cache).remove()
	// Windows keeps a file that is open, and Prune then finds it.
	_ = os.Remove(c.cacheNote(driver.Name(), cache))
	return nil
}
