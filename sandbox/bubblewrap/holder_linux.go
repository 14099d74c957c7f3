package bubblewrap

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// stage is a private tmpfs in the holder's mount namespace. Everything that bwrap binds, other
// than the system's folders, is found there, whatever the permissions above CacheDir.
const stage = "/tmp"

// holderScript runs as the first process of a PID namespace: when it
// ends, the kernel ends all others. Project commands join a second namespace inside, from which
// the commands that write toolchains cannot be seen. The first process there prints the PIDs that
// both have on the host, and both last until standard input is closed. Descriptor 3 is the host's
// /proc, and 5 is network.keep. The arguments are the paths of micromamba and of the data folder,
// mounts.script, and the command, if any, that gives up root.
const holderScript = `set -e
exec 4<"$1" 6<&- 7<&- 8<&-
cd "$2"
mount -n -t proc proc /proc
read -r outer _ </proc/self/fd/3/self/stat
mount -n -t tmpfs -o mode=755 sag /tmp
mkdir /tmp/data /tmp/usr /tmp/shm
chmod 1777 /tmp/shm
: >/tmp/micromamba
mount -nc --rbind . /tmp/data
mount -nc --bind /proc/self/fd/4 /tmp/micromamba
cd /tmp/data/layers
eval "$3"
cd /
shift 3
exec 4<&0
unshare --pid --mount bash --norc -c '{
	mount -n -t proc proc /proc && read -r pid _ </proc/self/fd/3/self/stat &&
		exec "$@" bash --norc -c "echo $0 $pid; read -r _" <&4 3<&- 4<&- 5>&-
} &' "$outer" "$@"
exec "$@" bash --norc -c "read -r _" >/dev/null 3<&- 4<&-`

type workspace struct {
	driver *Driver
	info   sandbox.Info
	// cache is the dependency cache that it writes. Since a snapshot, it has one of its own.
	cache string
	// outer and inner are the first processes of the two PID namespaces.
	outer, inner int
	lifeline     *os.File // closing it ends the holder
	proc         *os.Root // the outer namespace's /proc
	ended        atomic.Bool
	gone         chan struct{} // closed when the holder has ended
	running      sync.WaitGroup
	system       []string // options of bwrap that all commands share
	limits       limits
	packages     packages
}

func (w *workspace) Info() sandbox.Info { return w.info }

func (w *workspace) Close() error {
	w.lifeline.Close()
	w.running.Wait()
	if w.proc != nil {
		w.proc.Close()
	}
	return nil
}

func (w *workspace) start(ctx context.Context) error {
	line, lifeline, err := os.Pipe()
	if err != nil {
		return err
	}
	defer line.Close()
	w.lifeline, w.gone = lifeline, make(chan struct{})
	defer context.AfterFunc(ctx, func() { lifeline.Close() })()
	if w.info.HostNetwork {
		err = w.startHolder(ctx, line, network{})
	} else {
		err = w.startOnOwnNetwork(ctx, line)
	}
	if err != nil {
		return err
	}
	if w.proc, err = os.OpenRoot(w.inHolder("/proc")); err != nil {
		return err
	}
	if err := w.writeEtc(); err != nil {
		return fmt.Errorf("writing the sandbox's /etc: %w", err)
	}
	return ctx.Err()
}

// inHolder returns the host's path to a file of the holder's mount namespace.
func (w *workspace) inHolder(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", w.outer, path)
}

func (w *workspace) startOnOwnNetwork(ctx context.Context, line *os.File) error {
	lock := flock.New(filepath.Join(w.driver.dir(w.info.Name), "network.lock"))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return err
	}
	defer lock.Close()
	n, err := w.findNetwork()
	if err != nil {
		return err
	}
	defer n.close()
	if err := w.startHolder(ctx, line, n); err != nil {
		return err
	}
	var group errgroup.Group
	if n.exit != nil {
		group.Go(func() error { return w.startSlirp(n.exit) })
	}
	group.Go(func() error { return w.startFirewall(ctx) })
	return group.Wait()
}

// namespaces returns the command that starts a holder in its namespaces. Those that it enters first
// are descriptors: 6 for the network, 7 for the users and 8 for the mounts.
func (d *Driver) namespaces(n network, m mounts) []string {
	unshare := []string{"unshare", "--pid", "--ipc", "--mount", "--fork"}
	var enter []string
	if n.net != nil {
		enter = append(enter, "--net=/proc/self/fd/6")
	} else if n.exit != nil {
		unshare = append(unshare, "--net")
	}
	if m.mount != nil {
		enter = append(enter, "--mount=/proc/self/fd/8")
	}
	switch {
	case enter == nil && d.privileged:
		return unshare
	case enter == nil:
		return append(unshare, "--user", "--map-root-user")
	case !d.privileged:
		enter = append(enter, "--user=/proc/self/fd/7", "--preserve-credentials")
	}
	return slices.Concat([]string{"nsenter"}, enter, unshare)
}

func (w *workspace) startHolder(ctx context.Context, line *os.File, n network) error {
	d := w.driver
	unlock, err := d.lockLayers(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	m, err := w.findMounts()
	if err != nil {
		return err
	}
	defer m.close()
	proc, err := os.Open("/proc")
	if err != nil {
		return err
	}
	defer proc.Close()
	micromamba, data := d.programs.micromamba, "."
	if m.mount != nil {
		micromamba, data = stage+"/micromamba", stage+"/data"
	}
	args := append(d.namespaces(n, m), bash, "--norc", "-c", holderScript, "sag", micromamba, data, m.script)
	if d.privileged {
		args = append(args, "setpriv", "--reuid", strconv.Itoa(hostID), "--regid", strconv.Itoa(hostID), "--clear-groups")
	}
	cmd := d.shell(`exec "$@"`, args...)
	cmd.Dir, cmd.Stdin, cmd.ExtraFiles = d.data, line, []*os.File{proc, nil, n.keep, n.net, cmp.Or(n.user, m.user), m.mount}
	ready, err := startUntilReady(cmd, func(f *os.File) { cmd.Stdout = f })
	if err != nil && m.script != "" {
		return fmt.Errorf("mounting the layers of the workspace %s: %w", w.info.Name, err)
	} else if err != nil {
		return fmt.Errorf("bubblewrap cannot make namespaces here (%w): %s", err, namespaceAdvice)
	}
	_, err = fmt.Sscan(ready, &w.outer, &w.inner)
	entry := filepath.Join(d.dir(w.info.Name), "holders", identity(w.outer))
	err = errors.Join(err, w.limits.prepare(w.info.Spec, filepath.Base(entry)))
	err = errors.Join(err, os.WriteFile(entry, []byte(w.limits.group), 0o600))
	w.running.Go(func() {
		_ = cmd.Wait()
		w.ended.Store(true)
		close(w.gone)
		w.lifeline.Close()
		_ = syscall.Rmdir(w.limits.group)
		os.Remove(entry)
	})
	return err
}

const namespaceAdvice = "it needs user namespaces, which a container or the settings user.max_user_namespaces, " +
	"kernel.unprivileged_userns_clone and kernel.apparmor_restrict_unprivileged_userns may forbid; allow them, or use Docker"

// shell returns a script to run on the host's side, out of reach of the terminal's signals.
func (d *Driver) shell(script string, args ...string) *exec.Cmd {
	cmd := exec.Command(bash, append([]string{"--norc", "-c", "umask 022\n" + script, "sag"}, args...)...)
	cmd.Env, cmd.Dir = []string{"PATH=" + rules.Path}, "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// startUntilReady starts cmd, and returns the first thing it writes to the pipe given to attach.
func startUntilReady(cmd *exec.Cmd, attach func(*os.File)) (string, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer r.Close()
	stderr, err := memoryFile(nil)
	if err != nil {
		w.Close()
		return "", err
	}
	defer stderr.Close()
	attach(w)
	cmd.Stderr = stderr
	err = cmd.Start()
	w.Close()
	if err != nil {
		return "", err
	}
	buf := make([]byte, 1024)
	if n, _ := r.Read(buf); n > 0 {
		return strings.TrimSpace(string(buf[:n])), nil
	}
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	n, _ := stderr.ReadAt(buf, 0)
	return "", errors.New(cmp.Or(strings.TrimSpace(string(buf[:n])), cmd.ProcessState.String()))
}

// enter returns the arguments that run a program in the namespaces of one of the holder's processes.
func (w *workspace) enter(pid int) []string {
	args := []string{"nsenter", "--target", strconv.Itoa(pid), "--mount", "--pid", "--ipc"}
	if !w.info.HostNetwork {
		args = append(args, "--net")
	}
	if !w.driver.privileged {
		args = append(args, "--user", "--preserve-credentials")
	}
	return args
}
