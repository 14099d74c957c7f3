package ci

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// A Comparison sets a run beside the official CI cell that was given. Every denominator is CI's.
type Comparison struct {
	// Status is "unavailable" without a target, "invalid" where nothing can be compared, "not_met"
	// where a test is newly red, "partial" where some of CI's work is missing, "met" or "exceeded".
	Status string `json:"status"`
	// Reason says why there is no score.
	Reason string `json:"reason,omitempty"`
	// Cell is the ID of the matched cell.
	Cell string `json:"cell,omitempty"`
	// CI and Run have each side's own counts. They are nil where nothing was compared.
	CI  *Side `json:"ci,omitempty"`
	Run *Side `json:"run,omitempty"`
	// Score is the smaller of Modules and Tests. Each is nil where the target has no such scope.
	Score   *ledger.Fraction `json:"score"`
	Modules *ledger.Fraction `json:"modules"`
	Tests   *ledger.Fraction `json:"tests"`
	// ModulesBasis is the target's. TestsBy is "identity" or "count".
	ModulesBasis string `json:"modules_basis,omitempty"`
	TestsBy      string `json:"tests_by,omitempty"`
	// LowerBound is set when CI ran more tests than the target counts.
	LowerBound bool `json:"lower_bound,omitempty"`

	// The lists are sorted, and name 1,000 at most.
	MissingModules []string `json:"missing_modules,omitempty"`
	MissingTests   []string `json:"missing_tests,omitempty"`
	// SkippedTests names those of CI's tests that the run skipped, if it skipped more than CI did.
	// As many of them as it skipped more are missing too.
	SkippedTests []string `json:"skipped_tests,omitempty"`
	NewlyRed     []string `json:"newly_red,omitempty"`
	// NewlyRedCount counts the red tests that were neither red nor flaky in CI.
	NewlyRedCount int `json:"newly_red_count,omitempty"`
	// ExtraModules and ExtraTests count what the run has and CI has not.
	ExtraModules int `json:"extra_modules,omitempty"`
	ExtraTests   int `json:"extra_tests,omitempty"`

	// Lifecycle says whether the run's commands ask for what CI's did: "same", "different" or "unknown".
	Lifecycle string `json:"lifecycle,omitempty"`
	// CICommand and RunCommand are those commands, if they are different.
	CICommand  string `json:"ci_command,omitempty"`
	RunCommand string `json:"run_command,omitempty"`
	// Notes has one sentence for each further thing that bears on the status.
	Notes []string `json:"notes,omitempty"`
}

// A Side is what CI, or the run, did by itself.
type Side struct {
	// Build is "ok", "failed" or "unknown".
	Build   string `json:"build"`
	Modules int    `json:"modules"`
	// Tests includes the red, flaky and skipped.
	Tests   int `json:"tests"`
	Red     int `json:"red"`
	Flaky   int `json:"flaky"`
	Skipped int `json:"skipped"`
}

// maxNamed is how many tests or modules a list of a Comparison names.
const maxNamed = 1000

func compare(e *Evidence, a *Assessment) Comparison {
	if e.Start.Target.IsZero() {
		return Comparison{Status: "unavailable", Reason: "no CI results were given"}
	}
	var c Comparison
	if err := c.fill(e, a); err != nil {
		return Comparison{Status: "invalid", Reason: err.Error(), Cell: c.Cell}
	}
	return c
}

func (c *Comparison) fill(e *Evidence, a *Assessment) error {
	// This comes first, so that the gates of a running engine read no blob.
	if e.End == nil || e.End.End.CutOff() {
		return errors.New("the run has not come to its end")
	}
	target, err := frozen(e.Blobs, e.Start.Target, "the CI target", ParseTarget)
	if err != nil {
		return err
	}
	if err := sameRevision(target.Repo, target.SHA, e.Start.Repository); err != nil {
		return fmt.Errorf("the CI target is for another revision (%w)", err)
	}
	cell := target.Matched()
	if cell == nil {
		return errors.New("CI's results name no job to compare with (matched_cell)")
	}
	script := scriptOf(a.Steps)
	c.Cell, c.LowerBound, c.Lifecycle = cell.ID, cell.LowerBound, sameLifecycle(cell.Command, script)
	if c.Lifecycle == "different" {
		c.CICommand, c.RunCommand = cell.Command, script
	}
	if cell.Executed == 0 && len(cell.Modules) == 0 {
		return errors.New("CI's job names no module and counts no test")
	}
	run, err := gather(e, a)
	if err != nil {
		return err
	}
	c.CI = &Side{cell.Build, len(cell.Modules), cell.Executed, cell.Red, cell.Flaky, cell.Skipped}
	c.Run = &Side{"ok", len(run.modules), run.total, run.counts.Red(), run.counts.Flaky, run.counts.Skipped}
	if a.Next() != nil {
		c.Run.Build = "failed"
	}
	run.matchNames(cell)
	c.compareModules(cell, run)
	c.compareTests(cell, run)
	c.compareRed(cell, run)
	c.conclude(cell, run)
	return nil
}

// frozen reads an input file from a record.
func frozen[T any](blobs ledger.Blobs, blob ledger.Blob, name string, parse func(string, []byte) (*T, error)) (*T, error) {
	data, err := blobs.Read(blob)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be read: %w", name, err)
	}
	return parse(name, data)
}

func (c *Comparison) compareModules(cell *Cell, run *work) {
	if len(cell.Modules) == 0 {
		return
	}
	found := make(map[string]bool, len(cell.Modules))
	for _, key := range cell.Modules {
		found[key] = false
	}
	for _, module := range run.modules {
		if cell.ModulesBasis == "test_bearing" && !module.tested {
			continue
		}
		// A module answers for one of CI's at most, although it has several names.
		i := slices.IndexFunc(module.keys, func(key string) bool { done, wanted := found[key]; return wanted && !done })
		if i >= 0 {
			found[module.keys[i]] = true
		} else if !slices.ContainsFunc(module.keys, func(key string) bool { return found[key] }) {
			c.ExtraModules++
		}
	}
	missing := slices.DeleteFunc(slices.Clone(cell.Modules), func(key string) bool { return found[key] })
	c.Modules = &ledger.Fraction{Count: len(cell.Modules) - len(missing), Of: len(cell.Modules)}
	c.ModulesBasis, c.MissingModules = cell.ModulesBasis, first(missing)
}

func (c *Comparison) compareTests(cell *Cell, run *work) {
	if cell.Executed == 0 {
		c.Notes = append(c.Notes, "CI's job counts no test, so only modules are compared.")
		return
	}
	found, skipped := min(run.total, cell.Executed), run.counts.Skipped-max(0, run.total-cell.Executed)
	skippedIDs := run.skipped
	c.TestsBy = "count"
	if len(cell.ExecutedIDs) > 0 && run.named {
		c.TestsBy, skipped, skippedIDs = "identity", 0, nil
		var missing []string
		for _, id := range cell.ExecutedIDs {
			key := testKey(id)
			switch tally := run.tests[key]; {
			case tally.ran > 0:
				tally.ran--
				run.tests[key] = tally
			case tally.skipped > 0:
				tally.skipped--
				run.tests[key] = tally
				skipped, skippedIDs = skipped+1, append(skippedIDs, id)
			default:
				missing = append(missing, id)
			}
		}
		found, c.MissingTests = cell.Executed-len(missing), first(missing)
	}
	c.ExtraTests = run.total - found
	// A target does not say which tests CI skipped, only how many.
	if surplus := skipped - cell.Skipped; surplus > 0 {
		found, c.SkippedTests = found-surplus, first(skippedIDs)
		c.Notes = append(c.Notes, sentence("The run skipped %s more than CI did; each counts as missing", text.Plural(surplus, "test")))
	}
	c.Tests = &ledger.Fraction{Count: found, Of: cell.Executed}
}

func (c *Comparison) compareRed(cell *Cell, run *work) {
	known := slices.Concat(cell.RedIDs, cell.FlakyIDs)
	if !run.named {
		known = nil
	}
	excused := map[string]int{}
	for _, id := range known {
		excused[testKey(id)]++
	}
	var fresh []string
	for _, id := range run.red {
		if excused[id]--; excused[id] < 0 {
			fresh = append(fresh, id)
		}
	}
	unnamed := cell.Red + cell.Flaky - len(known)
	c.NewlyRedCount = max(0, run.counts.Red()-(len(run.red)-len(fresh))-unnamed)
	if unnamed == 0 {
		c.NewlyRed = first(fresh)
	} else if run.counts.Red() > 0 {
		c.Notes = append(c.Notes, "Failed tests are compared by count: they may not be the ones that failed or were flaky in CI.")
	}
}

func (c *Comparison) conclude(cell *Cell, run *work) {
	switch c.Score = c.Modules; {
	case c.Modules == nil:
		c.Reason = "CI's job names no modules, so only tests are compared"
	case c.Tests != nil && int64(c.Tests.Count)*int64(c.Modules.Of) <= int64(c.Modules.Count)*int64(c.Tests.Of):
		c.Score = c.Tests
	}
	short := func(f *ledger.Fraction) bool { return f != nil && f.Count < f.Of }
	broke := run.broke != "" && cell.Build != "failed"
	if broke {
		c.Notes = append(c.Notes, run.broke)
	}
	switch {
	case c.NewlyRedCount > 0:
		c.Status = "not_met"
	case short(c.Modules) || short(c.Tests) || broke:
		c.Status = "partial"
	case c.ExtraModules+c.ExtraTests > 0 && !c.LowerBound:
		c.Status = "exceeded"
	default:
		c.Status = "met"
	}
	if c.LowerBound {
		c.Notes = append(c.Notes, "CI's counts are a lower bound, so reaching them does not show that all of its tests ran.")
	}
}

// testKey drops the mark of a repeated name. Repeats are matched by number, since their order
// depends on how the reports were listed.
func testKey(id string) string {
	if i := strings.LastIndex(id, " [duplicate-name "); i >= 0 && strings.HasSuffix(id, "]") {
		id = id[:i]
	}
	return strings.TrimSpace(id)
}

func first(names []string) []string {
	if len(names) == 0 {
		return nil
	}
	slices.Sort(names)
	return slices.Clone(names[:min(len(names), maxNamed)])
}
