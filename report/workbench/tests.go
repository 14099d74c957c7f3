package workbench

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

// A testIndex has the outcomes that the result rests on, and the modules, each with the red ones first.
type testIndex struct {
	tests   []*ci.Test
	Modules []moduleCounts
}

type moduleCounts struct {
	Name   string
	Counts *ledger.Counts
}

func outcomeBlobs(card resultcard.Card) []ledger.Blob {
	var blobs []ledger.Blob
	for _, step := range card.Assessment.Steps {
		if step.Receipt != nil && !step.Receipt.Outcomes.IsZero() {
			blobs = append(blobs, step.Receipt.Outcomes)
		}
	}
	return blobs
}

// testClasses are the words that tests are filtered by, in the order that they are listed in.
var testClasses = []string{"failed", "error", "flaky", "skipped", "passed"}

func classOf(o *ci.Test) string {
	if o.Flaky {
		return "flaky"
	}
	return string(o.Status)
}

// testsOf lists the tests as the card counts them. Until the run has ended, that is each time that one ran.
func testsOf(store ledger.Blobs, card resultcard.Card) (tests []ci.Test, err error) {
	if card.TestRuns != nil {
		return card.Assessment.EachTest(store)
	}
	for _, step := range card.Assessment.Steps {
		if step.Receipt != nil && err == nil {
			err = ledger.ReadOutcomes(store, step.Receipt.Outcomes, func(o ledger.Outcome) {
				tests = append(tests, ci.Test{Outcome: o, Runs: 1, Part: step.Part, Step: step.ID})
			})
		}
	}
	return tests, err
}

func indexTests(store ledger.Blobs, card resultcard.Card) (*testIndex, error) {
	tests, err := testsOf(store, card)
	if err != nil {
		return nil, err
	}
	index := &testIndex{}
	byClass, modules := map[string][]*ci.Test{}, map[string]*ledger.Counts{}
	for i := range tests {
		test := &tests[i]
		if test.Module = cmp.Or(test.Module, "."); modules[test.Module] == nil {
			modules[test.Module] = &ledger.Counts{}
		}
		modules[test.Module].Count(test.Outcome)
		byClass[classOf(test)] = append(byClass[classOf(test)], test)
	}
	for _, class := range testClasses {
		slices.SortStableFunc(byClass[class], func(a, b *ci.Test) int { return cmp.Compare(a.Module, b.Module) })
		index.tests = append(index.tests, byClass[class]...)
	}
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		index.Modules = append(index.Modules, moduleCounts{name, modules[name]})
	}
	slices.SortStableFunc(index.Modules, func(a, b moduleCounts) int { return b.Counts.Red() - a.Counts.Red() })
	return index, nil
}

type testsView struct {
	*testIndex
	Filters []filter
	Tests   paged[*ci.Test]
	Problem error
}

// Tests filters the outcomes by the query's status, module and search.
func (p runPage) Tests() testsView {
	index, err := p.tests()
	if err != nil {
		return testsView{Problem: err}
	}
	matches, status, module := p.matcher(), p.Query.Get("status"), p.Query.Get("module")
	var shown []*ci.Test
	counts, found := map[string]int{}, 0
	for _, o := range index.tests {
		if module != "" && o.Module != module || p.Query.Has("q") && !matches(o.ID(), o.Message, o.Part) {
			continue
		}
		found++
		// As on the card, flaky tests are among the passed.
		if counts[string(o.Status)]++; o.Flaky {
			counts["flaky"]++
		}
		if status == "" || status == classOf(o) || status == string(o.Status) {
			shown = append(shown, o)
		}
	}
	size := 100
	if p.Style != "" {
		size = 500
	}
	return testsView{testIndex: index, Filters: p.filters("status", found, counts, testClasses...), Tests: paginate(p.page, shown, p.number("page"), size)}
}
