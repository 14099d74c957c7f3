package bubblewrap

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

var (
	//go:embed unpack.sh
	unpackScript string
	//go:embed alternatives.sh
	alternativesScript string
	//go:embed overlay.sh
	overlayScript string
)

// aptFiles are the host's package sources and what it has installed. Only the installer sees them.
var aptFiles = []string{
	"/etc/apt/sources.list", "/etc/apt/sources.list.d", "/etc/apt/trusted.gpg", "/etc/apt/trusted.gpg.d", "/etc/apt/keyrings",
	"/etc/apt/preferences", "/etc/apt/preferences.d", "/etc/apt/mirrors", "/etc/apt/apt-mirrors.txt", "/var/lib/dpkg/status",
}

// loaderCache lists the libraries of a workspace that has packages.
const loaderCache = "packages/ld.so.cache"

// packages tracks the overlay of a workspace's Debian packages. Each installation adds a layer,
// packages/layers/N, since a mounted layer must not change.
type packages struct {
	sync.Mutex
	mounted int // how many layers the newest overlay has
}

// InstallPackages downloads packages with the host's apt and lays their files over /usr. Nothing
// is installed on the host, and of what a package's script does only its alternatives' links are kept.
func (w *workspace) InstallPackages(ctx context.Context, names []string, log io.Writer) error {
	if err := rules.Packages(names); err != nil || len(names) == 0 {
		return err
	}
	if _, err := os.Stat("/usr/bin/apt-get"); err != nil {
		return fmt.Errorf("bubblewrap installs Debian packages (%s) only on a Debian or Ubuntu host: "+
			"install their like on the host, take them from conda-forge, or use Docker", strings.Join(names, ", "))
	}
	dir := filepath.Join(w.driver.dir(w.info.Name), "packages")
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*pollInterval); err != nil {
		return err
	}
	defer lock.Close()
	options := append(w.systemView("/usr"), "--unshare-pid", "--bind", w.driver.staged(dir), "/packages", "--tmpfs", "/tmp", "--tmpfs", "/etc/apt")
	for _, name := range aptFiles {
		options = append(options, "--ro-bind-try", name, name)
	}
	var tail rules.Tail
	output := io.MultiWriter(&tail, rules.OrDiscard(log))
	layer := strconv.Itoa(w.layers() + 1)
	status, err := w.run(ctx, sandbox.Command{
		Argv: append([]string{"bash", "-c", rules.AptScript + unpackScript, "sag", layer}, names...),
		Dir:  "/packages", Stdout: output, Stderr: output,
	}, w.outer, options)
	if err != nil {
		return err
	}
	if status != 0 {
		return fmt.Errorf("installing Debian packages: exit status %d: %s", status, &tail)
	}
	for _, argv := range [][]string{
		{"bash", "-c", alternativesScript, "sag", strconv.Itoa(w.layers() + 1)},
		// Programs that look a library up by name, as Python's ctypes does, read the loader's cache.
		{"/sbin/ldconfig", "-X", "-C", "/" + loaderCache},
	} {
		usr, err := w.usr()
		if err != nil { // the workspace stays usable without the layer
			_ = removeAll(filepath.Join(dir, "layers", strconv.Itoa(w.layers())))
			return err
		}
		options := append(w.systemView(usr), "--unshare-pid", "--unshare-net", "--bind", w.driver.staged(dir), "/packages", "--tmpfs", "/tmp")
		if _, err := w.run(ctx, sandbox.Command{Argv: argv, Dir: "/packages", Stdout: output, Stderr: output}, w.inner, options); err != nil {
			return err
		}
	}
	return nil
}

func (w *workspace) layers() int { return w.driver.packageLayers(w.info.Name) }

func (d *Driver) packageLayers(workspace string) int {
	entries, _ := os.ReadDir(filepath.Join(d.dir(workspace), "packages", "layers"))
	return len(entries)
}

// PackSystem implements sandbox.SystemPacker.
func (w *workspace) PackSystem(ctx context.Context, archive io.Writer) error {
	// A layer may be a link to a snapshot's.
	const script = `shopt -s nullglob; tar -c -T /dev/null ld.so.cach[e] layers/*/.`
	return w.inPackages(ctx, sandbox.Command{Argv: []string{"bash", "-c", script}, Stdout: archive})
}

// UnpackSystem implements sandbox.SystemPacker.
func (w *workspace) UnpackSystem(ctx context.Context, archive io.Reader) error {
	return w.inPackages(ctx, sandbox.Command{Argv: []string{"tar", "-xp", "--no-same-owner"}, Stdin: archive})
}

func (w *workspace) inPackages(ctx context.Context, cmd sandbox.Command) error {
	d := w.driver
	var tail rules.Tail
	cmd.Dir, cmd.Stderr = "/packages", &tail
	status, err := w.run(ctx, cmd, w.outer, append(w.systemView("/usr"), "--unshare-pid",
		"--bind", d.staged(filepath.Join(d.dir(w.info.Name), "packages")), "/packages", "--ro-bind", d.staged(d.layer(".")), "/layers"))
	if err == nil && status != 0 {
		err = fmt.Errorf("copying Debian packages: exit status %d: %s", status, &tail)
	}
	return err
}

// usr returns the folder that project commands see as /usr, and mounts it if layers were added,
// by this process or another.
func (w *workspace) usr() (string, error) {
	count := w.layers()
	if count == 0 {
		return "/usr", nil
	}
	w.packages.Lock()
	defer w.packages.Unlock()
	target := fmt.Sprintf("%s/usr/%d", stage, count)
	if count <= w.packages.mounted {
		return fmt.Sprintf("%s/usr/%d", stage, w.packages.mounted), nil
	}
	layers := w.driver.staged(filepath.Join(w.driver.dir(w.info.Name), "packages", "layers"))
	// The outer PID namespace is out of the project's sight.
	enter := append(w.enter(w.inner), fmt.Sprintf("--pid=/proc/%d/ns/pid", w.outer))
	script := []string{"bash", "--norc", "-c", overlayScript, "sag", layers, strconv.Itoa(count), target}
	out, err := w.driver.shell(`exec "$@"`, slices.Concat(enter, script, w.mountsBelowUsr())...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("laying Debian packages over /usr (%w: %s): an ordinary user needs Linux 5.11; "+
			"install them on the host, take them from conda-forge, or use Docker", err, bytes.TrimSpace(out))
	}
	w.packages.mounted = count
	return target, nil
}

// mountsBelowUsr lists those that the holder has. WSL2 makes several.
func (w *workspace) mountsBelowUsr() (points []string) {
	table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/mounts", w.inner))
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 1 && strings.HasPrefix(fields[1], "/usr/") {
			points = append(points, strings.ReplaceAll(fields[1], `\040`, " "))
		}
	}
	return points
}
