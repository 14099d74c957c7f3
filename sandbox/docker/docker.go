// Package docker is a sandbox driver for Docker and Podman engines, local or remote. No path of the
// host is mounted: caches are volumes, and files travel through the engine's API.
//
// A workspace is a container that idles until it is removed. Project commands run in it as an
// unprivileged user. Commands that write toolchains run in a second, short-lived container that
// shares only its network. Snapshots and forks are overlays, which the engine mounts as volumes.
package docker

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/client"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/guest"
	"github.com/sag/sag/sandbox/internal/rules"
)

// Labels of what the driver makes.
const (
	labelInfo  = "sag.workspace" // on a workspace's container: its sandbox.Info
	labelOwner = "sag.owner"     // on all that goes with a workspace: its id
)

// Config configures a Driver.
type Config struct {
	// CacheDir keeps micromamba for the image's build. The default is "sag" in the user's cache folder.
	CacheDir string
	Settings sandbox.Settings
	// Log is told of slow one-time set-up. It may be nil.
	Log io.Writer
	// BaseImage is a Debian or Ubuntu image, to which the first Create adds compilers, git and micromamba.
	// The default is ubuntu:24.04.
	BaseImage string
	// Offline makes each workspace's own network an internal one, which leads nowhere.
	Offline bool
}

// A Driver keeps workspaces in one engine.
type Driver struct {
	api    *client.Client
	config Config
	// engine is what the engine said of itself when it was first asked.
	engine atomic.Pointer[system.Info]
}

// New connects to the engine that Docker's own client would use, else to a rootless or Podman one.
func New(ctx context.Context, config Config) (*Driver, error) {
	err := rules.Settings(config.Settings)
	if err != nil {
		return nil, err
	}
	config.Log, config.BaseImage = rules.OrDiscard(config.Log), cmp.Or(config.BaseImage, "ubuntu:24.04")
	if config.CacheDir, err = rules.CacheDir(config.CacheDir); err != nil {
		return nil, err
	}
	home, _ := os.UserHomeDir()
	candidates, err := endpoints(os.Getenv, home, runtime.GOOS)
	if err != nil {
		return nil, err
	}
	api, err := connect(ctx, candidates)
	if err != nil {
		return nil, err
	}
	return &Driver{api: api, config: config}, nil
}

// Name returns "docker".
func (*Driver) Name() string { return "docker" }

// Close drops the idle connections to the engine.
func (d *Driver) Close() error { return d.api.Close() }

func containerName(workspace string) string     { return workspace + ".sag" }
func nextContainerName(workspace string) string { return workspace + ".sag-next" }
func newID() string                             { return "sag-" + strings.ToLower(rand.Text()[:12]) }

func labelled(label, value string) filters.Args {
	return filters.NewArgs(filters.Arg("label", label+"="+value))
}

// Create implements sandbox.Driver.
func (d *Driver) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Workspace, error) {
	if err := rules.Spec(spec); err != nil {
		return nil, err
	}
	image, err := d.Image(ctx, spec.HostNetwork)
	if err != nil {
		return nil, err
	}
	return d.create(ctx, spec, image, func(ctx context.Context, w *workspace) error {
		if dir, err := d.volumesDir(ctx); err != nil {
			return err
		} else if dir == "" {
			return w.create(ctx, containerName(spec.Name), nil, note{})
		}
		all, err := d.notes(ctx)
		if err != nil {
			return err
		}
		layers, top := w.withCache(all)
		return w.create(ctx, containerName(spec.Name), layers, top)
	})
}

// create makes a workspace, whose container createContainer makes.
func (d *Driver) create(ctx context.Context, spec sandbox.Spec, image string, createContainer func(context.Context, *workspace) error) (sandbox.Workspace, error) {
	w := d.workspace(sandbox.Info{Spec: spec, Driver: d.Name(), Created: time.Now().UTC()}, newID(), image)
	// A request that is cut off may still take effect, after the clean-up has looked.
	steady := context.WithoutCancel(ctx)
	err := createContainer(steady, w)
	if err == nil {
		err = w.open(ctx, false)
	}
	if err != nil {
		return nil, errors.Join(err, d.removeOwned(steady, w.id), d.removeUnused(steady, ""))
	}
	return w, nil
}

// create makes the workspace's container on a stack, or without one on plain volumes.
func (w *workspace) create(ctx context.Context, name string, layers stack, top note) error {
	info, err := json.Marshal(w.info)
	if err != nil {
		return err
	}
	config, host, err := w.template(ctx, guest.Bash(guest.Idle))
	if err == nil {
		host.NetworkMode, err = w.network(ctx)
	}
	if err != nil {
		return err
	}
	config.Labels[labelInfo] = string(info)
	if !w.info.HostNetwork {
		config.Hostname = "sag"
	}
	if w.loopbackOnly() { // Java looks its own host name up, and the engine lists it only with an address.
		host.ExtraHosts = []string{config.Hostname + ":127.0.0.1"}
	}
	if layers == nil {
		host.Mounts = []mount.Mount{{Type: mount.TypeVolume, Target: sandbox.Root}, {Type: mount.TypeVolume, Target: sandbox.Home}, plainCache(w.info.Cache)}
	} else {
		dir, err := w.volumesDir(ctx)
		if err != nil {
			return err
		}
		text, _ := json.Marshal(layers) // plain data
		config.Labels[labelLayers], host.Mounts = string(text), layers.mounts(dir, top)
	}
	host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeVolume, Source: toolchainVolume, Target: sandbox.Toolchains, ReadOnly: true})
	created, err := w.api.ContainerCreate(ctx, config, host, nil, nil, name)
	if err != nil && strings.Contains(err.Error(), "is already in use") { // Docker's words and Podman's; their statuses differ
		return fmt.Errorf("%w: %s", sandbox.ErrExists, w.info.Name)
	} else if err != nil {
		return fmt.Errorf("making the workspace %s: %w", w.info.Name, err)
	}
	w.container = created.ID
	return nil
}

// Open implements sandbox.Driver.
func (d *Driver) Open(ctx context.Context, name string) (sandbox.Workspace, error) {
	s, err := d.renew(ctx, name)
	if err == nil {
		err = s.open(ctx, s.found.State.Running)
	}
	if err != nil {
		return nil, err
	}
	return s.workspace, nil
}

func (d *Driver) find(ctx context.Context, name string) (found container.InspectResponse, info sandbox.Info, err error) {
	if rules.Name("workspace", name) != nil {
		return found, info, rules.NotFound(name)
	}
	if found, err = d.api.ContainerInspect(ctx, containerName(name)); errdefs.IsNotFound(err) {
		// It may be between two containers, and another process may be doing the same.
		_ = d.api.ContainerRename(ctx, nextContainerName(name), containerName(name))
		found, err = d.api.ContainerInspect(ctx, containerName(name))
	}
	if errdefs.IsNotFound(err) || err == nil && json.Unmarshal([]byte(found.Config.Labels[labelInfo]), &info) != nil {
		err = rules.NotFound(name)
	}
	return found, info, err
}

// List implements sandbox.Driver.
func (d *Driver) List(ctx context.Context) ([]sandbox.Info, error) {
	found, err := d.api.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", labelInfo))})
	var infos []sandbox.Info
	for _, c := range found {
		var info sandbox.Info
		if json.Unmarshal([]byte(c.Labels[labelInfo]), &info) == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b sandbox.Info) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(infos, func(a, b sandbox.Info) bool { return a.Name == b.Name }), err
}

// Remove implements sandbox.Driver.
func (d *Driver) Remove(ctx context.Context, name string) error {
	found, _, err := d.find(ctx, name)
	if err != nil {
		return err
	}
	ctx = context.WithoutCancel(ctx)
	return errors.Join(d.removeOwned(ctx, found.Config.Labels[labelOwner]), d.removeUnused(ctx, ""))
}

// removeOwned removes all that goes with a workspace.
func (d *Driver) removeOwned(ctx context.Context, id string) error {
	containers, err := d.api.ContainerList(ctx, container.ListOptions{All: true, Filters: labelled(labelOwner, id)})
	// Podman keeps a container while another shares its network, so those that stay get another turn.
	for before := 0; len(containers) > 0 && len(containers) != before; {
		before, err = len(containers), nil
		containers = slices.DeleteFunc(containers, func(c container.Summary) bool {
			failure := d.removeContainer(ctx, c.ID)
			err = errors.Join(err, failure)
			return failure == nil
		})
	}
	volumes, listErr := d.api.VolumeList(ctx, volume.ListOptions{Filters: labelled(labelOwner, id)})
	for _, v := range volumes.Volumes {
		err = errors.Join(err, d.api.VolumeRemove(ctx, v.Name, true))
	}
	if netErr := d.api.NetworkRemove(ctx, id); !errdefs.IsNotFound(netErr) {
		err = errors.Join(err, netErr)
	}
	return errors.Join(err, listErr)
}

// removeContainer also waits for a removal that the engine has begun by itself.
func (d *Driver) removeContainer(ctx context.Context, id string) error {
	for tries := 200; ; tries-- {
		err := d.api.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
		if err == nil || errdefs.IsNotFound(err) {
			return nil
		}
		if tries == 0 || !strings.Contains(err.Error(), "already in progress") {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
}
