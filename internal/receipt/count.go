package receipt

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A counter binds the outcomes of one command to its receipt.
type counter struct {
	*collection
	tally
	// reported has the runners whose reports or sessions hold tests.
	reported map[string]bool
	// retried is set when the script runs failed calls again, and retries for the tools that may repeat a test in one report.
	retried bool
	retries map[string]bool
	aside   int
}

const (
	maxSetAside = 100
	maxRed      = 20
)

// count takes, in this order, the runners' own sessions and reports, the declared reports, what was printed by
// runners that wrote neither, any other JUnit or TAP, and a test program's own totals. Each counts only for what those before it do not hold.
func (c *collection) count() error {
	c.dropTornCopies()
	receipt := c.receipt
	n := counter{collection: c, reported: map[string]bool{}, retries: map[string]bool{}}
	n.retried = slices.ContainsFunc(receipt.Invocations, func(call ledger.Invocation) bool { return call.Retried })
	for _, built := range c.printed.builds {
		n.retries[built.Runner] = c.mayRetry(built.Runner)
	}
	n.take(func(runner string) bool { return runner != declared && runner != undeclared })
	for _, built := range c.printed.builds {
		if n.reported[built.Runner] {
			receipt.Uncounted += max(built.Tests-n.everyRun.Total(), 0)
		}
	}
	n.take(func(runner string) bool { return runner == declared })
	n.takePrinted(slices.DeleteFunc(c.printedRuns(n.reported), func(run testreport.Run) bool {
		// Many runners have a reporter for TAP, whose summary reads like another runner's.
		return c.set.Runner(run.Runner).Dialect.TAP && n.repeatedBy(run.Outcomes)
	}))
	n.take(func(runner string) bool { return runner == undeclared })
	n.takePrinted(c.printedTAP(&n.tally))
	if len(n.outcomes) == 0 && !slices.ContainsFunc(c.calls, func(call tooling.Call) bool { return call.Tests && !c.set.Runner(call.Runner).Generic }) {
		n.takePrinted(c.printed.totals)
	}

	if n.aside > maxSetAside {
		receipt.Reports = append(receipt.Reports, ledger.Report{Path: fmt.Sprintf("(%d more reports)", n.aside-maxSetAside), SetAside: "they are left out like those listed"})
	}
	if len(receipt.Reports) > maxReports+maxSetAside {
		c.gap("The command wrote more than %d reports.", maxReports)
	}
	return n.bind()
}

// take counts the reports of the chosen runners.
func (n *counter) take(chosen func(runner string) bool) {
	receipt, own := n.receipt, n.everyRun
	for _, r := range n.reports {
		runner := r.place.Runner
		if r.isCoverage || r.foreign || !chosen(runner) {
			continue
		}
		if r.SetAside = cmp.Or(r.SetAside, n.ignoreReason(r, own)); r.SetAside != "" {
			if n.aside++; n.aside <= maxSetAside {
				receipt.Reports = append(receipt.Reports, ledger.Report{Path: r.Path, Module: r.Module, SetAside: r.SetAside})
			}
			continue
		}
		if r.isSession {
			r.Module = n.moduleAt(r.session.Dir)
		} else if r.Unreadable != "" {
			r.outcomes = nil // Only a session is written test by test, so that its start is a lower bound.
		}
		if n.retries[runner] {
			r.outcomes = testreport.MergeRetries(r.outcomes)
		}
		for i := range r.outcomes {
			n.complete(&r.outcomes[i], r.Module, runner)
			r.Tests.Count(r.outcomes[i])
		}
		n.add(r.outcomes, n.retried || r.session.Retry, runner == declared || runner == undeclared)
		if !r.isSession || len(r.outcomes) > 0 {
			n.reported[runner], receipt.OwnNames = true, receipt.OwnNames || n.set.Runner(runner).OwnNames
		}
		if r.outcomes = nil; len(receipt.Reports) <= maxReports+maxSetAside {
			receipt.Reports = append(receipt.Reports, r.Report)
		}
	}
}

func (n *counter) takePrinted(runs []testreport.Run) {
	var batch []ledger.Outcome
	for i, run := range runs {
		if run.Unfinished {
			n.gap("A run of %s has no summary that accounts for all of its tests.", run.Runner)
		}
		for _, o := range run.Outcomes {
			n.complete(&o, n.module(), run.Runner)
			batch, n.receipt.FromConsole = append(batch, o), true
		}
		if i+1 == len(runs) || !runs[i+1].Continues {
			// Where a call prints one summary, the next may be another package's, with files of the same names.
			n.add(batch, n.retried, !n.set.Runner(run.Runner).Dialect.Several)
			batch = nil
		}
	}
}

func (n *counter) bind() (err error) {
	if len(n.outcomes) == 0 {
		return nil
	}
	receipt := n.receipt
	receipt.Tests = &ledger.Counts{}
	for _, o := range n.outcomes {
		if receipt.Tests.Count(o); o.Status.Red() && len(receipt.Red) < maxRed {
			o.Class, o.Name, o.Selector = text.Clip(o.Class, 500), text.Clip(o.Name, 500), text.Clip(o.Selector, 1000)
			receipt.Red = append(receipt.Red, o)
		}
	}
	if runs := n.everyRun; runs.Total() != len(n.outcomes) {
		receipt.Runs = &runs
	}
	receipt.Outcomes, err = ledger.WriteOutcomes(n.blobs, n.outcomes)
	return err
}

// ignoreReason says why a report that this command wrote still does not count. own totals the
// reports from the runners' own places.
func (n *counter) ignoreReason(r *report, own ledger.Counts) string {
	if r.isSession {
		return ""
	}
	if source := n.sources.files[r.Path]; source != nil && source.baseline == r.Copy.SHA256 {
		return "it is committed to the repository"
	}
	switch r.place.Runner {
	case undeclared:
		return n.repeatReason(r, &n.tally, n.reported)
	case declared:
		if own.Total() > 0 && (own.Red() > 0 || !r.hasRed()) {
			return "it repeats the runner's own reports"
		}
		return ""
	}
	// A script may have run a quiet build, so a red report is never waved away.
	if !n.mayHaveWritten(r) && !r.hasRed() {
		return "no runner wrote it"
	}
	cached := ledger.Goal{Name: r.place.Goal, Status: "from-cache"}
	for _, module := range n.receipt.Modules {
		if (module.Path == r.Module || module.Path == "") && slices.Contains(module.Goals, cached) {
			return title(r.place.Runner) + " took it from its cache and ran no test"
		}
	}
	return ""
}

func (r *report) hasRed() bool {
	return slices.ContainsFunc(r.outcomes, func(o ledger.Outcome) bool { return o.Status.Red() })
}

// mayHaveWritten reports whether anything shows that a runner ran which could have written a report.
func (c *collection) mayHaveWritten(r *report) bool {
	return len(c.receipt.Modules) > 0 || c.runs(r.place.Runner) || slices.ContainsFunc(c.set.Runners, func(other tooling.Runner) bool {
		return (other.Build != nil || other.Generic) && c.runs(other.Name)
	})
}

// mayRetry reports whether a runner was seen to exit 0 with nothing telling it to ignore failures.
// Only then does a red outcome before a green one of the same name mean a retry.
func (c *collection) mayRetry(tool string) bool {
	seen := false
	for _, call := range c.receipt.Invocations {
		if call.Runner == tool {
			if call.IgnoresFailures || call.Hidden && call.Exit == nil {
				return false
			}
			seen = true
		}
	}
	settings := fmt.Sprint(c.cmd.Script, c.cmd.Env)
	return seen && c.receipt.Passed() && !c.sources.lenient && !lenient(c.set, settings)
}
