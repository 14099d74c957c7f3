package bubblewrap_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/bubblewrap"
)

func newDriver(t *testing.T, cacheDir string) sandbox.Driver {
	t.Helper()
	driver, err := bubblewrap.New(t.Context(), bubblewrap.Config{CacheDir: cacheDir, Settings: sandbox.Settings{Files: map[string][]byte{"a/b": nil}}})
	testenv.Need(t, err)
	return driver
}

func check(t *testing.T, ws sandbox.Workspace, script string) {
	t.Helper()
	if err := sandbox.Run(t.Context(), ws, sandbox.Command{Argv: []string{"bash", "-exc", script}}); err != nil {
		t.Error(err)
	}
}

func TestClosedFoldersStayClosed(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	home := filepath.Join(t.TempDir(), "a home, it's: odd")
	ws := testenv.Workspace(t, newDriver(t, filepath.Join(home, "cache")))
	check(t, ws, `cat /etc/passwd /opt/sag/etc/a/b; touch made; if command -v mvn; then false; fi; [ -z "$(ls -A /usr/local)" ]; [ "$(ls /opt)" = sag ]; [ "$(ls /home)" = sag ]`)
	for _, dir := range []string{home, home + "/cache", home + "/cache/bubblewrap"} {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v", dir, info.Mode(), err)
		}
	}
	made, err := os.Stat(filepath.Join(home, "cache/bubblewrap/data/workspaces", ws.Info().Name, "root/made"))
	if err != nil || made.Sys().(*syscall.Stat_t).Uid == 0 {
		t.Errorf("the command ran as the host's root, or its file is missing: %v", err)
	}
}

func TestWorkspaceOutlivesSignalsFromInside(t *testing.T) {
	ws := testenv.Workspace(t, testenv.Bubblewrap(t))
	check(t, ws, `for signal in HUP INT TERM KILL; do kill -$signal 1; done`)
	check(t, ws, `true`)
}

func TestTheNetworkOutlastsWhoMadeIt(t *testing.T) {
	driver := testenv.Bubblewrap(t)
	ws := testenv.Workspace(t, driver)
	for range 3 {
		check(t, ws, `readlink /proc/self/ns/net >>seen; [ "$(uniq seen | wc -l)" = 1 ]; grep tap0 /proc/net/route`)
		next, err := driver.Open(t.Context(), ws.Info().Name)
		if err != nil {
			t.Fatal(err)
		}
		ws.Close()
		ws = next
	}
	ws.Close()
}

func TestWhatAKilledRemovalLeftIsFreed(t *testing.T) {
	cache := t.TempDir()
	driver, trash := newDriver(t, cache), filepath.Join(cache, "bubblewrap/data/trash")
	name := testenv.Workspace(t, driver).Info().Name
	if err := errors.Join(os.MkdirAll(trash+"/old/root", 0o755), driver.Remove(t.Context(), name)); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(trash); err != nil || len(left) > 0 {
		t.Errorf("the trash holds %v: %v", left, err)
	}
}

func TestListingFetchesNothing(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var log strings.Builder
	ended, stop := context.WithCancel(t.Context())
	stop()
	driver, err := bubblewrap.New(ended, bubblewrap.Config{CacheDir: t.TempDir(), Log: &log})
	if err == nil {
		_, err = driver.List(ended)
	}
	if log.Len() > 0 {
		t.Errorf("it said %q", &log)
	}
	testenv.Need(t, err)
}

func TestLibrariesOfPackagesAreFoundByName(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads packages")
	}
	_, err := exec.LookPath("apt-get")
	testenv.Need(t, err)
	ws := testenv.Workspace(t, testenv.Bubblewrap(t))
	if err := ws.(sandbox.PackageInstaller).InstallPackages(t.Context(), []string{"libqrencode4"}, nil); err != nil {
		t.Fatal(err)
	}
	check(t, ws, `/sbin/ldconfig -p | grep libqrencode.so.4; /sbin/ldconfig -p | grep libc.so.6`)
}

func TestCPUs(t *testing.T) {
	driver := testenv.Bubblewrap(t)
	testenv.Workspace(t, driver)
	spec := testenv.Spec(driver)
	spec.CPUs = 0.5
	ws, err := driver.Create(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	check(t, ws, `[ "$(nproc)" = 1 ]; [ "$(ulimit -u)" -le 8192 ]`)
	if err := errors.Join(ws.Close(), driver.Remove(t.Context(), spec.Name)); err != nil {
		t.Error(err)
	}
}

// TestAsOrdinaryUser runs tests again as nobody, in a mount namespace with a /dev/net/tun of its own.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		return // the other tests have run as one
	}
	testenv.Workspace(t, testenv.Bubblewrap(t))
	for mode, tests := range map[string]string{"666": "Conformance|ClosedFolders|Signals|CPUs|Outlasts|Layers", "600": "WithoutTun"} {
		const script = `exec 3<"$1"
mount -t tmpfs none /dev/net && mknod -m "$2" /dev/net/tun c 10 200
mount -t tmpfs none /tmp && mkdir /tmp/home && cd /tmp/home && cat <&3 >test && chmod 755 test && chown nobody .
HOME=$PWD XDG_CACHE_HOME= TMPDIR= CI=true exec setpriv --reuid 65534 --regid 65534 --clear-groups ./test -test.v -test.run "$3"`
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script, "sh", os.Args[0], mode, tests)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Errorf("with a tun of mode %s: %v\n%s", mode, err, out)
		}
	}
}

func TestWithoutTun(t *testing.T) {
	if tun, err := os.OpenFile("/dev/net/tun", os.O_RDWR, 0); err == nil {
		tun.Close()
		return // TestAsOrdinaryUser takes it away
	}
	driver := newDriver(t, t.TempDir())
	ws, err := driver.Create(t.Context(), sandbox.Spec{Name: "a", HostNetwork: true})
	testenv.Need(t, err)
	defer ws.Close()
	check(t, ws, "true")
	if _, err := driver.Create(t.Context(), sandbox.Spec{Name: "b"}); err == nil || !strings.Contains(err.Error(), "/dev/net/tun") {
		t.Errorf("error %v, want one that names /dev/net/tun", err)
	}
	if infos, err := driver.List(t.Context()); err != nil || len(infos) != 1 {
		t.Errorf("List: %v, %v", infos, err)
	}
}

func TestProgramsFromCondaForge(t *testing.T) {
	if testing.Short() {
		t.Skip("downloads packages")
	}
	testenv.Workspace(t, testenv.Bubblewrap(t))
	micromamba, err := exec.LookPath("micromamba")
	testenv.Need(t, err)
	path := t.TempDir()
	if err := os.Symlink(micromamba, filepath.Join(path, "micromamba")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", path)
	check(t, testenv.Workspace(t, newDriver(t, t.TempDir())), `grep tap0 /proc/net/route; grep -a programs/bubblewrap /proc/$PPID/cmdline`)
}

func TestLayersGoWithTheLastThatLiesOnThem(t *testing.T) {
	cache := t.TempDir()
	driver := newDriver(t, cache)
	store := sandbox.Snapshots{Driver: driver}
	ws, err := driver.Create(t.Context(), sandbox.Spec{Name: "origin", Cache: "downloads"})
	testenv.Need(t, err)
	testenv.Need(t, errors.Join(ws.Close(), store.Take(t.Context(), "origin")))
	if ws, err = store.Fork(t.Context(), "origin", sandbox.Spec{Name: "fork"}); err != nil {
		t.Fatal(err)
	}
	defer ws.Close()
	for _, step := range []struct {
		remove func(context.Context, string) error
		name   string
		left   int
	}{{driver.Remove, "origin", 4}, {driver.Remove, "fork", 1}, {driver.DropCache, "downloads", 0}} {
		err := step.remove(t.Context(), step.name)
		if left, _ := filepath.Glob(cache + "/bubblewrap/data/[lt][ar][ya]*/*"); err != nil || len(left) != step.left {
			t.Errorf("without %s, the layers and the trash hold %v: %v", step.name, left, err)
		}
	}
}
