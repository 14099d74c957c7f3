package receipt

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
)

// coverage totals the coverage reports that were copied. A file that only has such a name is
// passed over, and of several formats in one folder the first speaks for all.
func (c *collection) coverage() {
	for _, r := range c.reports {
		if !r.isCoverage || r.Copy.IsZero() {
			continue
		}
		file, err := c.blobs.Open(r.Copy)
		if err != nil {
			continue
		}
		coverage, err := testreport.ReadCoverage(file)
		file.Close()
		repeats := func(other ledger.Coverage) bool {
			return path.Dir(other.Path) == path.Dir(r.Path) && other.Format != coverage.Format
		}
		if err == nil && coverage.Lines.Of > 0 && !slices.ContainsFunc(c.receipt.Coverage, repeats) {
			coverage.Path, coverage.Copy = r.Path, r.Copy
			c.receipt.Coverage = append(c.receipt.Coverage, coverage)
		}
	}
}

// measure runs a step that tested once more under a coverage tool, unless it wrote coverage itself.
// The receipt is complete by then, so the tool cannot change the step's result, and its failure
// only leaves coverage unmeasured.
func (c *collection) measure(ctx context.Context) {
	measurer := c.measurer()
	if r := c.receipt; measurer == nil || r.Tests == nil || !r.Finished() || len(r.Coverage) > 0 {
		return
	}
	again := c.newCollection(c.cmd, &ledger.Receipt{})
	launch := c.launch("+e", shell.Line("set", "--", c.root, c.cmd.options(), c.instrumented())+beforeCoverage+unix(measurer(c.cmd.Cwd, c.sources.names)))
	output := &activity{Writer: io.Discard}
	launch.Stdout, launch.Stderr = output, output
	running, stop := context.WithCancelCause(ctx)
	if c.cmd.Stall > 0 {
		go watchForStall(running, c.ws, c.cmd.Stall, output, stop)
	}
	_, _ = c.ws.Exec(running, launch)
	stop(nil)

	now, err := c.survey(ctx, c.checkoutScope(), func(now listing, wanted requests) {
		for name, file := range now {
			if file != c.last[name] {
				c.noteResults(name, c.cmd.Step)
			}
			if relative, ok := strings.CutPrefix(name, c.folder+"/run/coverage/"); ok && file.kind == 'f' {
				again.reports = append(again.reports, &report{Report: ledger.Report{Path: path.Join("(measured)", c.cmd.Step, relative)}, name: name, file: file, isCoverage: true})
			}
		}
		again.requestReports(wanted)
	})
	if again.stored.Wait() == nil && err == nil {
		again.coverage()
		c.last, c.receipt.Coverage = now, again.receipt.Coverage
	}
}

// measurer returns the Coverage of the runner whose reports counted, or else of one that ran.
func (c *collection) measurer() func(string, []string) string {
	for _, r := range c.reports {
		if r.SetAside == "" && !r.isCoverage {
			return c.set.Runner(r.place.Runner).Coverage
		}
	}
	for _, r := range c.set.Runners {
		if r.Coverage != nil && c.runs(r.Name) {
			return r.Coverage
		}
	}
	return nil
}

// beforeCoverage defines what tooling.Runner's Coverage may use.
const beforeCoverage = `root=$1 options=$2 script=$3 out=${SAG_SESSIONS%/*}/coverage tools=${SAG_SESSIONS%/*}/tools
mkdir -p "$out" "$tools" || exit
again() { env "$@" /bin/bash --norc $options -c "$script" bash; }
`
