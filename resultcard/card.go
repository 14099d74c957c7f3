// Package resultcard folds a ledger into the result of a run: seven rows, the four dimensions
// behind them, and the verdict. It words what ci.Assess found, and judges nothing itself.
//
// A row that was not measured says so in words, never with a zero, and a lower bound reads "≥N".
package resultcard

import (
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/trajectory"
)

// A Card is the result of one run. Its JSON is what "sag result --json" prints.
type Card struct {
	Verdict    ci.Verdict `json:"verdict"`
	Rows       []Row      `json:"rows"`
	Dimensions Dimensions `json:"dimensions"`
	// Tests is nil when nothing was counted.
	Tests           *ledger.Counts `json:"tests"`
	TestsLowerBound bool           `json:"tests_lower_bound,omitempty"`
	// TestRuns is set when some tests ran more than once, and counts every run.
	TestRuns *ledger.Counts `json:"test_runs,omitempty"`
	// Parts has each part that the run covers, if the repository has several. NotRun lists what has
	// tests and was not run, other parts included.
	Parts  []ci.PartResult   `json:"parts,omitempty"`
	NotRun []ledger.Omission `json:"not_run,omitempty"`
	// The token counts are nil when a provider left the usage of a reply unreported.
	// Dimensions.RunControl then has what it did report.
	TokensIn         *int `json:"tokens_in"`
	TokensOut        *int `json:"tokens_out"`
	AdvisorTokensIn  *int `json:"advisor_tokens_in"`
	AdvisorTokensOut *int `json:"advisor_tokens_out"`

	// Blockers has one sentence for each thing that keeps the verdict from success.
	Blockers []string `json:"blockers,omitempty"`
	// Errors are the first lines that name a cause in the output of the step that failed,
	// unless its red tests say where and why they failed.
	Errors []string `json:"errors,omitempty"`
	// Red lists the first red tests.
	Red []ledger.Outcome `json:"red_tests,omitempty"`
	// Replay compares a replay with the run that it repeats.
	Replay *ci.Replay `json:"replay,omitempty"`
	// Change compares a run of "sag test" with the snapshot that it started from.
	Change *ci.Change `json:"change,omitempty"`
	// Next is what a user might try, in sentences.
	Next string `json:"next,omitempty"`

	RunID      string            `json:"run_id"`
	Version    string            `json:"version"`
	Repository ledger.Repository `json:"repository"`
	Workspace  string            `json:"workspace,omitempty"`
	// Seal is the seal's hash; it is empty while the ledger is unsealed.
	Seal string `json:"seal,omitempty"`
	// Record is the folder that the ledger was read from; Report is the report's file in it.
	Record string `json:"record,omitempty"`
	Report string `json:"report,omitempty"`

	// Assessment is what the card was worded from.
	Assessment ci.Assessment `json:"-"`
}

// A Row is one line of a card. Its texts are single lines without control characters.
type Row struct {
	Key   string `json:"key"`
	Label string `json:"label"`
	// Status is a word or two, and Headline a phrase that begins with what Status means.
	Status   string   `json:"status"`
	Headline string   `json:"headline"`
	Details  []string `json:"details,omitempty"`
	Tone     Tone     `json:"tone"`
	// Measure is set in the first four rows.
	*Measure
}

// A Measure is a row's figure, and where in the ledger it comes from.
type Measure struct {
	Unit string `json:"unit"`
	// Count and Denominator are nil when they were not measured.
	Count       *int  `json:"count"`
	Denominator *int  `json:"denominator"`
	Sequence    int64 `json:"sequence"`
}

// Tone says how a row should strike the reader, so that every rendering colours it alike.
type Tone string

// The tones of a row.
const (
	Good    Tone = "good"
	Caution Tone = "caution"
	Bad     Tone = "bad"
	Neutral Tone = "neutral"
)

// The keys of the rows, in their order.
const (
	KeyCICommand   = "ci_command"
	KeyOfficialCI  = "official_ci"
	KeyUnconfirmed = "unconfirmed"
	KeyRun         = "run"
	KeySummary     = "summary"
	KeyCoverage    = "coverage"
	KeyReport      = "report"
)

// Load folds the record in dir, in one pass.
func Load(dir string) (Card, error) {
	evidence := &ci.Evidence{Blobs: ledger.Blobs(dir)}
	course := &trajectory.Trajectory{Detail: trajectory.Totals}
	if err := ledger.Read(dir, evidence.Add, course.Add); err != nil {
		return Card{}, err
	}
	return New(evidence, course), nil
}

// New words the card of a run from two folds of the same events.
func New(e *ci.Evidence, t *trajectory.Trajectory) Card {
	a := ci.Assess(e)
	c := Card{
		Verdict: a.Verdict, Dimensions: dimensions(e, &a, t), Tests: a.Tests, TestsLowerBound: a.LowerBound,
		Blockers: a.Blockers, Red: a.Red, Replay: a.Replay, Change: a.Change, Assessment: a,
		RunID: e.Start.RunID, Version: e.Start.Version, Repository: e.Start.Repository, Workspace: e.Start.Workspace,
		Seal: e.Seal, Record: string(e.Blobs), Report: e.Report,
	}
	c.TestRuns, c.Parts, c.NotRun = a.Runs, parts(e, &a), notRun(e, &a)
	c.TokensIn, c.TokensOut = tokens(t.Model)
	c.AdvisorTokensIn, c.AdvisorTokensOut = tokens(t.Advisor)
	c.Errors, c.Next = firstErrors(&a), advice(e, &a)
	c.Rows = []Row{c.commandRow(), c.officialRow(), c.unconfirmedRow(), c.runRow(), c.summaryRow(), c.coverageRow(e), c.reportRow()}
	for i := range c.Rows {
		row := &c.Rows[i]
		row.Headline = text.Line(row.Headline)
		for j, detail := range row.Details {
			row.Details[j] = text.Clip(text.Line(detail), 1000)
		}
	}
	return c
}

func firstErrors(a *ci.Assessment) []string {
	// Of each part only the first step that is not complete can be the cause.
	examined := map[string]bool{}
	for _, step := range a.Steps {
		r := step.Receipt
		if examined[step.Part] || step.State == ci.StepComplete && (r == nil || len(r.Red) == 0) {
			continue
		}
		if examined[step.Part] = true; r == nil || len(r.Errors) == 0 || step.State != ci.StepFailed && len(r.Red) == 0 {
			continue
		}
		first := strings.TrimSpace(r.Errors[0])
		if !slices.ContainsFunc(r.Red, func(o ledger.Outcome) bool {
			return o.Message != "" && (o.File != "" || strings.Contains(o.Message, "\n") || strings.Contains(o.Message, first))
		}) {
			return r.Errors
		}
	}
	return nil
}

func tokens(bill trajectory.Bill) (in, out *int) {
	if !bill.Known() {
		return nil, nil
	}
	return &bill.Reported.In, &bill.Reported.Out
}

// Row returns the row with the given key, or the zero Row.
func (c Card) Row(key string) Row {
	for _, row := range c.Rows {
		if row.Key == key {
			return row
		}
	}
	return Row{}
}

// VerdictFileName is the name in a record's folder of the file that holds a VerdictFile.
const VerdictFileName = "verdict.json"

// A VerdictFile is the four dimensions beside the verdict. It says nothing of where the record lies.
type VerdictFile struct {
	Verdict ci.Verdict `json:"verdict"`
	// The dimensions stand at the top too, where readers of the Python SAG's file look for them.
	measurements
	Dimensions Dimensions     `json:"dimensions"`
	Tests      *ledger.Counts `json:"tests"`
	Blockers   []string       `json:"blockers,omitempty"`
	RunID      string         `json:"run_id"`
	Seal       string         `json:"seal,omitempty"`
}

type measurements = Dimensions

// VerdictFile returns the value that is written as verdict.json.
func (c Card) VerdictFile() VerdictFile {
	return VerdictFile{Verdict: c.Verdict, measurements: c.Dimensions, Dimensions: c.Dimensions, Tests: c.Tests, Blockers: c.Blockers, RunID: c.RunID, Seal: c.Seal}
}
