package testreport

import (
	"bytes"
	"slices"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
)

// A TotalsReader finds the summaries of test programs that use no known library: how many tests passed and how many failed,
// on one line or on two that follow each other. Either number alone is something that any program may print.
type TotalsReader struct {
	// Each receives every summary, with unnamed tests.
	Each func(Run)

	counts map[ledger.Status]int
}

// Totals stands for the runner of what a [TotalsReader] has read.
const Totals = "a test program"

const maxTotals = 100

var (
	totalFirst = lazy.Compile(`(?:^|[ (\[,])(\d+) +(?:(?:tests?|checks?) )?(passed|failed|failures?|skipped)\b`)
	totalLast  = lazy.Compile(`\b(pass(?:ed)?|fail(?:ed|ures)?|skip(?:ped)?)(?: tests)? *[:=] *(\d+)(?:$|[ ,;.)\]])`)
)

// Line reads one line, which has no colour.
func (t *TotalsReader) Line(line []byte) {
	if len(line) == 0 {
		return
	}
	found := map[ledger.Status]int{}
	if len(line) <= maxTotals && bytes.ContainsAny(line, "0123456789") {
		if line = bytes.ToLower(line); bytes.Contains(line, []byte("pass")) || bytes.Contains(line, []byte("fail")) {
			for _, m := range totalLast().FindAllSubmatch(line, -1) {
				found[statuses[string(m[1])]] = number(string(m[2]))
			}
			if len(found) == 0 {
				for _, m := range totalFirst().FindAllSubmatch(line, -1) {
					found[statuses[string(m[2])]] = number(string(m[1]))
				}
			}
		}
	}
	if len(found) == 0 {
		t.counts = nil
		return
	}
	if len(found) > 1 || t.counts == nil {
		t.counts = map[ledger.Status]int{}
	}
	for status, n := range found {
		t.counts[status] = n
	}
	_, passed := t.counts[ledger.Passed]
	if _, failed := t.counts[ledger.Failed]; !passed || !failed {
		return
	}
	run := Run{Runner: Totals}
	for _, status := range []ledger.Status{ledger.Failed, ledger.Passed, ledger.Skipped} {
		if t.counts[status] > MaxOutcomes-len(run.Outcomes) {
			run.Unfinished = true
		} else {
			run.Outcomes = append(run.Outcomes, slices.Repeat([]ledger.Outcome{{Name: Unnamed, Status: status}}, t.counts[status])...)
		}
	}
	t.counts = nil
	t.Each(run)
}
