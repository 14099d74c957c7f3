package setup

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/services"
	"github.com/sag/sag/sandbox/supervise"
)

// A Process is a service or a terminal of a workspace's recipe.
type Process struct {
	Name string `json:"name"`
	// Kind is "service" or "terminal"; What is its image or its command.
	Kind    string `json:"kind"`
	What    string `json:"what"`
	Port    int    `json:"port,omitempty"`
	Running bool   `json:"running"`
	// Starts and Exit are those of supervise.Status.
	Starts int  `json:"starts,omitempty"`
	Exit   *int `json:"exit,omitempty"`
}

func (p *Place) plan() ledger.Plan {
	if p.Evidence == nil {
		return ledger.Plan{}
	}
	return p.Evidence.Needs()
}

func (p *Place) services() services.Host {
	if p.Evidence == nil {
		return services.Host{Workspace: p.Workspace}
	}
	return phases.Services(p.Workspace, p.Evidence, p.config.Rules().ServiceImages)
}

// Processes lists the recipe's services, then its terminals.
func (p *Place) Processes(ctx context.Context) ([]Process, error) {
	plan, all := p.plan(), []Process{}
	running, err := p.services().List(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range plan.Services {
		all = append(all, Process{Name: s.Name, Kind: "service", What: s.Image, Port: s.Port, Running: running[s.Name]})
	}
	statuses, err := supervise.List(ctx, p.Workspace)
	for _, t := range plan.Terminals {
		status := statuses[t.Name]
		all = append(all, Process{
			Name: t.Name, Kind: "terminal", What: t.Command, Port: t.Port, Running: status.Running, Starts: status.Starts, Exit: status.Exit,
		})
	}
	return all, err
}

// act calls onService or onTerminal, whichever the name stands for.
func (p *Place) act(name string, onService func(ledger.Service) error, onTerminal func(ledger.Terminal) error) error {
	plan := p.plan()
	if i := slices.IndexFunc(plan.Terminals, func(t ledger.Terminal) bool { return t.Name == name }); i >= 0 {
		return onTerminal(plan.Terminals[i])
	}
	i := slices.IndexFunc(plan.Services, func(s ledger.Service) bool { return s.Name == name })
	if i < 0 {
		return fmt.Errorf("%s has no service or terminal %q; `sag env svc list %[1]s` shows those it has", p.Info().Name, name)
	}
	return onService(plan.Services[i])
}

// Start starts the named services and terminals, and waits until they are ready. Without names it
// starts every service, then each terminal that starts by itself. Terminals end when the Place is closed.
func (p *Place) Start(ctx context.Context, names ...string) error {
	if plan := p.plan(); len(names) == 0 {
		for _, service := range plan.Services {
			names = append(names, service.Name)
		}
		for _, terminal := range plan.Terminals {
			if !terminal.Manual {
				names = append(names, terminal.Name)
			}
		}
	}
	for _, name := range names {
		err := p.act(name,
			func(s ledger.Service) error { _, err := p.services().Start(ctx, s); return err },
			func(t ledger.Terminal) error { return phases.StartTerminal(ctx, p.Workspace, p.Evidence, t) })
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// Stop stops the named services and terminals, whoever started them; without names, all that run.
func (p *Place) Stop(ctx context.Context, names ...string) error {
	if len(names) == 0 {
		all, err := p.Processes(ctx)
		if err != nil {
			return err
		}
		for _, process := range slices.Backward(all) {
			if process.Running {
				names = append(names, process.Name)
			}
		}
	}
	for _, name := range names {
		err := p.act(name,
			func(ledger.Service) error { return p.services().Stop(ctx, name) },
			func(ledger.Terminal) error { return supervise.Stop(ctx, p.Workspace, name) })
		if err != nil {
			return err
		}
	}
	return nil
}

// Log yields each line that a service or terminal has printed, until yield returns false.
func (p *Place) Log(ctx context.Context, name string, yield func(line []byte) bool) error {
	in, out := io.Pipe()
	defer in.Close()
	go func() {
		out.CloseWithError(p.act(name,
			func(ledger.Service) error { return p.services().WriteLog(ctx, name, out) },
			func(ledger.Terminal) error { return supervise.Log(ctx, p.Workspace, name, out) }))
	}()
	return lines.Each(in, yield)
}

// stopServices stops the services of a workspace: containers would outlive its Close, and processes have no time to write their data.
func stopServices(ctx context.Context, ws sandbox.Workspace) error {
	return services.Host{Workspace: ws}.StopAll(context.WithoutCancel(ctx))
}

// Keep returns when no service or terminal runs any more, or the workspace is gone. If ctx ends first, it stops the services.
func (p *Place) Keep(ctx context.Context) error {
	for {
		all, err := p.Processes(ctx)
		if ctx.Err() != nil {
			return stopServices(ctx, p.Workspace)
		}
		if err != nil || !slices.ContainsFunc(all, func(process Process) bool { return process.Running }) {
			return err
		}
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}
