package resultcard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

var basisWords = map[ledger.Basis]string{
	ledger.BasisWorkflow:    "read from the repository's workflow",
	ledger.BasisManifests:   "read from the repository's manifests",
	ledger.BasisEnvironment: "read from the repository's environment file",
	ledger.BasisTask:        "pinned by an acceptance task",
	"":                      "not read from the repository",
}

var endWords = map[ledger.End]string{
	ledger.EndBudget: "out of budget",
	ledger.EndOutage: "stopped by an outage",
	Unfinished:       "no end recorded",
}

// ToneOf returns the tone of a status of a row, a step, a test or a gate.
func ToneOf(status string) Tone {
	switch status {
	case "passed", "success", "complete", "completed", "advanced", "met", "exceeded", "none":
		return Good
	case "failed", "failure", "error", "not_met", "blocked":
		return Bad
	case DidNotFinish, "partial", "invalid", "disclosed", "budget", "interrupted", "outage", "unfinished", "refused", "out_of_order":
		return Caution
	}
	return Neutral
}

func row(key, label, status, headline string, details ...string) Row {
	return Row{Key: key, Label: label, Status: status, Headline: headline, Details: slices.Clone(details), Tone: ToneOf(status)}
}

func measure(unit string, count, of int, sequence int64) *Measure {
	return &Measure{Unit: unit, Count: &count, Denominator: &of, Sequence: sequence}
}

func (c *Card) commandRow() Row {
	d := c.Dimensions.CICommand
	r := row(KeyCICommand, "CI command", d.Status, d.Status+" · no steps were planned")
	r.Measure = &Measure{Unit: "steps passed", Sequence: d.Sequence}
	if len(c.Parts) > 1 {
		for _, part := range c.Parts {
			r.Details = append(r.Details, PartWords(part))
		}
	}
	if len(d.Steps) == 0 {
		return r
	}
	r.Measure = measure(r.Unit, d.Passed, len(d.Steps), d.Sequence)
	r.Headline = fmt.Sprintf("%s · %d of %s passed, %s", d.Status, d.Passed, text.Plural(len(d.Steps), "step"),
		cmp.Or(basisWords[d.Basis], string(d.Basis)))
	if d.Cell != "" {
		r.Headline += " (" + text.Clip(d.Cell, 120) + ")"
	}
	if step := c.Assessment.Next(); step != nil {
		r.Details = append(r.Details, step.Problem)
	}
	if d.Alternatives > 0 {
		r.Details = append(r.Details, "CI runs the same tests in "+text.Plural(d.Alternatives, "other way")+", such as on other versions or systems.")
	}
	return r
}

func (c *Card) unconfirmedRow() Row {
	checks := c.Dimensions.SAGChecks
	r := row(KeyUnconfirmed, "Not confirmed by SAG", "none", "nothing")
	if len(checks) > 0 {
		r = row(r.Key, r.Label, "disclosed", text.Plural(len(checks), "thing")+" to know")
	} else if c.Dimensions.CICommand.Status != Passed {
		r.Headline, r.Tone = "nothing besides what did not pass", Neutral
	}
	capping, sequence := 0, c.Dimensions.CICommand.Sequence
	for _, check := range checks {
		r.Details = append(r.Details, check.Text)
		if check.Caps {
			capping++
		}
	}
	if capping > 0 {
		r.Headline += fmt.Sprintf(" · %d of them ruled out success", capping)
	}
	r.Measure = measure("findings that rule out success", capping, len(checks), sequence)
	return r
}

func (c *Card) runRow() Row {
	d := c.Dimensions.RunControl
	headline := fmt.Sprintf("%s · %s, %s", cmp.Or(endWords[d.Status], string(d.Status)), text.Plural(d.Turns, "turn"), text.Plural(d.Turns, "tool call"))
	if len(d.ToolCalls) > 1 {
		var calls []string
		for _, actor := range slices.Sorted(maps.Keys(d.ToolCalls)) {
			calls = append(calls, actor+" "+text.Number(d.ToolCalls[actor]))
		}
		headline += " (" + strings.Join(calls, ", ") + ")"
	}
	r := row(KeyRun, "Run", string(d.Status), headline+" · "+text.Seconds(d.Seconds))
	if d.Status == ledger.EndCompleted && c.Verdict != ci.Success {
		r.Headline, r.Tone = strings.Replace(r.Headline, string(d.Status), "ran to its end", 1), Neutral
	}
	step := c.Assessment.Next()
	switch {
	case d.Reason == "" || d.Status == ledger.EndInterrupted || step != nil && step.Problem == d.Reason:
	case d.Status != ledger.EndCompleted:
		r.Details = append(r.Details, d.Reason)
	case c.Verdict != ci.Success && !slices.Contains(c.Blockers, d.Reason):
		r.Details = append(r.Details, "Why it went no further: "+d.Reason)
	}
	if c.Replay != nil {
		r.Details = append(append(r.Details, replayWords(c.Replay)), c.Replay.Differences[:min(len(c.Replay.Differences), 5)]...)
	}
	if c.Change != nil {
		r.Details = append(r.Details, c.changeWords()...)
	}
	if d.Model.Requests+d.Advisor.Requests > 0 {
		r.Details = append(r.Details, fmt.Sprintf("Model tokens: %v. Advisor tokens: %v.", d.Model, d.Advisor))
	}
	r.Measure = measure("tool calls that succeeded", d.Turns-d.FailedCalls, d.Turns, d.Sequence)
	return r
}

func replayWords(r *ci.Replay) string {
	matched := text.Number(r.Matched.Count) + " of " + text.Number(r.Matched.Of)
	switch {
	case r.Problem != "":
		return "Not compared with run " + r.Of + ": " + r.Problem
	case r.Matched.Of == 0 && r.Same:
		return "Neither this replay nor run " + r.Of + " names a test."
	case r.Same:
		return "Same outcomes as run " + r.Of + ": " + matched + "."
	}
	return "Not the same outcomes as run " + r.Of + ": " + matched + " match, with " + text.Plural(r.Differing, "difference") + "."
}

func (c *Card) summaryRow() Row {
	return row(KeySummary, "Summary", string(c.Verdict), string(c.Verdict)+c.Scope()+" · derived from the rows above")
}

func (c *Card) coverageRow(e *ci.Evidence) Row {
	r := row(KeyCoverage, "Coverage", "not measured", "not measured · no coverage report was written")
	reports := c.Assessment.Coverage
	switch {
	case !e.Start.Coverage:
		r.Headline = "not measured · ask for it with --coverage"
	case len(reports) == 1:
		r = row(r.Key, r.Label, "measured", coverageWords(reports[0]), reports[0].Path)
	case len(reports) > 1:
		// Reports may overlap, as an aggregate does with its modules, so they are not added up.
		r = row(r.Key, r.Label, "measured", "measured · "+text.Plural(len(reports), "report"))
		for _, report := range reports {
			r.Details = append(r.Details, report.Path+": "+coverageWords(report))
		}
	}
	return r
}

func coverageWords(report ledger.Coverage) string {
	part := func(f ledger.Fraction, noun string) string {
		if f.Of == 0 {
			return noun + " not measured"
		}
		return fmt.Sprintf("%s of %s (%s of %s)", text.Percent(f.Count, f.Of), noun, text.Number(f.Count), text.Number(f.Of))
	}
	return part(report.Lines, "lines") + " · " + part(report.Branches, "branches")
}

func (c *Card) reportRow() Row {
	if c.Report == "" {
		return row(KeyReport, "Report", "not written", "not written")
	}
	return row(KeyReport, "Report", "written", c.Report)
}

// TestWords says what was counted, such as "9 passed, 1 failed, 2 skipped". Counts of zero are
// left out, but for the passed.
func TestWords(counts *ledger.Counts, lowerBound bool) string {
	if counts == nil {
		return "no tests counted"
	}
	bound := atLeast(lowerBound)
	words := bound + text.Number(counts.Passed) + " passed"
	if lowerBound && counts.Passed == 0 {
		words = "no pass seen"
	}
	if counts.Flaky > 0 {
		words += " (" + text.Number(counts.Flaky) + " flaky)"
	}
	if counts.Failed > 0 {
		words += ", " + bound + text.Number(counts.Failed) + " failed"
	}
	if counts.Errors > 0 {
		words += ", " + bound + text.Plural(counts.Errors, "error")
	}
	if counts.Skipped > 0 {
		words += ", " + bound + text.Number(counts.Skipped) + " skipped"
	}
	return words
}

// PassRate returns passed / (passed + failed + errors) as a percentage, or "" if no test was executed.
func PassRate(counts *ledger.Counts) string {
	if counts == nil {
		return ""
	}
	return text.Percent(counts.Passed, counts.Passed+counts.Red())
}
