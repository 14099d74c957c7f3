package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/bubblewrap"
	"github.com/sag/sag/sandbox/docker"
	"github.com/sag/sag/sandbox/kubernetes"
	"github.com/sag/sag/sandbox/network"
)

// Sandboxes lists the values of Config.Sandbox.
func Sandboxes() []string { return []string{"auto", "docker", "bubblewrap", "kubernetes"} }

// NewDriver returns the driver that the Config names. For "auto" that is Docker if an engine
// answers, and else bubblewrap. A run goes on to the next if that one cannot make a workspace.
func (c Config) NewDriver(ctx context.Context) (sandbox.Driver, error) {
	drivers, err := c.drivers(ctx, false)
	if err != nil {
		return nil, err
	}
	return drivers[0], nil
}

// driverNames lists the drivers that the Config allows, the preferred one first.
func (c Config) driverNames() []string {
	switch {
	case c.Driver != nil:
		return []string{c.Driver.Name()}
	case cmp.Or(c.Sandbox, "auto") == "auto":
		return []string{"docker", "bubblewrap"}
	}
	return []string{c.Sandbox}
}

// eachDriver yields the drivers that the Config allows, the preferred one first, or why one does not answer.
func (c Config) eachDriver(ctx context.Context) iter.Seq2[sandbox.Driver, error] {
	return func(yield func(sandbox.Driver, error) bool) {
		if c.Driver != nil {
			yield(c.Driver, nil)
			return
		}
		settings, err := c.driverSettings()
		if err != nil {
			yield(nil, err)
			return
		}
		for _, name := range c.driverNames() {
			if !yield(c.connect(ctx, name, settings)) {
				return
			}
		}
	}
}

// drivers returns the first driver that answers of those that the Config allows, or with all set each of them.
func (c Config) drivers(ctx context.Context, all bool) ([]sandbox.Driver, error) {
	var drivers []sandbox.Driver
	var failures []error
	for driver, err := range c.eachDriver(ctx) {
		if err != nil {
			failures = append(failures, err)
		} else if drivers = append(drivers, driver); !all {
			break
		}
	}
	if len(drivers) == 0 {
		return nil, errors.Join(failures...)
	}
	return drivers, nil
}

func (c Config) driverSettings() (sandbox.Settings, error) {
	settings, err := network.FromHost(c.network())
	attach := settings.Attach
	settings.Attach = func(ctx context.Context, ws sandbox.Workspace) error {
		if c.noteUse(ws.Info()); attach == nil {
			return nil
		}
		return attach(ctx, ws)
	}
	return settings, err
}

func (c Config) connect(ctx context.Context, name string, settings sandbox.Settings) (driver sandbox.Driver, err error) {
	connected := cmp.Or(c.connected, &sync.Map{})
	if known, ok := connected.Load(name); ok {
		return known.(sandbox.Driver), nil
	}
	switch name {
	case "docker":
		driver, err = docker.New(ctx, docker.Config{CacheDir: c.CacheFolder(), Settings: settings, Log: c.console(), BaseImage: c.BaseImage})
	case "bubblewrap":
		driver, err = bubblewrap.New(ctx, bubblewrap.Config{CacheDir: c.CacheFolder(), Settings: settings, Log: c.console()})
	case "kubernetes":
		driver, err = kubernetes.New(ctx, kubernetes.Config{Image: c.KubernetesImage, Disk: c.KubernetesDisk, Settings: settings, Log: c.console()})
	default:
		err = fmt.Errorf("there is no sandbox %q: use one of %s", name, strings.Join(Sandboxes(), ", "))
	}
	if err == nil {
		connected.Store(name, driver)
	}
	return driver, err
}
