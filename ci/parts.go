package ci

import (
	"cmp"
	"slices"

	"github.com/sag/sag/ledger"
)

// split gives each part of a draft that has several its own evidence.
func (e *Evidence) split(draft *ledger.PlanDrafted) {
	parts := ledger.Parts(draft.Plans)
	if len(parts) < 2 {
		return
	}
	start := e.Start
	// These are about the run as a whole.
	start.Original, start.Target = nil, ledger.Blob{}
	e.Parts = nil
	for _, plans := range parts {
		e.Parts = append(e.Parts, Evidence{Part: plans[0].Part, Blobs: e.Blobs, Start: start, Started: e.Started, Draft: &ledger.PlanDrafted{Plans: plans}, found: e.found})
		start.Workspace = ""
	}
}

// addToParts hands an event to the part that it belongs to, and a resume to those that it takes up.
func (e *Evidence) addToParts(event ledger.Event) {
	_, resumed := event.Payload.(*ledger.RunResumed)
	name := event.Part
	event.Part, e.Parts = "", slices.Clone(e.Parts)
	for i := range e.Parts {
		if part := &e.Parts[i]; part.Part == name || resumed && (part.End == nil || part.End.End.Resumable()) {
			part.Add(event)
		}
	}
	e.Start.Workspace = e.Parts[0].Start.Workspace
}

// EachPart returns the evidence of each part. For a run that has only one, that is e.
func (e *Evidence) EachPart() (parts []*Evidence) {
	if len(e.Parts) == 0 {
		return []*Evidence{e}
	}
	for i := range e.Parts {
		parts = append(parts, &e.Parts[i])
	}
	return parts
}

// Receipts returns those of every pass of every part, part by part.
func (e *Evidence) Receipts() (receipts []Receipt) {
	for _, part := range e.EachPart() {
		for _, pass := range part.Passes() {
			receipts = append(receipts, pass.Receipts...)
		}
	}
	return receipts
}

// OfPart returns the evidence of the named part, or else e.
func (e *Evidence) OfPart(name string) *Evidence {
	if i := slices.IndexFunc(e.Parts, func(part Evidence) bool { return part.Part == name }); i >= 0 {
		return &e.Parts[i]
	}
	return e
}

// InWorkspace returns the evidence of the part that ran in the named workspace, or else of the first.
func (e *Evidence) InWorkspace(name string) *Evidence {
	parts := e.EachPart()
	return parts[max(slices.IndexFunc(parts, func(part *Evidence) bool { return part.Start.Workspace == name }), 0)]
}

// Unfinished returns the evidence of the first part that has not ended, which Actors that take the
// parts one by one are working on, or else of the last.
func (e *Evidence) Unfinished() *Evidence {
	parts := e.EachPart()
	if i := slices.IndexFunc(parts, func(part *Evidence) bool { return part.End == nil }); i >= 0 {
		return parts[i]
	}
	return parts[len(parts)-1]
}

// A PartResult is what a record proves of one of several parts.
type PartResult struct {
	Name string `json:"name"`
	// Cell is the CI job and matrix cell that it followed, if any.
	Cell      string  `json:"cell,omitempty"`
	Workspace string  `json:"workspace,omitempty"`
	Verdict   Verdict `json:"verdict"`
	// Started is false for a part that the run has not reached.
	Started bool `json:"started"`
	// Tests is nil when nothing was counted.
	Tests      *ledger.Counts `json:"tests"`
	LowerBound bool           `json:"tests_lower_bound,omitempty"`
}

// assessParts judges each part by itself, and the run by all of them.
func assessParts(e *Evidence) Assessment {
	a := Assessment{Missing: map[ledger.Phase][]string{}}
	var checks [][]Check
	var blockers [][]string
	broke := false
	for _, part := range e.Parts {
		part.End = cmp.Or(part.End, e.End)
		own := Assess(&part)
		result := PartResult{
			Name: part.Part, Cell: part.Intended().Cell, Workspace: part.Start.Workspace, Verdict: own.Verdict,
			Started: part.Phase != "", Tests: own.Tests, LowerBound: own.LowerBound,
		}
		if !result.Started {
			result.Verdict, own.Blockers = Partial, []string{"It has not run."}
		}
		for _, step := range own.Steps {
			step.Part, step.Problem = part.Part, inPart(part.Part, step.Problem)
			a.Steps = append(a.Steps, step)
		}
		for phase, missing := range own.Missing {
			a.Missing[phase] = append(a.Missing[phase], missing...)
		}
		// A part without a plan has no step to show that its tests are missing.
		a.LowerBound, broke = a.LowerBound || len(own.Steps) == 0, broke || result.Verdict == Failed
		a.Parts, a.Lacks = append(a.Parts, result), append(a.Lacks, own.Lacks...)
		checks, blockers = append(checks, own.Unconfirmed), append(blockers, own.Blockers)
	}
	a.count()
	a.Replay, a.Change = compareReplay(e, &a), compareFork(e, &a)
	a.Unconfirmed = mergeFindings(e, checks, func(c *Check) *string { return &c.Text })
	a.Blockers = mergeFindings(e, blockers, func(text *string) *string { return text })
	a.judgeWhole(e, broke)
	a.Official = compare(e, &a)
	a.countOnce(e)
	return a
}

// judgeWhole adds what no part shows by itself, and gives the verdict.
func (a *Assessment) judgeWhole(e *Evidence, broke bool) {
	var own checks
	own.replay(e, a)
	for _, check := range own {
		if a.Unconfirmed = append(a.Unconfirmed, check); check.Caps {
			a.Blockers = append(a.Blockers, check.Text)
		}
	}
	if len(a.Blockers) == 0 {
		if a.Blockers = endBlockers(e); a.Blockers == nil && (a.Tests == nil || a.Tests.Passed == 0) {
			a.Blockers = []string{"No test passed."}
		}
	}
	switch {
	case e.End != nil && !e.End.End.CutOff() && broke && !a.Tests.Executed(a.Red):
		a.Verdict = Failed
	case len(a.Blockers) > 0:
		a.Verdict = Partial
	default:
		a.Verdict = Success
	}
}

// mergeFindings joins the parts' lists. A sentence that all have stands once; any other names its part.
func mergeFindings[T any](e *Evidence, lists [][]T, text func(*T) *string) (merged []T) {
	parts := map[string]map[int]bool{}
	for i, list := range lists {
		for _, finding := range list {
			if parts[*text(&finding)] == nil {
				parts[*text(&finding)] = map[int]bool{}
			}
			parts[*text(&finding)][i] = true
		}
	}
	for i, list := range lists {
		for _, finding := range list {
			if sentence := text(&finding); len(parts[*sentence]) < len(lists) {
				*sentence = inPart(e.Parts[i].Part, *sentence)
			} else if i > 0 {
				continue
			}
			merged = append(merged, finding)
		}
	}
	return merged
}

func inPart(part, sentence string) string {
	if sentence == "" {
		return ""
	}
	return part + ": " + sentence
}
