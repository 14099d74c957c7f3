package workbench

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/trajectory"
)

// The states of a run besides the verdicts. A task in words has no verdict to speak of: it is done or not.
const (
	running = "running"
	damaged = "damaged"
	done    = "done"
	notDone = "not done"
)

// states lists every state, in the order of the filters.
var states = []string{running, string(ci.Success), string(ci.Partial), string(ci.Failed), done, notDone, damaged}

// stateOf returns the state of an undamaged run that is not running.
func stateOf(e *ci.Evidence, card resultcard.Card) string {
	switch {
	case e.Start.Mode != ledger.ModeFollowUp:
		return string(card.Verdict)
	case e.End != nil && e.End.End == ledger.EndCompleted:
		return done
	}
	return notDone
}

// A summary is one line of the list of runs.
type summary struct {
	ID string `json:"id"`
	// State is one of states. End is how the run ended, or the phase that it is in.
	State      string            `json:"state"`
	End        string            `json:"end,omitempty"`
	Repository ledger.Repository `json:"repository"`
	Mode       ledger.Mode       `json:"mode"`
	// Kind says what sort of run it is, unless it is a plain set-up.
	Kind string `json:"kind,omitempty"`
	// Task is what a person asked for in words.
	Task string `json:"task,omitempty"`
	// Cause says in one line what went wrong first.
	Cause  string         `json:"cause,omitempty"`
	Counts *ledger.Counts `json:"tests"`
	Tests  string         `json:"-"`
	// Workspaces has that of each part.
	Workspaces []string  `json:"workspaces,omitempty"`
	Driver     string    `json:"driver,omitempty"`
	Started    time.Time `json:"started"`
	Ended      time.Time `json:"-"`
	Seconds    float64   `json:"seconds"`

	stamp  stamp
	phase  ledger.Phase
	closed bool
}

func summarise(dir string, now stamp) *summary {
	run := view.NewRun(dir, trajectory.Totals)
	err := ledger.Read(dir, run.Evidence.Add, run.Trajectory.Add)
	s := identify(dir, run)
	s.stamp, s.Started = now, cmp.Or(s.Started, time.Unix(0, now.modified))
	if err != nil {
		s.damage(within(dir, err))
		return s
	}
	card := run.Card()
	s.State, s.Seconds, s.phase = stateOf(&run.Evidence, card), run.Trajectory.Seconds, run.Evidence.Unfinished().Phase
	s.End, _, _ = strings.Cut(card.Row(resultcard.KeyRun).Headline, " · ")
	if s.closed = card.Seal != ""; s.Mode != ledger.ModeFollowUp {
		s.Counts, s.Tests = card.Tests, resultcard.TestWords(card.Tests, card.TestsLowerBound)+card.Scope()
		s.Cause = text.Clip(text.Line(causeOf(card)), 400)
	}
	return s
}

// identify fills in what says which run it is, and where it worked.
func identify(dir string, run *view.Run) *summary {
	start := run.Evidence.Start
	s := &summary{
		ID: filepath.Base(dir), Repository: start.Repository, Mode: start.Mode, Kind: kindOf(start), Task: taskOf(start),
		Driver: start.Driver, Started: run.Trajectory.Started, Ended: run.Trajectory.Ended,
	}
	for _, part := range run.Evidence.EachPart() {
		if part.Start.Workspace != "" {
			s.Workspaces = lists.AppendNew(s.Workspaces, part.Start.Workspace)
		}
	}
	return s
}

func (s *summary) damage(err error) {
	s.State, s.Cause, s.End, s.Counts, s.Tests = damaged, err.Error(), "", nil, ""
}

// Note is the row's second line.
func (s summary) Note() string { return cmp.Or(s.Cause, s.Task, strings.Join(s.Workspaces, ", ")) }

// texts returns all that the row shows, and what else a run is known by.
func (s summary) texts() []string {
	return append([]string{
		s.State, s.Repository.Title(), view.Revision(s.Repository), s.Kind, s.Note(), s.Tests, s.End, view.Moment(s.Started), text.Seconds(s.Seconds),
		s.ID, s.Repository.Location, s.Repository.Commit,
	}, s.Workspaces...)
}

// folders matches what comes before a source file's name, which would leave a row no room for the message.
var folders = lazy.Compile(`/workspace/[^\s:]*/`)

// causeOf returns the first error, or else the first failed test with its message, or else the first blocker.
func causeOf(card resultcard.Card) string {
	switch {
	case len(card.Blockers) == 0:
		return ""
	case len(card.Errors) > 0:
		return folders().ReplaceAllString(strings.Join(card.Errors, " "), "")
	case len(card.Red) > 0:
		return strings.TrimSuffix(cmp.Or(card.Red[0].Name, card.Red[0].Class)+": "+card.Red[0].Message, ": ")
	}
	return card.Blockers[0]
}

var modeWords = map[ledger.Mode]string{
	ledger.ModeProject: "", ledger.ModeFollowUp: "follow-up task", ledger.ModeTest: "test of a change",
}

// stageWords names the runs of an environment set-up by their label "stage".
var stageWords = map[string]string{
	"drift": "check of the environment file", "goal": "choice of what must work", "setup": "environment set-up", "validation": "clean build",
}

func kindOf(start ledger.RunStarted) string {
	words, known := modeWords[start.Mode]
	if !known {
		words = string(start.Mode)
	}
	return cmp.Or(stageWords[start.Labels["stage"]], words)
}

// taskOf returns a person's task. The goal of any other run is SAG's own brief, which is written for a model.
func taskOf(start ledger.RunStarted) string {
	if start.Mode != ledger.ModeFollowUp || start.Parent == "" {
		return ""
	}
	return start.Goal
}
