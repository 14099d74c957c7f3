package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/sag/sag/phases/mcp"
)

func TestAnAppOutlastsItsRequestsAndNotItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int32
		start := func(ctx context.Context, request mcp.UpRequest, log io.Writer, ready func(string)) error {
			running.Add(1)
			defer running.Add(-1)
			fmt.Fprintln(log, "installing")
			if request.Target == "broken" {
				return errors.New("it exited 3")
			}
			time.Sleep(time.Minute)
			ready("http://localhost:8000")
			<-ctx.Done()
			return nil
		}
		near, far := net.Pipe()
		served := make(chan error)
		go func() { served <- mcp.Serve(t.Context(), far, far, nil, mcp.WithApps(start)) }()
		agent, err := sdk.NewClient(&sdk.Implementation{Name: "agent"}, nil).Connect(t.Context(), &sdk.IOTransport{Reader: near, Writer: near}, nil)
		if err != nil {
			t.Fatal(err)
		}
		for _, step := range [][2]string{
			{`{"target":"shop"}`, "installing"},
			{`{"target":"shop"}`, "up at http://localhost:8000"},
			{`{"target":"shop","command":"other"}`, "stop it first"},
			{`{"target":"broken"}`, "exited 3"},
			{`{"target":"shop","stop":true}`, "has stopped"},
			{`{"target":"shop","stop":true}`, "no app"},
			{`{"target":"shop"}`, "Still working"},
		} {
			began := time.Now()
			result, err := agent.CallTool(t.Context(), &sdk.CallToolParams{Name: "up", Arguments: json.RawMessage(step[0])})
			if err != nil {
				t.Fatal(err)
			}
			if got := result.Content[0].(*sdk.TextContent).Text; !strings.Contains(got, step[1]) || time.Since(began) > 45*time.Second {
				t.Errorf("%s was answered after %s with %q", step[0], time.Since(began), got)
			}
		}
		agent.Close()
		if <-served; running.Load() != 0 {
			t.Error("an app outlived the client")
		}
	})
}
