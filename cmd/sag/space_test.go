//go:build linux

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sag/sag/internal/testenv"
)

// heavyProject writes a project that runs a program, and keeps 10 MB in its workspace and its dependency cache.
func heavyProject(t *testing.T, dir, program string) {
	tinyProject(t, dir, program+" --version\n  head -c 10000000 /dev/urandom | tee built >/opt/sag/dependencies/download")
}

func with(cmd *exec.Cmd, env ...string) *exec.Cmd {
	cmd.Env = append(cmd.Environ(), env...)
	return cmd
}

func TestTheCacheUsedLongestAgoGoesFirst(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sag := sagIn(t, dir)
	run := func(words string, wants ...string) string {
		t.Helper()
		return prints(t, with(sag(words), "SAG_CACHE_SIZE=26m", "SAG_WORKSPACES_SIZE=15m"), 0, wants...)
	}
	caches := func() (names string) {
		entries, _ := os.ReadDir(dir + "/cache/bubblewrap/data/dependencies")
		for _, entry := range entries {
			names += entry.Name()[:1]
		}
		return names
	}
	for _, name := range []string{"a", "b", "c"} {
		heavyProject(t, dir+"/"+name, "true")
	}
	write(t, dir, "cache/git/old-0.git/pack", strings.Repeat("x", 1e6))
	if out := run("project a --rm") + run("project b --rm") + run("project a --rm"); strings.Contains(out, "Freed") || caches() != "ab" {
		t.Fatalf("within the size, %q are left:\n%s", caches(), out)
	}
	// As if b's run had been killed before it was measured.
	sizes, _ := filepath.Glob(dir + "/cache/sizes/bubblewrap/caches/b-*")
	if len(sizes) != 1 || os.Remove(sizes[0]) != nil {
		t.Fatalf("b's size is in %v", sizes)
	}
	out := run("project c", "Freed 11.0 MB")
	if _, err := os.Stat(dir + "/cache/git/old-0.git"); err == nil || caches() != "ac" || strings.Contains(out, "Kept workspaces") {
		t.Errorf("%q are left, and of the mirror: %v\n%s", caches(), err, out)
	}

	run("project c", "Kept workspaces take about 20", "`sag prune --older-than 0`")
	run("list", "sag-c ", "sag-c-2")
	run("prune --older-than 0")
	if out := run("project c"); strings.Contains(out, "Kept workspaces") {
		t.Errorf("they were freed:\n%s", out)
	}
	prints(t, with(sag("project c"), "SAG_CACHE_SIZE=plenty"), 2, `SAG_CACHE_SIZE: "plenty" is not a size`)
}

// The Docker driver is tried on Podman, since the other tests share the Docker engine's toolchains.
func TestWhatAWorkspaceUsesIsNotFreed(t *testing.T) {
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			env := append(environment(t, driver, dir), "SAG_CACHE_DIR="+dir+"/cache", "SAG_LOG_DIR="+dir+"/logs")
			if host := os.Getenv("SAGTEST_PODMAN_HOST"); driver == "docker" && host == "" {
				testenv.Need(t, errors.New("SAGTEST_PODMAN_HOST names no Podman engine"))
			} else if driver == "docker" {
				env = append(env, "DOCKER_HOST="+host, "SAG_NETWORK=")
			}
			sag := func(args ...string) *exec.Cmd {
				cmd := exec.Command("sag", args...)
				cmd.Dir, cmd.Env = dir, env
				return cmd
			}
			t.Cleanup(func() { _ = sag("prune", "--older-than", "0").Run() })
			for name, program := range map[string]string{"kept": "just", "gone": "bun", "last": "true"} {
				heavyProject(t, dir+"/"+name, program)
			}
			prints(t, sag("project", "kept", "--name", "kept"), 0)
			prints(t, sag("project", "gone", "--rm"), 0, "provision bun")
			prints(t, with(sag("project", "last", "--rm"), "SAG_CACHE_SIZE=1k"), 0, "Freed")

			const look = `cd /opt/sag; toolchains/just-newest/bin/just --version && ls dependencies toolchains`
			if out := prints(t, sag("shell", "kept", "--", "sh", "-c", look), 0, "download"); strings.Contains(out, "bun-") {
				t.Errorf("a toolchain that nothing uses is left:\n%s", out)
			}
			if out := prints(t, sag("prune", "--older-than", "0", "--dry-run"), 0, "cache last-"); strings.Contains(out, "cache gone-") {
				t.Errorf("a dependency cache that nothing uses is left:\n%s", out)
			}
		})
	}
}

// inOwnMounts returns a script that runs as root in a mount namespace of its own.
func inOwnMounts(t *testing.T, script string, args ...string) *exec.Cmd {
	if os.Geteuid() != 0 {
		testenv.Need(t, errors.New("only root can mount"))
	}
	cmd := exec.CommandContext(t.Context(), "bash", append([]string{"-ec", script, "bash"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return cmd
}

func TestAFullToolchainCacheIsAnOutage(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"size=20m", "nr_inodes=100"} {
		dir := t.TempDir()
		heavyProject(t, dir+"/p", "just")
		cmd := inOwnMounts(t, `toolchains=cache/bubblewrap/data/toolchains
mkdir -p $toolchains && mount -t tmpfs -o "$1" none $toolchains
if sag project p; then exit 9; fi
mount -o remount,size=1g,nr_inodes=1m $toolchains
sag resume logs/*/`, size)
		cmd.Dir, cmd.Env = dir, sagIn(t, dir)("").Env
		prints(t, cmd, 0, "the disk is full", "sag resume", "✓ success")
	}
}
