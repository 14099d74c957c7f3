package resultcard

import (
	"fmt"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

var matchWords = map[string]string{"identity": "by name", "count": "by number"}

func (c *Card) officialRow() Row {
	d := c.Dimensions.OfficialCI
	status := strings.ReplaceAll(d.Status, "_", " ")
	if d.Status == "unavailable" {
		status = "not compared"
	}
	r := row(KeyOfficialCI, "Official CI", d.Status, status+" · "+d.Reason, c.ownCounts())
	r.Measure = &Measure{Unit: "of CI's tests found", Sequence: c.Dimensions.CICommand.Sequence}
	var parts []string
	if f := d.Modules; f != nil {
		parts = append(parts, share(*f, "module", false))
		r.Measure = measure("of CI's modules found", f.Count, f.Of, r.Sequence)
	}
	if f := d.Tests; f != nil {
		parts = append(parts, share(*f, "test", d.LowerBound)+", matched "+matchWords[d.TestsBy])
		r.Measure = measure("of CI's tests found", f.Count, f.Of, r.Sequence)
	}
	if len(parts) == 0 {
		return r
	}
	r.Headline = fmt.Sprintf("%s · ran %s (CI's job: %s)", status, strings.Join(parts, " and "), text.Clip(d.Cell, 120))
	if d.NewlyRedCount > 0 {
		r.Details = append(r.Details, "Failed here, but not in CI: "+someTests(d.NewlyRed, d.NewlyRedCount)+".")
	}
	if len(d.MissingTests) > 0 {
		r.Details = append(r.Details, "Not run here: "+someTests(d.MissingTests, d.Tests.Of-d.Tests.Count-len(d.SkippedTests))+".")
	}
	if len(d.SkippedTests) > 0 {
		r.Details = append(r.Details, "Skipped here: "+someTests(d.SkippedTests, 0)+".")
	}
	if d.Reason != "" {
		r.Details = append(r.Details, "No score: "+d.Reason+".")
	}
	r.Details = append(append(r.Details, d.Notes...), commandWords(d))
	return r
}

// someTests names the first of a list that may have been cut from total, and counts the rest.
func someTests(names []string, total int) string {
	shown := names[:min(len(names), 3)]
	switch rest := max(total, len(names)) - len(shown); {
	case len(shown) == 0:
		return text.Plural(rest, "test")
	case rest > 0:
		return fmt.Sprintf("%s and %s more", strings.Join(shown, ", "), text.Number(rest))
	}
	return strings.Join(shown, ", ")
}

// share says how many of CI's modules or tests the run has.
func share(f ledger.Fraction, noun string, more bool) string {
	switch {
	case more:
		return fmt.Sprintf("%s of CI's %s or more %ss", text.Number(f.Count), text.Number(f.Of), noun)
	case f.Of == 1 && f.Count == 1:
		return "CI's only " + noun
	case f.Of == 1:
		return "none of CI's " + noun + "s"
	case f.Count == f.Of:
		return fmt.Sprintf("all %s of CI's %ss", text.Number(f.Of), noun)
	}
	return fmt.Sprintf("%s of CI's %s", text.Number(f.Count), text.Plural(f.Of, noun))
}

func commandWords(d ci.Comparison) string {
	oneLine := func(script string) string {
		return "`" + text.Clip(strings.ReplaceAll(strings.TrimSpace(strings.ReplaceAll(script, "\\\n", " ")), "\n", "; "), 300) + "`"
	}
	switch d.Lifecycle {
	case "same":
		return "The commands are the same as CI's."
	case "different":
		return "The commands differ: CI ran " + oneLine(d.CICommand) + ", and this run " + oneLine(d.RunCommand) + "."
	}
	return "CI's commands are not known."
}

func atLeast(lowerBound bool) string {
	if lowerBound {
		return "≥"
	}
	return ""
}

func (c *Card) ownCounts() string {
	words := "This run's tests: " + TestWords(c.Tests, c.TestsLowerBound)
	if c.Tests == nil {
		words = "This run counted no tests"
	}
	if rate := PassRate(c.Tests); rate != "" {
		words += " (pass rate " + rate + ")"
	}
	if c.Assessment.FromConsole {
		words += ", from console output"
	}
	modules, built := c.Modules(), 0
	for _, module := range modules {
		if module.Status == "success" {
			built++
		}
	}
	if len(modules) > 0 {
		words += fmt.Sprintf("; %d of %s succeeded", built, text.Plural(len(modules), "module"))
	}
	return words + "."
}

// Modules lists the modules that the deciding receipts report on, each as the latest has it.
func (c Card) Modules() []ledger.Module {
	var modules []ledger.Module
	index := map[[2]string]int{}
	for _, step := range c.Assessment.Steps {
		if step.Receipt == nil {
			continue
		}
		for _, module := range step.Receipt.Modules {
			key := [2]string{step.Cwd, module.Name}
			if i, seen := index[key]; seen {
				modules[i] = module
			} else {
				index[key], modules = len(modules), append(modules, module)
			}
		}
	}
	return modules
}
