package ci

import (
	"maps"
	"slices"

	"github.com/sag/sag/ledger"
)

// identity tells one test from every other.
type identity struct{ module, id string }

// steered reports whether anything but the table of known failures has shaped the run.
func (e *Evidence) steered() bool {
	amendments := 0
	for _, repair := range e.Repairs {
		if repair.Signature == "" {
			return true
		}
		if (repair.Kind == ledger.RepairCell || repair.Kind == ledger.RepairStep) && repair.Problem == "" {
			amendments++
		}
	}
	return len(e.Amendments) > amendments || slices.ContainsFunc(e.Passes(), func(p Pass) bool { return p.Touched > 0 }) ||
		slices.ContainsFunc(e.Intended().Steps, func(s ledger.Step) bool { return s.Added })
}

// testCounts says how the tests of one identity ended. There can be several: parameterised tests
// may share a name, and a printed summary names only some of those that it counts.
type testCounts struct {
	ledger.Counts
	notATest bool
}

func (s testCounts) ran() int { return s.Total() - s.Skipped }

func (s testCounts) red() bool { return s.Red() > 0 && !s.notATest }

// accountsFor reports whether the tests that were red have run again, given that at least so many must.
// Fewer than before will do only if no more are skipped, since the red ones may have been retries of one test.
func (s testCounts) accountsFor(was testCounts, least int) bool {
	return s.ran() >= was.ran() || s.ran() >= least && s.Skipped <= was.Skipped
}

type countsByTest map[identity]testCounts

func (all countsByTest) add(o ledger.Outcome) {
	id := identity{o.Module, testKey(o.ID())}
	s := all[id]
	s.Count(ledger.Outcome{Status: o.Status})
	s.notATest = s.notATest || o.NotATest
	all[id] = s
}

// lostTests holds an Actor's own repairs to the tests that were red: each must run again, in the
// same step if that is still in the plan. One that is red still is named as such elsewhere.
//
// What the Actor's own trials show counts too, except for tests that a step had skipped by itself.
// Trials may reach beyond the plan, so a test of theirs may be absent, unless the Actor wrote a
// test step itself before any had run.
func (c *checks) lostTests(e *Evidence, a *Assessment) {
	if !e.steered() {
		return
	}
	var receipts []Receipt
	var lastRedTrial int64
	for _, pass := range e.Passes() {
		for _, r := range pass.Receipts {
			if r.Tests == nil {
				continue
			}
			if receipts = append(receipts, r); r.Step == "" && r.Tests.Red() > 0 {
				lastRedTrial = r.Sequence
			}
		}
	}
	ownTests := slices.ContainsFunc(a.Steps, func(s StepResult) bool { return s.Added && s.Role == ledger.RoleTest })
	// deciding has the counts of each step by its index, and those of all steps under -1.
	deciding, skipped, lost, tested := map[int]countsByTest{}, map[identity]bool{}, map[string]bool{}, false
	for _, r := range receipts {
		trial := r.Step == ""
		optional := trial && (tested || !ownTests)
		tested = tested || r.Origin != ledger.OriginActor
		if r.Tests.Red() == 0 && (trial || r.Tests.Skipped == 0 || r.Sequence > lastRedTrial) {
			continue
		}
		at := slices.IndexFunc(a.Steps, func(s StepResult) bool { return s.Role == ledger.RoleTest && s.ID == r.Step && s.Command == r.Command })
		for id, was := range c.read(e, StepResult{Receipt: &r}) {
			if !trial && was.ran() == 0 {
				skipped[id] = true
			}
			if !was.red() || trial && skipped[id] {
				continue
			}
			if deciding[at] == nil && at < 0 {
				deciding[at] = c.read(e, a.Steps...)
			} else if deciding[at] == nil {
				deciding[at] = c.read(e, a.Steps[at])
			}
			least := was.Passed + 1
			switch {
			case optional:
				least = 0
			case at < 0:
				least = 1
			case r.FromConsole: // A summary counts no retry.
				least = max(1, was.Passed+was.Failed)
			}
			if !deciding[at][id].accountsFor(was, least) {
				lost[id.id] = true
			}
		}
	}
	if len(lost) > 0 {
		c.limit(keyTestsGone, e.Sequence, "Tests that were red before a repair are now skipped or gone: %s", some(slices.Sorted(maps.Keys(lost))))
	}
}

// read returns what the steps' receipts show together, and notes those that cannot be read.
func (c *checks) read(e *Evidence, steps ...StepResult) countsByTest {
	all := countsByTest{}
	for _, step := range steps {
		if r := step.Receipt; r != nil {
			if err := ledger.ReadOutcomes(e.Blobs, r.Outcomes, all.add); err != nil {
				c.limit("outcomes_lost", r.Sequence, "The outcomes of %s cannot be read: %v", quote(r.Command), err)
			}
		}
	}
	return all
}
