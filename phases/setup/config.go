// Package setup wires SAG's defaults: the driver, the tools, the planner, the model and the
// report. It is what the sag command uses, and the shortest way to embed SAG:
//
//	card, err := setup.Project(ctx, setup.Config{}, setup.Request{Location: "."})
//
// [Project] takes a run from start to end, and [Open] leaves the calls to you. [Resume], [Replay]
// and [FollowUp] carry on from an earlier run; [Observe] and [Record] record another agent's work.
// [FromEnv] reads a [Config] from SAG's settings, and its methods look after workspaces and records.
package setup

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/mod/sumdb/note"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/recipe"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/network"
)

// Config is what stays the same from run to run. The zero value works: the planner alone, on
// whichever driver the machine has, with records in ./logs. FromEnv reads one from SAG's settings.
type Config struct {
	// LogDir holds the records ("logs"); CacheDir the toolchains and workspaces (the user's cache folder).
	LogDir, CacheDir string
	Sizes            Sizes

	// Sandbox is "auto", "docker", "bubblewrap" or "kubernetes". Driver, if set, is used instead.
	Sandbox string
	Driver  sandbox.Driver
	// BaseImage is what the Docker driver builds on.
	BaseImage string
	// KubernetesImage is the image of the Kubernetes driver's workspaces.
	KubernetesImage string
	// KubernetesDisk is their ephemeral storage, in bytes.
	KubernetesDisk int64
	// HostNetwork, NetworkMode, CPUs and Memory are those of sandbox.Spec.
	HostNetwork bool
	NetworkMode sandbox.NetworkMode
	CPUs        float64
	Memory      int64
	// Network describes the host's certificates, proxy and mirrors. If its Env is nil, they are this process's.
	Network network.Config
	// ServiceImages are allowed for services, besides the official ones that SAG knows.
	ServiceImages []string
	// Environments are what an environment file may extend, besides the built-in ones.
	Environments map[string]*recipe.Environment

	// Actor is "auto" (the planner, then a model if there is one), "planner" or "model". Actors,
	// if set, are used instead.
	Actor  string
	Actors []phases.Actor
	Models Models
	// Tools and Gates are added to the standard ones. Ecosystems, if set, replace the standard ones
	// in planning; the built-in toolchains, runners and guards stay.
	Tools      []phases.Tool
	Gates      []phases.Gate
	Ecosystems []ecosystem.Ecosystem
	// Readers, if set, replace the standard readers of CI systems, which are planner.Readers.
	Readers []pipeline.Reader
	// GitHub is the address from which other repositories' workflows and actions are fetched, or "none".
	// Empty is github.com for a repository whose origin is there, and otherwise none.
	GitHub  string
	Budgets phases.Budgets

	// Signer, if set, signs each record's seal.
	Signer note.Signer
	// Console, if set, shows the turn stream; with Verbose, also every event and all output.
	Console io.Writer
	Verbose bool

	values map[string]string
	// connected, if set, keeps each driver that has answered, by name.
	connected *sync.Map
}

func (c Config) logDir() string { return cmp.Or(c.LogDir, "logs") }

// CacheFolder returns CacheDir, or its default.
func (c Config) CacheFolder() string {
	if c.CacheDir != "" {
		return c.CacheDir
	}
	base, err := os.UserCacheDir()
	if err != nil {
		base = os.TempDir()
	}
	return filepath.Join(base, "sag")
}

func (c Config) network() network.Config {
	if c.Network.Env == nil {
		c.Network.Env = network.Environ(os.Environ())
		c.Network.Home, _ = os.UserHomeDir()
	}
	if c.Network.Refused == nil {
		c.Network.Refused = func(_ sandbox.Info, message string) { fmt.Fprintln(c.console(), message) }
	}
	c.Network.Ecosystems = ecosystem.NewSet(c.Ecosystems)
	return c.Network
}

func (c Config) console() io.Writer {
	if c.Console == nil {
		return io.Discard
	}
	return c.Console
}

// Rules returns what the Config allows of environments and services.
func (c Config) Rules() recipe.Rules {
	return recipe.Rules{Ecosystems: ecosystem.NewSet(c.Ecosystems), Named: c.Environments, ServiceImages: append(images.Default(), c.ServiceImages...)}
}
