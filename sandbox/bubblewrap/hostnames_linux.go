package bubblewrap

import (
	"context"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/sag/sag/sandbox/internal/rules"
)

// hostNames is the folder that has a file for each added name, with its address. No command can reach it.
func (w *workspace) hostNames() string { return filepath.Join(w.driver.dir(w.info.Name), "hostnames") }

// hosts returns the workspace's /etc/hosts.
func (w *workspace) hosts() []byte {
	lines := []string{"127.0.0.1 localhost"}
	entries, _ := os.ReadDir(w.hostNames())
	for _, entry := range entries {
		if address, err := os.ReadFile(filepath.Join(w.hostNames(), entry.Name())); err == nil {
			lines = append(lines, string(address)+" "+entry.Name())
		}
	}
	return []byte(strings.Join(append(lines, "127.0.1.1 "+hostname, "::1 ip6-localhost ip6-loopback\n"), "\n"))
}

// AddHostName implements sandbox.HostNamer.
func (w *workspace) AddHostName(_ context.Context, name string, address netip.Addr) error {
	if err := rules.Name("host", name); err != nil {
		return err
	}
	if err := os.MkdirAll(w.hostNames(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(w.hostNames(), name), []byte(address.String()), 0o600); err != nil {
		return err
	}
	if err := writeReadable(w.inHolder(stage), "/etc/hosts.new", w.hosts()); err != nil {
		return err
	}
	return os.Rename(w.inHolder(stage)+"/etc/hosts.new", w.inHolder(stage)+"/etc/hosts")
}
