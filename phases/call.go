package phases

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// MaxText is the most that an Actor is shown of one result, in bytes.
const MaxText = 12000

// maxArguments is the most that a call may send, in bytes.
const maxArguments = 1 << 20

// ownTools are SAG's tools, which write to the checkout only through commands that get a receipt.
var ownTools = []string{"project", "build", "bash", "file_io", "search", "phase", "advisor"}

// Tools lists the tools that Call takes.
func (r *Run) Tools() []ToolSpec { return slices.Clone(r.specs) }

// Call carries out one call as a turn of the record, then moves on through every gate that the
// evidence satisfies. An error means that the run cannot go on: hand it to Finish.
// Of several parts, the first that is not over takes the call.
func (r *Run) Call(ctx context.Context, call Call) (Result, error) {
	if len(r.whole.parts) > 1 {
		return r.whole.callPart(ctx, call)
	}
	return r.call(ctx, call)
}

func (r *Run) call(ctx context.Context, call Call) (Result, error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.over() {
		return Refuse("The run is over, and takes no more calls."), nil
	}
	if err := context.Cause(r.ctx); err != nil {
		return Result{}, err
	}
	if most := r.config.Budgets.ToolCalls; r.snapshot().spent >= most {
		return Result{}, spent(text.Plural(most, "tool call"), "SAG_MAX_LOGICAL_TOOL_CALLS")
	}
	if !slices.Contains(ownTools, call.Tool) {
		r.calls.Add(1)
		r.unattended.Store(nil)
	}
	i := slices.IndexFunc(r.specs, func(spec ToolSpec) bool { return spec.Name == call.Tool })
	var refusal Result
	switch {
	case i < 0:
		names := make([]string, len(r.specs))
		for i, spec := range r.specs {
			names[i] = spec.Name
		}
		call.Tool = text.Clip(call.Tool, 64)
		refusal = Refuse("There is no tool %q. The tools are %s.", call.Tool, strings.Join(names, ", "))
	case len(call.Arguments) > maxArguments:
		refusal = Refuse("The arguments are longer than %d bytes.", maxArguments)
	default:
		tool := r.config.Tools[i]
		return r.takeTurn(call, tool.Summary(r, call), func() (Result, error) { return tool.Call(ctx, r, call) })
	}
	call.Arguments = text.Clip(call.Arguments, MaxText)
	return r.takeTurn(call, call.Arguments, func() (Result, error) { return refusal, nil })
}

func (r *Run) takeTurn(call Call, summary string, do func() (Result, error)) (Result, error) {
	// Recording it gives it its number.
	called := &ledger.ToolCall{
		Actor: cmp.Or(call.Actor, "caller"), ID: call.ID, Tool: call.Tool,
		Arguments: call.Arguments, Summary: text.Line(text.FirstLine(summary, 198)), Planned: call.Planned,
	}
	if err := r.Record(called); err != nil {
		return Result{}, err
	}
	turn := called.Turn
	result, err := do()
	if cause := context.Cause(r.ctx); cause != nil {
		err = cause
	}
	if err != nil {
		result.OK, result.Summary = false, Ending(err).Reason
	}
	result.Turn = turn
	r.shorten(&result)
	recorded := r.Record(&ledger.ToolResult{
		Turn: turn, OK: result.OK, Summary: text.Clip(text.Line(result.Summary), 200), Text: result.Text, Full: result.Full,
	})
	if err = cmp.Or(err, recorded); err != nil {
		return result, err
	}
	return result, r.advance()
}

// shorten keeps the start and end of a long text, and says where the whole of it is.
func (r *Run) shorten(result *Result) {
	if whole := result.Text; len(whole) > MaxText {
		result.Text = strings.ToValidUTF8(whole[:MaxText/2]+"\n[…]\n"+whole[len(whole)-MaxText/2:], "")
		if result.Full.IsZero() {
			var err error
			if result.Full, err = r.Blobs().Put(strings.NewReader(whole)); err != nil {
				result.Full = ledger.Blob{}
				result.Text += fmt.Sprintf("\n[The whole result could not be stored, and the middle is lost: %v]", err)
			}
		}
	}
	if result.Full.Size > int64(len(result.Text)) {
		result.Text += fmt.Sprintf("\n[whole output: %s, search ref %d, file %s]", text.Bytes(result.Full.Size), result.Turn, outputPath(result.Turn))
	}
}

func outputPath(turn int) string { return fmt.Sprintf("%s/outputs/%d.txt", sandbox.State, turn) }

// Output returns the whole result of a turn, if it has one apart from its text. Turn 0 is the latest that has.
func (r *Run) Output(turn int) (ledger.Blob, bool) {
	for _, out := range slices.Backward(r.snapshot().outputs) {
		if turn == 0 || out.turn == turn {
			return out.blob, true
		}
	}
	return ledger.Blob{}, false
}

// CheckModelBudget returns an error that stops the run if no further request to a model may be made.
func (r *Run) CheckModelBudget() error {
	s, budgets := r.snapshot(), r.config.Budgets
	switch {
	case s.replies >= budgets.Iterations:
		return spent(text.Plural(budgets.Iterations, "model turn"), "SAG_MAX_ITERATIONS")
	case budgets.Tokens > 0 && s.tokens >= budgets.Tokens:
		return spent(text.Plural(budgets.Tokens, "token"), "SAG_MAX_TOKENS")
	}
	return context.Cause(r.ctx)
}
