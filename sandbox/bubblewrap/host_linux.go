package bubblewrap

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/sag/sag/sandbox"
)

// CheckHost implements sandbox.HostChecker. It names all that is in the way at once.
func (d *Driver) CheckHost(_ context.Context, spec sandbox.Spec) error {
	var problems, remedies []string
	for _, fault := range []*sandbox.HostError{d.checkNamespaces(), checkTun(spec)} {
		if fault != nil {
			problems, remedies = append(problems, fault.Problem), append(remedies, fault.Remedy)
		}
	}
	if problems == nil {
		return nil
	}
	return &sandbox.HostError{Problem: "bubblewrap " + strings.Join(problems, ", and "), Remedy: strings.Join(remedies, " ")}
}

// namespaceSwitches are the kernel's settings that forbid user namespaces, each with the value
// that does and one that does not.
var namespaceSwitches = []struct{ name, closed, open string }{
	{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
	{"kernel.unprivileged_userns_clone", "0", "1"},
	{"user.max_user_namespaces", "0", "28633"},
}

// checkNamespaces makes a user namespace with the program that will, since AppArmor's rules go by that.
func (d *Driver) checkNamespaces() *sandbox.HostError {
	var changes []string
	for _, s := range namespaceSwitches {
		if value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(s.name, ".", "/")); strings.TrimSpace(string(value)) == s.closed {
			changes = append(changes, s.name+"="+s.open)
		}
	}
	// The probe takes some milliseconds, so after one success only a closed switch calls for another.
	passed := filepath.Join(d.data, "programs", "namespaces.done")
	if _, err := os.Stat(passed); err == nil && changes == nil {
		return nil
	}
	probe := []string{"unshare", "--user", "--map-root-user", "--mount", "true"}
	if d.privileged {
		if bwrap, err := exec.LookPath("/usr/bin/bwrap"); err == nil {
			probe = []string{bwrap, "--unshare-user", "--ro-bind", "/", "/", "true"}
		}
		probe = append([]string{"setpriv", "--reuid", strconv.Itoa(hostID), "--regid", strconv.Itoa(hostID), "--clear-groups"}, probe...)
	}
	out, err := d.shell(`exec "$@"`, probe...).CombinedOutput()
	if err == nil {
		_ = os.WriteFile(passed, nil, 0o644)
		return nil
	}
	fault := &sandbox.HostError{
		Problem: fmt.Sprintf("may not make user namespaces here (%s)", strings.TrimSpace(string(out))),
		Remedy:  "A container or a security policy forbids them: run SAG outside it, or use Docker.",
	}
	if changes != nil {
		// What sysctl prints is a line of its configuration, so the change outlasts a restart.
		fault.Remedy = "Allow them with `sudo sysctl -w " + strings.Join(changes, " ") + " | sudo tee -a /etc/sysctl.d/60-sag.conf`."
	}
	return fault
}

func checkTun(spec sandbox.Spec) *sandbox.HostError {
	if spec.HostNetwork {
		return nil
	}
	tun, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0)
	if err == nil {
		tun.Close()
		return nil
	}
	remedy := "Give this container the device (`--device /dev/net/tun`)"
	switch {
	case errors.Is(err, syscall.EACCES):
		remedy = "Open it with `sudo chmod 666 /dev/net/tun`"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENODEV):
		remedy = "Load its driver with `sudo modprobe tun` (a container needs `--device /dev/net/tun`)"
	}
	return &sandbox.HostError{
		Problem: fmt.Sprintf("cannot give a workspace a network of its own (%v)", err),
		Remedy:  remedy + ", or let builds share this machine's network with SAG_NETWORK=host.",
	}
}
