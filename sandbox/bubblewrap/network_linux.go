package bubblewrap

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// A network is what the holders of one workspace share, so that `sag shell` reaches a server that
// another process started. slirp4netns runs for as long as any of them has the pipe keep open.
type network struct {
	keep *os.File
	// net and user are the namespaces of a network that exists.
	net, user *os.File
	// exit is the other end of keep, for a network that is yet to be made.
	exit *os.File
}

// findNetwork returns the network of a holder that runs, or else prepares a new one.
func (w *workspace) findNetwork() (n network, err error) {
	for _, pid := range w.driver.holders(w.info.Name) {
		var errs [3]error
		n.keep, errs[0] = os.OpenFile(fmt.Sprintf("/proc/%d/fd/5", pid), os.O_WRONLY, 0)
		n.net, errs[1] = os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
		n.user, errs[2] = os.Open(fmt.Sprintf("/proc/%d/ns/user", pid))
		if errors.Join(errs[:]...) == nil && !exiting(pid) {
			return n, nil
		}
		n.close()
	}
	exit, keep, err := os.Pipe()
	return network{keep: keep, exit: exit}, err
}

func (n network) close() {
	for _, f := range []*os.File{n.keep, n.net, n.user, n.exit} {
		f.Close()
	}
}

// startSlirp leads the holder's new network to the host's, until exit hangs up.
func (w *workspace) startSlirp(exit *os.File) error {
	ns := fmt.Sprintf("/proc/%d/ns/", w.outer)
	args := []string{"--configure", "--mtu=65520", "--disable-host-loopback", "--enable-seccomp", "--exit-fd=3", "--ready-fd=4", "--netns-type=path"}
	if !w.driver.privileged {
		args = append(args, "--userns-path="+ns+"user")
	}
	cmd := exec.Command(w.driver.programs.slirp, append(args, ns+"net", "tap0")...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setsid: true}
	if _, err := startUntilReady(cmd, func(f *os.File) { cmd.ExtraFiles = []*os.File{exit, f} }); err != nil {
		return fmt.Errorf("slirp4netns did not start: %w", err)
	}
	go func() { _ = cmd.Wait() }()
	return nil
}
