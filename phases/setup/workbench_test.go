package setup_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/report/workbench"
	"github.com/sag/sag/sandbox"
)

func TestTheWorkbenchOpensARealTerminal(t *testing.T) {
	for name, newDriver := range map[string]func(testing.TB) sandbox.Driver{"bubblewrap": testenv.Bubblewrap, "docker": testenv.Docker} {
		t.Run(name, func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			driver := newDriver(t)
			workspace := testenv.Workspace(t, driver).Info().Name
			config, err := setup.Workbench(func(string) (setup.Config, error) { return setup.Config{Driver: driver, LogDir: t.TempDir()}, nil })
			check(err)
			handler := workbench.New(config)
			server := httptest.NewServer(handler)
			defer server.Close()
			defer handler.Close()

			jar, _ := cookiejar.New(nil)
			client := &http.Client{Jar: jar}
			response, err := client.Get(handler.Link(server.URL))
			check(err)
			response.Body.Close()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			conn, _, err := websocket.Dial(ctx, response.Request.URL.String()+"workspaces/"+workspace+"/socket?columns=91&rows=17",
				&websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Origin": {server.URL}}})
			check(err)
			shell := websocket.NetConn(ctx, conn, websocket.MessageBinary)
			defer shell.Close()
			await := func(want string) {
				t.Helper()
				for seen, next := "", make([]byte, 4096); !strings.Contains(seen, want); {
					n, err := shell.Read(next)
					if seen += string(next[:n]); err != nil {
						t.Fatalf("never saw %q (%v) in %q", want, err, seen)
					}
				}
			}

			fmt.Fprintln(shell, `echo "$TERM $(stty size)"`)
			await("xterm-256color 17 91")
			check(conn.Write(ctx, websocket.MessageText, []byte(`{"columns":50,"rows":10}`)))
			fmt.Fprintln(shell, `until [ "$(stty size)" = "10 50" ]; do sleep 0.05; done; echo resized $((6*7))`)
			await("resized 42")
			fmt.Fprintln(shell, "exit")
			_, err = io.Copy(io.Discard, shell)
			check(err)
		})
	}
}
