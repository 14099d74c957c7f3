package bubblewrap

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/sag/sag/internal/shell"
)

// overlayOptions has the options to try, the best first. Only root can have folders of a layer
// renamed in place. Without "volatile", closing a workspace would write out the whole file system.
var overlayOptions = []string{"redirect_dir=on,metacopy=off,index=off,volatile", "userxattr,index=off,volatile"}

// overlayProbe fails unless a folder of a layer can be replaced, which takes extended attributes.
const overlayProbe = `set -e
mkdir -p lower/folder upper work
: >lower/folder/file
mount -n -t overlay -o "$0,lowerdir=lower,upperdir=upper,workdir=work" sag upper
rm -r upper/folder
mkdir upper/folder
[ ! -e upper/folder/file ]`

// workingOverlayOptions returns errors.ErrUnsupported if the kernel, or the file system of the
// driver's folder, allows no overlay.
func (d *Driver) workingOverlayOptions() (string, error) {
	passed := filepath.Join(d.data, "programs", "overlay.done")
	if known, _ := os.ReadFile(passed); len(known) > 0 {
		return string(known), nil
	}
	var said []byte
	for _, options := range overlayOptions {
		scratch, err := os.MkdirTemp(filepath.Join(d.data, "programs"), "overlay")
		if err != nil {
			return "", err
		}
		probe := d.shell(`exec "$@"`, append(d.namespaces(network{}, mounts{}), bash, "--norc", "-c", overlayProbe, options)...)
		probe.Dir = scratch
		said, err = probe.CombinedOutput()
		if _ = removeAll(scratch); err == nil {
			return options, os.WriteFile(passed, []byte(options), 0o644)
		}
	}
	return "", fmt.Errorf("%w: overlays cannot be mounted in %s: %s", errors.ErrUnsupported, d.data, strings.TrimSpace(string(said)))
}

// mounts says how a holder gets its overlays. One folder must not take the writes of two, so
// those that a holder has already are taken over, with a copy of its mount namespace.
type mounts struct {
	// script mounts them, in the folder of the layers.
	script string
	// mount and user are the namespaces of a holder that has them.
	mount, user *os.File
}

func (m mounts) close() {
	m.mount.Close()
	m.user.Close()
}

// findMounts is called with lockLayers held.
func (w *workspace) findMounts() (m mounts, err error) {
	d, name := w.driver, w.info.Name
	s, err := d.settledStack(name)
	work := path.Join("workspaces", name, "work")
	if w.cache = s.sharedCache(w.info.Cache); err == nil && w.cache != "" {
		s, err = readStack(d.cacheState(w.cache))
		work = path.Join("caches", w.cache, "work")
	}
	if err != nil || len(s.Folders) == 0 {
		return m, err
	}
	for _, pid := range d.holdersOfFiles(name, w.cache) {
		var errs [2]error
		m.mount, errs[0] = os.Open(fmt.Sprintf("/proc/%d/ns/mnt", pid))
		m.user, errs[1] = os.Open(fmt.Sprintf("/proc/%d/ns/user", pid))
		if errors.Join(errs[:]...) == nil {
			return m, nil
		}
		m.close()
	}
	options, err := d.workingOverlayOptions()
	if err != nil {
		return mounts{}, err
	}
	// A volatile overlay leaves a mark there, which refuses the next.
	if err := removeAll(filepath.Join(d.data, work)); err != nil {
		return mounts{}, err
	}
	var script string
	for folder, layers := range s.Folders {
		upper := writtenFolder(name, w.cache, folder)
		if err := d.mkdirs(d.data, upper, work, path.Join(work, folder)); err != nil {
			return mounts{}, err
		}
		places := fmt.Sprintf(",nosuid,nodev,lowerdir=%s,upperdir=../%s,workdir=../%s/%s", strings.Join(layers, ":"), upper, work, folder)
		script += shell.Line("mount", "-nc", "-t", "overlay", "-o", options+places, "sag", "../"+upper)
	}
	return mounts{script: script}, nil
}

// sharedCache returns the dependency cache that a workspace on this stack writes, given that of its Spec.
func (s stack) sharedCache(cache string) string {
	if len(s.Folders) > 0 {
		return ""
	}
	return cache
}

// holdersOfFiles returns the holders of a workspace, and of all others that write the given cache.
func (d *Driver) holdersOfFiles(name, cache string) []int {
	pids := d.holders(name)
	if cache == "" {
		return pids
	}
	entries, _ := os.ReadDir(d.dir("."))
	for _, entry := range entries {
		if others := d.holders(entry.Name()); len(others) > 0 && entry.Name() != name {
			info, _ := d.info(entry.Name())
			if s, _ := readStack(d.dir(entry.Name())); s.sharedCache(info.Cache) == cache {
				pids = append(pids, others...)
			}
		}
	}
	return pids
}
