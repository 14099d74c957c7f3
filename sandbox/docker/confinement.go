package docker

import (
	"context"
	"slices"
	"strings"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/system"

	"github.com/sag/sag/sandbox/internal/rules"
)

// confinement returns the limits that all of the workspace's containers have.
func (w *workspace) confinement(ctx context.Context) (*container.HostConfig, error) {
	host := &container.HostConfig{CapDrop: []string{"NET_RAW"}, ShmSize: 1 << 30}
	host.PidsLimit, host.Memory, host.MemorySwap = new(int64(rules.MaxProcesses)), w.info.Memory, w.info.Memory
	engine, err := w.describeEngine(ctx)
	if err != nil {
		return host, err
	}
	// AppArmor lets Docker's snap start no container with this option. Each command sets it for itself too.
	if !isSnap(engine) {
		host.SecurityOpt = []string{"no-new-privileges"}
	}
	// An engine refuses a limit that it cannot set, or that is above what it has. Podman looks for
	// the quota in version 1 of control groups alone, and so denies having the one of version 2.
	if w.info.CPUs > 0 && (engine.CPUCfsQuota || w.isPodman(ctx)) {
		host.NanoCPUs = int64(min(w.info.CPUs, float64(engine.NCPU)) * 1e9)
	}
	return host, nil
}

func (d *Driver) describeEngine(ctx context.Context) (*system.Info, error) {
	if d.engine.Load() == nil {
		engine, err := d.api.Info(ctx)
		if err != nil {
			return nil, err
		}
		d.engine.Store(&engine)
	}
	return d.engine.Load(), nil
}

func isSnap(engine *system.Info) bool { return strings.HasPrefix(engine.DockerRootDir, "/var/snap/") }

func (d *Driver) isPodman(ctx context.Context) bool {
	version, _ := d.api.ServerVersion(ctx) // If the engine has gone, the next request says so.
	return slices.ContainsFunc(version.Components, func(c types.ComponentVersion) bool { return c.Name == "Podman Engine" })
}
