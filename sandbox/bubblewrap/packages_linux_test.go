package bubblewrap_test

import (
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

// bareWSL makes its mount namespace a machine without a C compiler, with WSL2's mounts below /usr,
// and runs a test there as nobody.
const bareWSL = `exec 3<"$1"
mount -t tmpfs none /tmp && cd /tmp && mkdir upper work home
mount -t overlay -o lowerdir=/usr,upperdir=upper,workdir=work none /usr
rm -f /usr/bin/cc /usr/bin/gcc /usr/include/stdio.h /usr/lib/*/crt1.o
awk -v RS= -v ORS='\n\n' '!/^Package: (gcc|libc6-dev)\n/' /var/lib/dpkg/status | sed -E '/^(Pre-)?Depends:/d' >status
mount --bind status /var/lib/dpkg/status
for dir in /usr/lib/wsl/drivers /usr/lib/wsl/lib /usr/lib/modules/6.6; do
	mkdir -p $dir && mount -t tmpfs none $dir && echo mounted >$dir/file
done
cd home && cat <&3 >test && chmod 755 test && chown nobody .
HOME=$PWD SAGTEST_BARE_WSL=1 exec setpriv --reuid 65534 --regid 65534 --clear-groups ./test -test.v -test.run "$2"`

func TestACompilerOnWSLWithoutOne(t *testing.T) {
	if os.Getenv("SAGTEST_BARE_WSL") == "" {
		if testing.Short() {
			t.Skip("downloads packages")
		}
		testenv.Bubblewrap(t)
		_, err := exec.LookPath("apt-get")
		if os.Geteuid() != 0 {
			err = errors.New("only root can make such a machine")
		}
		testenv.Need(t, err)
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", bareWSL, "sh", os.Args[0], t.Name())
		cmd.Env = append(os.Environ(), "CI=true", "TMPDIR=", "XDG_CACHE_HOME=")
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS") {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	cache := t.TempDir()
	driver, err := bubblewrap.New(t.Context(), bubblewrap.Config{CacheDir: cache, Settings: testenv.Settings(t)})
	if err != nil {
		t.Fatal(err)
	}
	ws, err := driver.Create(t.Context(), sandbox.Spec{Name: "a", HostNetwork: true})
	if err != nil {
		t.Fatal(err)
	}
	defer ws.Close()
	check(t, ws, `! command -v cc`)
	if err := ws.(sandbox.PackageInstaller).InstallPackages(t.Context(), []string{"gcc"}, nil); err != nil {
		t.Fatal(err)
	}
	check(t, ws, `printf '#include <stdio.h>\nint main() { puts("built"); }' >a.c; cc a.c; ./a.out | grep built
grep mounted /usr/lib/wsl/lib/file; cat /usr/lib/os-release; if touch /usr/lib/new; then false; fi`)
	if archives, _ := filepath.Glob(cache + "/bubblewrap/data/workspaces/a/packages/archives/*.deb"); archives != nil {
		t.Errorf("kept beside their files: %v", archives)
	}
}
