package ci_test

import (
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

func TestAReplayOfFormat1IsComparedAcrossNames(t *testing.T) {
	printed := ledger.Outcome{Name: "basic", Status: ledger.Passed}
	for name, c := range map[string]struct {
		now  ledger.Outcome
		same bool
	}{
		"renamed, and counted once": {ledger.Outcome{Class: "t.js", Name: "parse > basic", Status: ledger.Passed, Runs: 2}, true},
		"a run is missing":          {ledger.Outcome{Class: "t.js", Name: "parse > basic", Status: ledger.Passed}, false},
		"now skipped":               {ledger.Outcome{Class: "t.js", Name: "parse > basic", Status: ledger.Skipped, Runs: 2}, false},
	} {
		blobs := ledger.Blobs(t.TempDir())
		run := func(start *ledger.RunStarted, outcomes ...ledger.Outcome) *story {
			s := &story{plan: ledger.Plan{Steps: []ledger.Step{{ID: "test", Role: ledger.RoleTest, Command: "npm test"}}}}
			s.Blobs, start.Repository.Commit = blobs, "abc"
			s.add(start).begin().ran("test", 0, "a passed").last().Outcomes = must(ledger.WriteOutcomes(blobs, outcomes))(t)
			return s.add(&ledger.RunEnded{End: ledger.EndCompleted})
		}
		original := must(run(&ledger.RunStarted{Format: 1}, printed, printed).Original(blobs))(t)
		if a := ci.Assess(&run(&ledger.RunStarted{Format: 2, Original: original}, c.now).Evidence); a.Replay.Same != c.same || (a.Verdict == ci.Success) != c.same {
			t.Errorf("%s: %s, %+v", name, a.Verdict, a.Replay)
		}
	}
}
