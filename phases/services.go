package phases

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/services"
	"github.com/sag/sag/sandbox/supervise"
)

// AllowedImage returns an error unless an image, at any tag, is on the list. Nil means the official images that SAG knows.
func AllowedImage(image string, allowed []string) error { return services.Allowed(image, allowed) }

// Services returns the host of the services of a run's workspace.
func Services(ws sandbox.Workspace, e *ci.Evidence, allowed []string) services.Host {
	return services.Host{Workspace: ws, Checkout: CheckoutPath(e.Start.Repository), Allowed: allowed}
}

// StartTerminal starts a terminal in a run's workspace, with the steps' environment, and waits until it is ready.
func StartTerminal(ctx context.Context, ws sandbox.Workspace, e *ci.Evidence, terminal ledger.Terminal) error {
	env, err := Environment(ctx, ws, e)
	if err != nil {
		return err
	}
	return supervise.Start(ctx, ws, terminal, CheckoutPath(e.Start.Repository), env, services.Patience)
}

// startServices starts what a step needs around it, once for each time that the workspace is opened:
// again the services of a follow-up, and for a test step the plan's terminals.
func (r *Run) startServices(ctx context.Context, step ledger.Step) error {
	e := r.Evidence()
	for _, got := range e.Pass.Provisioned {
		if got.Service != nil && got.Problem == "" && !r.started["service "+got.Service.Name] {
			again, err := r.Provide(ctx, ci.Lack{Service: got.Service})
			if err != nil {
				return err
			}
			if again.Problem != "" {
				// Tests that skip without it would pass for a success.
				return fmt.Errorf("the service %s did not start again: %s", got.Service.Name, again.Problem)
			}
		}
	}
	for _, terminal := range e.Intended().Terminals {
		if terminal.Manual || step.Role != ledger.RoleTest || r.started["terminal "+terminal.Name] {
			continue
		}
		got := &ledger.Provisioned{Terminal: &terminal}
		if err := StartTerminal(ctx, r.Workspace(), e, terminal); err != nil {
			got.Problem = err.Error()
		}
		r.started["terminal "+terminal.Name] = got.Problem == ""
		if err := cmp.Or(context.Cause(ctx), r.Record(got)); err != nil {
			return err
		}
	}
	return nil
}
