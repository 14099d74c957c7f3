package ci

import (
	"cmp"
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

// EachTest lists the tests of the steps' receipts, in the order in which they first ran.
func (a *Assessment) EachTest(blobs ledger.Blobs) (tests []Test, err error) {
	// Namesakes within one receipt of format 1 are different tests, and are told apart by their order.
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
				tests = append(tests, Test{o, o.Times(), step.Part, step.ID})
				return
			}
			test := &tests[known[id][n]]
			if test.Merge(o) {
				test.Part, test.Step = step.Part, step.ID
			}
			test.Runs = test.Times()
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
	var runs ledger.Counts
	for _, step := range a.Steps {
		if step.Receipt != nil && step.Receipt.Tests != nil {
			receipts = append(receipts, step.Receipt.Sequence)
			runs.Add(*cmp.Or(step.Receipt.Runs, step.Receipt.Tests))
		}
	}
	if len(receipts) > 0 && runs != *a.Tests {
		a.Runs = &runs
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
		a.Runs, a.Tests = &runs, &once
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
