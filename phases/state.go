package phases

import (
	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
)

// state is the engine's fold of the ledger, as one part sees it.
type state struct {
	ci.Evidence
	totals
	progress
}

// totals are those of all parts together.
type totals struct {
	// turns is the number of the latest turn; spent counts those that the budget of calls pays for.
	turns, spent    int
	replies, tokens int
	outputs         []output
}

// output is the whole result of a turn.
type output struct {
	turn int
	blob ledger.Blob
}

// progress is where one part stands.
type progress struct {
	// open is the call that has no result yet, and fruitful is set once it has led to an event.
	open     *ledger.ToolCall
	fruitful bool
	// unfinished is set while the latest command has not been seen to exit.
	unfinished bool
	// blockedBy is the latest grading, if that was the end of a phase whose gate was never satisfied.
	blockedBy *ledger.GateGraded
}

func (w *whole) add(event ledger.Event) {
	w.evidence.Add(event)
	t, part := &w.totals, w.progress[event.Part]
	fruitful := part.fruitful
	part.fruitful = true
	switch p := event.Payload.(type) {
	case *ledger.ToolCall:
		t.turns, t.spent, part.open, part.fruitful = p.Turn, t.spent+1, p, false
		if p.Planned {
			t.spent--
		}
	case *ledger.ToolResult:
		// Following the plan is free, unless nothing came of it: that could go on for ever.
		if part.open != nil && part.open.Planned && !fruitful {
			t.spent++
		}
		if part.open = nil; !p.Full.IsZero() {
			t.outputs = append(t.outputs, output{p.Turn, p.Full})
		}
	case *ledger.CommandStarted:
		part.unfinished = true
	case *ledger.Receipt:
		part.unfinished = !p.Finished()
	case *ledger.GateGraded:
		if part.blockedBy = nil; p.Grade == ledger.GradeBlocked {
			part.blockedBy = p
		}
	case *ledger.ModelRequest:
		if !p.Advisor && p.Problem == "" {
			t.replies++
		}
		if p.Usage != nil {
			t.tokens += p.Usage.In + p.Usage.Out
		}
	}
	w.progress[event.Part] = part
}

// record appends events of a part, or with "" of the whole run. If that fails, the run is stopped.
func (w *whole) record(part string, payloads ...ledger.Payload) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, payload := range payloads {
		if call, ok := payload.(*ledger.ToolCall); ok && call.Turn == 0 {
			call.Turn = w.totals.turns + 1
		}
		event, err := w.config.Record.AppendPart(part, payload)
		if err != nil {
			w.cancel(err)
			return err
		}
		w.add(event)
		if w.config.Observer != nil {
			w.config.Observer(event)
		}
	}
	return nil
}

func (w *whole) snapshot(part string) state {
	w.mu.Lock()
	defer w.mu.Unlock()
	return state{*w.evidence.OfPart(part), w.totals, w.progress[part]}
}

func (r *Run) snapshot() state { return r.whole.snapshot(r.part) }
