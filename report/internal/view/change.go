package view

import (
	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

// A TestGroup is the names of some tests under a heading.
type TestGroup struct {
	Title string
	Tests []string
}

// Changed returns the groups of tests that have ended otherwise than in the snapshot. None is empty.
func Changed(change *ci.Change) (groups []TestGroup) {
	if change == nil {
		return nil
	}
	add := func(title string, tests []ledger.Outcome, withStatus bool) {
		group := TestGroup{Title: title}
		for _, test := range tests {
			name := TestName(test)
			if withStatus {
				name += " (" + string(test.Status) + ")"
			}
			group.Tests = append(group.Tests, name)
		}
		if group.Tests != nil {
			groups = append(groups, group)
		}
	}
	add("Newly red", change.NewlyRed, false)
	add("Newly green", change.NewlyGreen, false)
	add("New", change.New, true)
	add("Gone", change.Gone, false)
	return groups
}
