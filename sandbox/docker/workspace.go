package docker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/network"
	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/guest"
	"github.com/sag/sag/sandbox/internal/rules"
)

const toolchainVolume = "sag-toolchains"

type workspace struct {
	*Driver
	guest.Sessions
	info sandbox.Info
	// id labels all that goes with the workspace, and names its network.
	id, image, container string
	// firewalls holds the connection to each firewall's helper, by the container that it guards.
	firewalls sync.Map
}

func (d *Driver) workspace(info sandbox.Info, id, image string) *workspace {
	w := &workspace{Driver: d, info: info, id: id, image: image}
	w.StartToolchains = func(ctx context.Context) (*guest.Session, error) {
		mode := container.NetworkMode("container:" + w.container)
		s, _, err := w.temporary(ctx, mode, mount.Mount{Type: mount.TypeVolume, Source: toolchainVolume, Target: sandbox.Toolchains})
		return s, err
	}
	return w
}

func (w *workspace) Info() sandbox.Info { return w.info }

func (w *workspace) Close() error {
	for guarded := range w.firewalls.Range {
		w.stopFirewall(guarded)
	}
	return w.Sessions.Close()
}

// open starts the workspace's container unless it runs, then its firewall and a session in it.
func (w *workspace) open(ctx context.Context, running bool) error {
	if !running {
		if err := w.api.ContainerStart(ctx, w.container, container.StartOptions{}); err != nil {
			return fmt.Errorf("starting the workspace %s: %w", w.info.Name, err)
		}
	}
	var group errgroup.Group
	if !w.info.HostNetwork && !w.loopbackOnly() {
		group.Go(func() error { return w.startFirewall(ctx, w.container) })
	}
	group.Go(func() error {
		start := w.starter(w.container)
		shell, err := start(ctx, guest.Shell(""))
		if err != nil {
			return fmt.Errorf("starting a shell in the workspace %s: %w", w.info.Name, err)
		}
		w.Project, err = guest.NewSession(ctx, start, shell, w.config.Settings)
		return err
	})
	if err := group.Wait(); err != nil {
		return errors.Join(err, w.Close())
	}
	return rules.Attach(ctx, w.config.Settings, w)
}

// temporary starts a container whose first process is a session, so that it ends, and is removed,
// when the session is closed or the calling process dies.
func (w *workspace) temporary(ctx context.Context, mode container.NetworkMode, mounts ...mount.Mount) (s *guest.Session, id string, err error) {
	config, host, err := w.template(ctx, guest.Shell("").Argv)
	if err != nil {
		return nil, "", err
	}
	host.NetworkMode, host.Mounts = mode, mounts
	shell, id, err := w.startAttached(ctx, config, host)
	if err != nil {
		return nil, "", err
	}
	s, err = guest.NewSession(ctx, w.starter(id), shell, w.config.Settings)
	return s, id, err
}

// startAttached starts a container whose input ends with the stream, and that is removed when it exits.
func (w *workspace) startAttached(ctx context.Context, config *container.Config, host *container.HostConfig) (*stream, string, error) {
	config.OpenStdin, config.StdinOnce, config.AttachStdin, host.AutoRemove = true, true, true, true
	steady := context.WithoutCancel(ctx)
	created, err := w.api.ContainerCreate(steady, config, host, nil, nil, "")
	if err != nil {
		return nil, "", fmt.Errorf("making a container: %w", err)
	}
	attached, err := w.api.ContainerAttach(steady, created.ID, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err == nil {
		if err = w.api.ContainerStart(steady, created.ID, container.StartOptions{}); err == nil {
			return &stream{HijackedResponse: attached}, created.ID, nil
		}
		attached.Close()
	}
	_ = w.removeContainer(steady, created.ID)
	return nil, "", fmt.Errorf("starting a container from %s: %w", w.image, err)
}

// template describes a container of the workspace's image whose first process is argv.
func (w *workspace) template(ctx context.Context, argv []string) (*container.Config, *container.HostConfig, error) {
	host, err := w.confinement(ctx)
	host.CapDrop, host.CapAdd = []string{"ALL"}, guest.Capabilities()
	host.LogConfig.Type = "none"
	return &container.Config{
		Image: w.image, Entrypoint: argv, User: "0:0", WorkingDir: sandbox.Root,
		Labels:      map[string]string{labelOwner: w.id},
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
	}, host, err
}

// network returns the network for the workspace's container, and makes it if need be.
func (w *workspace) network(ctx context.Context) (container.NetworkMode, error) {
	if w.info.HostNetwork {
		return network.NetworkHost, nil
	} else if w.loopbackOnly() {
		return network.NetworkNone, nil
	}
	return container.NetworkMode(w.id), w.ownNetwork(ctx)
}

// loopbackOnly reports whether the workspace has nothing to reach, and so needs neither a network nor a firewall.
func (w *workspace) loopbackOnly() bool {
	return w.info.NoServices && w.info.Network == sandbox.NetworkNone && !w.info.HostNetwork
}

// ownNetwork makes the network named w.id unless it exists. It picks a small subnet itself:
// workspaces outlive their runs, and an engine's default pools hold only some thirty networks.
func (w *workspace) ownNetwork(ctx context.Context) error {
	_, err := w.api.NetworkInspect(ctx, w.id, network.InspectOptions{})
	if !errdefs.IsNotFound(err) {
		return err
	}
	for range 8 { // a subnet may be taken
		subnet := fmt.Sprintf("10.213.%d.%d/28", rand.IntN(256), rand.IntN(16)*16)
		_, err = w.api.NetworkCreate(ctx, w.id, network.CreateOptions{
			Driver: "bridge", Labels: map[string]string{labelOwner: w.id},
			Internal: w.config.Offline || w.info.HostNetwork || w.info.Network == sandbox.NetworkNone,
			IPAM:     &network.IPAM{Config: []network.IPAMConfig{{Subnet: subnet}}},
		})
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("making the workspace's network (SAG_NETWORK=host does without one): %w", err)
}
