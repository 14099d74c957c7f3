package setup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// A Pruning says what Prune frees.
type Pruning struct {
	// Before is the time since which a thing must not have been used.
	Before time.Time
	// Toolchains also empties the toolchain cache of each driver that has no workspace left.
	Toolchains bool
	// DryRun frees nothing.
	DryRun bool
	// Freed is told of each thing, such as "workspace sag-tide".
	Freed func(what string)
}

// Prune frees workspaces, dependency caches and git mirrors that have not been used for a while.
// It leaves whatever a run is working with, and never touches a record.
func (c Config) Prune(ctx context.Context, pruning Pruning) error {
	drivers, err := c.drivers(ctx, true)
	if err != nil {
		return err
	}
	p := &pruner{Pruning: pruning, config: c}
	for _, driver := range drivers {
		if err := p.driver(ctx, driver); err != nil {
			return errors.Join(p.failures, err)
		}
	}
	// A run may yet need a mirror that it has not opened, such as a submodule's.
	if !p.running {
		p.mirrors()
	}
	return p.failures
}

type pruner struct {
	Pruning
	config Config
	// running is set once a workspace has been seen with a run in it.
	running  bool
	failures error
}

// free reports whether the thing is gone, or in a dry run would be.
func (p *pruner) free(what string, do func() error) bool {
	if !p.DryRun {
		if err := do(); err != nil {
			p.failures = errors.Join(p.failures, fmt.Errorf("freeing the %s: %w", what, err))
			return false
		}
	}
	if p.Freed != nil {
		p.Freed(what)
	}
	return true
}

func (p *pruner) driver(ctx context.Context, driver sandbox.Driver) error {
	c := p.config
	all, err := driver.List(ctx)
	if err != nil {
		return err
	}
	left := slices.DeleteFunc(slices.Clone(all), func(info sandbox.Info) bool {
		if c.abandoned(info) {
			return p.free("fork "+info.Name, func() error { return c.removeFork(ctx, driver, info) })
		}
		if c.busy(info) {
			p.running = true
			return false
		}
		// A workspace without the label is an embedder's own.
		record := info.Labels[LabelRecord]
		return record != "" && info.Created.Before(p.Before) &&
			untouched(p.Before, filepath.Join(record, ledger.FileName), c.workspaceNote(driver.Name(), info.Name)) &&
			p.free("workspace "+info.Name, func() error { return c.remove(ctx, driver, info.Spec) })
	})
	for _, note := range filesIn(c.cacheNote(driver.Name(), "")) {
		if cache := filepath.Base(note); untouched(p.Before, note) && !hasCache(left, cache) && !held(note) {
			p.free("dependency cache "+cache, func() error { return c.dropCache(ctx, driver, cache) })
		}
	}
	// A cluster may have deleted a workspace whose snapshot is on this machine.
	for _, archive := range filesIn(c.Snapshots(driver).Dir) {
		if name := filepath.Base(archive); !hasName(all, name) && untouched(p.Before, archive) {
			p.free("snapshot "+name, func() error { return os.RemoveAll(archive) })
		}
	}
	if p.Toolchains && len(left) > 0 {
		p.failures = errors.Join(p.failures, fmt.Errorf("the toolchains of %s stay, because the workspace %s may need them", driver.Name(), left[0].Name))
	} else if p.Toolchains {
		p.free("toolchains of "+driver.Name(), func() error { return c.emptyToolchains(ctx, driver) })
	}
	for _, note := range filesIn(c.workspaceNote(driver.Name(), "")) {
		if !p.DryRun && !hasName(left, filepath.Base(note)) && !held(note) {
			p.failures = errors.Join(p.failures, os.Remove(note))
		}
	}
	return nil
}

func (p *pruner) mirrors() {
	for _, m := range git.Mirrors(p.config.CacheFolder()) {
		if m.LastUsed.Before(p.Before) {
			p.free("git mirror "+filepath.Base(m.Dir), func() error {
				if gone, err := p.config.freeMirror(m); gone || err != nil {
					return err
				}
				return errors.New("it is being read")
			})
		}
	}
}

func (c Config) emptyToolchains(ctx context.Context, driver sandbox.Driver) error {
	ws, err := create(ctx, driver, sandbox.Spec{Name: "sag-prune", HostNetwork: c.HostNetwork})
	if err != nil {
		return err
	}
	// The marks go first, so that what an interruption leaves is installed again.
	const script = `cd "$0" && exec 9>.lock && flock 9 && rm -f -- */.complete &&
find . -type d ! -perm -200 -exec chmod u+w {} + && find . -mindepth 1 ! -path ./.lock -delete`
	_, err = sandbox.Output(ctx, ws, sandbox.Command{Argv: []string{"bash", "-c", script, sandbox.Toolchains}, Dir: "/", Access: sandbox.AccessToolchains})
	c.sizeFile(driver.Name(), "toolchains").remove()
	return errors.Join(err, ws.Close(), driver.Remove(context.WithoutCancel(ctx), ws.Info().Name))
}

// untouched reports whether none of the files that exist has changed since a time.
func untouched(since time.Time, files ...string) bool {
	return !slices.ContainsFunc(files, func(name string) bool {
		info, err := os.Stat(name)
		return err == nil && !info.ModTime().Before(since)
	})
}

func filesIn(dir string) (paths []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	return paths
}
