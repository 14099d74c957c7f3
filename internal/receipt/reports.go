package receipt

import (
	"archive/tar"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A report is a file that may say something about tests.
type report struct {
	ledger.Report
	// name is where it lies in the sandbox.
	name  string
	file  entry
	place tooling.Place
	// isSession is set if one of SAG's hooks wrote it, in a process that began at that time and ended as session says.
	isSession bool
	began     int64
	session   testreport.Session
	// foreign is set for a file that only has a report's extension.
	isCoverage, foreign bool
	outcomes            []ledger.Outcome
}

const (
	maxReports     = 50_000
	maxReportBytes = 4 << 30
	maxOutcomes    = 3_000_000
)

// declared stands for the unknown runner of a report that Command.Reports names.
const declared = "declared"

func matchesAny(globs []string, file string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return doublestar.MatchUnvalidated(path.Clean(glob), file) })
}

// place says whether a file, relative to the checkout, lies where a runner writes reports.
func (t *Taker) place(file string) (tooling.Place, bool) {
	for i := range t.set.Runners {
		if r := &t.set.Runners[i]; matchesAny(r.Reports, file) {
			return tooling.Place{Runner: r.Name}, true
		} else if r.Build != nil {
			if place, ok := r.Build.Place(file, t.sources.isModule); ok {
				return place, true
			}
		}
	}
	return tooling.Place{}, false
}

func (c *collection) findReport(name, relative string, file entry) {
	place, ok := c.place(relative)
	// Of two runners that write in one place, it is that of the one which ran.
	if i := slices.IndexFunc(c.set.Runners, func(r tooling.Runner) bool { return ok && matchesAny(r.Reports, relative) && c.runs(r.Name) }); i >= 0 {
		place = tooling.Place{Runner: c.set.Runners[i].Name, Module: place.Module}
	}
	if !ok || c.set.IsInstalled("/"+relative) && !c.sources.isModule(place.Module) {
		switch {
		case matchesAny(c.cmd.Reports, relative):
			place = tooling.Place{Runner: declared}
		case file != c.last[name] && file.mtime >= c.since && file.size > 0 && c.mayBeReport(relative):
			place = tooling.Place{Runner: undeclared}
		default:
			return
		}
	}
	r := &report{Report: ledger.Report{Path: relative, Module: cmp.Or(place.Module, c.module())}, name: name, file: file, place: place}
	source := c.sources.files[relative]
	switch stale := file == c.last[name] || file.mtime < c.since; {
	case stale && source != nil:
		r.SetAside = "it is committed to the repository"
	case stale:
		r.SetAside = "this command did not write it"
	default:
		r.SetAside = place.SetAside
		c.noteResults(c.root+"/"+relative, c.cmd.Step)
	}
	c.reports = append(c.reports, r)
}

// noteResults remembers who wrote a report of an incremental tool's, in a folder that holds no source.
func (t *Taker) noteResults(name, step string) {
	relative, inside := t.relative(name)
	place, _ := t.place(relative)
	build := t.set.Runner(place.Runner).Build
	if _, tracked := t.sources.folders[place.Results]; inside && build != nil && build.Incremental && place.SetAside == "" && !tracked {
		t.results[place.Results] = step
	}
}

// requestReports asks for each report that may count, once: a kept copy has its original's time and size.
func (c *collection) requestReports(wanted requests) {
	slices.SortFunc(c.reports, func(a, b *report) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), cmp.Compare(a.file.mtime, b.file.mtime), strings.Compare(b.name, a.name))
	})
	c.reports = slices.CompactFunc(c.reports, func(a, b *report) bool {
		return a.Path == b.Path && a.isCoverage == b.isCoverage && a.file.mtime == b.file.mtime && a.file.size == b.file.size
	})
	var size int64
	var room atomic.Int64
	room.Store(maxOutcomes)
	asked := 0
	for _, r := range c.reports {
		if r.SetAside != "" {
			continue
		}
		if asked++; asked > maxReports || size+r.file.size > maxReportBytes {
			r.foreign = r.place.Runner == undeclared
			r.Unreadable = fmt.Sprintf("a command's reports are limited to %d files and %d GiB", maxReports, maxReportBytes>>30)
			continue
		}
		size += r.file.size
		r.Unreadable = "it could not be copied out of the sandbox"
		copier := c.copier(r, &room, wanted[r.name])
		if r.place.Runner == undeclared {
			copier = ifReport(r, copier, wanted[r.name])
		}
		wanted[r.name] = copier
	}
}

// copier returns what stores a report and reads it. A report that is also a source has a reader already.
func (c *collection) copier(r *report, room *atomic.Int64, also func(*tar.Header, io.Reader) error) func(*tar.Header, io.Reader) error {
	return func(header *tar.Header, content io.Reader) error {
		w, err := c.blobs.Create()
		if err == nil && also != nil {
			err = also(header, io.TeeReader(content, w))
		}
		if err == nil {
			_, err = io.Copy(w, content)
		}
		c.stored.Go(func() error {
			if w != nil {
				defer w.Discard()
			}
			if err == nil {
				return c.store(r, w, room)
			}
			if _, onHost := errors.AsType[*fs.PathError](err); onHost {
				return err
			}
			return nil
		})
		return err
	}
}

func (c *collection) store(r *report, w *ledger.BlobWriter, room *atomic.Int64) (err error) {
	if r.Copy, err = w.Commit(); err != nil || r.isCoverage {
		return err
	}
	file, err := c.blobs.Open(r.Copy)
	if err != nil {
		return err
	}
	defer file.Close()
	r.Unreadable = ""
	read := testreport.Read
	if r.isSession && path.Ext(r.name) == ".jsonl" {
		read = func(file io.Reader, each func(ledger.Outcome)) (_ string, err error) {
			r.session, err = testreport.ReadSession(file, each)
			return testreport.Events, err
		}
	}
	r.Format, err = read(file, func(o ledger.Outcome) {
		if room.Add(-1) >= 0 {
			r.outcomes = append(r.outcomes, o)
		} else if r.Unreadable == "" {
			r.Unreadable = fmt.Sprintf("a command is limited to %d tests", maxOutcomes)
		}
	})
	if err != nil {
		r.Unreadable = err.Error()
	}
	return nil
}
