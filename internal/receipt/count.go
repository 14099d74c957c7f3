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

// ignoreReason says why a report that this command wrote still does not count. own totals the
// reports from the runners' own places.
func (c *collection) ignoreReason(r *report, own ledger.Counts) string {
	if r.session != "" {
		if c.printedMore(r.place.Runner) {
			return "not every run of " + r.place.Runner + " left a report, so the console is counted"
		}
		return ""
	}
	if source := c.sources.files[r.Path]; source != nil && source.baseline == r.Copy.SHA256 {
		return "it is committed to the repository"
	}
	if r.place.Runner == declared {
		if own.Total() > 0 && (own.Red() > 0 || !r.hasRed()) {
			return "it repeats the runner's own reports"
		}
		return ""
	}
	// A script may have run a quiet build, so a red report is never waved away.
	if !c.mayHaveWritten(r) && !r.hasRed() {
		return "no runner wrote it"
	}
	cached := ledger.Goal{Name: r.place.Goal, Status: "from-cache"}
	for _, module := range c.receipt.Modules {
		if (module.Path == r.Module || module.Path == "") && slices.Contains(module.Goals, cached) {
			return title(r.place.Runner) + " took it from its cache and ran no test"
		}
	}
	return ""
}

func (r *report) hasRed() bool {
	return slices.ContainsFunc(r.outcomes, func(o ledger.Outcome) bool { return o.Status.Red() })
}

// declaredLast orders the reports that may repeat others after those.
func declaredLast(reports []*report) []*report {
	var own, rest []*report
	for _, r := range reports {
		if r.place.Runner == declared {
			rest = append(rest, r)
		} else if !r.isCoverage {
			own = append(own, r)
		}
	}
	return append(own, rest...)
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

const (
	maxSetAside = 100
	maxRed      = 20
)

// count binds outcomes to the receipt: those of reports, and those printed by runners that wrote none.
func (c *collection) count() (err error) {
	var outcomes []ledger.Outcome
	receipt, reported, aside := c.receipt, map[string]bool{}, 0
	retries := map[string]bool{}
	for _, built := range c.printed.builds {
		retries[built.Runner] = c.mayRetry(built.Runner)
	}
	var own ledger.Counts
	c.dropCopies()
	for _, r := range declaredLast(c.reports) {
		if r.SetAside = cmp.Or(r.SetAside, c.ignoreReason(r, own)); r.SetAside != "" {
			if aside++; aside <= maxSetAside {
				receipt.Reports = append(receipt.Reports, ledger.Report{Path: r.Path, Module: r.Module, SetAside: r.SetAside})
			}
			continue
		}
		if r.session != "" {
			r.Module, _ = c.about(r)
		} else if r.Unreadable != "" {
			r.outcomes = nil // Only a session is written test by test, so that its start is a lower bound.
		}
		if retries[r.place.Runner] {
			r.outcomes = testreport.MergeRetries(r.outcomes)
		}
		for _, o := range r.outcomes {
			o.Module = r.Module
			r.Tests.Count(o)
			outcomes = append(outcomes, o)
		}
		if r.place.Runner != declared {
			own.Add(r.Tests)
		}
		reported[r.place.Runner], r.outcomes = true, nil
		if len(receipt.Reports) <= maxReports+maxSetAside {
			receipt.Reports = append(receipt.Reports, r.Report)
		}
	}
	for _, built := range c.printed.builds {
		if reported[built.Runner] {
			receipt.Uncounted += max(built.Tests-own.Total(), 0)
		}
	}
	if aside > maxSetAside {
		receipt.Reports = append(receipt.Reports, ledger.Report{Path: fmt.Sprintf("(%d more reports)", aside-maxSetAside), SetAside: "they are set aside like those listed"})
	}
	if len(receipt.Reports) > maxReports+maxSetAside {
		c.gap("The command wrote more than %d reports.", maxReports)
	}
	printed := c.printedOutcomes(reported)
	receipt.FromConsole = len(printed) > 0
	if outcomes = append(outcomes, printed...); len(outcomes) == 0 {
		return nil
	}
	receipt.Tests = &ledger.Counts{}
	for _, o := range outcomes {
		if receipt.Tests.Count(o); o.Status.Red() && len(receipt.Red) < maxRed {
			o.Class, o.Name = text.Clip(o.Class, 500), text.Clip(o.Name, 500)
			receipt.Red = append(receipt.Red, o)
		}
	}
	receipt.Outcomes, err = ledger.WriteOutcomes(c.blobs, outcomes)
	return err
}
