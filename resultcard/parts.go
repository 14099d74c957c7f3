package resultcard

import (
	"fmt"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// parts returns the parts' results. A run of one part has one if that is not the repository's only part.
func parts(e *ci.Evidence, a *ci.Assessment) []ci.PartResult {
	plan := e.Intended()
	if len(a.Parts) > 0 || plan.Part == "" {
		return a.Parts
	}
	return []ci.PartResult{{
		Name: plan.Part, Cell: plan.Cell, Workspace: e.Start.Workspace, Verdict: a.Verdict, Started: true, Tests: a.Tests, LowerBound: a.LowerBound,
	}}
}

func notRun(e *ci.Evidence, a *ci.Assessment) (omissions []ledger.Omission) {
	if e.Start.Format < 2 {
		return nil
	}
	for _, part := range e.EachPart() {
		for _, omission := range part.Intended().LeftOut {
			if (omission.Tests || omission.Aside) && !slices.Contains(omissions, omission) && !a.Ran(e.Blobs, omission) {
				omissions = append(omissions, omission)
			}
		}
	}
	return omissions
}

// Scope says how much of the repository the run covers, as " · 2 of 3 parts", or nothing if it has one part.
func (c Card) Scope() string {
	all := len(c.Parts)
	for _, omission := range c.NotRun {
		if omission.Part != "" {
			all++
		}
	}
	covered := max(len(c.Parts), 1)
	switch all = max(all, covered); all {
	case 1:
		return ""
	case covered:
		return " · " + text.Plural(all, "part")
	}
	return fmt.Sprintf(" · %d of %s", covered, text.Plural(all, "part"))
}

// PartWords says what came of a part, such as "web: success, 12 passed".
func PartWords(part ci.PartResult) string {
	if !part.Started {
		return part.Name + ": not run"
	}
	words := fmt.Sprintf("%s: %s, %s", part.Name, part.Verdict, TestWords(part.Tests, part.LowerBound))
	if part.Cell != "" {
		words += " (" + text.Clip(part.Cell, 120) + ")"
	}
	return words
}
