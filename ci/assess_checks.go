package ci

import (
	"maps"
	"slices"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// A Check is one thing that the record cannot confirm.
type Check struct {
	// Key names its kind, such as "actor_changed_sources".
	Key string `json:"key"`
	// Text is one plain sentence.
	Text string `json:"text"`
	// Caps is set when it rules out Success.
	Caps bool `json:"caps_verdict,omitempty"`
	// Sequence is the event that it comes from.
	Sequence int64 `json:"sequence,omitempty"`
}

// The keys of the checks that a replay inherits, because they are flaws of the recipe itself.
const (
	keyAmended   = "plan_amended"
	keyTestsGone = "red_tests_gone"
	keyInherited = "original_limited"
)

type checks []Check

func (c *checks) note(key string, sequence int64, format string, args ...any) {
	*c = append(*c, Check{Key: key, Sequence: sequence, Text: sentence(format, args...)})
}

func (c *checks) limit(key string, sequence int64, format string, args ...any) {
	c.note(key, sequence, format, args...)
	(*c)[len(*c)-1].Caps = true
}

func unconfirmed(e *Evidence, a *Assessment) []Check {
	var c checks
	c.actorChanges(e)
	c.outsideChanges(e)
	// While a step is not complete the run is no success anyway, and its gates need read no blob.
	if a.Next() == nil {
		c.lostTests(e, a)
	}
	c.replay(e, a)
	c.receipts(a)
	c.plan(e, a)
	c.repairs(e)
	c.setting(e, a)
	c.earlierFailures(e, a)
	return c
}

// actorChangeWords says what each kind of change by an Actor is called, in the order of the card.
var actorChangeWords = []struct {
	kind  ledger.ChangeKind
	words string
}{
	{ledger.ChangeModified, "changed source files"},
	{ledger.ChangeDeleted, "deleted source files"},
	{ledger.ChangeAdded, "added source files"},
	{ledger.ChangeConfiguration, "wrote files that a runner reads as configuration"},
	{ledger.ChangeShadow, "put programs in the place of a runner"},
	{ledger.ChangeReport, "wrote test reports by hand"},
	{ledger.ChangeUnknown, "added files that could change what the tests do"},
}

// actorChanges names what an Actor changed. It caps the verdict if any step of the last pass ran
// with the change in place, or it is still there.
func (c *checks) actorChanges(e *Evidence) {
	type changes map[string]ledger.ChangeKind
	ever, counted := changes{}, changes{}
	var sequence int64
	for _, pass := range e.Passes() {
		standing := changes{}
		clear(counted)
		for _, r := range pass.Receipts {
			if r.Step != "" {
				maps.Copy(counted, standing)
			}
			if r.Origin != ledger.OriginActor {
				continue
			}
			for _, change := range r.Changes {
				if change.Kind == ledger.ChangeRestored {
					delete(standing, change.Path)
				} else {
					standing[change.Path], ever[change.Path], sequence = change.Kind, change.Kind, r.Sequence
				}
			}
		}
		maps.Copy(counted, standing)
	}
	for _, entry := range actorChangeWords {
		var paths []string
		for path, kind := range counted {
			if kind == entry.kind {
				paths = append(paths, path)
			}
		}
		if slices.Sort(paths); len(paths) > 0 {
			c.limit("actor_changed_sources", sequence, "An Actor %s: %s", entry.words, some(paths))
		}
	}
	maps.DeleteFunc(ever, func(path string, _ ledger.ChangeKind) bool { return counted[path] != "" })
	if len(ever) > 0 {
		c.note("actor_changes_undone", sequence, "Files were changed during the run, and the steps that count ran without those changes: %s",
			some(slices.Sorted(maps.Keys(ever))))
	}
}

// outsideChanges names what was changed by no command. It caps the verdict if that was in the last pass.
func (c *checks) outsideChanges(e *Evidence) {
	passes := e.Passes()
	for i, pass := range passes {
		for _, outside := range pass.Outside {
			var paths []string
			for _, change := range outside.Changes {
				paths = append(paths, change.Path)
			}
			what := "Files were changed outside SAG's tools"
			if outside.Step != "" {
				what = "Files changed during the step " + outside.Step + ", while someone else was in the workspace"
			}
			if i == len(passes)-1 {
				c.limit("changed_outside", outside.Sequence, "%s: %s", what, some(paths))
			} else {
				c.note("changed_outside", outside.Sequence, "%s, so the result is that of a later pass in a fresh workspace: %s", what, some(paths))
			}
		}
	}
}

// receipts names what the deciding receipts leave open.
func (c *checks) receipts(a *Assessment) {
	if a.oneOfSeveral && a.Tests != nil && a.Tests.Skipped > 0 && a.Tests.Skipped == a.Tests.Total() {
		c.note("all_skipped", 0, "Every test was skipped")
	}
	for _, step := range a.Steps {
		r := step.Receipt
		if r == nil {
			continue
		}
		name := quote(step.Command)
		for _, call := range r.Invocations {
			if call.Hidden && call.Exit == nil && r.Passed() {
				c.limit("exit_hidden", r.Sequence, "%s hides the exit status of %s, which was not observed", name, call.Runner)
			}
		}
		for _, gap := range r.Gaps {
			c.limit("evidence_gap", r.Sequence, "Evidence of %s is incomplete: %s", name, gap)
		}
		var unreadable, changed []string
		for _, report := range r.Reports {
			if report.Unreadable != "" {
				unreadable = append(unreadable, report.Path+" ("+report.Unreadable+")")
			}
		}
		if len(unreadable) > 0 {
			c.limit("reports_unreadable", r.Sequence, "%s could not be read: %s", text.Plural(len(unreadable), "test report"), some(unreadable))
		}
		for _, change := range r.Changes {
			if r.Origin != ledger.OriginActor && (change.Kind == ledger.ChangeModified || change.Kind == ledger.ChangeDeleted) {
				changed = append(changed, change.Path)
			}
		}
		if len(changed) > 0 {
			c.note("step_changed_sources", r.Sequence, "%s itself changed source files: %s", name, some(changed))
		}
		if r.Uncounted > 0 {
			c.note("tests_uncounted", r.Sequence, "%s said that it ran %s more than its reports hold, as when modules share one report folder", name, text.Plural(r.Uncounted, "test"))
		}
		if r.FromConsole {
			c.note("console_counts", r.Sequence, "The counts of %s come from the runner's printed output, not from a report file", name)
		}
		if step.Role == ledger.RoleTest && step.State == StepComplete && r.Tests == nil && (a.Tests != nil || a.oneOfSeveral) {
			c.note("no_outcomes", r.Sequence, "%s passed, and reported no test", name)
		}
	}
}

// Ran reports whether tests ran in a project that the plan took to be left out.
func (a *Assessment) Ran(blobs ledger.Blobs, omission ledger.Omission) (ran bool) {
	if omission.Folder == "" {
		return false
	}
	err := a.Outcomes(blobs, func(o ledger.Outcome) { ran = ran || o.Module == omission.Folder })
	return ran && err == nil
}

func (c *checks) plan(e *Evidence, a *Assessment) {
	for _, omission := range e.Intended().LeftOut {
		switch {
		case omission.Part != "" && omission.Tests:
			c.limit("part_not_run", e.PlanSequence, "The part %s has tests and was not run (%s): %s", omission.Part, omission.What, omission.Reason)
		case omission.Aside && !a.Ran(e.Blobs, omission):
			c.note("tests_not_run", e.PlanSequence, "Tests that were not run (%s): %s", omission.What, omission.Reason)
		}
	}
	if e.Plan == nil {
		return
	}
	for _, amendment := range e.Amendments {
		add := c.note
		if amendment.Weakens {
			add = c.limit
		}
		add(keyAmended, e.PlanSequence, "The plan was amended (%s): %s", amendment.What, amendment.Reason)
	}
	for _, step := range e.Plan.Steps {
		// A replay has the amended plan, and none of the amendments.
		if step.Added && len(e.Amendments) == 0 {
			c.note(keyAmended, e.PlanSequence, "An Actor wrote the %s step %s", step.Role, quote(step.Command))
		}
	}
	for _, omission := range e.Plan.LeftOut {
		if omission.Tests && omission.Part == "" {
			c.limit("tests_left_out", e.PlanSequence, "Tests were left out (%s): %s", quote(omission.What), omission.Reason)
		}
	}
	for _, departure := range e.Plan.Departures {
		c.note("departs_from_ci", e.PlanSequence, "%s", departure)
	}
}

func (c *checks) repairs(e *Evidence) {
	for _, repair := range e.Kept() {
		switch {
		case repair.Command != "":
			c.note("free_form_repair", repair.Sequence, "A free-form repair ran %s", quote(repair.Command))
		case repair.Path != "":
			c.note("free_form_repair", repair.Sequence, "A free-form repair wrote %s", repair.Path)
		case repair.Unknown:
			c.limit("actor_set_variables", repair.Sequence, "An Actor set variables that could change what the tests do: %s", some(slices.Sorted(maps.Keys(repair.Env))))
		case repair.FreeForm():
			c.note("free_form_repair", repair.Sequence, "A free-form repair set %s: %s", some(slices.Sorted(maps.Keys(repair.Env))), repair.Reason)
		case repair.Departs:
			c.note("repair", repair.Sequence, "A repair departs from the project's own set-up: %s", repair.Reason)
		default:
			c.note("repair", repair.Sequence, "A repair was needed: %s", repair.Reason)
		}
	}
}

// setting names where the sources or the toolchains are not the ones that were asked for.
func (c *checks) setting(e *Evidence, a *Assessment) {
	if e.Start.Repository.Dirty && e.Start.Fork == nil {
		c.note("uncommitted_changes", 1, "The folder was taken with changes that are in no commit")
	}
	if checkout := e.Pass.Checkout; checkout != nil {
		if checkout.Reuse != nil && checkout.Reuse.NotEmptied != "" {
			c.note("installed_over_snapshot", e.Pass.CheckoutSequence,
				"Without a network the steps ran over the snapshot's packages, which a clean run might not have: %s", checkout.Reuse.NotEmptied)
		}
		for _, note := range checkout.Notes {
			c.note("checkout_incomplete", e.Pass.CheckoutSequence, "%s", note)
		}
	}
	for _, lack := range a.Lacks {
		switch {
		case lack.Problem == "" || lack.Toolchain != nil:
		case lack.Service != nil:
			// Tests often skip themselves when their service does not answer.
			c.limit("service_missing", e.Pass.CheckoutSequence, "The %s could not be started: %s", lack, lack.Problem)
		default:
			c.note("packages_missing", e.Pass.CheckoutSequence, "Packages could not be installed (%s): %s", lack, lack.Problem)
		}
	}
	problems, standIns := map[string]string{}, map[string]bool{}
	for _, got := range e.Pass.Provisioned {
		if got.Service != nil && got.StandIn != "" && got.Problem == "" && !standIns[got.Service.Name] {
			standIns[got.Service.Name] = true
			c.note("service_substituted", e.Pass.CheckoutSequence, "For the service %s, %s", got.Service.Name, got.StandIn)
		}
		if got.Terminal != nil {
			problems[got.Terminal.Name] = got.Problem
		}
	}
	for _, name := range slices.Sorted(maps.Keys(problems)) {
		if problems[name] != "" {
			c.limit("terminal_missing", e.Pass.CheckoutSequence, "The terminal %s did not come up: %s", name, problems[name])
		}
	}
	for _, want := range e.Needs().Toolchains {
		if got, ok := e.Pass.Installation(want); ok && got.Substituted {
			why := "it could not be had"
			if len(got.Refused) > 0 {
				why = got.Refused[0].Reason
			}
			c.note("toolchain_substituted", e.Pass.CheckoutSequence, "%s %s stood in for %s: %s", want.Name, got.Version, want, why)
		}
	}
}

func (c *checks) earlierFailures(e *Evidence, a *Assessment) {
	failures, last := map[string]int{}, map[string]int64{}
	for _, pass := range e.Passes() {
		for _, r := range pass.Receipts {
			if r.Step != "" && r.Finished() && !r.Passed() {
				failures[r.Command]++
				last[r.Command] = r.Sequence
			}
		}
	}
	for _, step := range a.Steps {
		if n := failures[step.Command]; n > 0 && step.State == StepComplete {
			c.note("earlier_failure", last[step.Command], "%s failed %s before it passed", quote(step.Command), text.Plural(n, "time"))
		}
	}
}
