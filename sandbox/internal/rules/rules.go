// Package rules holds the parts of the sandbox contracts that are the same in every driver.
package rules

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/sandbox"
)

const (
	// User is the name of the user that commands run as.
	User = "sag"
	// UID is its user and group id.
	UID = 1000
	// Path is the system's PATH.
	Path = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// MaxProcesses limits a workspace's processes and threads.
	MaxProcesses = 8192
	// Bundle is the name in Settings.Files that stands in for SystemBundle.
	Bundle = "ca.pem"
	// SystemBundle is where Debian keeps its certificates.
	SystemBundle = "/etc/ssl/certs/ca-certificates.crt"
)

// MaxLayers is how many snapshots a folder may lie on before the next one copies it whole. Only tests change it.
var MaxLayers = 24

// ErrClosed is the error of a command in a workspace that was closed or removed.
var ErrClosed = errors.New("the workspace was closed or removed")

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]*$`)

// Name checks the name of a workspace, cache, service or terminal; kind says which.
func Name(kind, name string) error {
	if len(name) > 128 || !namePattern.MatchString(name) {
		return fmt.Errorf("%q cannot name a %s: use up to 128 letters, digits and _.-, starting with a letter or digit", name, kind)
	}
	return nil
}

// NotFound is the error about a workspace that does not exist.
func NotFound(name string) error { return fmt.Errorf("%w: %q", sandbox.ErrNotFound, name) }

// NoSnapshot is the error about a workspace that has none.
func NoSnapshot(name string) error { return fmt.Errorf("%w: %s", sandbox.ErrNoSnapshot, name) }

// Spec checks a workspace's description.
func Spec(spec sandbox.Spec) error {
	if !(spec.CPUs >= 0) || spec.Memory < 0 {
		return fmt.Errorf("a workspace cannot have %v CPUs and %d bytes of memory", spec.CPUs, spec.Memory)
	}
	if spec.Cache != "" {
		if err := Name("cache", spec.Cache); err != nil {
			return err
		}
	}
	return Name("workspace", spec.Name)
}

// Settings checks that every file stays below sandbox.Etc.
func Settings(settings sandbox.Settings) error {
	for name := range settings.Files {
		if !fs.ValidPath(name) || name == "." {
			return fmt.Errorf("the settings file %q is not a name below %s", name, sandbox.Etc)
		}
	}
	return nil
}

// CacheDir returns dir, or if that is empty "sag" in the user's cache folder.
func CacheDir(dir string) (string, error) {
	if dir != "" {
		return dir, nil
	}
	base, err := os.UserCacheDir()
	return filepath.Join(base, "sag"), err
}

// Attach calls Settings.Attach, if there is one, and closes the workspace if that fails.
func Attach(ctx context.Context, settings sandbox.Settings, ws sandbox.Workspace) error {
	if settings.Attach == nil {
		return nil
	}
	err := settings.Attach(ctx, ws)
	if err != nil {
		ws.Close()
	}
	return err
}

// Launch checks a command. It returns its whole environment, and the arguments that start it in
// its folder through the program via, which must exit 127 if the command is not there.
func Launch(cmd sandbox.Command, settings sandbox.Settings, via ...string) (argv, env []string, err error) {
	if len(cmd.Argv) == 0 {
		return nil, nil, errors.New("the command is empty")
	}
	if cmd.Dir == "" {
		cmd.Dir = sandbox.Root
	}
	if !path.IsAbs(cmd.Dir) {
		return nil, nil, fmt.Errorf("the command's folder %q is not absolute", cmd.Dir)
	}
	vars := map[string]string{"HOME": sandbox.Home, "USER": User, "LANG": "C.UTF-8", "CI": "true", "PATH": Path}
	if cmd.TTY != nil {
		vars["TERM"] = "xterm"
	}
	argv = slices.Concat([]string{"/usr/bin/env", "-C", cmd.Dir, "PWD=" + cmd.Dir}, via, []string{"--"}, cmd.Argv)
	maps.Copy(vars, settings.Env)
	maps.Copy(vars, cmd.Env)
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(vars[name], "\x00") {
			return nil, nil, fmt.Errorf("the variable %q has no name, a = in its name, or a NUL byte", name)
		}
		env = append(env, name+"="+vars[name])
	}
	if strings.Contains(strings.Join(argv, ""), "\x00") {
		return nil, nil, errors.New("the command has a NUL byte in it")
	}
	return argv, env, nil
}

// NewMark returns twelve digits for `ulimit -x` that identify a command's processes. Linux does not
// enforce that limit, shows it in /proc/PID/limits, and hands it down through fork, setsid and
// an emptied environment. So commands can share a PID namespace, as the steps of a CI job do,
// and still be ended one by one.
func NewMark() string { return strconv.FormatInt(1e11+rand.Int64N(9e11), 10) }

// Writers returns where a command's output goes, never nil, and whether both streams are one.
func Writers(cmd sandbox.Command) (stdout, stderr io.Writer, merged bool) {
	stdout, stderr = OrDiscard(cmd.Stdout), OrDiscard(cmd.Stderr)
	return stdout, stderr, cmd.TTY != nil || reflect.ValueOf(stdout).Comparable() && stdout == stderr
}

// OrDiscard returns w, or io.Discard if it is nil.
func OrDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}

// Feed copies a command's input. If reading fails it calls fail, so that the command does not take
// a part for the whole. A command that stops reading is no failure.
func Feed(w io.Writer, r io.Reader, fail func(error)) (complete bool) {
	buf := make([]byte, 64<<10)
	for {
		n, err := r.Read(buf)
		if _, werr := w.Write(buf[:n]); werr != nil || errors.Is(err, io.EOF) {
			return true
		}
		if err != nil {
			fail(fmt.Errorf("reading the command's input: %w", err))
			return false
		}
	}
}

// FeedTerminal is Feed for a terminal, whose input ends with Ctrl-D.
func FeedTerminal(w io.Writer, r io.Reader, fail func(error)) {
	if Feed(w, r, fail) {
		_, _ = w.Write([]byte{4})
	}
}

// FollowSize calls resize with each later size of a terminal, until ctx ends.
func FollowSize(ctx context.Context, tty *sandbox.TTY, resize func(sandbox.Size)) {
	for {
		select {
		case size, open := <-tty.Resize:
			if !open {
				return
			}
			resize(size)
		case <-ctx.Done():
			return
		}
	}
}
