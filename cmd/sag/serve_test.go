package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/internal/browsertest"
	"github.com/sag/sag/internal/githubtest"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/envsetup"
	"github.com/sag/sag/phases/jobs"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox"
)

// A served is a real `sag serve` with one repository, acme/tiny, on a GitHub of the test's own.
type served struct {
	*testing.T
	github    *githubtest.Server
	driver    sandbox.Driver
	data, url string
	// link opens the inbox.
	link string
	env  []string
	kill func()
}

const servedToken = "the-admin-s-test-token"

func newServed(t *testing.T, driver string, files map[string]string) *served {
	s := &served{T: t, github: githubtest.New(t), data: t.TempDir()}
	s.github.ServeIssues()
	s.env = append(environment(t, driver, s.data), "SAG_API_TOKEN="+servedToken)
	if driver == "docker" {
		s.driver = testenv.Docker(t)
	} else {
		s.driver = testenv.Bubblewrap(t)
	}
	folder := t.TempDir()
	for name, content := range files {
		s.must(os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o755))
		s.must(os.WriteFile(filepath.Join(folder, name), []byte(content), 0o644))
	}
	s.github.Create(t, "acme/tiny", folder)
	config := fmt.Sprintf("repositories: {acme/tiny: {}}\ngithub: {api_url: %q, token: %s}\n", s.github.API, githubtest.Token)
	s.must(os.WriteFile(filepath.Join(s.data, "server.yaml"), []byte(config), 0o600))
	// A folder that has the repository's name must not be taken for it.
	s.must(os.MkdirAll(filepath.Join(s.data, "acme", "tiny"), 0o755))
	s.start()
	return s
}

func (s *served) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *served) start() {
	cmd := exec.Command("sag", "serve", "--port", "0", "--data-dir", ".")
	cmd.Env, cmd.Dir, cmd.Stderr = s.env, s.data, os.Stderr
	out, err := cmd.StdoutPipe()
	s.must(err)
	s.must(cmd.Start())
	s.kill = func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }
	s.Cleanup(s.kill)
	_, err = fmt.Fscanf(bufio.NewReader(out), "The API is at %s described by /api/openapi.json\nThe Workbench is at %s", &s.url, &s.link)
	s.must(err)
	s.url = strings.TrimSuffix(s.url, ",")
}

// sag runs `sag env` against the server, and demands an exit status.
func (s *served) sag(status int, args ...string) string {
	s.Helper()
	cmd := exec.Command("sag", append([]string{"env"}, append(args, "--server", s.url)...)...)
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr = s.env, &stderr
	out, _ := cmd.Output()
	if cmd.ProcessState.ExitCode() != status {
		s.Fatalf("sag env %v: %v\n%s%s", args, cmd.ProcessState, out, &stderr)
	}
	if status == 2 {
		return stderr.String()
	}
	return string(out)
}

func (s *served) request(method, path string) []byte {
	s.Helper()
	request, err := http.NewRequest(method, s.url+path, nil)
	s.must(err)
	request.Header.Set("Authorization", "Bearer "+servedToken)
	response, err := http.DefaultClient.Do(request)
	s.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if s.must(err); response.StatusCode != http.StatusOK {
		s.Fatalf("%s %s: %s %s", method, path, response.Status, body)
	}
	return body
}

func (s *served) finish(id int64, want jobs.State) jobs.Job {
	s.Helper()
	job, err := jobs.Client{URL: s.url, Token: servedToken}.Follow(s.Context(), id, func(jobs.Event) {})
	if s.must(err); job.State != want {
		s.Fatalf("job %d is %s: %s", id, job.State, job.Summary)
	}
	return job
}

// workspaces maps the name of each of the server's workspaces to its record.
func (s *served) workspaces() map[string]string {
	infos, err := s.driver.List(s.Context())
	s.must(err)
	found := map[string]string{}
	for _, info := range infos {
		if record := info.Labels[setup.LabelRecord]; strings.HasPrefix(record, s.data) {
			found[info.Name] = record
		}
	}
	return found
}

func TestServeSetsUpMergesAndBuilds(t *testing.T) {
	t.Parallel()
	s := newServed(t, "bubblewrap", map[string]string{
		"test_tiny.py": "import unittest\n\nclass Tiny(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(1 + 1, 2)\n",
		".github/workflows/ci.yml": "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: actions/checkout@v4\n" +
			"      - uses: actions/setup-python@v5\n        with: {python-version: '3.12'}\n      - run: python -m unittest\n",
	})
	var result envsetup.Result
	s.must(json.Unmarshal([]byte(s.sag(0, "setup", "acme/tiny", "--wait", "--json")), &result))
	if result.Outcome != envsetup.Opened || len(s.workspaces()) > 0 {
		t.Fatalf("%s: %s; workspaces %v", result.Outcome, result.Summary, s.workspaces())
	}
	records := s.finish(1, jobs.Succeeded).Records
	if len(records) < 3 || !bytes.Contains(s.request("GET", "/api/jobs/1/records/"+records[2]), []byte(`"seal"`)) {
		t.Errorf("the records are %v", records)
	}

	b := browsertest.New(t)
	b.Open(s.link)
	b.Press("Review and approve")
	b.Press("Approve and merge")
	b.See("Merge it")
	b.Press("Merge it")
	b.See("Approved and merged.")
	build := s.finish(2, jobs.Succeeded).Build
	if kept := s.workspaces(); build == nil || build.Commit != result.Commit || len(kept) != 1 || kept[build.Workspace] == "" {
		t.Fatalf("the build is %+v, and the workspaces are %v", build, kept)
	}
	b.Press("Runs")
	b.See("choice of what must work", "environment set-up", "clean build", "!{")
	b.Press("Workspaces")
	b.See(build.Workspace, "success")
	b.Until(`document.querySelectorAll(".runs li").length == 1`)

	for _, step := range []struct {
		status int
		want   string
		args   []string
	}{
		{0, "no_changes: The environment still builds", []string{"setup", "acme/tiny", "--drift", "--wait"}},
		{2, "a path on the host never is", []string{"setup", "."}},
		{0, `Schedule 1: acme/tiny every "0 9 * * 1"`, []string{"setup", "acme/tiny", "--every", "0 9 * * 1"}},
		{0, "T09:00:00Z", []string{"schedule", "list"}},
		{0, "removed", []string{"schedule", "remove", "1"}},
		{2, "no schedule 1", []string{"schedule", "remove", "1"}},
	} {
		if got := s.sag(step.status, step.args...); !strings.Contains(got, step.want) {
			t.Errorf("%v printed %q", step.args, got)
		}
	}
	if kept := s.workspaces(); len(kept) != 1 || kept[build.Workspace] != "" {
		t.Errorf("the drift job's build did not replace %s: %v", build.Workspace, kept)
	}
}

func TestServeRemovesTheSandboxesOfAKilledAndACancelledJob(t *testing.T) {
	t.Parallel()
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) { killAndCancel(t, driver) })
	}
}

func killAndCancel(t *testing.T, driver string) {
	t.Parallel()
	s := newServed(t, driver, map[string]string{".hangar/environment.yaml": "install: sleep 600\nverify: 'true'\n"})
	// sleeping waits until the server's only workspace, with a record other than old, runs the install step.
	sleeping := func(old string) string {
		for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(200 * time.Millisecond) {
			all := s.workspaces()
			for _, record := range all {
				events, _ := os.ReadFile(filepath.Join(record, ledger.FileName))
				if len(all) == 1 && record != old && bytes.Contains(events, []byte(`"tool":"build"`)) {
					return record
				}
			}
		}
		t.Fatalf("the workspaces are %v; the job is %s", s.workspaces(), s.request("GET", "/api/jobs/1"))
		return ""
	}
	s.sag(0, "setup", "acme/tiny", "--drift")
	first := sleeping("")
	s.kill()
	s.start()
	if sleeping(first); driver == "bubblewrap" {
		b := browsertest.New(t)
		b.Open(s.link)
		b.Press("Run 2")
		b.See("sleep 600", "!Ctrl-C")
		b.Press("Cancel job 1")
		b.See("interrupted", "!sag resume")
	} else {
		s.sag(0, "cancel", "1")
	}
	if s.finish(1, jobs.Cancelled); len(s.workspaces()) > 0 {
		t.Errorf("left behind: %v", s.workspaces())
	}
}
