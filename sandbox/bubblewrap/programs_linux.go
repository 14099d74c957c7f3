package bubblewrap

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/sag/sag/internal/micromamba"
)

const bash = "/bin/bash"

// programs are paths on the host.
type programs struct {
	finding                  sync.Mutex
	bwrap, slirp, micromamba string
}

// checkPrograms looks for the programs that cannot be fetched.
func checkPrograms() error {
	if _, err := exec.LookPath(bash); err != nil {
		return fmt.Errorf("bubblewrap runs the host's own bash: %w", err)
	}
	for _, name := range []string{"nsenter", "unshare", "setsid", "setpriv"} {
		if _, err := exec.LookPath("/usr/bin/" + name); err != nil {
			return fmt.Errorf("bubblewrap needs %s: install util-linux, or use Docker", name)
		}
	}
	return nil
}

// findPrograms finds the others, or fetches them, until it has once succeeded.
func (d *Driver) findPrograms(ctx context.Context) (err error) {
	p := &d.programs
	p.finding.Lock()
	defer p.finding.Unlock()
	if p.slirp != "" {
		return nil
	}
	if p.micromamba = micromamba.OnPath(runtime.GOARCH); p.micromamba == "" {
		if p.micromamba, err = micromamba.Release(ctx, d.cacheDir, runtime.GOARCH, d.log); err != nil {
			return err
		}
	}
	if p.bwrap, err = d.find(ctx, "bwrap", "bubblewrap"); err != nil {
		return err
	}
	p.slirp, err = d.find(ctx, "slirp4netns", "slirp4netns")
	return err
}

// find returns a program from PATH, else from its conda-forge package.
func (d *Driver) find(ctx context.Context, name, pkg string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	prefix := filepath.Join(d.data, "programs", pkg)
	program, done, root := filepath.Join(prefix, "bin", name), prefix+".done", prefix+".mamba"
	lock := flock.New(prefix + ".lock")
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(done); err == nil {
		return program, nil
	}
	fmt.Fprintf(d.log, "Installing %s from conda-forge, once.\n", pkg)
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	// The user of commands must be able to run the result, whatever the caller's umask.
	out, err := exec.CommandContext(ctx, bash, "-c", `umask 022 && exec "$@"`, "bash",
		d.programs.micromamba, "create", "--yes", "--quiet", "--root-prefix", root,
		"--prefix", prefix, "--override-channels", "-c", "conda-forge", pkg).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH, and conda-forge did not give it (%w: %s): install the package %s",
			name, err, strings.TrimSpace(string(out)), pkg)
	}
	// The packages' archives and index are of no further use.
	if err := os.RemoveAll(root); err != nil {
		return "", err
	}
	return program, os.WriteFile(done, nil, 0o644)
}
