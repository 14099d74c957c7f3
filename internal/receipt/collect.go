package receipt

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A collection is the taking of one receipt.
type collection struct {
	*Taker
	cmd     *Command
	calls   []tooling.Call
	receipt *ledger.Receipt
	// launched is set when the command ran under the Taker's helpers.
	launched bool
	// helpers has the files of the Taker's folder, by their names in it.
	helpers map[string]string
	// since is when the command began, on the sandbox's clock.
	since int64
	// notes has the small files of the folder "run", by name.
	notes   map[string]string
	printed printed
	reports []*report
	// stored commits the copies of reports, which is mostly waiting for the disk.
	stored errgroup.Group
	// byBase has the sources by their last names, once a red test has needed them.
	byBase map[string][]string
}

func (t *Taker) newCollection(cmd *Command, receipt *ledger.Receipt) *collection {
	c := &collection{Taker: t, cmd: cmd, receipt: receipt, notes: map[string]string{}}
	options := shell.Options{Pipefail: cmd.Pipefail, Lenient: cmd.byActor(), Env: cmd.Env}
	c.calls = classify.CallsUnder(t.set, cmd.Script, options)
	if cmd.Origin == ledger.OriginStep || cmd.Origin == ledger.OriginReplay {
		c.calls = append(c.calls, c.testScripts(options)...)
	}
	c.stored.SetLimit(16)
	return c
}

// Collect completes the receipt of a command that somebody else ran in the checkout. The caller
// has set Origin, Command, Cwd, Ending, Exit, Output, and the span by the sandbox's clock.
// Invocations are read from Command unless the caller has set them.
func (t *Taker) Collect(ctx context.Context, receipt *ledger.Receipt) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.newCollection(&Command{Step: receipt.Step, Origin: receipt.Origin, Script: receipt.Command, Cwd: receipt.Cwd, Env: receipt.Env}, receipt)
	for _, call := range receipt.Invocations {
		c.cmd.Runners = append(c.cmd.Runners, call.Runner)
	}
	c.since = receipt.Started.Add(-tick).UnixNano() // File times lag the clock by up to a tick.
	return c.collect(ctx)
}

// watchesAll reports whether the command is watched over everything writable.
func (c *collection) watchesAll() bool { return c.launched && c.cmd.byActor() }

// grace is how long collecting may go on after the caller's context has ended.
const grace = time.Minute

func (c *collection) collect(parent context.Context) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	defer cancel()
	defer context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })()

	r, where := c.receipt, c.checkoutScope()
	if c.watchesAll() {
		where = writableScope()
	}
	r.SourcesBefore = c.sources.digest()
	var reading errgroup.Group
	reading.Go(c.readOutput)
	began := time.Now()
	now, err := c.survey(ctx, where, c.choose)
	if fault := errors.Join(reading.Wait(), c.stored.Wait()); fault != nil {
		return fmt.Errorf("storing the command's evidence: %w", fault)
	}
	if err != nil {
		c.gap("The reports and the sources could not be examined: %v.", err)
		if c.cmd.byActor() {
			r.Wrote, r.Changes = true, []ledger.Change{{Path: "(files that could not be examined)", Kind: ledger.ChangeModified}}
		}
	} else {
		c.changes(now)
		if r.Created, err = c.created(now); err != nil {
			return fmt.Errorf("storing the command's evidence: %w", err)
		}
		c.last, r.SourcesAfter, r.Background = now, c.sources.digest(), c.background
		c.listed = listed{began: began, ended: time.Now()}
	}
	c.dispatch()
	c.exports()
	c.invocations()
	c.coverage()
	if err := c.count(); err != nil {
		return fmt.Errorf("storing the command's outcomes: %w", err)
	}
	c.endings()
	c.failedBuilds()
	if r.Passed() && len(r.Red) == 0 {
		if i := slices.IndexFunc(c.printed.builds, func(b tooling.Built) bool { return b.Red }); i >= 0 {
			c.gap("%s printed that tests were red, and no report shows them.", title(c.printed.builds[i].Runner))
		}
		return nil
	}
	if !r.Finished() && len(r.Red) == 0 {
		return nil // What a stopped command printed last is no error.
	}
	output, err := c.openOutput()
	if err != nil {
		return err
	}
	defer output.Close()
	r.Errors = firstErrors(c.set, output)
	return nil
}

func (c *collection) openOutput() (io.ReadCloser, error) {
	if c.receipt.Output.IsZero() {
		return io.NopCloser(strings.NewReader("")), nil
	}
	return c.blobs.Open(c.receipt.Output)
}

func title(runner string) string { return strings.ToUpper(runner[:1]) + runner[1:] }

const maxGaps = 20

func (c *collection) gap(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(c.receipt.Gaps) < maxGaps && !slices.Contains(c.receipt.Gaps, text) {
		c.receipt.Gaps = append(c.receipt.Gaps, text)
	}
}

const maxArtifacts = 2000

// choose asks for every file that the receipt needs.
func (c *collection) choose(now listing, wanted requests) {
	c.sources.request(c.root, now, wanted)
	notes := c.folder + "/run/"
	if started, ok := now[notes+"started"]; c.launched && ok {
		c.since = started.ctime
	} else if c.launched && c.receipt.Finished() && c.receipt.Exit == 0 {
		c.gap("The command removed the notes that SAG keeps about it.")
	}
	for name, file := range now {
		if file.kind != 'f' {
			continue
		}
		if note, ok := strings.CutPrefix(name, notes); ok && c.launched {
			c.chooseNote(name, note, file, wanted)
		} else if relative, ok := c.relative(name); ok {
			fresh := file != c.last[name] && file.ctime >= c.since && c.sources.files[relative] == nil
			c.findReport(name, relative, file)
			if fresh && c.set.Files.Coverage.Match(relative) && !strings.Contains(path.Base(name), "TEST-") && !c.set.IsInstalled(name) {
				c.reports = append(c.reports, &report{Report: ledger.Report{Path: relative}, name: name, file: file, isCoverage: true})
			}
			if fresh && len(c.receipt.Artifacts) < maxArtifacts && c.set.Files.Artifacts.Match(relative) {
				c.receipt.Artifacts = append(c.receipt.Artifacts, ledger.Artifact{Path: relative, Size: file.size})
			}
		}
	}
	slices.SortFunc(c.receipt.Artifacts, func(a, b ledger.Artifact) int { return strings.Compare(a.Path, b.Path) })
	c.requestReports(wanted)
}

func (c *collection) chooseNote(name, note string, file entry, wanted requests) {
	switch parts := strings.SplitN(note, "/", 3); {
	case parts[0] == "kept" && len(parts) == 3:
		c.findReport(name, parts[2], file)
	case parts[0] == "sessions":
		c.findSession(name, file)
	case note == "summary" || file.size == 0:
	case file.size > maxNote:
		c.gap("What the command wrote to SAG's file %.60q is larger than %d MiB.", note, maxNote>>20)
	case slices.Contains([]string{"env", "path", "output", "calls", "programs"}, note):
		wanted[name] = func(_ *tar.Header, content io.Reader) error {
			text, err := io.ReadAll(content)
			c.notes[note] = string(text)
			return err
		}
	}
}
