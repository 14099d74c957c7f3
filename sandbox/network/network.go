// Package network carries the host's certificates, proxy and mirrors into a sandbox, and keeps
// its credentials out.
//
// FromHost reads the user's environment, the package tools' own settings and SAG's configuration
// file, and writes them anew without any credential. What a sandbox cannot or may not reach by
// itself, a proxy or repository that has a password or is on the host's loopback, is given an
// address on the workspace's loopback instead. A forwarder on the host answers there. The hosts
// that those settings name are the ones that stay open on private networks.
package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox"
)

// Config describes the host. The zero value carries over the system's settings alone.
type Config struct {
	// Env is the user's environment; see Environ.
	Env map[string]string
	// Home is the user's home folder, where the package tools keep their settings.
	Home string
	// File is SAG's configuration file, which must exist. If it is empty, sag/config.yaml under
	// XDG_CONFIG_HOME or Home/.config is read if it is there.
	File string
	// Ecosystems says where the package tools keep their settings. Nil means the built-in ones.
	Ecosystems *tooling.Set
	// Refused becomes sandbox.Settings.Refused.
	Refused func(workspace sandbox.Info, message string)
}

// Environ turns the result of os.Environ into a Config.Env.
func Environ(list []string) map[string]string {
	env := make(map[string]string, len(list))
	for _, entry := range list {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// FromHost returns the settings to give a driver. It reads files and contacts nothing. Attach is
// nil unless something has to be forwarded.
func FromHost(config Config) (sandbox.Settings, error) {
	h, err := survey(config)
	if err != nil {
		return sandbox.Settings{}, err
	}
	if len(h.ports) > 0 {
		h.inside.Attach = func(ctx context.Context, ws sandbox.Workspace) error {
			if info := ws.Info(); info.Network == sandbox.NetworkNone && !info.HostNetwork {
				return nil
			}
			return serve(ctx, ws, h.handlers(ws.Info()))
		}
	}
	return h.inside, nil
}

// A host is what was found on the user's machine, and what the sandbox is told of it.
type host struct {
	Config
	inside  sandbox.Settings
	caFiles []string
	roots   [][]byte
	proxy   proxy
	routes  []*route
	mirrors []mirror
	tokens  pathTokens
	// ports maps each forwarded origin, and the proxy, to its port in the workspace.
	ports map[string]int
	// err holds the faults of every file, so that the user sees them all at once.
	err error
}

// A mirror is an address that a tool's own settings name.
type mirror struct {
	tool string
	url  *url.URL
}

func survey(config Config) (*host, error) {
	h := &host{Config: config, ports: map[string]int{}}
	h.inside = sandbox.Settings{Env: map[string]string{}, Files: map[string][]byte{}, ConfigFile: h.configurationFile(), Refused: config.Refused}
	maven := h.readMaven()
	h.readConfiguration(maven)
	h.carryProxy(maven)
	mirrors := h.carryMaven(maven)
	for _, carry := range builtin.Or(config.Ecosystems).Mirrors {
		carry(forTools{h})
	}
	h.carryConda()
	h.carryGradle(mirrors)
	h.carrySBT(mirrors)
	h.carryCertificates()
	h.allowHostsInUse()
	return h, h.err
}

func (h *host) fail(format string, args ...any) {
	h.err = errors.Join(h.err, fmt.Errorf(format, args...))
}

func (h *host) write(name, content string) { h.inside.Files[name] = []byte(content) }

// read returns a file of the user's, or nothing if there is no such file to read.
func (h *host) read(path string) string {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		h.fail("%w", err)
	}
	return strings.TrimPrefix(string(data), bom)
}

const bom = "\ufeff"

// under joins a path, unless dir is unknown: the current folder may be a stranger's project.
func under(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

// configFiles lists where Windows, macOS and XDG keep a user's file; the later ones prevail.
func (h *host) configFiles(name string) []string {
	return []string{under(h.Env["APPDATA"], name), under(under(h.Home, "Library/Application Support"), name), under(h.configHome(), name)}
}

func (h *host) configHome() string { return cmp.Or(h.Env["XDG_CONFIG_HOME"], under(h.Home, ".config")) }

// variable returns a variable that the tools read in either case.
func (h *host) variable(name string) string {
	return strings.TrimSpace(cmp.Or(h.Env[name], h.Env[strings.ToUpper(name)]))
}
