package resultcard

import (
	"cmp"
	"maps"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/trajectory"
)

// Dimensions are the data behind the first four rows. They stand side by side: none is folded into another.
type Dimensions struct {
	CICommand  CICommand     `json:"ci_command"`
	OfficialCI ci.Comparison `json:"official_ci"`
	SAGChecks  []ci.Check    `json:"sag_checks"`
	RunControl RunControl    `json:"run_control"`
}

// The statuses of the CI command.
const (
	Passed       = "passed"
	Failed       = "failed"
	DidNotFinish = "did not finish"
)

// CICommand says how far the steps of the frozen plan got.
type CICommand struct {
	Status string `json:"status"`
	// Basis is empty if no plan was frozen.
	Basis  ledger.Basis `json:"basis,omitempty"`
	Pinned bool         `json:"pinned"`
	Cell   string       `json:"cell,omitempty"`
	// Alternatives counts the cells of CI that run the same tests in other ways, and were not run.
	Alternatives int    `json:"alternatives,omitempty"`
	Passed       int    `json:"passed"`
	Steps        []Step `json:"steps"`
	Sequence     int64  `json:"sequence"`
}

// A Step is a step of the frozen plan with its state.
type Step struct {
	ID      string       `json:"id"`
	Part    string       `json:"part,omitempty"`
	Role    ledger.Role  `json:"role"`
	Command string       `json:"command"`
	Cwd     string       `json:"cwd"`
	Source  string       `json:"source"`
	Status  ci.StepState `json:"status"`
	Problem string       `json:"problem,omitempty"`
	// Exit is nil unless the command was seen to exit. Sequence is that of its receipt.
	Exit     *int           `json:"exit_code"`
	Seconds  float64        `json:"seconds,omitempty"`
	Tests    *ledger.Counts `json:"tests,omitempty"`
	Sequence int64          `json:"sequence,omitempty"`
}

// Unfinished is the status of a run that has recorded no end: it is still going, or was killed.
const Unfinished ledger.End = "unfinished"

// RunControl says how the run ended and what it spent.
type RunControl struct {
	Status ledger.End  `json:"status"`
	Reason string      `json:"reason,omitempty"`
	Mode   ledger.Mode `json:"mode"`
	Turns  int         `json:"turns"`
	// ToolCalls counts the calls of each Actor; FailedCalls those that came to an error or to no result.
	ToolCalls   map[string]int  `json:"tool_calls_by_actor,omitempty"`
	FailedCalls int             `json:"failed_calls"`
	Seconds     float64         `json:"seconds"`
	Model       trajectory.Bill `json:"model"`
	Advisor     trajectory.Bill `json:"advisor"`
	Sequence    int64           `json:"sequence"`
}

func dimensions(e *ci.Evidence, a *ci.Assessment, t *trajectory.Trajectory) Dimensions {
	run := RunControl{
		Status: Unfinished, Mode: e.Start.Mode, Turns: t.TurnCount, ToolCalls: maps.Clone(t.Calls), FailedCalls: t.TurnCount - t.TurnsOK,
		Seconds: t.Seconds, Model: t.Model, Advisor: t.Advisor, Sequence: e.Sequence,
	}
	if e.End != nil {
		run.Status, run.Reason, run.Sequence = e.End.End, e.End.Reason, e.EndSequence
	}
	command := ciCommand(e, a)
	if command.Sequence == 0 {
		command.Sequence = run.Sequence
	}
	return Dimensions{CICommand: command, OfficialCI: a.Official, SAGChecks: append([]ci.Check{}, a.Unconfirmed...), RunControl: run}
}

func ciCommand(e *ci.Evidence, a *ci.Assessment) CICommand {
	c := CICommand{Status: DidNotFinish, Steps: []Step{}, Sequence: e.PlanSequence}
	if e.Plan != nil {
		c.Basis, c.Pinned, c.Cell = e.Plan.Basis, e.Plan.Pinned(), e.Plan.Cell
	}
	unplanned := false
	for _, part := range e.EachPart() {
		if unplanned = unplanned || part.Plan == nil; part.Plan != nil {
			c.Basis, c.Alternatives = cmp.Or(c.Basis, part.Plan.Basis), c.Alternatives+part.Plan.Alternatives
		}
	}
	for _, result := range a.Steps {
		step := Step{
			ID: result.ID, Part: result.Part, Role: result.Role, Command: result.Command, Cwd: result.Cwd, Source: result.Source,
			Status: result.State, Problem: result.Problem,
		}
		if r := result.Receipt; r != nil {
			step.Seconds, step.Tests, step.Sequence = r.Ended.Sub(r.Started).Seconds(), r.Tests, r.Sequence
			if c.Sequence = max(c.Sequence, r.Sequence); r.Finished() {
				step.Exit = &r.Exit
			}
		}
		switch step.Status {
		case ci.StepComplete:
			c.Passed++
		case ci.StepFailed:
			c.Status = Failed
		}
		c.Steps = append(c.Steps, step)
	}
	if c.Passed > 0 && c.Passed == len(c.Steps) && !unplanned {
		c.Status = Passed
	}
	return c
}
