package ci

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// A Replay sets a run's outcomes beside those of the run that it repeats, by test identity.
type Replay struct {
	// Of is the original's run ID.
	Of string `json:"of"`
	// Same is set when every test is there again with the same status, and no other is.
	Same bool `json:"same"`
	// Matched counts the original's outcomes that are there again with the same status.
	Matched ledger.Fraction `json:"matched"`
	// Differences describes the first tests that are gone, new or changed; Differing counts all.
	Differences []string `json:"differences,omitempty"`
	Differing   int      `json:"differing"`
	// Problem says why the outcomes could not be compared.
	Problem string `json:"problem,omitempty"`

	// lost is set when fewer tests pass, or one that was red is now skipped or gone.
	lost bool
}

// Original returns what a replay of the run must keep of it, with its outcomes stored in the replay's blobs.
func (e *Evidence) Original(blobs ledger.Blobs) (*ledger.Original, error) {
	a := Assess(e)
	original := &ledger.Original{OldNames: e.Start.Format < 2}
	for _, part := range e.EachPart() {
		for _, pass := range part.Passes() {
			if pass.Checkout != nil {
				original.Sources = pass.Checkout.Sources
			}
		}
		own := Assess(part)
		found := checks(own.Unconfirmed)
		if own.Next() != nil {
			found.lostTests(part, &own)
		}
		for _, check := range found {
			if check.Caps && slices.Contains([]string{keyAmended, keyTestsGone, keyInherited}, check.Key) {
				original.Limits = append(original.Limits, check.Text)
			}
		}
	}
	if len(e.Parts) > 0 && e.Start.Original != nil {
		original.Limits = append(original.Limits, e.Start.Original.Limits...)
	}
	var outcomes []ledger.Outcome
	err := a.Outcomes(e.Blobs, func(o ledger.Outcome) { outcomes = append(outcomes, o) })
	if err == nil {
		original.Outcomes, err = ledger.WriteOutcomes(blobs, outcomes)
	}
	return original, err
}

// Outcomes calls each for every outcome of the deciding receipts.
func (a *Assessment) Outcomes(blobs ledger.Blobs, each func(ledger.Outcome)) error {
	for _, step := range a.Steps {
		if step.Receipt != nil {
			if err := ledger.ReadOutcomes(blobs, step.Receipt.Outcomes, each); err != nil {
				return err
			}
		}
	}
	return nil
}

func compareReplay(e *Evidence, a *Assessment) *Replay {
	if e.Start.Original == nil || e.Start.Fork != nil || e.End == nil {
		return nil
	}
	before, after, replay := countsByTest{}, countsByTest{}, &Replay{Of: e.Start.Parent}
	old, add := e.Start.Original.OldNames, after.add
	if old {
		add = func(o ledger.Outcome) {
			for range o.Times() {
				after.add(o)
			}
		}
	}
	if err := cmp.Or(ledger.ReadOutcomes(e.Blobs, e.Start.Original.Outcomes, before.add), a.Outcomes(e.Blobs, add)); err != nil {
		replay.Problem = err.Error()
		return replay
	}
	if old {
		before, after = before.pooled(after), after.pooled(before)
	}
	for id := range after {
		if _, known := before[id]; !known {
			before[id] = testCounts{}
		}
	}
	morePassed := 0
	for id, was := range before {
		now := after[id]
		morePassed += now.Passed - was.Passed
		replay.lost = replay.lost || was.red() && !now.accountsFor(was, was.Passed+1)
		same, from, to := was.against(now)
		replay.Matched.Count, replay.Matched.Of = replay.Matched.Count+same, replay.Matched.Of+was.Total()
		if was.Counts != now.Counts {
			replay.Differences = append(replay.Differences, fmt.Sprintf("%s (%s, now %s)", id.id, from, to))
		}
	}
	slices.Sort(replay.Differences)
	n := len(replay.Differences)
	replay.Same, replay.Differing, replay.Differences, replay.lost = n == 0, n, replay.Differences[:min(n, 100)], replay.lost || morePassed < 0
	return replay
}

// pooled puts the tests whose names the other side lacks under one name, so that they are compared by count.
func (all countsByTest) pooled(other countsByTest) countsByTest {
	pooled, rest := countsByTest{}, identity{id: "tests that are named differently"}
	for id, s := range all {
		if _, shared := other[id]; !shared {
			// An error that is no test must not excuse the red tests beside it.
			sum := pooled[rest]
			sum.Add(s.Counts)
			id, s = rest, sum
		}
		pooled[id] = s
	}
	return pooled
}

// against returns how many outcomes are there again, a status that there is now less of, and one that there is more of.
func (s testCounts) against(now testCounts) (same int, from, to ledger.Status) {
	from, to = "absent", "absent"
	for _, n := range []struct {
		status   ledger.Status
		was, now int
	}{{ledger.Passed, s.Passed, now.Passed}, {ledger.Skipped, s.Skipped, now.Skipped}, {ledger.Errored, s.Errors, now.Errors}, {ledger.Failed, s.Failed, now.Failed}} {
		if same += min(n.was, n.now); n.now < n.was {
			from = n.status
		} else if n.now > n.was {
			to = n.status
		}
	}
	return same, from, to
}

func (c *checks) replay(e *Evidence, a *Assessment) {
	original := e.Start.Original
	if original == nil {
		return
	}
	for _, limit := range original.Limits {
		c.limit(keyInherited, 1, "%s", limit)
	}
	if e.Start.Fork != nil {
		c.change(a.Change)
		return
	}
	if pass := e.EachPart()[0].Pass; pass.Checkout != nil && pass.Checkout.Sources != original.Sources {
		c.limit("replay_other_sources", pass.CheckoutSequence, "The sources are no longer those of the original run")
	}
	switch replay := a.Replay; {
	case replay == nil || replay.Same:
	case replay.Problem != "":
		c.limit("replay_differs", 1, "The outcomes cannot be compared with the original's: %s", replay.Problem)
	default:
		// Names that hold an address or a random value differ from run to run, and lose nothing.
		add := c.note
		if replay.lost {
			add = c.limit
		}
		add("replay_differs", 1, "The outcome of %s differs from the original's: %s", text.Plural(replay.Differing, "test"), some(replay.Differences))
	}
}
