// Package examples_test builds the example programs and runs each.
package examples_test

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/internal/testenv"
)

func TestExamples(t *testing.T) {
	if testing.Short() {
		t.Skip("builds real projects")
	}
	testenv.Bubblewrap(t)
	bin, work := t.TempDir(), t.TempDir()
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", bin, "./...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	// The examples' default cache leads to the tests' own, and no Docker engine answers them.
	if err := os.Symlink(testenv.CacheDir(t), filepath.Join(work, "sag")); err != nil {
		t.Fatal(err)
	}
	command := func(name string, args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), filepath.Join(bin, name), args...)
		cmd.Dir, cmd.Env = work, append(os.Environ(), "XDG_CACHE_HOME="+work, "SAG_NETWORK=", "DOCKER_HOST=unix://"+work+"/none")
		return cmd
	}
	expect := func(want []string, name string, args ...string) {
		t.Helper()
		out, err := command(name, args...).CombinedOutput()
		for _, text := range want {
			if err != nil || !strings.Contains(string(out), text) {
				t.Fatalf("%s: %v; want %q in\n%s", name, err, text, out)
			}
		}
	}
	project := filepath.Join(work, "buoy")
	if err := os.CopyFS(project, os.DirFS("testdata/buoy")); err != nil {
		t.Fatal(err)
	}

	expect([]string{"success, tests &{Passed:1"}, "quickstart", project)
	records, _ := filepath.Glob(filepath.Join(work, "logs", "session_*"))
	expect([]string{"exited 0", "sealed as"}, "follow", records[0])
	expect([]string{"success"}, "score", records[0])
	patch := filepath.Join(work, "more.diff")
	if err := os.WriteFile(patch, []byte("--- /dev/null\n+++ b/test_more.py\n@@ -0,0 +1 @@\n+import nowhere\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	expect([]string{"more.diff: partial, 0 newly green, 1 newly red"}, "patches", project, patch)
	expect([]string{"creating sag-buoy", "2 found", "partial", "the scripted model gives up"}, "extend", project)
	expect([]string{"Python 3.12", "1 passed", "\nsuccess"}, "ownloop", project, "python -m unittest")

	server := command("workbench", "logs")
	stdout, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = server.Process.Kill(); _ = server.Wait() }()
	link, _ := bufio.NewReader(stdout).ReadString('\n')
	jar, _ := cookiejar.New(nil)
	response, err := (&http.Client{Jar: jar}).Get(strings.TrimSpace(link))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if page, _ := io.ReadAll(response.Body); !strings.Contains(string(page), filepath.Base(records[0])) {
		t.Errorf("the run is not listed:\n%s", page)
	}
}
