package resultcard

import (
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

func TestTheWordsOfAComparison(t *testing.T) {
	of := func(count, total int) *ledger.Fraction { return &ledger.Fraction{Count: count, Of: total} }
	for want, comparison := range map[string]ci.Comparison{
		"ran CI's only module and all 3 of CI's tests, matched by name": {Modules: of(1, 1), Tests: of(3, 3), TestsBy: "identity"},
		"ran 2 of CI's 3 or more tests, matched by number":              {Tests: of(2, 3), TestsBy: "count", LowerBound: true},
		"Not run here: a, b, c and 4,996 more. Skipped here: s.":        {Tests: of(0, 5000), MissingTests: []string{"a", "b", "c", "d"}, SkippedTests: []string{"s"}},
		"Failed here, but not in CI: 2 tests.":                          {Tests: of(3, 3), NewlyRedCount: 2},
		"CI ran `make; make check`, and this run `make`.":               {Tests: of(3, 3), Lifecycle: "different", CICommand: "make\nmake check\n", RunCommand: "make"},
	} {
		row := (&Card{Dimensions: Dimensions{OfficialCI: comparison}}).officialRow()
		if got := row.Headline + " " + strings.Join(row.Details, " "); !strings.Contains(got, want) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
}
