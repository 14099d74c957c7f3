package bubblewrap

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pollInterval = 2 * time.Millisecond
	// killTimeout bounds the wait for killed processes, which a hung file system can hold up.
	killTimeout = 10 * time.Second
)

// state returns the fields of /proc/PID/stat that follow the name, or nil if the process is dead.
func state(stat []byte) []string {
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" {
		return nil
	}
	return fields
}

// identity names a living process by PID and start time, so that a reused PID is not taken for it.
func identity(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := state(stat); fields != nil {
		boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
		return fmt.Sprintf("%d_%s_%s", pid, fields[19], bytes.TrimSpace(boot))
	}
	return "dead"
}

func holderPID(identity string) int {
	number, _, _ := strings.Cut(identity, "_")
	pid, _ := strconv.Atoi(number)
	return pid
}

// holders returns the living holders of a workspace.
func (d *Driver) holders(workspace string) (pids []int) {
	entries, _ := os.ReadDir(filepath.Join(d.dir(workspace), "holders"))
	for _, entry := range entries {
		if pid := holderPID(entry.Name()); identity(pid) == entry.Name() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// exiting reports whether a process has begun to exit. The first process of a PID namespace does so
// before the kernel kills the others, and ends after them.
func exiting(pid int) bool {
	const flag = 0x4 // PF_EXITING
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := state(stat)
	if fields == nil {
		return true
	}
	flags, _ := strconv.ParseUint(fields[6], 10, 64)
	return flags&flag != 0
}

// until calls done until it returns true, or killTimeout has passed.
func until(done func() bool) error {
	for deadline := time.Now().Add(killTimeout); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			return fmt.Errorf("processes of the sandbox still run %v after they were killed", killTimeout)
		}
	}
	return nil
}

// endHolders ends the holders that are registered in dir, whichever process started them.
func endHolders(dir string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		pid := holderPID(entry.Name())
		if pid <= 1 {
			continue
		}
		process, _ := os.FindProcess(pid) // a handle, taken before the check
		gone := func() bool { return identity(pid) != entry.Name() }
		if !gone() {
			_ = process.Kill()
		}
		_ = process.Release()
		if err := until(gone); err != nil {
			return err
		}
		if group, _ := os.ReadFile(filepath.Join(dir, entry.Name())); len(group) > 0 {
			_ = unix.Rmdir(string(group))
		}
	}
	return nil
}

// kill kills the workspace's processes that bear a command's mark, and reports whether none was alive.
func (w *workspace) kill(mark string) (none bool) {
	dir, err := w.proc.Open(".")
	if err != nil {
		return true
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(-1)
	none = true
	for _, name := range names {
		if name[0] < '1' || name[0] > '9' {
			continue
		}
		// A process's folder serves as a handle to it from any PID namespace above.
		process, err := w.proc.Open(name)
		if err != nil {
			continue
		}
		if limits, _ := w.proc.ReadFile(name + "/limits"); bytes.Contains(limits, []byte(" "+mark+" ")) {
			stat, _ := w.proc.ReadFile(name + "/stat")
			_ = unix.PidfdSendSignal(int(process.Fd()), unix.SIGKILL, nil, 0)
			none = none && state(stat) == nil
		}
		process.Close()
	}
	return none
}
