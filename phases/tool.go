package phases

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sag/sag/internal/schema"
	"github.com/sag/sag/ledger"
)

// A Tool is something that an Actor can call.
type Tool interface {
	Spec() ToolSpec
	// Summary says in a few words what a call asks, for the turn stream.
	Summary(run *Run, call Call) string
	// Call does the work. A mistake of the Actor's is a Result that is not OK; an error stops the run.
	Call(ctx context.Context, run *Run, call Call) (Result, error)
}

// A ToolSpec describes a tool to a model.
type ToolSpec struct {
	Name, Description string
	// Schema is the JSON Schema of the arguments.
	Schema json.RawMessage
}

// A Call asks for one use of a tool.
type Call struct {
	// Actor says who calls; Drive fills it in.
	Actor string
	// ID is the Actor's own name for the call, if it has one.
	ID   string
	Tool string
	// Arguments should be a JSON object.
	Arguments string
	// Signature names the known failure that a repair answers. It marks the repair as one from a
	// trusted table, so it must never be set from a model's words.
	Signature string
	// Planned marks a call that only follows the plan, and so spends nothing of Budgets.ToolCalls.
	// Like Signature, it must never be set from a model's words.
	Planned bool
}

// A Result is what came of a call.
type Result struct {
	// Turn is the call's number in the record; the engine fills it in.
	Turn int
	OK   bool
	// Summary is a few words for the turn stream. Text is what the Actor is shown; the engine
	// stores a long one whole and shortens it.
	Summary, Text string
	// Full is the complete output, where Text has only a part.
	Full ledger.Blob
	// Pending is set when the work goes on as a background job.
	Pending bool
	// Refused is set when the call was not carried out, or its claim not accepted.
	Refused bool
}

// Refuse returns the Result of a call that was not carried out, with what the Actor should know.
func Refuse(format string, args ...any) Result {
	text := fmt.Sprintf(format, args...)
	first, _, _ := strings.Cut(text, "\n")
	return Result{Refused: true, Summary: "refused: " + first, Text: text}
}

// A TypedTool is a Tool whose schema comes from the struct A, and whose arguments are validated
// against it. A field is required unless it is omitempty.
type TypedTool[A any] struct {
	Name, Description string
	// Describe, if set, gives the call's Summary.
	Describe func(run *Run, args A) string
	Do       func(ctx context.Context, run *Run, call Call, args A) (Result, error)
}

// Spec implements Tool.
func (t TypedTool[A]) Spec() ToolSpec {
	return ToolSpec{Name: t.Name, Description: t.Description, Schema: schema.For[A]()}
}

func (t TypedTool[A]) decode(call Call) (args A, err error) {
	if strings.TrimSpace(call.Arguments) == "" {
		call.Arguments = "{}"
	}
	err = schema.Decode("arguments of "+t.Name, []byte(call.Arguments), &args)
	return args, err
}

// Summary implements Tool.
func (t TypedTool[A]) Summary(run *Run, call Call) string {
	if args, err := t.decode(call); err == nil && t.Describe != nil {
		return t.Describe(run, args)
	}
	return call.Arguments
}

// Call implements Tool.
func (t TypedTool[A]) Call(ctx context.Context, run *Run, call Call) (Result, error) {
	args, err := t.decode(call)
	if err != nil {
		return Refuse("%v", err), nil
	}
	return t.Do(ctx, run, call, args)
}
