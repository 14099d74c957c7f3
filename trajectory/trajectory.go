// Package trajectory folds a ledger into what was done: the turns, the span of each phase, and
// the token bills of the acting model and of the advisor, which are never merged.
//
// A request to a model is billed to the turn that is open, or else to the next, which is the
// one that it chose. A receipt belongs to the turn that started its command.
package trajectory

import (
	"cmp"
	"slices"
	"time"

	"github.com/sag/sag/ledger"
)

// Detail says how much of each turn a Trajectory keeps.
type Detail int

// The levels of detail.
const (
	// Summary keeps each turn without its long texts.
	Summary Detail = iota
	// Full also keeps arguments, results, receipts and what the models said.
	Full
	// Totals keeps only the latest turn of each part, so memory does not grow with the number of turns.
	Totals
)

// A Trajectory is the course of one run. The zero value is ready for Add.
type Trajectory struct {
	Detail Detail `json:"-"`

	RunID     string `json:"run_id"`
	Workspace string `json:"workspace,omitempty"`
	// Started is the time of the first event, and Ended that of the latest before the seal.
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended"`
	// Seconds is the wall time, without the pauses before a run was resumed.
	Seconds float64 `json:"seconds"`
	// TurnCount counts the turns, each of which is one tool call; Calls splits it by Actor.
	// TurnsOK counts those whose call succeeded.
	TurnCount int            `json:"turn_count"`
	TurnsOK   int            `json:"turns_ok"`
	Calls     map[string]int `json:"calls_by_actor,omitempty"`
	// Model and Advisor total every request, also those that led to no turn.
	Model   Bill   `json:"model"`
	Advisor Bill   `json:"advisor"`
	Spans   []Span `json:"spans"`
	Turns   []Turn `json:"turns"`

	// lanes has where each part stands, and lane is that of the event being added.
	lanes   map[string]*lane
	lane    *lane
	elapsed time.Duration
	sealed  bool
}

// A lane is where one part stands. The events of several parts interleave.
type lane struct {
	// next gathers what happens between two turns.
	next Turn
	// last is the number of the latest turn, and launcher of the one that started the command that is running.
	last, launcher int
	// span counts the spans up to the part's latest, which lasts until the part has ended.
	span  int
	ended bool
}

// A Span is one stay in a phase. A phase has several if the run came back to it.
type Span struct {
	Part    string       `json:"part,omitempty"`
	Phase   ledger.Phase `json:"phase"`
	Started time.Time    `json:"started"`
	Seconds float64      `json:"seconds"`
	Turns   int          `json:"turns"`
	// Grade is the gate's latest answer, if it gave one, and Missing what it still needed.
	Grade   ledger.Grade `json:"grade,omitempty"`
	Missing []string     `json:"missing,omitempty"`
}

// A Turn is one tool call and what came of it.
type Turn struct {
	Number int `json:"turn"`
	// Sequence is the line of the call in the ledger.
	Sequence int64        `json:"sequence"`
	Part     string       `json:"part,omitempty"`
	Phase    ledger.Phase `json:"phase"`
	Actor    string       `json:"actor"`
	Tool     string       `json:"tool"`
	Call     string       `json:"call"`
	Result   string       `json:"result"`
	// Finished is false while the call has no result.
	Finished bool      `json:"finished"`
	OK       bool      `json:"ok"`
	Started  time.Time `json:"started"`
	Seconds  float64   `json:"seconds"`
	// Gates has the answers that gates gave during the turn or directly after it.
	Gates   []ledger.GateGraded `json:"gates,omitempty"`
	Repairs []ledger.Repair     `json:"repairs,omitempty"`
	Model   Bill                `json:"model,omitzero"`
	Advisor Bill                `json:"advisor,omitzero"`

	// The rest is kept only at detail Full. Said is the prose that came with the call.
	Said      string            `json:"said,omitempty"`
	Arguments string            `json:"arguments,omitempty"`
	Text      string            `json:"text,omitempty"`
	Whole     ledger.Blob       `json:"whole,omitzero"`
	Advice    []ledger.Advice   `json:"advice,omitempty"`
	Receipts  []*ledger.Receipt `json:"receipts,omitempty"`
}

// Load folds the record in dir.
func Load(dir string, detail Detail) (*Trajectory, error) {
	t := &Trajectory{Detail: detail, Spans: []Span{}, Turns: []Turn{}}
	return t, ledger.Read(dir, t.Add)
}

// Add folds in the next event.
func (t *Trajectory) Add(e ledger.Event) {
	if t.lanes == nil {
		t.lanes = map[string]*lane{}
	}
	if t.lanes[e.Part] == nil {
		t.lanes[e.Part] = new(lane)
	}
	t.lane = t.lanes[e.Part]
	t.tick(e)
	switch p := e.Payload.(type) {
	case *ledger.RunStarted:
		t.RunID, t.Workspace = p.RunID, p.Workspace
	case *ledger.Checkout:
		if e.Part == "" {
			t.Workspace = cmp.Or(p.Workspace, t.Workspace)
		}
	case *ledger.PhaseEntered:
		t.Spans = append(t.Spans, Span{Part: e.Part, Phase: p.Phase, Started: e.Timestamp})
		t.lane.span = len(t.Spans)
	case *ledger.RunEnded:
		t.lane.ended = e.Part != "" && !p.End.Resumable()
	case *ledger.GateGraded:
		t.grade(p)
	case *ledger.ToolCall:
		t.begin(e, p)
	case *ledger.ToolResult:
		if p.OK {
			t.TurnsOK++
		}
		if turn := t.Turn(p.Turn); turn != nil {
			turn.Finished, turn.OK, turn.Result = true, p.OK, p.Summary
			turn.Seconds = e.Timestamp.Sub(turn.Started).Seconds()
			if t.Detail == Full {
				turn.Text, turn.Whole = p.Text, p.Full
			}
		}
	case *ledger.ModelRequest:
		t.bill(p)
	case *ledger.Advice:
		if turn := t.current(); t.Detail == Full {
			turn.Advice = append(turn.Advice, *p)
		}
	case *ledger.CommandStarted:
		t.lane.launcher = t.current().Number
	case *ledger.Receipt:
		t.file(p)
	case *ledger.Repaired:
		if turn := t.Turn(t.lane.last); turn != nil {
			turn.Repairs = append(turn.Repairs, p.Repair)
		}
	case *ledger.Seal:
		t.sealed = true
	}
}

// Last returns the latest turn, or nil. Like that of Turn, the pointer is good until the next Add.
func (t *Trajectory) Last() *Turn {
	if len(t.Turns) == 0 {
		return nil
	}
	return &t.Turns[len(t.Turns)-1]
}

// Turn returns the turn with the given number, or nil.
func (t *Trajectory) Turn(number int) *Turn {
	for i := len(t.Turns) - 1; i >= 0 && t.Turns[i].Number >= number; i-- {
		if t.Turns[i].Number == number {
			return &t.Turns[i]
		}
	}
	return nil
}

// current returns the part's turn that is open, or else the one to come.
func (t *Trajectory) current() *Turn {
	if turn := t.Turn(t.lane.last); turn != nil && !turn.Finished && !t.lane.next.Finished {
		return turn
	}
	return &t.lane.next
}

func (t *Trajectory) span() *Span {
	if t.lane.span == 0 {
		return &Span{}
	}
	return &t.Spans[t.lane.span-1]
}

func (t *Trajectory) tick(e ledger.Event) {
	if t.sealed {
		return
	}
	if _, resumed := e.Payload.(*ledger.RunResumed); resumed {
		// A turn that was cut off is not the open one any more.
		for _, lane := range t.lanes {
			lane.next.Finished = true
		}
	} else if t.Started.IsZero() {
		t.Started = e.Timestamp
	} else {
		step := max(e.Timestamp.Sub(t.Ended), 0)
		t.elapsed += step
		for _, lane := range t.lanes {
			if lane.span > 0 && !lane.ended {
				t.Spans[lane.span-1].Seconds += step.Seconds()
			}
		}
	}
	t.Ended, t.Seconds = e.Timestamp, t.elapsed.Seconds()
}

func (t *Trajectory) begin(e ledger.Event, call *ledger.ToolCall) {
	turn := t.lane.next
	t.lane.next, t.lane.last = Turn{}, call.Turn
	turn.Number, turn.Sequence, turn.Started, turn.Finished = call.Turn, e.Sequence, e.Timestamp, false
	turn.Part, turn.Phase, turn.Actor, turn.Tool, turn.Call = e.Part, t.span().Phase, call.Actor, call.Tool, call.Summary
	switch t.Detail {
	case Full:
		turn.Arguments = call.Arguments
	case Totals:
		t.Turns = slices.DeleteFunc(t.Turns, func(old Turn) bool { return old.Part == e.Part })
	}
	t.Turns = append(t.Turns, turn)
	if t.Calls == nil {
		t.Calls = map[string]int{}
	}
	t.Calls[call.Actor]++
	t.TurnCount++
	t.span().Turns++
}

func (t *Trajectory) grade(gate *ledger.GateGraded) {
	if span := t.span(); span.Phase == gate.Phase {
		span.Grade, span.Missing = gate.Grade, gate.Missing
	}
	if turn := t.Turn(t.lane.last); turn != nil && turn.Phase == gate.Phase {
		turn.Gates = append(turn.Gates, *gate)
	}
}

func (t *Trajectory) bill(request *ledger.ModelRequest) {
	turn := t.current()
	if request.Advisor {
		t.Advisor.Add(request)
		turn.Advisor.Add(request)
		return
	}
	t.Model.Add(request)
	turn.Model.Add(request)
	if t.Detail == Full && request.Text != "" {
		turn.Said = request.Text
	}
}

func (t *Trajectory) file(receipt *ledger.Receipt) {
	turn := cmp.Or(t.Turn(t.lane.launcher), t.Turn(t.lane.last))
	if t.lane.launcher = 0; turn != nil && t.Detail == Full {
		turn.Receipts = append(turn.Receipts, receipt)
	}
}
