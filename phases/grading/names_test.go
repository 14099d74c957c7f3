package grading

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

func runOf(all ...ledger.Outcome) *run {
	var tests []ci.Test
	for _, o := range all {
		tests = append(tests, ci.Test{Outcome: o})
	}
	return &run{outcomes: newOutcomes(tests)}
}

// ended returns a run with a test for each pair of a name and a letter: passed, red, skipped, expected to fail, flaky or missing (-).
func ended(pairs ...string) *run {
	var all []ledger.Outcome
	for _, pair := range pairs {
		name, letter, _ := strings.Cut(pair, "=")
		if status := map[string]ledger.Status{"p": ledger.Passed, "f": ledger.Passed, "r": ledger.Failed, "s": ledger.Skipped, "x": ledger.Skipped}[letter]; status != "" {
			all = append(all, ledger.Outcome{Name: name, Status: status, Flaky: letter == "f", ExpectedFailure: letter == "x"})
		}
	}
	return runOf(all...)
}

func TestATestHasItsRunnersNameUnlessAnotherHasThatToo(t *testing.T) {
	named := map[string]ledger.Outcome{
		"tests/test_a.py::T::test[a > b]": {Class: "tests.test_a.T", Name: "test[a > b]", Selector: "tests/test_a.py::T::test[a > b]"},
		"a.BTest#plain":                   {Class: "a.BTest", Name: "plain", Selector: "a.BTest#plain"},
		"a.BTest#each(int)[1]":            {Class: "a.BTest", Name: "each(int)[1]", Selector: "a.BTest#each"},
		"parse takes a number":            {Class: "test/a.js", Name: "parse > takes a number", Selector: "parse takes a number"},
		"TestOwn":                         {Class: "x/a", Name: "TestOwn", Selector: "TestOwn"},
		"x/a#TestNew":                     {Class: "x/a", Name: "TestNew", Selector: "TestNew"},
		"x/b#TestNew":                     {Class: "x/b", Name: "TestNew", Selector: "TestNew"},
		"one::C#t":                        {Module: "one", Class: "C", Name: "t"},
		"two::C#t":                        {Module: "two", Class: "C", Name: "t"},
	}
	var all []ledger.Outcome
	for _, o := range named {
		all = append(all, o)
	}
	r := runOf(all...)
	for want, o := range named {
		if got := r.nameOf(o); got != want || len(r.byName[got]) != 1 {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	for name, want := range map[string]state{
		"tests/test_a.py::T::test[a": passed, "plain (a.BTest)": passed, "a.BTest#each": passed, "tests/test_a.py::T": missing, "": missing,
	} {
		if got := r.state(name); got != want {
			t.Errorf("%q: got %v, want %v", name, got, want)
		}
	}
}

func TestSortTests(t *testing.T) {
	// Each name spells how its test ends in two runs without the fix, and in two with it.
	names := strings.Fields("rrpp --pp r-pp pppp prpp rrpr rr-p ppfp rrrr pprr ssss sspp rrss")
	var runs []*run
	for i := range 4 {
		var pairs []string
		for _, name := range names {
			pairs = append(pairs, name+"="+name[i:i+1])
		}
		runs = append(runs, ended(pairs...))
	}
	if got := fmt.Sprint(sortTests(runs[:2], runs[2:])); got != "[--pp r-pp rrpp] [pppp] [ppfp prpp rr-p rrpr]" {
		t.Error(got)
	}
}

func TestOnlyTheReferenceExcusesATest(t *testing.T) {
	s := &subject{Instance: Instance{FailToPass: Names{"new"}, PassToPass: Names{"old"}}}
	for _, c := range []struct{ candidate, reference, unmet string }{
		{"new=p old=f", "new=p old=p", ""},
		{"new=p", "new=p", "old"},
		{"new=x old=s", "new=p old=p", "new old"},
		{"new=x old=s", "new=x old=s", ""},
		{"new=s old=r", "new=s old=r", "new old"},
	} {
		failed, absent := s.unmet(ended(strings.Fields(c.candidate)...), ended(strings.Fields(c.reference)...))
		if got := strings.Join(slices.Concat(failed, absent), " "); got != c.unmet {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
