package ci

import (
	"fmt"
	"slices"

	"github.com/sag/sag/ledger"
)

// A Test is one test of a run, however many steps and parts ran it. Its outcome is the worst of
// those runs: red if any was, and skipped only if all were.
type Test struct {
	ledger.Outcome
	Runs int `json:"runs"`
	// Part and Step say where that outcome comes from.
	Part string `json:"part,omitempty"`
	Step string `json:"step"`
}

// unnamed is the name of a test that a runner counted and did not name.
const unnamed = "(unnamed)"

var severity = map[ledger.Status]int{ledger.Skipped: 0, ledger.Passed: 1, ledger.Errored: 2, ledger.Failed: 3}

// EachTest lists the tests of the steps' receipts, in the order in which they first ran.
func (a *Assessment) EachTest(blobs ledger.Blobs) (tests []Test, err error) {
	// Namesakes within one receipt are different tests, and are told apart by their order.
	known := map[identity][]int{}
	for _, step := range a.Steps {
		if step.Receipt == nil {
			continue
		}
		seen := map[identity]int{}
		err := ledger.ReadOutcomes(blobs, step.Receipt.Outcomes, func(o ledger.Outcome) {
			id := identity{o.Module, o.ID()}
			n := seen[id]
			if seen[id]++; n >= len(known[id]) {
				// A bare name does not show that two runners mean the same test.
				if o.Class != "" && o.Name != unnamed {
					known[id] = append(known[id], len(tests))
				}
				tests = append(tests, Test{o, 1, step.Part, step.ID})
				return
			}
			test := &tests[known[id][n]]
			flaky := test.Flaky || o.Flaky
			if test.Runs++; severity[o.Status] > severity[test.Status] {
				*test = Test{o, test.Runs, step.Part, step.ID}
			}
			test.Flaky = flaky && test.Status == ledger.Passed
		})
		if err != nil {
			return nil, err
		}
	}
	return tests, nil
}

// countOnce makes Tests count a test once, however many steps ran it. Until the run has ended it is
// enough to know what is red, and a record of the first format keeps the counts that it was sealed with.
func (a *Assessment) countOnce(e *Evidence) {
	var receipts []int64
	for _, step := range a.Steps {
		if step.Receipt != nil && step.Receipt.Tests != nil {
			receipts = append(receipts, step.Receipt.Sequence)
		}
	}
	if len(receipts) < 2 || e.End == nil || e.Start.Format < 2 {
		return
	}
	key := fmt.Sprint(receipts)
	counts, ok := e.found.Load(key)
	if !ok {
		tests, err := a.EachTest(e.Blobs)
		if err != nil {
			return // The step's state says that its evidence is lost.
		}
		var once ledger.Counts
		for _, test := range tests {
			once.Count(test.Outcome)
		}
		counts, _ = e.found.LoadOrStore(key, once)
	}
	if once := counts.(ledger.Counts); once != *a.Tests {
		a.Runs, a.Tests = a.Tests, &once
		var red []ledger.Outcome
		for _, o := range a.Red {
			if !slices.ContainsFunc(red, func(known ledger.Outcome) bool {
				return o.Class != "" && known.Module == o.Module && known.ID() == o.ID()
			}) {
				red = append(red, o)
			}
		}
		a.Red = red
	}
}
