package phases_test

import (
	"bytes"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
)

// receiver is a workspace that keeps what its commands are sent.
type receiver struct {
	unused
	received *bytes.Buffer
}

func (r receiver) Exec(_ context.Context, command sandbox.Command) (int, error) {
	_, err := io.Copy(r.received, command.Stdin)
	return 0, err
}

func TestACompressedOutputIsSearchedAndMirroredAsText(t *testing.T) {
	output := strings.Repeat("the tide comes in\n", 100_000) + "high water\n"
	config, ws := configure(t, phases.Budgets{}), receiver{received: new(bytes.Buffer)}
	config.Workspace = ws
	config.Tools = append(config.Tools, phases.TypedTool[napArgs]{Name: "flood", Do: func(context.Context, *phases.Run, phases.Call, napArgs) (phases.Result, error) {
		return phases.Result{OK: true, Text: output}, nil
	}})
	run, err := phases.Open(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	for _, turn := range [][3]string{{"flood", `{"minutes":0}`, "search ref 1"}, {"search", `{"text":"high"}`, "100001: high water"}} {
		if result, err := run.Call(t.Context(), phases.Call{Tool: turn[0], Arguments: turn[1]}); err != nil || !strings.Contains(result.Text, turn[2]) {
			t.Fatalf("%s: want %q, got %.300q, %v", turn[0], turn[2], result.Text, err)
		}
	}
	if err := run.Mirror(t.Context()); err != nil || !strings.Contains(ws.received.String(), output) {
		t.Errorf("the workspace got %d bytes without the output: %v", ws.received.Len(), err)
	}
}
