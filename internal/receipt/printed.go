package receipt

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// printed is what the command's output says about tests.
type printed struct {
	// tap has the streams of TAP that no dialect has read.
	runs, tap []testreport.Run
	// totals has the summaries that may be those of the project's own harness.
	totals []testreport.Run
	// dropped has the runners that printed more than is kept.
	dropped []string
	// builds has what each build tool printed.
	builds []tooling.Built
}

// readOutput reads modules and printed runs in one pass.
func (c *collection) readOutput() error {
	output, err := c.openOutput()
	if err != nil {
		return err
	}
	defer output.Close()
	logs := c.set.NewLogs()
	room := testreport.MaxOutcomes
	keep := func(runs *[]testreport.Run, run testreport.Run) {
		if room -= len(run.Outcomes) + 1; room >= 0 {
			*runs = append(*runs, run)
		} else if !slices.Contains(c.printed.dropped, run.Runner) {
			c.printed.dropped = append(c.printed.dropped, run.Runner)
		}
	}
	tap := testreport.TAPReader{Each: func(run testreport.Run) { keep(&c.printed.tap, run) }}
	totals := testreport.TotalsReader{Each: func(run testreport.Run) { keep(&c.printed.totals, run) }}
	ownHarness := c.cmd.Tests && slices.ContainsFunc(c.sources.names, func(name string) bool { return slices.Contains(c.set.Files.OwnHarness, path.Ext(name)) })
	console := testreport.Console{Ecosystems: c.set, Each: func(run testreport.Run) {
		if keep(&c.printed.runs, run); c.set.Runner(run.Runner).Dialect.TAP {
			tap = testreport.TAPReader{Each: tap.Each}
		}
	}}
	err = lines.Each(output, func(line []byte) bool {
		logs.Line(line)
		console.Line(line)
		if tap.Line(line); ownHarness {
			totals.Line(line)
		}
		return true
	})
	console.Close()
	tap.Close()
	for _, log := range logs {
		built := log.Result(c.receipt.Finished())
		c.printed.builds = append(c.printed.builds, built)
		for _, module := range built.Modules {
			module.Path = c.locate(module)
			c.receipt.Modules = append(c.receipt.Modules, module)
		}
	}
	return err
}

// locate returns a module's folder in the checkout, or "" if it is not certain.
func (c *collection) locate(module ledger.Module) string {
	dir := module.Path
	if strings.HasPrefix(module.Name, ":") {
		dir = path.Clean("./" + strings.ReplaceAll(module.Name, ":", "/"))
	}
	if relative, inside := c.relative(dir); inside {
		return relative
	}
	if dir == "" {
		return ""
	}
	here := path.Join(c.cmd.Cwd, dir)
	if isModule, exists := c.sources.folders[here]; isModule || exists && dir != "." {
		return here
	}
	found := ""
	for folder, isModule := range c.sources.folders {
		if isModule && (dir == "." || strings.HasSuffix("/"+folder, "/"+dir)) {
			if found != "" {
				return ""
			}
			found = folder
		}
	}
	return found
}

// countsConsole reports whether what was printed in a runner's dialect counts. It does not where
// reports say the same, or where it can only be a test that prints like a runner.
func (c *collection) countsConsole(runner string, reported map[string]bool) bool {
	if reported[runner] || reported[declared] || slices.ContainsFunc(c.set.Runner(runner).Alike, func(name string) bool { return reported[name] }) {
		return false
	}
	hooked := c.set.Runner(runner).Hooked
	if hooked && len(reported) > 0 && !c.called(runner) && !slices.ContainsFunc(c.reports, func(r *report) bool { return r.place.Runner == runner }) {
		return false
	}
	named, testing, generic := slices.Clone(c.cmd.Runners), false, false
	for _, call := range c.calls {
		if call.Works() {
			starts := c.set.Runner(call.Runner).Generic
			named, testing, generic = append(named, call.Runner), testing || !starts && (call.Tests || call.Maybe), generic || starts
		}
	}
	for _, name := range named {
		if prints := c.set.Runner(name).Prints; name == runner && prints == nil || slices.Contains(prints, runner) {
			return true
		}
	}
	// A script or a Makefile may start any runner. A build tool's tests may print anything.
	return (!testing || generic) && !slices.ContainsFunc(c.printed.builds, func(b tooling.Built) bool { return reported[b.Runner] })
}

// singleCall reports whether the script is one direct call of a runner that prints one summary.
func (c *collection) singleCall() bool {
	if len(c.calls) != 1 {
		return false
	}
	dialect := c.set.Runner(c.calls[0].Runner).Dialect
	return dialect.Phrases != nil && !dialect.Several && classify.OnlyRunners(c.set, c.cmd.Script)
}

// printedRuns returns the printed runs that count.
func (c *collection) printedRuns(reported map[string]bool) []testreport.Run {
	counted := map[string]bool{}
	for _, library := range c.set.Runners {
		if library.Calls == nil && slices.ContainsFunc(c.printed.runs, func(run testreport.Run) bool { return slices.Contains(library.Alike, run.Runner) }) {
			counted[library.Name] = false
		}
	}
	runs := slices.DeleteFunc(c.printed.runs, func(run testreport.Run) bool {
		if _, known := counted[run.Runner]; !known {
			counted[run.Runner] = c.countsConsole(run.Runner, reported)
		}
		return !counted[run.Runner]
	})
	// Before the summary of a single direct call, any other is a test's own printing.
	if len(runs) > 1 && c.singleCall() {
		runs = runs[len(runs)-1:]
	}
	for _, runner := range c.printed.dropped {
		if c.countsConsole(runner, reported) {
			c.gap("%s printed more than %d results.", runner, testreport.MaxOutcomes)
		}
	}
	return runs
}
