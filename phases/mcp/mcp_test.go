package mcp_test

import (
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/mcp"
	"github.com/sag/sag/phases/tools"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// empty is a source and a workspace for a run whose tools need neither.
type empty struct {
	sandbox.Workspace
}

func (empty) Repository() ledger.Repository             { return ledger.Repository{Name: "gauge"} }
func (empty) FS() fs.FS                                 { return fstest.MapFS{} }
func (empty) WriteTar(context.Context, io.Writer) error { return nil }
func (empty) Notes() []string                           { return nil }
func (empty) Info() sandbox.Info                        { return sandbox.Info{} }

type sleepArguments struct {
	Seconds int `json:"seconds"`
}

var sleep = phases.TypedTool[sleepArguments]{
	Name: "sleep",
	Do: func(ctx context.Context, run *phases.Run, _ phases.Call, args sleepArguments) (phases.Result, error) {
		return run.Job(ctx, func(ctx context.Context) (phases.Result, error) {
			select {
			case <-time.After(time.Duration(args.Seconds) * time.Second):
				return phases.Result{OK: true, Text: "slept"}, nil
			case <-ctx.Done():
				return phases.Result{}, ctx.Err()
			}
		})
	},
}

func TestNoRequestOutlastsAClientsPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		served := make(chan error)
		go func() {
			served <- mcp.Serve(t.Context(), far, far, func(ctx context.Context, _ mcp.Request) (*phases.Run, mcp.Finish, error) {
				time.Sleep(70 * time.Second)
				record, _ := ledger.Create(t.TempDir())
				run, err := phases.Open(ctx, phases.Config{Record: record, Source: empty{}, Workspace: empty{}, Tools: append(tools.All(), sleep)})
				return run, func(context.Context, error) (resultcard.Card, error) {
					time.Sleep(50 * time.Second)
					return resultcard.Card{}, record.Close()
				}, err
			})
		}()
		var reports atomic.Int32
		options := &sdk.ClientOptions{ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { reports.Add(1) }}
		agent, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, options).Connect(t.Context(), &sdk.IOTransport{Reader: near, Writer: near}, nil)
		if err != nil {
			t.Fatal(err)
		}
		const wait = `{"tool":"build","arguments":{"job":"wait"}}`
		for i, step := range [][3]string{
			{"open", `{"repository":"gauge"}`, "Still running after 45"},
			{"open", `{"repository":"gauge"}`, "- sleep:"},
			{"call", `{"tool":"sleep","arguments":{"seconds":150}}`, "Still running"},
			{"call", `{"tool":"sleep","arguments":{"seconds":1}}`, "Not run"},
			{"call", wait, "Still running after 2m"},
			{"call", wait, "slept"},
			{"call", `{"tool":"sleep","arguments":{"seconds":50}}`, "Still running"},
			{"call", `{"tool":"sleep","arguments":{"seconds":1}}`, "The call before this one ended"},
			{"call", `{"tool":"sleep","arguments":{"seconds":500}}`, "Still running"},
			{"call", `{"tool":"build","arguments":{"job":"cancel"}}`, "cancelled"},
			{"finish", `{}`, "Still running"},
			{"finish", `{}`, "verdict"},
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			result, err := agent.CallTool(ctx, &sdk.CallToolParams{Meta: sdk.Meta{"progressToken": i}, Name: step[0], Arguments: json.RawMessage(step[1])})
			cancel()
			if content, _ := json.Marshal(result); err != nil || !strings.Contains(string(content), step[2]) {
				t.Errorf("%q: %v, %.500s", step, err, content)
			}
		}
		agent.Close()
		if <-served; reports.Load() < 50 {
			t.Errorf("%d reports of progress", reports.Load())
		}
	})
}
