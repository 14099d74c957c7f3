package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/guest"
	"github.com/sag/sag/sandbox/internal/rules"
)

// A service is always on the workspace's own network, even if the workspace is on the host's: there
// a database with a trivial password would be open to the host's neighbours. Relays in the
// workspace's container lead to it from 127.0.0.1. A project can make a service run its code, so
// the service joins the network of an idle container whose firewall holds before it starts.

const (
	labelService = "sag.service" // its name
	labelRecipe  = "sag.recipe"  // a digest of its description
)

func (w *workspace) serviceContainer(name string) string { return w.id + "." + name }
func (w *workspace) networkHolder(service string) string { return w.id + "-network." + service }

// StartService keeps the container, and so the data, of a service whose description has not changed.
func (w *workspace) StartService(ctx context.Context, service ledger.Service) error {
	w.Changing.Lock()
	defer w.Changing.Unlock()
	if err := w.startService(ctx, service); err != nil {
		return fmt.Errorf("starting the service %q: %w", service.Name, err)
	}
	return nil
}

func (w *workspace) startService(ctx context.Context, service ledger.Service) error {
	if w.loopbackOnly() {
		return errors.New("the workspace was made without services")
	}
	volumes, recipe, err := guest.ReadService(service)
	if err != nil {
		return err
	}
	name := w.serviceContainer(service.Name)
	old, err := w.api.ContainerInspect(ctx, name)
	if err != nil && !errdefs.IsNotFound(err) {
		return err
	}
	same := err == nil && old.Config.Labels[labelRecipe] == recipe && old.HostConfig.NetworkMode.IsContainer()
	image, err := w.pull(ctx, service.Image)
	if err != nil {
		return cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", sandbox.ErrNoImage, err))
	}
	if service.Port == 0 && image.Config != nil { // the lowest that the image declares
		for exposed := range image.Config.ExposedPorts {
			if port, err := strconv.Atoi(strings.TrimSuffix(exposed, "/tcp")); err == nil {
				service.Port = min(port, cmp.Or(service.Port, port))
			}
		}
	}
	if err := w.Project.Relay(ctx, service, ""); err != nil {
		return err
	}
	ports, err := w.Project.LocalPorts(ctx, service, w.info.HostNetwork, func(port int) (bool, error) {
		claims, err := w.api.ContainerList(ctx, container.ListOptions{Filters: filters.NewArgs(filters.Arg("label", w.portLabel(port)))})
		return slices.ContainsFunc(claims, func(c container.Summary) bool {
			return c.Labels[labelOwner] != w.id || c.Labels[labelService] != service.Name
		}), err
	})
	if err != nil {
		return err
	}
	address, err := w.startServiceNetwork(ctx, service.Name)
	if err != nil {
		return err
	}
	if !same {
		if err := w.createService(ctx, service, recipe, volumes, ports); err != nil {
			return err
		}
	}
	if err := w.api.ContainerStart(ctx, name, container.StartOptions{}); err != nil {
		return err
	}
	started, err := w.api.ContainerInspect(ctx, name)
	if err != nil {
		return err
	}
	if !started.State.Running {
		var tail rules.Tail
		_ = w.ServiceLog(ctx, service.Name, &tail)
		return fmt.Errorf("it ended at once with status %d: %s", started.State.ExitCode, &tail)
	}
	return w.Project.Relay(ctx, service, address, ports...)
}

// startServiceNetwork starts the container that holds a service's address, and returns that.
func (w *workspace) startServiceNetwork(ctx context.Context, service string) (string, error) {
	name := w.networkHolder(service)
	config, host, err := w.template(ctx, guest.Bash(guest.Idle))
	if err = errors.Join(err, w.ownNetwork(ctx)); err != nil {
		return "", err
	}
	host.NetworkMode = container.NetworkMode(w.id)
	links := &network.NetworkingConfig{EndpointsConfig: map[string]*network.EndpointSettings{w.id: {Aliases: []string{service}}}}
	if _, err = w.api.ContainerInspect(ctx, name); errdefs.IsNotFound(err) {
		_, err = w.api.ContainerCreate(ctx, config, host, links, nil, name)
	}
	if err == nil {
		err = w.api.ContainerStart(ctx, name, container.StartOptions{})
	}
	if err == nil && !w.info.HostNetwork {
		err = w.startFirewall(ctx, name)
	}
	if err != nil {
		return "", err
	}
	holder, err := w.api.ContainerInspect(ctx, name)
	if err != nil {
		return "", err
	}
	if link := holder.NetworkSettings.Networks[w.id]; link != nil && link.IPAddress != "" {
		return link.IPAddress, nil
	}
	return "", errors.New("the engine gave it no address")
}

// createService makes the service's container, in place of any earlier one.
func (w *workspace) createService(ctx context.Context, service ledger.Service, recipe string, volumes []guest.Volume, ports []int) error {
	name := w.serviceContainer(service.Name)
	host, err := w.confinement(ctx)
	if err = errors.Join(err, w.removeContainer(ctx, name)); err != nil {
		return err
	}
	host.NetworkMode, host.LogConfig.Type = container.NetworkMode("container:"+w.networkHolder(service.Name)), "json-file"
	for _, v := range volumes {
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeVolume, Source: w.id + "." + v.Name, Target: v.Path, ReadOnly: v.ReadOnly,
			VolumeOptions: &mount.VolumeOptions{Labels: map[string]string{labelOwner: w.id}},
		})
	}
	config := &container.Config{Image: service.Image, Cmd: service.Command, Labels: map[string]string{labelOwner: w.id, labelService: service.Name, labelRecipe: recipe}}
	for _, port := range ports {
		config.Labels[w.portLabel(port)] = "claimed"
	}
	for _, key := range slices.Sorted(maps.Keys(service.Env)) {
		config.Env = append(config.Env, key+"="+service.Env[key])
	}
	_, err = w.api.ContainerCreate(ctx, config, host, nil, nil, name)
	return err
}

// portLabel marks the service that has a port of this workspace's localhost, even before it listens.
func (w *workspace) portLabel(port int) string {
	if w.info.HostNetwork {
		return fmt.Sprintf("sag.port.host.%d", port)
	}
	return fmt.Sprintf("sag.port.%s.%d", w.id, port)
}

func (w *workspace) StopService(ctx context.Context, name string) error {
	w.Changing.Lock()
	defer w.Changing.Unlock()
	return w.withService(name, func(id string) error {
		if err := w.api.ContainerStop(ctx, id, container.StopOptions{}); err != nil {
			return err
		}
		w.stopFirewall(w.networkHolder(name))
		if err := w.api.ContainerStop(ctx, w.networkHolder(name), container.StopOptions{}); err != nil && !errdefs.IsNotFound(err) {
			return err
		}
		return w.Project.Relay(ctx, ledger.Service{Name: name}, "")
	})
}

func (w *workspace) Services(ctx context.Context) (map[string]bool, error) {
	found, err := w.api.ContainerList(ctx, container.ListOptions{All: true, Filters: labelled(labelOwner, w.id)})
	services := map[string]bool{}
	for _, c := range found {
		if name := c.Labels[labelService]; name != "" {
			services[name] = c.State == container.StateRunning
		}
	}
	return services, err
}

func (w *workspace) ServiceLog(ctx context.Context, name string, log io.Writer) error {
	return w.withService(name, func(id string) error {
		stream, err := w.api.ContainerLogs(ctx, id, container.LogsOptions{ShowStdout: true, ShowStderr: true})
		if err != nil {
			return err
		}
		defer stream.Close()
		_, err = stdcopy.StdCopy(log, log, stream)
		return err
	})
}

func (w *workspace) withService(name string, use func(container string) error) error {
	if err := rules.Name("service", name); err != nil {
		return err
	}
	err := use(w.serviceContainer(name))
	if errdefs.IsNotFound(err) {
		return fmt.Errorf("the workspace %s has no service %q", w.info.Name, name)
	}
	return err
}
