package receipt

import (
	"archive/tar"
	"bufio"
	"io"
	"path"
	"slices"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// undeclared stands for the unknown runner of JUnit or TAP that a test step wrote where nothing says that it would.
const undeclared = "undeclared"

var buildOutput = lazy.Compile(`(?:^|/)(?:target|build)/`)

// mayBeReport reports whether a file that the command wrote is worth a look. A build tool's
// reports have their places, and the rest of its output holds copies of the tests' data.
func (c *collection) mayBeReport(relative string) bool {
	ext := path.Ext(relative)
	return c.cmd.Tests && (ext == ".xml" || ext == ".tap") && !c.set.IsInstalled("/"+relative) &&
		(!buildOutput.MatchString(relative) || !slices.ContainsFunc(c.set.Runners, func(r tooling.Runner) bool { return r.Build != nil && c.runs(r.Name) }))
}

// ifReport passes a file to copier only if it starts as a report does.
func ifReport(r *report, copier, otherwise func(*tar.Header, io.Reader) error) func(*tar.Header, io.Reader) error {
	return func(header *tar.Header, content io.Reader) error {
		in := bufio.NewReader(content)
		if start, _ := in.Peek(in.Size()); testreport.LooksLikeReport(start) {
			return copier(header, in)
		}
		if r.foreign = true; otherwise != nil {
			return otherwise(header, in)
		}
		return nil
	}
}

// repeatReason says why an undeclared report adds nothing to what the runners have reported.
func (c *collection) repeatReason(r *report, t *tally, reported map[string]bool) string {
	for _, source := range c.sources.files {
		if source.size == r.file.size && source.baseline == r.Copy.SHA256 {
			return "it is a copy of a committed file"
		}
	}
	for _, s := range c.reports {
		// File times lag the clock by up to a tick.
		if s.began > 0 && reported[s.place.Runner] && s.began-int64(tick) <= r.file.mtime && r.file.mtime <= s.file.mtime {
			return "it was written while " + s.place.Runner + " ran, whose own events are counted"
		}
	}
	if t.repeatedBy(r.outcomes) {
		return "it repeats the runner's own reports"
	}
	return ""
}

// repeatedBy reports whether outcomes are the tally's own in another form: most have a known name.
// Red ones repeat nothing that is green.
func (t *tally) repeatedBy(outcomes []ledger.Outcome) bool {
	known, unnamed := map[string]bool{}, 0
	for _, o := range t.outcomes {
		known[lastTitle(o.Name)], known[o.Selector] = true, true
		if o.Name == testreport.Unnamed {
			unnamed++
		}
	}
	var counts ledger.Counts
	found := 0
	for _, o := range outcomes {
		if counts.Count(o); known[lastTitle(o.Name)] {
			found++
		}
	}
	same := 2*found > len(outcomes) || unnamed > 0 && counts.Total() == t.everyRun.Total()
	return same && (t.everyRun.Red() > 0 || counts.Red() == 0)
}

var titleEnd = lazy.Compile(`^.*(?: [>›] |::)|^ +`)

// lastTitle takes off what reporters put before a test's own name.
func lastTitle(name string) string { return titleEnd().ReplaceAllString(name, "") }

// printedTAP returns the streams of TAP in the output that no runner accounts for.
func (c *collection) printedTAP(t *tally) (runs []testreport.Run) {
	// Among the output of known runners alone, TAP is a reporter's or a test's own.
	if !c.cmd.Tests || len(t.outcomes) > 0 && classify.OnlyRunners(c.set, c.cmd.Script) {
		return nil
	}
	for _, run := range c.printed.tap {
		if !t.repeatedBy(run.Outcomes) {
			runs = append(runs, run)
		}
	}
	return runs
}
