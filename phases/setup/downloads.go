package setup

import (
	"context"
	"fmt"
	"io"
	"maps"
	"path"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/sandbox"
)

// finishDownloads runs each step again, without its tests, that red tests stopped before it had downloaded all
// that it needs. A fork in which they pass may have no network. It is no evidence, and may fail.
func (s *Session) finishDownloads(ctx context.Context, e *ci.Evidence) {
	if s.config.NetworkMode == sandbox.NetworkNone && !s.config.HostNetwork {
		return
	}
	withoutTests := ecosystem.NewSet(s.config.Ecosystems).Reuse.WithoutTests
	for _, step := range ci.Assess(e).Steps {
		if step.State != ci.StepFailed || !step.Settled() || step.Receipt.Origin != ledger.OriginStep {
			continue
		}
		r := step.Receipt
		env, known := maps.Clone(r.Env), len(r.Invocations) > 0
		for _, call := range r.Invocations {
			name, value, ok := strings.Cut(withoutTests[call.Runner], "=")
			if known = known && ok; ok {
				env[name] = r.Env[name] + " " + value
			}
		}
		if !known {
			continue
		}
		fmt.Fprintln(s.config.console(), "Downloading the rest of what the build needs, for `sag test`. --rm leaves this out.")
		limited, cancel := context.WithTimeout(ctx, 5*time.Minute+2*r.Ended.Sub(r.Started))
		_, _ = s.ws.Exec(limited, sandbox.Command{Argv: []string{"bash", "-c", r.Command}, Dir: path.Join(e.Pass.Checkout.Path, r.Cwd), Env: env, Stdout: io.Discard, Stderr: io.Discard})
		cancel()
	}
}
