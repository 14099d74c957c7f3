// Package sandbox says what SAG needs from a place that runs untrusted commands. It executes,
// and judges nothing.
//
// A driver implements Driver and Workspace, which is little more than Exec. Moving files in and
// out is derived from that. What only some drivers can do is a further small interface that a
// Workspace may also implement. Package sandboxtest checks a driver against these contracts.
//
// Every workspace is a Linux system with bash, GNU coreutils, findutils, grep, tar, flock,
// setsid, perl and git, and has the folders that the constants below name.
package sandbox

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"time"

	"github.com/sag/sag/ledger"
)

// Folders inside every workspace.
const (
	// Root holds the checkout. Root, Home and /tmp are writable, and belong to one workspace.
	Root = "/workspace"
	// State is where SAG puts files for commands and Actors to read.
	State = Root + "/.setup_agent"
	// Home is the home of the unprivileged user that commands run as.
	Home = "/home/sag"
	// Toolchains is the cache that all workspaces share. Only AccessToolchains can write it.
	Toolchains = "/opt/sag/toolchains"
	// Dependencies is writable, and shared by the workspaces that have the same Spec.Cache.
	Dependencies = "/opt/sag/dependencies"
	// Micromamba is the path of a micromamba program for the sandbox's platform.
	Micromamba = "/opt/sag/bin/micromamba"
)

// ErrNotFound is wrapped by errors about a workspace that does not exist.
var ErrNotFound = errors.New("no such workspace")

// ErrNoImage is wrapped by StartService when it has started nothing, because the service's image cannot be had.
var ErrNoImage = errors.New("its image is not available")

// ErrExists is wrapped by Create when the name is taken.
var ErrExists = errors.New("the workspace's name is taken")

// A Driver makes and finds workspaces.
type Driver interface {
	// Name returns "docker", "bubblewrap" or the like.
	Name() string
	// Create makes an empty workspace. If it fails, nothing is left behind.
	Create(ctx context.Context, spec Spec) (Workspace, error)
	// Open returns a workspace that Create made, in this process or another, with its files.
	// It may be open several times at once, and those share its network.
	Open(ctx context.Context, name string) (Workspace, error)
	List(ctx context.Context) ([]Info, error)
	// Remove ends a workspace's processes and services, and deletes its files.
	Remove(ctx context.Context, name string) error
	// DropCache deletes the dependency cache with the given Spec.Cache.
	DropCache(ctx context.Context, cache string) error
}

// Spec describes a workspace to make.
type Spec struct {
	// Name matches [a-zA-Z0-9][a-zA-Z0-9_.-]*.
	Name string `json:"name"`
	// Cache names the dependency cache, in the same alphabet. If empty, Dependencies starts
	// empty and belongs to this workspace alone.
	Cache string `json:"cache,omitempty"`
	// CPUs and Memory, in bytes, limit commands where the driver can. Zero is the driver's default.
	CPUs   float64 `json:"cpus,omitempty"`
	Memory int64   `json:"memory,omitempty"`
	// HostNetwork shares the host's network, its loopback included. Network then does not count.
	HostNetwork bool `json:"host_network,omitempty"`
	// Network says what the workspace reaches from a network of its own.
	Network NetworkMode `json:"network,omitempty"`
	// NoServices promises that no service will be started. With NetworkNone, a driver may then give the
	// workspace only a loopback, which is cheaper; Settings.Refused is not told of its connections.
	NoServices bool `json:"no_services,omitempty"`
	// RemoteHost is the host of the project's git remote, which stays open like Settings.AllowHosts.
	RemoteHost string `json:"remote_host,omitempty"`
	// Labels are kept with the workspace and returned by List.
	Labels map[string]string `json:"labels,omitempty"`
}

// A NetworkMode says what a workspace reaches, besides its own services. No mode opens the host's
// loopback, link-local addresses, or the others at which clouds serve credentials.
type NetworkMode string

// The modes.
const (
	// NetworkIsolated is the internet, the resolver, and the private hosts of Settings.AllowHosts.
	NetworkIsolated NetworkMode = ""
	// NetworkLocal is the internet and all private networks.
	NetworkLocal NetworkMode = "local"
	// NetworkNone is nothing.
	NetworkNone NetworkMode = "none"
)

// Info describes a workspace that exists.
type Info struct {
	Spec
	Driver  string    `json:"driver"`
	Created time.Time `json:"created"`
}

// A Workspace runs commands. Its methods may be called from several goroutines.
type Workspace interface {
	Info() Info
	// Exec runs a command to its end and returns its exit status, 128+n for signal n, 127 for a
	// program that is not there. The error is for the sandbox's own faults, and for a failed
	// write to Stdout or Stderr, which ends the command. When ctx ends, so does every process
	// that the command started, and the error is ctx's.
	Exec(ctx context.Context, cmd Command) (int, error)
	// Close ends every process that was started through this value. The files stay. If the
	// calling process dies instead, those processes end too.
	Close() error
}

// Access says what a command may write.
type Access int

// The levels of access. Only SAG's own commands use more than AccessProject.
const (
	// AccessProject is the unprivileged user.
	AccessProject Access = iota
	// AccessToolchains can also write Toolchains. No other command can see its processes'
	// memory or signal them, and it must not read anything that AccessProject can write.
	AccessToolchains
)

// A Command is one program to run in a workspace.
type Command struct {
	// Argv[0] is looked up on the command's own PATH. No shell is involved.
	Argv []string
	// Dir is absolute; the default is Root.
	Dir string
	// Env is laid over HOME, USER, LANG=C.UTF-8, CI=true and the system's PATH. Nothing of
	// the host's environment enters.
	Env map[string]string
	// Output is streamed. If Stdout and Stderr are the same writer, their order is kept.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Access         Access
	// Linger leaves the processes that the command started running after it exits, until
	// Close, for later commands to use: build daemons, servers. Exec does not wait for them,
	// even if they hold its output open. Without Linger they end with the command.
	Linger bool
	// TTY gives the command a terminal of its own, whose output goes to Stdout.
	TTY *TTY
}

// A TTY is a command's terminal.
type TTY struct {
	Size Size
	// Resize delivers later sizes. It may be nil.
	Resize <-chan Size
}

// Size is the size of a terminal in characters.
type Size struct{ Columns, Rows int }

// A PackageInstaller is a Workspace that can install Debian packages for its later commands.
type PackageInstaller interface {
	InstallPackages(ctx context.Context, names []string, log io.Writer) error
}

// A HostNamer is a Workspace in which a name can be made to stand for an address of its own loopback.
type HostNamer interface {
	AddHostName(ctx context.Context, name string, address netip.Addr) error
}

// A ServiceHost is a Workspace that can run containers beside itself. A service is reachable
// from the workspace by its name and on localhost. Which images are allowed is the caller's affair.
type ServiceHost interface {
	// StartService returns once the container runs, which may be before it listens.
	StartService(ctx context.Context, service ledger.Service) error
	StopService(ctx context.Context, name string) error
	// Services maps the name of each service that was ever started to whether it runs.
	Services(ctx context.Context) (map[string]bool, error)
	ServiceLog(ctx context.Context, name string, log io.Writer) error
}
