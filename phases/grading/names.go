package grading

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/ledger"
)

// outcomes are the named tests of one run.
type outcomes struct {
	tests []ledger.Outcome
	// byName finds them by each name that a row may have for them.
	byName map[string][]int
}

func newOutcomes(tests []ci.Test) *outcomes {
	o := &outcomes{byName: map[string][]int{}}
	for _, t := range tests {
		if t.NotATest || t.Name == testreport.Unnamed {
			continue
		}
		names := append(ownNames(t.Outcome), otherNames(t.Outcome)...)
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			o.byName[name] = append(o.byName[name], len(o.tests))
		}
		o.tests = append(o.tests, t.Outcome)
	}
	return o
}

// ownNames returns the names that Validate may give a test, the shortest first. The last is its identity.
func ownNames(t ledger.Outcome) (names []string) {
	id := strings.TrimPrefix(t.ID(), "#")
	// A selector that lacks the parameters stands for several tests, and later commits may add more of them.
	if titles := strings.Split(t.Name, " > "); t.Selector != "" && strings.HasSuffix(t.Selector, titles[len(titles)-1]) {
		names = append(names, t.Selector)
	}
	return append(names, id, path.Clean(t.Module)+"::"+id)
}

// otherNames returns what the log parsers of published data sets call a test.
func otherNames(t ledger.Outcome) []string {
	dotted := t.Class + "." + t.Name
	return []string{t.Name, t.Selector, path.Join(t.Module, t.Selector), dotted, t.Name + " (" + t.Class + ")", t.Name + " (" + dotted + ")"}
}

// nameOf returns the runner's own name for a test, or a longer one where other tests have that too.
func (o *outcomes) nameOf(t ledger.Outcome) string {
	names := ownNames(t)
	namesakes := len(o.byName[names[len(names)-1]])
	return names[slices.IndexFunc(names, func(name string) bool { return len(o.byName[name]) == namesakes })]
}

// A state is how the tests of one name ended. Of several, the highest counts.
type state int

const (
	passed state = iota
	flaky
	expectedFailure
	skipped
	red
	missing
)

func (o *outcomes) state(name string) state {
	found := o.byName[name]
	// SWE-bench's rows have pytest's names cut off at the first blank in their parameters.
	if found == nil && strings.Count(name, "[") > strings.Count(name, "]") {
		for i, t := range o.tests {
			if strings.HasPrefix(t.Selector, name) {
				found = append(found, i)
			}
		}
	}
	if found == nil || name == "" {
		return missing
	}
	worst := passed
	for _, i := range found {
		switch t := o.tests[i]; {
		case t.Status.Red():
			worst = red
		case t.ExpectedFailure:
			worst = max(worst, expectedFailure)
		case t.Status == ledger.Skipped:
			worst = max(worst, skipped)
		case t.Flaky:
			worst = max(worst, flaky)
		}
	}
	return worst
}

// identity returns the name that finds a test in any run, and no other test.
func identity(t ledger.Outcome) string {
	names := ownNames(t)
	return names[len(names)-1]
}
