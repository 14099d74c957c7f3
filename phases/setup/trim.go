package setup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/toolchain"
)

// A cached thing is a toolchain, a dependency cache or a git mirror.
type cached struct {
	size     int64
	lastUsed time.Time
	// free reports false if the thing is in use.
	free func() (bool, error)
}

func (c Config) cachesSize(driver string) int64 {
	return c.sizeFile(driver, "toolchains").size() + c.sizeFile(driver, "caches").sum() + c.sizeFile("git").sum()
}

// lastTrim holds the size that trimCaches left, and its limit.
func (c Config) lastTrim(driver string) sizeFile { return c.sizeFile(driver, "trimmed") }

// trimCaches frees what was used longest ago, until a driver's caches and the mirrors are within
// Sizes.Cache or all that is left is in use. ws is an open workspace of that driver.
func (c Config) trimCaches(ctx context.Context, driver sandbox.Driver, ws sandbox.Workspace) error {
	name, limit := driver.Name(), cmp.Or(c.Sizes.Cache, 8<<30)
	size, last := c.cachesSize(name), c.lastTrim(name)
	// What was all in use a moment ago is not looked through again by every run.
	if left, lastLimit := last.read(); size <= limit || last.recent() && lastLimit == limit && size <= left+limit/100 {
		return nil
	}
	lock := flock.New(string(last) + ".lock")
	if mine, err := lock.TryLock(); !mine {
		return err
	}
	defer lock.Close()
	things, err := c.cachedToolchains(ctx, driver, ws)
	if err != nil {
		return err
	}
	things = slices.Concat(things, c.cachedDependencies(ctx, driver), c.cachedMirrors())
	slices.SortStableFunc(things, func(a, b cached) int { return a.lastUsed.Compare(b.lastUsed) })
	size = c.cachesSize(name)
	var freed int64
	for _, thing := range things {
		// With a tenth to spare, the next few runs have nothing to free.
		if size-freed <= limit-limit/10 {
			break
		}
		gone, failure := thing.free()
		if err = cmp.Or(err, failure); gone {
			freed += thing.size
		}
	}
	last.write(size-freed, limit)
	if freed > 0 {
		fmt.Fprintf(c.console(), "Freed %s of the caches that were used longest ago, for SAG_CACHE_SIZE (%s).\n", text.Bytes(freed), text.Bytes(limit))
	}
	return err
}

func (c Config) cachedToolchains(ctx context.Context, driver sandbox.Driver, ws sandbox.Workspace) (things []cached, err error) {
	usage, err := toolchain.Measure(ctx, ws)
	if err != nil {
		return nil, err
	}
	file := c.sizeFile(driver.Name(), "toolchains")
	_, changed := file.read()
	file.write(usage.Size, changed)
	workspaces, err := driver.List(ctx)
	for _, entry := range usage.Unused(workspaces) {
		things = append(things, cached{entry.Size, entry.LastUsed, func() (bool, error) {
			gone, err := toolchain.Free(ctx, ws, entry)
			if gone {
				file.write(file.size()-entry.Size, changed)
			}
			return gone, err
		}})
	}
	return things, err
}

func (c Config) cachedDependencies(ctx context.Context, driver sandbox.Driver) (things []cached) {
	for _, note := range filesIn(c.cacheNote(driver.Name(), "")) {
		if info, err := os.Stat(note); err == nil {
			cache := filepath.Base(note)
			things = append(things, cached{c.sizeFile(driver.Name(), "caches", cache).size(), info.ModTime(), func() (bool, error) {
				return c.freeCache(ctx, driver, cache)
			}})
		}
	}
	return things
}

// freeCache drops a dependency cache unless a run or a workspace has it, and reports whether it did.
func (c Config) freeCache(ctx context.Context, driver sandbox.Driver, cache string) (bool, error) {
	// A run takes this lock before it makes a workspace with the cache.
	lock := flock.New(c.cacheNote(driver.Name(), cache))
	if mine, err := lock.TryLock(); !mine {
		return false, err
	}
	defer lock.Close()
	workspaces, err := driver.List(ctx)
	if err != nil || hasCache(workspaces, cache) {
		return false, err
	}
	err = c.dropCache(ctx, driver, cache)
	return err == nil, err
}

func (c Config) cachedMirrors() (things []cached) {
	for _, m := range git.Mirrors(c.CacheFolder()) {
		things = append(things, cached{c.mirrorSize(m).size(), m.LastUsed, func() (bool, error) { return c.freeMirror(m) }})
	}
	return things
}

func (c Config) freeMirror(m git.Mirror) (bool, error) {
	gone, err := m.Free()
	if gone {
		c.mirrorSize(m).remove()
	}
	return gone, err
}
