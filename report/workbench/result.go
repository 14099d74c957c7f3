package workbench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
)

// State is the word in the run's heading.
func (p runPage) State() string {
	switch {
	case p.Running:
		return running
	case p.Damage != nil:
		return damaged
	}
	return stateOf(&p.Evidence, p.Card)
}

// Kind says what sort of run it is, unless it is a plain set-up.
func (p runPage) Kind() string { return kindOf(p.Evidence.Start) }

// Task returns what a person asked for in words.
func (p runPage) Task() string { return taskOf(p.Evidence.Start) }

// Ref returns the branch or tag that was asked for, unless it says no more than the commit.
func (p runPage) Ref() string {
	repo := p.Evidence.Start.Repository
	if repo.Ref == "HEAD" || strings.HasPrefix(repo.Commit, repo.Ref) {
		return ""
	}
	return repo.Ref
}

// Advice returns what to try next. A job's run that was cut off has none: its job starts a new one, if any.
func (p runPage) Advice() string {
	if p.Evidence.Start.Labels["stage"] != "" && p.Card.Seal == "" {
		return ""
	}
	return p.Card.Next
}

// IsTask reports whether the run had a task in words, and so no plan and no tests to judge.
func (p runPage) IsTask() bool { return p.Evidence.Start.Mode == ledger.ModeFollowUp }

// Answer returns what the model said as it ended a task: its prose, and the reason that it gave.
func (p runPage) Answer() string {
	end, last := p.Evidence.End, p.Trajectory.Last()
	if !p.IsTask() || end == nil || end.End.CutOff() || last == nil {
		return ""
	}
	var claim struct{ Reason string }
	if last.Tool == "phase" {
		_ = json.Unmarshal([]byte(last.Arguments), &claim)
	}
	said, reason := strings.TrimSpace(last.Said), strings.TrimSpace(claim.Reason)
	// A model that has answered, and is sent back to run a command, seldom says it all again.
	for _, turn := range slices.Backward(p.Trajectory.Turns) {
		if said == "" && turn.Tool == "phase" {
			said = strings.TrimSpace(turn.Said)
		}
	}
	if strings.Contains(said, reason) {
		return said
	}
	return strings.TrimSpace(said + "\n\n" + reason)
}

// Rows returns the card's rows. A card cannot tell a run that is going from one that was killed, so
// those rows that would speak of an end say what is going on instead.
func (p runPage) Rows() []resultcard.Row {
	if p.Damage != nil || p.IsTask() {
		return nil
	}
	rows := slices.Clone(p.Card.Rows)
	if !p.Running {
		return rows
	}
	command := p.Card.Dimensions.CICommand
	steps := "the steps are not known yet"
	if len(command.Steps) > 0 {
		steps = fmt.Sprintf("%d of %s passed", command.Passed, text.Plural(len(command.Steps), "step"))
	}
	const later = "waiting · known when the run ends"
	soFar := map[string]string{
		resultcard.KeyCICommand:   "running · " + steps,
		resultcard.KeyUnconfirmed: later,
		resultcard.KeyRun:         "running · " + text.Plural(p.Trajectory.TurnCount, "turn") + " · " + text.Seconds(p.Elapsed()),
		resultcard.KeySummary:     "running · no result yet",
		resultcard.KeyReport:      "written at the end",
	}
	if !p.Evidence.Start.Target.IsZero() {
		soFar[resultcard.KeyOfficialCI] = later
	}
	if p.Evidence.Start.Coverage {
		soFar[resultcard.KeyCoverage] = later
	}
	for i, row := range rows {
		rows[i] = resultcard.Row{Key: row.Key, Label: row.Label, Status: running, Headline: cmp.Or(soFar[row.Key], row.Headline), Tone: resultcard.Neutral}
	}
	return rows
}

// StepRuns reports whether a step's command is running now.
func (p runPage) StepRuns(step resultcard.Step) bool {
	return p.Running && slices.ContainsFunc(p.Commands(), func(c command) bool { return c.Step == step.ID && c.Part == step.Part })
}

// StepResult says what came of a step, or that it is still to come.
func (p runPage) StepResult(step resultcard.Step) string {
	switch {
	case p.Running && step.Status == ci.StepMissing:
		return "waiting"
	case step.Status == ci.StepUnavailable && step.Exit == nil:
		step.Status = "did not finish"
	case step.Status == ci.StepUnavailable:
		step.Status = "not confirmed"
	}
	return view.StepResult(step)
}
