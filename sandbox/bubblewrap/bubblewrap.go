// Package bubblewrap is a sandbox driver for Linux that needs no daemon and no image. A workspace
// sees the host's system folders read-only, a listed few files of /etc and no home, and gets a
// network of its own from slirp4netns.
//
// Every open workspace has a holder: a shell that keeps the workspace's namespaces for as long as
// a pipe from the calling process stays open. Each command enters them and starts bwrap there,
// as a real unprivileged user. The holders of one workspace share a network.
//
// Snapshots and forks are overlays, which the holders mount.
package bubblewrap

import (
	"io"

	"github.com/sag/sag/sandbox"
)

// Config configures a Driver.
type Config struct {
	// CacheDir holds workspaces and caches. The default is "sag" in the user's cache folder.
	CacheDir string
	Settings sandbox.Settings
	// Log is told of slow one-time set-up. It may be nil.
	Log io.Writer
}

// Name returns "bubblewrap".
func (*Driver) Name() string { return "bubblewrap" }
