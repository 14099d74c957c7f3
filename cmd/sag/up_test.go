//go:build linux

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// pageServer listens on a port that nothing in the repository names, and on the sandbox's loopback alone. It refuses the name localhost.
const pageServer = `import http.server, os
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Host"].startswith("localhost"):
            return self.send_error(400)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(("hello " + os.environ.get("WHO", "nobody")).encode())
        if self.path == "/quit":
            print("the end", flush=True)
            os._exit(7)
http.server.HTTPServer(("127.0.0.1", 8700 + 65), Page).serve_forever()
`

// An upProcess is a `sag up` whose app has come up.
type upProcess struct {
	*exec.Cmd
	workspace, url, printed string
	rest                    *bufio.Scanner
	stderr                  bytes.Buffer
}

func startUp(t *testing.T, env []string, args ...string) *upProcess {
	t.Helper()
	p := &upProcess{Cmd: exec.Command("sag", append([]string{"up"}, args...)...)}
	p.Env, p.Dir, p.Stderr = env, t.TempDir(), &p.stderr
	out, _ := p.StdoutPipe()
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = p.Process.Kill() })
	for p.rest = bufio.NewScanner(out); p.rest.Scan(); {
		p.printed += p.rest.Text() + "\n"
		if found := regexp.MustCompile(`^✓ (\S+) is up at (\S+)`).FindStringSubmatch(p.rest.Text()); found != nil {
			p.workspace, p.url = found[1], found[2]
			break
		}
	}
	return p
}

// end waits for the process, and checks its exit status and that the texts were printed.
func (p *upProcess) end(t *testing.T, status int, texts ...string) {
	t.Helper()
	for p.rest.Scan() {
		p.printed += p.rest.Text() + "\n"
	}
	_ = p.Wait()
	all := p.printed + p.stderr.String()
	if p.ProcessState.ExitCode() != status {
		t.Fatalf("%v:\n%s", p.ProcessState, all)
	}
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("it did not print %q:\n%s", text, all)
		}
	}
}

// leavesNothing waits until no process runs the script and the app's port is closed.
func (p *upProcess) leavesNothing(t *testing.T, script string, patience time.Duration) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(p.url, "http://"))
		if err == nil {
			conn.Close()
		} else if !runsAnywhere(script) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the app or %s outlived sag up", p.url)
		}
	}
}

func (p *upProcess) get(t *testing.T, path, want string) {
	t.Helper()
	if p.url == "" {
		p.end(t, 0)
	}
	response, err := http.Get(p.url + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if got, _ := io.ReadAll(response.Body); string(got) != want {
		t.Errorf("%s is %q", path, got)
	}
}

// runsAnywhere reports whether a process of this machine has the word among its arguments.
func runsAnywhere(word string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, file := range files {
		if line, _ := os.ReadFile(file); bytes.Contains(line, []byte(word)) {
			return true
		}
	}
	return false
}

func TestUp(t *testing.T) {
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			env, dir := environment(t, driver, t.TempDir()), filepath.Join(t.TempDir(), fmt.Sprint("up-", os.Getpid()))
			script := fmt.Sprintf("site_%s_%d.py", driver, os.Getpid())
			server := pageServer
			if driver == "docker" { // Its tests may share the host's network.
				server = strings.Replace(server, "8700 + 65", fmt.Sprint(20000+os.Getpid()%10000), 1)
			}
			for name, content := range map[string]string{
				script: server, ".python-version": "3.12", "requirements.txt": "", "test_never.py": "raise SystemExit(1)",
				"Procfile": "web: gone-program\r\nclock: exit 4\r\n", "README.md": "Run `python " + script + "` and open http://localhost:1234/.\n",
			} {
				write(t, dir, name, content)
			}
			commit := exec.Command("sh", "-c", "git init -q && git add . && git -c user.name=t -c user.email=t@example.com commit -qm app")
			if commit.Dir = dir; commit.Run() != nil {
				t.Fatal("cannot commit")
			}

			first := startUp(t, env, dir)
			first.get(t, "/page", "hello nobody")
			if strings.HasSuffix(first.url, ":8765") {
				t.Error("the app has taken the Workbench's port")
			}
			startUp(t, env, first.workspace).end(t, 2, "running already at "+first.url)
			_ = first.Process.Signal(os.Interrupt)
			first.end(t, 0, "exited 127", "(README.md:1)", `app | 127.0.0.1 - - `, "GET /page")
			first.leavesNothing(t, script, 0)

			killed := startUp(t, env, dir, "--command", "WHO=you python "+script)
			killed.get(t, "/", "hello you")
			_ = killed.Process.Signal(syscall.SIGKILL)
			killed.end(t, -1, "using the workspace "+first.workspace)
			killed.leavesNothing(t, script, time.Minute)

			dying := startUp(t, env, first.workspace)
			dying.get(t, "/quit", "hello nobody")
			dying.end(t, 1, "exited 7", "    the end")
			startUp(t, env, first.workspace, "--command", "echo no database; exit 3").end(t, 1, "exited 3. Its last lines:\n    no database")
			startUp(t, env, first.workspace, "--command", "sleep 600", "--timeout", "1s").end(t, 1, "no port")
		})
	}
}

func TestUpFollowsTheEnvironmentFile(t *testing.T) {
	t.Parallel()
	env, dir := environment(t, "bubblewrap", t.TempDir()), filepath.Join(t.TempDir(), "site")
	write(t, dir, "site.py", "")
	startUp(t, env, dir).end(t, 1, "no way to start")

	write(t, dir, "page.py", pageServer)
	write(t, dir, ".python-version", "3.12")
	write(t, dir, ".hangar/environment.yaml", "start: export WHO=$'two\\nlines'\nterminals:\n- {name: worker, command: sleep 600}\n- {name: web, command: python page.py}\n")
	p := startUp(t, env, dir)
	p.get(t, "/", "hello two\nlines")
	shell := exec.Command("sag", "shell", p.workspace, "--", "printenv", "WHO")
	shell.Env = env
	if out, err := shell.Output(); string(out) != "two\nlines\n" {
		t.Errorf("the shell has %q: %v", out, err)
	}
	_ = p.Process.Signal(os.Interrupt)
	p.end(t, 0, "web is at")

	write(t, dir, ".hangar/environment.yaml", "install: 'echo error: no such wheel; exit 9'\nterminals: [{name: web, command: python page.py}]\n")
	startUp(t, env, dir, "--rm").end(t, 1, "its set-up failed", "no such wheel", "sag inspect")
}

func TestUpDoesWithoutStaleCI(t *testing.T) {
	t.Parallel()
	env, dir := environment(t, "bubblewrap", t.TempDir()), filepath.Join(t.TempDir(), "stale")
	for name, content := range map[string]string{
		"server.py": pageServer, "requirements.txt": "", ".python-version": "3.12", "test_a.py": "",
		".github/workflows/ci.yml": "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - run: python gone.py\n" +
			"      - {run: python -m unittest, env: {WHO: ci}}\n",
	} {
		write(t, dir, name, content)
	}
	p := startUp(t, env, dir)
	p.get(t, "/", "hello ci")
	_ = p.Process.Signal(os.Interrupt)
	p.end(t, 0, "tries the steps of the manifests")
}
