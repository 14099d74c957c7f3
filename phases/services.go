package phases

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/supervise"
)

// AllowedImage returns an error unless an image, at any tag, is on the list. Nil means postgres and redis.
func AllowedImage(image string, allowed []string) error {
	if allowed == nil {
		allowed = []string{"postgres", "redis"}
	}
	if slices.ContainsFunc(allowed, func(entry string) bool {
		return entry == image || imageName(entry) == entry && entry == imageName(image)
	}) {
		return nil
	}
	return fmt.Errorf("the image %s is not allowed for services: the list is %s, and HANGAR_ENV_SERVICE_IMAGES adds to it", image, strings.Join(allowed, ", "))
}

// imageName returns an image's repository, without tag, digest or the default registry.
func imageName(image string) string {
	image, _, _ = strings.Cut(image, "@")
	if i := strings.LastIndex(image, ":"); i > strings.LastIndex(image, "/") {
		image = image[:i]
	}
	return strings.TrimPrefix(strings.TrimPrefix(image, "docker.io/"), "library/")
}

// patience is how long a service or terminal may take to become ready.
const patience = 2 * time.Minute

// ServiceHost returns a workspace as the host of services, or an error that says why it is none.
func ServiceHost(ws sandbox.Workspace) (sandbox.ServiceHost, error) {
	host, ok := ws.(sandbox.ServiceHost)
	if !ok {
		return nil, fmt.Errorf("services need a container driver, and %s is none: use --sandbox docker", ws.Info().Driver)
	}
	return host, nil
}

// StartService starts a service beside a workspace, if its image is allowed, and waits until its port answers.
func StartService(ctx context.Context, ws sandbox.Workspace, service ledger.Service, allowed []string) error {
	host, err := ServiceHost(ws)
	if err := cmp.Or(AllowedImage(service.Image, allowed), err); err != nil {
		return err
	}
	service.Port = cmp.Or(service.Port, usualPorts[imageName(service.Image)])
	if err := host.StartService(ctx, service); err != nil || service.Port == 0 {
		return err
	}
	const wait = `for _ in {1..20}; do (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null && exit; sleep 0.1; done; exit 1`
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		status, err := ws.Exec(ctx, sandbox.Command{Argv: []string{"bash", "-c", wait, "bash", strconv.Itoa(cmp.Or(service.LocalPort, service.Port))}})
		if err != nil || status == 0 {
			return err
		}
		if running, err := host.Services(ctx); err != nil || !running[service.Name] {
			var log strings.Builder
			_ = host.ServiceLog(ctx, service.Name, &log)
			return cmp.Or(err, fmt.Errorf("it ended before it listened: %s", text.Clip(text.Line(log.String()), 400)))
		}
	}
	return fmt.Errorf("it did not listen on port %d within %s; `sag env svc logs` shows its output", service.Port, text.Duration(patience))
}

var usualPorts = map[string]int{"postgres": 5432, "redis": 6379, "mysql": 3306, "mariadb": 3306, "mongo": 27017}

// StartTerminal starts a terminal in a run's workspace, with the steps' environment, and waits until it is ready.
func StartTerminal(ctx context.Context, ws sandbox.Workspace, e *ci.Evidence, terminal ledger.Terminal) error {
	env, err := Environment(ctx, ws, e)
	if err != nil {
		return err
	}
	return supervise.Start(ctx, ws, terminal, CheckoutPath(e.Start.Repository), env, patience)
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
