package services

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// startContainer starts a container, and waits until its port answers. The official images open it once they are initialized.
func (h Host) startContainer(ctx context.Context, engine sandbox.ServiceHost, service ledger.Service) error {
	if err := engine.StartService(ctx, service); err != nil || service.Port == 0 {
		return err
	}
	const wait = `for _ in {1..20}; do (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && exit; sleep 0.1; done; exit 1`
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); {
		status, err := h.Workspace.Exec(ctx, sandbox.Command{Argv: []string{"bash", "-c", wait, "bash", strconv.Itoa(cmp.Or(service.LocalPort, service.Port))}})
		if err != nil || status == 0 {
			return err
		}
		if running, err := engine.Services(ctx); err != nil || !running[service.Name] {
			var log strings.Builder
			_ = engine.ServiceLog(ctx, service.Name, &log)
			return cmp.Or(err, fmt.Errorf("it ended before it listened: %s", text.Clip(text.Line(log.String()), 400)))
		}
	}
	return fmt.Errorf("it did not listen on port %d within %s; `sag env svc logs` shows its output", service.Port, text.Duration(Patience))
}
