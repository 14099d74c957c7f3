package model

import (
	"encoding/json"
	"fmt"

	"github.com/tmc/langchaingo/llms"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/brief"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

const (
	// mostStrikes is how many useless replies in a row end the run.
	mostStrikes = 4
	// patience is how many moves against one obstacle count as no progress.
	patience = 8
)

// An obstacle is where a run stands. Progress is a change of it.
type obstacle struct {
	phase ledger.Phase
	// step is the one that fails, if one does, and place the number of steps that are complete.
	step  string
	place int
	exit  int
	tests ledger.Counts
	// lacks counts what could not be provided.
	lacks int
}

func obstacleOf(e *ci.Evidence) obstacle {
	a := ci.Assess(e)
	o := obstacle{phase: e.Phase}
	for _, lack := range a.Lacks {
		if lack.Problem != "" {
			o.lacks++
		}
	}
	for o.place < len(a.Steps) && a.Steps[o.place].State == ci.StepComplete {
		o.place++
	}
	if step := brief.Failing(&a); step != nil {
		o.step, o.exit = step.ID, step.Receipt.Exit
		if step.Receipt.Tests != nil {
			o.tests = *step.Receipt.Tests
		}
	}
	return o
}

// passed reports whether the run has got beyond o.
func (o obstacle) passed(now obstacle) bool {
	return now.place > o.place && now.step != o.step || o.lacks > 0 && now.lacks == 0
}

// A watch tells a model that is getting somewhere from one that is not.
type watch struct {
	obstacle obstacle
	// calls maps each call against this obstacle to how many different ones there were when it was last made.
	calls          map[string]int
	moves, strikes int
	// fault says what the last strike was for.
	fault string
	// advised has each occasion on which the advisor was consulted unasked.
	advised map[any]bool
}

func (w *watch) face(now obstacle) {
	if w.calls == nil || now != w.obstacle {
		w.obstacle, w.calls, w.moves, w.strikes = now, map[string]int{}, 0, 0
	}
}

func (w *watch) stuck() bool { return w.strikes >= mostStrikes }

func (w *watch) strike(fault string) string {
	w.strikes, w.fault = w.strikes+1, fault
	return fmt.Sprintf("The run ends after %d more such replies.", mostStrikes-w.strikes)
}

// judge returns a warning if a move was of no use: each of its calls was refused, or repeats one
// since which nothing new was tried.
func (w *watch) judge(calls []llms.ToolCall, results []phases.Result) string {
	if len(calls) == 0 {
		return ""
	}
	w.moves++
	useful, fault := false, "its calls were refused"
	for i, call := range calls {
		if results[i].Refused {
			continue
		}
		var arguments any
		_ = json.Unmarshal([]byte(call.FunctionCall.Arguments), &arguments)
		key := fmt.Sprint(call.FunctionCall.Name, arguments)
		known, again := w.calls[key]
		useful, fault = useful || !again || known < len(w.calls), "it repeated its calls"
		w.calls[key] = 0
		w.calls[key] = len(w.calls)
	}
	if useful {
		w.strikes = 0
		return ""
	}
	return "\n[No progress. Try something else, or call phase with action blocked. " + w.strike(fault) + "]"
}

// noCall returns what a model is told when its reply had no call.
func (w *watch) noCall(cut bool) string {
	if cut {
		return "Your reply was too long, and nothing of it ran. Send a shorter one. " + w.strike("its replies ran into the limit on tokens")
	}
	return "Prose does nothing. Call a tool; to stop, call phase with action done or blocked. " + w.strike("it answered without calling a tool")
}

// trigger returns why the advisor should be consulted now, once for each occasion, or "".
func (w *watch) trigger(policy Policy, phase ledger.Phase) string {
	var trigger string
	switch {
	case w.strikes >= mostStrikes/2 || w.moves >= patience:
		trigger = "no progress"
	case policy == Problems && (w.obstacle.step != "" || w.obstacle.lacks > 0):
		trigger = "problem"
	case policy == PhaseEntry:
		trigger = "phase entry"
	}
	occasion := [2]any{trigger, w.obstacle}
	if trigger == "phase entry" {
		occasion[1] = phase
	}
	if w.advised[occasion] {
		return ""
	}
	if w.advised == nil {
		w.advised = map[any]bool{}
	}
	w.advised[occasion] = true
	return trigger
}
