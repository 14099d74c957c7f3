package setup

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/disk"
	"github.com/sag/sag/internal/git"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/toolchain"
)

// Sizes bound what runs leave on the disk, in bytes, for each driver but Kubernetes.
type Sizes struct {
	// Cache is for toolchains, dependency caches and git mirrors together (8 GiB). Past it, a run
	// frees those that were used longest ago, and that no workspace has.
	Cache int64
	// Workspaces is for the kept workspaces and their snapshots (5 GiB). Past it, a run says so.
	Workspaces int64
}

func sizesFrom(s *Settings) Sizes {
	return Sizes{Cache: s.size("SAG_CACHE_SIZE", 1), Workspaces: s.size("SAG_WORKSPACES_SIZE", 1)}
}

// Measuring walks large trees, so a short run goes by sizes that are up to an hour old.
const sizeLifetime, shortRun = time.Hour, time.Minute

// A sizeFile holds what was last measured of one thing: its bytes, and maybe a second number. It is
// only an estimate, so one that cannot be read or written stops nothing.
type sizeFile string

func (c Config) sizeFile(names ...string) sizeFile {
	return sizeFile(filepath.Join(c.CacheFolder(), "sizes", filepath.Join(names...)))
}

func (f sizeFile) read() (size, second int64) {
	data, _ := os.ReadFile(string(f))
	_, _ = fmt.Sscan(string(data), &size, &second)
	return size, second
}

func (f sizeFile) size() int64 {
	size, _ := f.read()
	return size
}

func (f sizeFile) write(size, second int64) {
	if os.MkdirAll(filepath.Dir(string(f)), 0o700) == nil {
		_ = os.WriteFile(string(f), fmt.Appendln(nil, size, second), 0o600)
	}
}

// remove reports whether there was such a file.
func (f sizeFile) remove() bool { return os.Remove(string(f)) == nil }

func (f sizeFile) writtenSince(since time.Time) bool { return !untouched(since, string(f)) }

func (f sizeFile) recent() bool { return f.writtenSince(time.Now().Add(-sizeLifetime)) }

// sum adds up a folder of such files.
func (f sizeFile) sum() (total int64) {
	for _, name := range filesIn(string(f)) {
		total += sizeFile(name).size()
	}
	return total
}

// keepWithinSizes is called when a part of a run has ended, while its workspace is open and its
// cache and mirror are held. It notes their sizes, trims the caches, and says when the kept
// workspaces are too large. A fault in it is no fault of the run.
func (s *Session) keepWithinSizes(ctx context.Context, e *ci.Evidence) {
	s.config.sweepForks(ctx, s.driver)
	sizer, ok := s.driver.(sandbox.CacheSizer)
	if s.vacated || ctx.Err() != nil {
		return
	} else if !ok { // Its snapshots may be archives on this machine.
		_ = s.config.warnOfWorkspaces(ctx, s.driver, s.record.Dir())
		return
	}
	c, driver, info := s.config, s.driver.Name(), s.ws.Info()
	// The workspaces of one family of caches are much alike, so the last that was measured stands for this one.
	family, _, _ := strings.Cut(cmp.Or(info.Cache, cacheFamily(e.Start.Repository)), ".")
	typical := c.sizeFile(driver, "typical", family)
	installed := slices.ContainsFunc(e.Pass.Provisioned, func(p ledger.Provisioned) bool {
		return p.Toolchain != nil && !p.Toolchain.Cached
	})
	var err error
	if installed || time.Since(info.Created) > shortRun || !typical.recent() || info.Cache != "" && !c.sizeFile(driver, "caches", info.Cache).recent() {
		err = cmp.Or(c.measureWorkspace(ctx, s.ws, sizer, typical), c.measureOthers(ctx, driver, sizer))
	}
	if !s.request.Remove && !s.discard {
		c.sizeFile(driver, "workspaces", info.Name).write(typical.size(), 0)
	}
	err = cmp.Or(err, c.trimCaches(ctx, s.driver, s.ws), c.warnOfWorkspaces(ctx, s.driver, s.record.Dir()))
	if err != nil && ctx.Err() == nil {
		fmt.Fprintf(c.console(), "The caches could not be kept within their size: %s\n", text.Line(err.Error()))
	}
}

// measureWorkspace measures a workspace, its dependency cache, and the toolchains if they have changed.
func (c Config) measureWorkspace(ctx context.Context, ws sandbox.Workspace, sizer sandbox.CacheSizer, typical sizeFile) error {
	const script = `stat -c %.9Y "$1" | tr -d .; shift; for dirs; do du -scB1 $dirs 2>/dev/null | tail -n 1 | cut -f 1; done`
	own := strings.Join([]string{sandbox.Root, sandbox.Home, "/tmp"}, " ")
	out, err := sandbox.Output(ctx, ws, sandbox.Command{Argv: []string{"sh", "-c", script, "sh", sandbox.Toolchains, own, sandbox.Dependencies}, Dir: "/"})
	var changed, workspace, dependencies int64
	if err == nil {
		_, err = fmt.Sscan(string(out), &changed, &workspace, &dependencies)
	}
	if err != nil {
		return fmt.Errorf("measuring the workspace: %w", err)
	}
	info := ws.Info()
	if info.Cache == "" {
		workspace += dependencies
	} else {
		file := c.sizeFile(info.Driver, "caches", info.Cache)
		// One that earlier runs have had may lie on their snapshots' layers, with files that it no longer shows.
		if file.writtenSince(time.Time{}) {
			if dependencies, err = sizer.CacheSize(ctx, info.Cache); err != nil {
				return err
			}
		}
		file.write(dependencies, 0)
	}
	typical.write(workspace, 0)
	toolchains := c.sizeFile(info.Driver, "toolchains")
	if _, known := toolchains.read(); known != changed {
		usage, err := toolchain.Measure(ctx, ws)
		if err != nil {
			return err
		}
		toolchains.write(usage.Size, changed)
	}
	return nil
}

// measureOthers measures the mirrors that may have grown, and the dependency caches that no run has
// measured, as one that was killed has not.
func (c Config) measureOthers(ctx context.Context, driver string, sizer sandbox.CacheSizer) error {
	for _, m := range git.Mirrors(c.CacheFolder()) {
		if file := c.mirrorSize(m); !file.writtenSince(m.LastUsed) {
			file.write(disk.Size(m.Dir), 0)
		}
	}
	for _, note := range filesIn(c.cacheNote(driver, "")) {
		if file := c.sizeFile(driver, "caches", filepath.Base(note)); !file.writtenSince(time.Time{}) && !held(note) {
			size, err := sizer.CacheSize(ctx, filepath.Base(note))
			if err != nil {
				return err
			}
			file.write(size, 0)
		}
	}
	return nil
}

func (c Config) mirrorSize(m git.Mirror) sizeFile { return c.sizeFile("git", filepath.Base(m.Dir)) }

// warnOfWorkspaces frees nothing: a workspace goes only at the user's word. Of the parts of the
// run with the given record, only one says it.
func (c Config) warnOfWorkspaces(ctx context.Context, driver sandbox.Driver, record string) error {
	limit, folder := cmp.Or(c.Sizes.Workspaces, 5<<30), c.sizeFile(driver.Name(), "workspaces")
	warned, run := c.sizeFile("warned"), int64(crc32.ChecksumIEEE([]byte(record)))
	archives := disk.Size(c.Snapshots(driver).Dir)
	if _, last := warned.read(); last == run || folder.sum()+archives <= limit {
		return nil
	}
	// Some may have been removed by other means.
	files := filesIn(string(folder))
	infos, err := driver.List(ctx)
	if err != nil {
		return err
	}
	for _, name := range files {
		if !hasName(infos, filepath.Base(name)) {
			sizeFile(name).remove()
		}
	}
	if size := folder.sum() + archives; size > limit {
		warned.write(size, run)
		fmt.Fprintf(c.console(), "Kept workspaces take about %s, more than SAG_WORKSPACES_SIZE (%s). "+
			"`sag prune --older-than 0` frees them all, and `sag remove WORKSPACE` one.\n", text.Bytes(size), text.Bytes(limit))
	}
	return nil
}
