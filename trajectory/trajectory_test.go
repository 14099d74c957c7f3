package trajectory_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/trajectory"
)

// fold hands over the payloads a second apart.
func fold(detail trajectory.Detail, payloads ...ledger.Payload) *trajectory.Trajectory {
	t := &trajectory.Trajectory{Detail: detail}
	for i, p := range payloads {
		t.Add(ledger.Event{Sequence: int64(i + 1), Timestamp: time.Unix(int64(1000+i), 0), Payload: p})
	}
	return t
}

func Example() {
	var t trajectory.Trajectory
	for _, payload := range []ledger.Payload{
		&ledger.PhaseEntered{Phase: ledger.PhaseBuild},
		&ledger.ModelRequest{Model: "small", Usage: &ledger.Usage{In: 1200, Out: 85}},
		&ledger.ToolCall{Turn: 1, Actor: "model", Tool: "bash", Summary: "ls"},
		&ledger.ToolResult{Turn: 1, OK: true, Summary: "exit 0"},
	} {
		t.Add(ledger.Event{Payload: payload})
	}
	turn := t.Turns[0]
	fmt.Printf("%s: %s → %s (%v; advisor %v)\n", turn.Phase, turn.Call, turn.Result, turn.Model, t.Advisor)
	// Output: build: ls → exit 0 (1,200 in, 85 out; advisor not called)
}

func TestBillsStayApartAndUnknownIsNotZero(t *testing.T) {
	run := fold(trajectory.Summary,
		&ledger.ModelRequest{Problem: "429"},
		&ledger.ModelRequest{Usage: &ledger.Usage{In: 10, Out: 1}},
		&ledger.ToolCall{Turn: 1, Tool: "advisor"},
		&ledger.ModelRequest{Advisor: true},
		&ledger.ToolResult{Turn: 1},
		&ledger.ModelRequest{},
	)
	got := []string{run.Turns[0].Model.String(), run.Turns[0].Advisor.String(), run.Model.String(), run.Advisor.String()}
	want := []string{"10 in, 1 out", "usage not reported", "≥10 in, ≥1 out", "usage not reported"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestABackgroundJobsReceiptBelongsToTheTurnThatStartedIt(t *testing.T) {
	run := fold(trajectory.Full,
		&ledger.ToolCall{Turn: 1}, &ledger.CommandStarted{}, &ledger.ToolResult{Turn: 1},
		&ledger.ToolCall{Turn: 2}, &ledger.Receipt{}, &ledger.ToolResult{Turn: 2},
	)
	if first, second := len(run.Turns[0].Receipts), len(run.Turns[1].Receipts); first != 1 || second != 0 {
		t.Errorf("the turns have %d and %d receipts, want 1 and 0", first, second)
	}
}

func TestEachGivesWhatLoadDoes(t *testing.T) {
	record, err := ledger.Create(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer record.Close()
	for _, payload := range []ledger.Payload{
		&ledger.RunStarted{Format: ledger.FormatVersion}, &ledger.PhaseEntered{Phase: ledger.PhaseBuild},
		&ledger.ToolCall{Turn: 1}, &ledger.CommandStarted{}, &ledger.ToolResult{Turn: 1},
		&ledger.ToolCall{Turn: 2}, &ledger.ToolResult{Turn: 2}, &ledger.GateGraded{Phase: ledger.PhaseBuild},
		&ledger.ToolCall{Turn: 3}, &ledger.Receipt{}, &ledger.ToolResult{Turn: 3}, &ledger.Repaired{}, &ledger.ToolCall{Turn: 4},
	} {
		if _, err := record.Append(payload); err != nil {
			t.Fatal(err)
		}
	}
	var turns []trajectory.Turn
	rest, err := trajectory.Each(record.Dir(), trajectory.Full, func(turn trajectory.Turn) error {
		turns = append(turns, turn)
		return nil
	})
	whole, unread := trajectory.Load(record.Dir(), trajectory.Full)
	if err != nil || unread != nil || rest.TurnCount != 4 || len(rest.Turns) != 0 {
		t.Fatalf("%v, %v, %+v", err, unread, rest)
	}
	if diff := cmp.Diff(whole.Turns, turns); diff != "" {
		t.Error(diff)
	}
}

func TestResuming(t *testing.T) {
	run := fold(trajectory.Summary,
		&ledger.RunStarted{}, &ledger.PhaseEntered{Phase: ledger.PhaseBuild}, &ledger.ToolCall{Turn: 1},
		&ledger.RunResumed{}, &ledger.ModelRequest{}, &ledger.ToolCall{Turn: 2}, &ledger.Seal{}, &ledger.ReportWritten{},
	)
	if run.Seconds != 5 || run.Spans[0].Seconds != 4 {
		t.Errorf("the run took %vs and its phase %vs, want 5 and 4: a pause is no wall time", run.Seconds, run.Spans[0].Seconds)
	}
	if cut, next := run.Turns[0], run.Turns[1]; cut.Finished || next.Finished || cut.Model.Requests != 0 || next.Model.Requests != 1 {
		t.Errorf("the request after the resume was not billed to the next turn: %+v", run.Turns)
	}
}

func TestTotalsKeepsOneTurn(t *testing.T) {
	run := fold(trajectory.Totals, &ledger.ToolCall{Turn: 1, Actor: "planner"}, &ledger.ToolCall{Turn: 2, Actor: "model"})
	if len(run.Turns) != 1 || run.Last().Number != 2 || run.TurnCount != 2 || run.Calls["planner"] != 1 {
		t.Errorf("got %+v", run)
	}
}
