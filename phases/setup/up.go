package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/apps"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/recipe"
)

// An UpRequest says which application to start. Only Target is required.
type UpRequest struct {
	// Target is a URL, a folder or a workspace's name.
	Target string
	// Ref, Name and Remove are those of a Request. Remove never deletes a workspace that was there before.
	Ref, Name string
	Remove    bool
	// Command, if set, starts the application, in place of those that the repository shows.
	Command string
	// Port is the host's port for the first address. The default is the application's own, or else any.
	Port int
	// Timeout is that of apps.Config.
	Timeout time.Duration
	// Output gets the application's log and its addresses, a line at a time. The set-up's turns go to Config.Console.
	Output io.Writer
}

// ErrNotUp is wrapped when the repository is why its application does not run.
var ErrNotUp = errors.New("the app is not running")

// An Address is where the host reaches one of an application's ports.
type Address struct {
	// Name is that of its terminal.
	Name string `json:"name"`
	URL  string `json:"url"`
	// Port is its port in the workspace. Status is that of its first answer to GET /, or 0 if it does not speak HTTP.
	Port   int `json:"port"`
	Status int `json:"status,omitempty"`
}

// An App is a repository's application that is running. If the calling process dies, it ends.
type App struct {
	// Workspace names where it runs.
	Workspace string

	config  Config
	request UpRequest
	created bool
	place   *Place
	note    lock
	runner  *apps.Runner
	// servers are the processes that it cannot do without, and workers the others.
	servers, workers []*apps.Process
	// services has those that it started, and troubles why others did not start.
	services []string
	troubles []error

	mu        sync.Mutex
	addresses []Address
}

// Up sets a repository up, unless a workspace has that commit already, and runs no tests. It starts
// the services and the application, and returns when the host can reach that. The caller closes the App.
func Up(ctx context.Context, config Config, request UpRequest) (*App, error) {
	a := &App{config: config, request: request}
	if request.Port < 0 || request.Port > 65535 {
		return nil, fmt.Errorf("%d is not a port", request.Port)
	}
	source, err := a.findPlace(ctx)
	if source != nil {
		defer source.Close()
	}
	if err == nil {
		err = a.start(ctx, source)
	}
	if err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), a.Close())
	}
	return a, nil
}

func (a *App) print(name, line string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.request.Output == nil:
	case name == "":
		fmt.Fprintln(a.request.Output, "▸", line)
	default:
		fmt.Fprintln(a.request.Output, name, "|", line)
	}
}

func (a *App) start(ctx context.Context, source Source) error {
	e, info := a.place.Evidence, a.place.Info()
	if ok, err := a.note.take(a.config.appNote(info)); !ok {
		return cmp.Or(err, fmt.Errorf("the app of %s is running already%s; stop that `sag up` first", info.Name, at(a.config.Addresses(info))))
	}
	if err := a.publish(); err != nil {
		return err
	}
	plan := e.Needs()
	found, terminals, err := a.find(source, plan)
	if err != nil {
		return err
	}
	set := ecosystem.NewSet(a.config.Ecosystems)
	env, err := phases.Environment(ctx, a.place.Workspace, e, set)
	if err != nil {
		return err
	}
	maps.Copy(env, planner.AppVariables(plan))
	a.runner, err = apps.Open(ctx, apps.Config{
		Workspace: a.place.Workspace, Root: e.Pass.Checkout.Path, Env: env, Ecosystems: set, Timeout: a.request.Timeout, Output: a.print,
	})
	if err != nil {
		return err
	}
	if err := a.startServices(ctx); err != nil {
		return err
	}
	if terminals != nil {
		err = a.startTerminals(ctx, terminals)
	} else {
		err = a.startApps(ctx, found)
	}
	if _, failed := errors.AsType[*apps.Failure](err); failed {
		return fmt.Errorf("%w:\n%w\nTry it in `sag shell %s`, or say how it starts with --command or a terminal in %s",
			ErrNotUp, errors.Join(append(a.troubles, err)...), a.Workspace, recipe.EnvironmentFile)
	}
	return err
}

func at(addresses []Address) string {
	if len(addresses) == 0 {
		return ""
	}
	return " at " + addresses[0].URL
}

func (a *App) startServices(ctx context.Context) error {
	all, err := a.place.Processes(ctx)
	for _, process := range all {
		if process.Kind != "service" || process.Running {
			continue
		}
		a.print("", text.Line(fmt.Sprintf("starting the service %s (%s)", process.Name, process.What)))
		a.services = append(a.services, process.Name)
		// Tests may need a service that the application does without.
		if err := a.place.Start(ctx, process.Name); err != nil && ctx.Err() == nil {
			a.troubles = append(a.troubles, fmt.Errorf("the service %w", err))
			a.print("", text.Line("it did not start: "+err.Error()))
		}
	}
	return cmp.Or(ctx.Err(), err)
}

// startTerminals starts those of an environment file in order, each when the one before is ready.
func (a *App) startTerminals(ctx context.Context, terminals []ledger.Terminal) error {
	for _, terminal := range terminals {
		a.print("", text.Line(fmt.Sprintf("starting `%s` (%s)", terminal.Command, recipe.EnvironmentFile)))
		p, err := a.runner.Start(ctx, terminal)
		if err != nil {
			return err
		}
		if a.workers = append(a.workers, p); terminal.Port != 0 {
			_, err = apps.Await(ctx, p)
		}
		if err == nil {
			err = p.AwaitReady(ctx)
		}
		if err != nil {
			return err
		}
	}
	if _, err := apps.Await(ctx, a.workers...); err != nil {
		return err
	}
	// A mock tends to be listed before the application that needs it.
	for _, p := range slices.Backward(a.workers) {
		if len(p.Ports) > 0 {
			a.servers = append(a.servers, p)
		}
	}
	a.workers = slices.DeleteFunc(a.workers, func(p *apps.Process) bool { return len(p.Ports) > 0 })
	for _, p := range a.servers {
		if err := a.forward(p, p.Ports); err != nil {
			return err
		}
	}
	return nil
}

// startApps fails only if none comes up: of several folders, some may hold no server.
func (a *App) startApps(ctx context.Context, found []planner.App) error {
	var failures []error
	for _, app := range found {
		for _, step := range app.Lacks.Steps {
			script := recipe.Script(a.place.Evidence.Start.Repository, ledger.Plan{}, step)
			if err := a.runner.Prepare(ctx, ".", planner.AppCommand{Script: script, Source: step.Source}); err != nil {
				a.troubles = append(a.troubles, err)
			}
		}
		p, _, err := a.runner.StartApp(ctx, app)
		if _, failed := errors.AsType[*apps.Failure](err); failed {
			failures = append(failures, err)
			continue
		} else if err != nil {
			return err
		}
		a.servers = append(a.servers, p)
		for _, terminal := range app.Workers {
			a.print("", text.Line(fmt.Sprintf("starting `%s` beside it", terminal.Command)))
			worker, err := a.runner.Start(ctx, terminal)
			if err != nil {
				return err
			}
			a.workers = append(a.workers, worker)
		}
	}
	if len(a.servers) == 0 {
		return errors.Join(failures...)
	}
	for _, p := range a.servers {
		if err := a.forward(p, p.Ports); err != nil {
			return err
		}
	}
	return nil
}

func (a *App) forward(p *apps.Process, ports []apps.Port) error {
	for _, port := range ports {
		url, err := a.runner.Forward(port, a.request.Port)
		if err != nil {
			return fmt.Errorf("%w; choose another with --port", err)
		}
		a.mu.Lock()
		a.request.Port, a.addresses = 0, append(a.addresses, Address{Name: p.Terminal.Name, URL: url, Port: int(port.Port()), Status: port.Status})
		a.mu.Unlock()
		if err := a.publish(); err != nil {
			return err
		}
		var facts []string
		if !strings.HasSuffix(url, fmt.Sprint(":", port.Port())) {
			facts = append(facts, fmt.Sprintf("port %d in the workspace", port.Port()))
		}
		if port.Status >= 400 {
			facts = append(facts, fmt.Sprint("it answers / with ", port.Status))
		}
		a.print("", strings.TrimSuffix(fmt.Sprintf("%s is at %s (%s)", p.Terminal.Name, url, strings.Join(facts, "; ")), " ()"))
	}
	return nil
}

// Addresses returns where the application is, the likeliest to be wanted first. It may be called during Wait.
func (a *App) Addresses() []Address {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.addresses)
}

// Wait forwards the ports that the application opens later, until ctx ends or the application does. Only its failure is an error.
func (a *App) Wait(ctx context.Context) (err error) {
	for err == nil && len(a.servers) > 0 {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		for _, p := range slices.Concat(a.servers, a.workers) {
			err = errors.Join(err, a.tend(ctx, p))
		}
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // that is how an app is stopped
	}
	return err
}

func (a *App) tend(ctx context.Context, p *apps.Process) error {
	ended, err := p.Ended(ctx)
	if !ended {
		ports, _ := p.Look(ctx) // A worker need not listen, and a broken workspace ends the process.
		return a.forward(p, ports)
	}
	failure, failed := errors.AsType[*apps.Failure](err)
	switch {
	case failed && slices.Contains(a.servers, p):
		return fmt.Errorf("%w any more: %w", ErrNotUp, failure)
	case failed:
		a.print("", p.Terminal.Name+" "+failure.Why)
	case err != nil:
		return err
	default:
		a.print("", p.Terminal.Name+" has ended")
	}
	same := func(other *apps.Process) bool { return other == p }
	a.servers, a.workers = slices.DeleteFunc(a.servers, same), slices.DeleteFunc(a.workers, same)
	return nil
}

// Close stops the application and its services, and frees the host's ports. Wait must have returned.
func (a *App) Close() (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if a.runner != nil {
		err = a.runner.Close()
	}
	// Closing the workspace ends them in any case; this lets them write their data first.
	var stopping sync.WaitGroup
	for _, p := range slices.Concat(a.servers, a.workers) {
		stopping.Go(func() { _ = p.Stop(ctx) })
	}
	stopping.Wait()
	for _, name := range slices.Backward(a.services) {
		_ = a.place.Stop(ctx, name)
	}
	if a.place != nil {
		err = errors.Join(err, a.place.Close())
	}
	a.note.release()
	if a.created && a.request.Remove {
		err = errors.Join(err, a.config.RemoveWorkspace(ctx, a.Workspace))
	}
	a.runner, a.place, a.servers, a.workers, a.services, a.created = nil, nil, nil, nil, nil, false
	return err
}
