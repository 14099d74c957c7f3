// Package services runs databases and their kin for a workspace, on every driver.
//
// A service is a container where the driver can run one, and has its image. Otherwise the servers of the common official
// images come from conda-forge, and run as unprivileged processes inside the workspace, with their
// images' variables, arguments and init scripts. Such a process ends when the Workspace value that
// started it is closed. Its data lies in [Folder], so a copy of the workspace has a copy of the data.
package services

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
	"github.com/sag/sag/sandbox/supervise"
)

// Patience is how long a service may take to become ready.
const Patience = 2 * time.Minute

// A Host runs the services of one workspace. Only Workspace is required.
type Host struct {
	Workspace sandbox.Workspace
	// Checkout is the folder in which a service's Mounts lie.
	Checkout string
	// Allowed lists the images that services may use. Nil means the official ones that SAG knows.
	Allowed []string
	// Log takes a line for each download.
	Log io.Writer
}

// Started describes a service that runs as a process. It is zero for a container.
type Started struct {
	// Server is its name and version. StandIn says how it differs from the image, if it does.
	Server, StandIn string
}

// Allowed returns an error unless an image, at any tag, is on the list. Nil is as for [Host].
func Allowed(image string, allowed []string) error {
	if allowed == nil {
		allowed = images.Default()
	}
	if images.Listed(image, allowed) {
		return nil
	}
	return fmt.Errorf("the image %s is not allowed for services: the list is %s, and HANGAR_ENV_SERVICE_IMAGES adds to it", image, strings.Join(allowed, ", "))
}

// Check says, without starting anything, whether a service would be a container, or why it cannot
// start. With engine set, the driver can run containers.
func Check(service ledger.Service, allowed []string, engine bool) (container bool, err error) {
	_, noProcess := asProcess(service, allowed)
	if engine && len(service.Mounts) == 0 && !service.Entered && Allowed(service.Image, allowed) == nil {
		return true, nil
	}
	return false, noProcess
}

func asProcess(service ledger.Service, allowed []string) (process, error) {
	image, known := images.Find(service.Image)
	// Nothing of a variant's own image runs, so it is allowed with the official one.
	if err := Allowed(service.Image, allowed); err != nil && (!known || Allowed(image.Server, allowed) != nil) {
		return process{}, err
	}
	switch {
	case !known && (len(service.Mounts) > 0 || service.Entered):
		return process{}, errors.New("it mounts files of the checkout or runs a step's commands, which only the servers that SAG knows can do")
	case !known:
		return process{}, fmt.Errorf("the image %s needs a container driver: use --sandbox docker", service.Image)
	case min(service.Port, service.LocalPort) < 0 || max(service.Port, service.LocalPort) > 65535:
		return process{}, fmt.Errorf("its ports, %d and %d, must be from 0 to 65535", service.Port, service.LocalPort)
	}
	p := process{service, image, servers[image.Server]}
	p.Env, p.Port = images.Official(service).Env, cmp.Or(service.Port, image.Port)
	// Only root could listen on a low port.
	if p.listens() < 1024 {
		return process{}, fmt.Errorf("its port, %d, is below 1024 and needs a container", p.listens())
	}
	_, err := p.server.arguments(service)
	return p, cmp.Or(rules.Name("service", service.Name), err)
}

// Start starts a service, unless it runs already, and waits until it is ready. One that has been a
// process in this workspace stays one, and finds its data again.
func (h Host) Start(ctx context.Context, service ledger.Service) (Started, error) {
	engine, hasEngine := h.Workspace.(sandbox.ServiceHost)
	container, err := Check(service, h.Allowed, hasEngine)
	if err != nil {
		return Started{}, err
	}
	if err := h.checkNames(ctx, append([]string{service.Name}, service.Aliases...)); err != nil {
		return Started{}, err
	}
	processes, err := h.processes(ctx)
	if err != nil {
		return Started{}, err
	}
	running, wasProcess := processes[service.Name]
	p, noProcess := asProcess(service, h.Allowed)
	if noProcess == nil && (!container || wasProcess) {
		return h.startProcess(ctx, p, running)
	}
	image, _ := images.Find(service.Image)
	service.Port = cmp.Or(service.Port, image.Port)
	if err = h.startContainer(ctx, engine, service); errors.Is(err, sandbox.ErrNoImage) && noProcess == nil {
		started, unstarted := h.startProcess(ctx, p, false)
		if unstarted != nil {
			return Started{}, fmt.Errorf("%w; without its image: %w", err, unstarted)
		}
		started.StandIn = strings.TrimSuffix(service.Image+" could not be pulled, so it ran as a process; "+started.StandIn, "; ")
		return started, nil
	}
	// A container's aliases lead to its port of localhost.
	return Started{}, errors.Join(err, h.addNames(ctx, localhost, service.Aliases))
}

// checkNames refuses the name of a host that the user's settings give the workspace. The commands that
// fill the shared cache resolve names as the project does, and must not be led to one of its processes.
func (h Host) checkNames(ctx context.Context, names []string) error {
	const find = `for name in "${@:2}"; do
		if grep -qisrIF -e{://,@}"$name"{:,/} <(env) "$1"; then echo "$name"; fi
	done`
	names = slices.DeleteFunc(names, func(name string) bool { return name == "localhost" })
	found, err := sandbox.Output(ctx, h.Workspace, sandbox.Command{
		Argv: append([]string{"bash", "-c", find, "bash", sandbox.Etc}, names...), Dir: "/", Access: sandbox.AccessToolchains,
	})
	if err == nil && len(found) > 0 {
		err = fmt.Errorf("its name, %s, is that of a package source or proxy in your settings", text.Line(string(found)))
	}
	return err
}

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

func (h Host) addNames(ctx context.Context, address netip.Addr, names []string) (err error) {
	if namer, ok := h.Workspace.(sandbox.HostNamer); ok {
		for _, name := range names {
			err = errors.Join(err, namer.AddHostName(ctx, name, address))
		}
	}
	return err
}

func (h Host) processes(ctx context.Context) (map[string]bool, error) {
	statuses, err := supervise.List(ctx, h.Workspace)
	running := map[string]bool{}
	for name, status := range statuses {
		if name, ok := strings.CutPrefix(name, supervised); ok {
			running[name] = status.Running
		}
	}
	return running, err
}

// List maps the name of each service that was ever started to whether it runs.
func (h Host) List(ctx context.Context) (map[string]bool, error) {
	running, err := h.processes(ctx)
	engine, ok := h.Workspace.(sandbox.ServiceHost)
	if err != nil || !ok {
		return running, err
	}
	containers, err := engine.Services(ctx)
	for name, runs := range containers {
		running[name] = running[name] || runs
	}
	return running, err
}

// engineOf returns the driver that has a service's container, or nil if the service is no container.
func (h Host) engineOf(ctx context.Context, name string) (sandbox.ServiceHost, error) {
	processes, err := h.processes(ctx)
	if _, isProcess := processes[name]; isProcess || err != nil {
		return nil, err
	}
	engine, _ := h.Workspace.(sandbox.ServiceHost)
	return engine, nil
}

// Stop stops a service, whoever started it.
func (h Host) Stop(ctx context.Context, name string) error {
	switch engine, err := h.engineOf(ctx, name); {
	case err != nil:
		return err
	case engine != nil:
		return engine.StopService(ctx, name)
	}
	return supervise.Stop(ctx, h.Workspace, supervised+name)
}

// StopAll stops every service that runs, which gives each the time to write its data.
func (h Host) StopAll(ctx context.Context) error {
	running, err := h.List(ctx)
	for name, runs := range running {
		if runs {
			err = errors.Join(err, h.Stop(ctx, name))
		}
	}
	return err
}

// WriteLog writes everything that a service has printed.
func (h Host) WriteLog(ctx context.Context, name string, w io.Writer) error {
	switch engine, err := h.engineOf(ctx, name); {
	case err != nil:
		return err
	case engine != nil:
		return engine.ServiceLog(ctx, name, w)
	}
	return supervise.Log(ctx, h.Workspace, supervised+name, w)
}
