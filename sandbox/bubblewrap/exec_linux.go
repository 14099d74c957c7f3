package bubblewrap

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// launchScript marks the command, lets it open as many files as a CI machine does, and closes the
// descriptors that the calling process inherited.
// A terminal becomes standard input only here: at its start, bash would make it its own.
const launchScript = `ulimit -x "$MARK"
ulimit -Sn 65536 2>/dev/null || ulimit -Sn hard
for fd in /proc/self/fd/*; do fd=${fd##*/}; ((fd < 5)) || exec {fd}>&-; done
[ ! -t 1 ] || exec <&1
exec "$@"`

func (w *workspace) Exec(ctx context.Context, cmd sandbox.Command) (int, error) {
	if cmd.Access == sandbox.AccessToolchains {
		return w.run(ctx, cmd, w.outer, w.view(cmd.Access, "/usr"))
	}
	usr, err := w.usr()
	if err != nil {
		return 0, err
	}
	if w.cache != "" { // it may be new, or have been dropped since the last command
		if err := w.driver.mkdirs(w.driver.data+"/dependencies", w.cache); err != nil {
			return 0, err
		}
	}
	return w.run(ctx, cmd, w.inner, w.view(cmd.Access, usr))
}

// run runs a command under bwrap with the given options, in the namespaces of the process holder.
func (w *workspace) run(parent context.Context, cmd sandbox.Command, holder int, options []string) (int, error) {
	via := []string{"/usr/bin/setsid"}
	if cmd.TTY != nil {
		via = append(via, "--ctty")
	}
	argv, env, err := rules.Launch(cmd, w.driver.settings, via...)
	if err != nil {
		return 0, err
	}
	if err := parent.Err(); err != nil {
		return 0, err
	}
	if w.ended.Load() {
		return 0, rules.ErrClosed
	}
	// The environment reaches neither the programs that run before bwrap nor the host's process list.
	options = append(options, "--unsetenv", "SHLVL", "--unsetenv", "MARK")
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		options = append(options, "--setenv", name, value)
	}
	options = append(options, "--remount-ro", "/", "")
	args, err := memoryFile([]byte(strings.Join(options, "\x00")))
	if err != nil {
		return 0, err
	}
	defer args.Close()
	report, err := memoryFile(nil)
	if err != nil {
		return 0, err
	}
	defer report.Close()

	launch := w.enter(holder)
	if w.driver.privileged {
		launch = append(launch, "--setuid", strconv.Itoa(hostID), "--setgid", strconv.Itoa(hostID))
	}
	launch = append(launch, w.driver.staged(w.driver.programs.bwrap), "--args", "3", "--json-status-fd", "4", "--")
	mark := rules.NewMark()
	process := w.driver.shell(w.limits.script+launchScript, slices.Concat(launch, argv)...)
	process.Env = append(process.Env, "MARK="+mark)
	process.ExtraFiles = []*os.File{args, report}

	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	streams := &streams{ctx: ctx, fail: fail, chown: w.driver.privileged}
	if err = streams.attach(process, cmd); err == nil {
		err = process.Start()
	}
	streams.started()
	if err != nil {
		streams.finish()
		return 0, fmt.Errorf("starting a command in the sandbox: %w", err)
	}
	exited := make(chan struct{})
	go func() { _ = process.Wait(); close(exited) }()
	// nsenter stays outside and is spared, so that it reaps its child.
	for interrupt, running := ctx.Done(), true; running; {
		select {
		case <-exited:
			running = false
		case <-interrupt:
			w.kill(mark)
			_ = process.Process.Signal(syscall.SIGCONT) // nsenter stops when its child does
			time.Sleep(pollInterval)
		}
	}
	end := func() error { return until(func() bool { return w.kill(mark) }) }
	if !cmd.Linger {
		err = end()
	}
	streams.finish()
	if ctx.Err() != nil {
		_ = end()
		err = cmp.Or(parent.Err(), context.Cause(ctx))
	}
	if err != nil {
		return 0, err
	}
	return w.status(process.ProcessState, report)
}

// status tells a command's exit status from a failure of the programs around it.
func (w *workspace) status(process *os.ProcessState, report *os.File) (int, error) {
	text, _ := io.ReadAll(io.NewSectionReader(report, 0, 4096))
	if bytes.Contains(text, []byte(`"exit-code"`)) && process.Exited() && process.ExitCode() != 128+int(syscall.SIGKILL) {
		return process.ExitCode(), nil
	}
	if exiting(w.outer) || exiting(w.inner) {
		return 0, rules.ErrClosed
	}
	if status := process.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	if process.ExitCode() > 128 {
		return process.ExitCode(), nil
	}
	return 0, fmt.Errorf("bwrap could not start the command (%s; its message is in the command's output)", process)
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("sag", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "memory")
	if _, err := file.WriteAt(content, 0); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
