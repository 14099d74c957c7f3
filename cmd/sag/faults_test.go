//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

// unittestProject writes a project whose workflow runs the given steps, then one unittest module.
func unittestProject(t *testing.T, tests string, steps ...string) string {
	dir := filepath.Join(t.TempDir(), "buoy")
	workflow := "on: push\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n      - {uses: actions/setup-python@v5, with: {python-version: '3.12'}}\n"
	for _, step := range append(steps, "python -m unittest -v") {
		workflow += "      - run: " + step + "\n"
	}
	write(t, dir, ".github/workflows/ci.yml", workflow)
	write(t, dir, "test_buoy.py", "import os, subprocess, sys, time, unittest\nclass Buoy(unittest.TestCase):\n    def test_a(self): pass\n"+tests)
	return dir
}

func write(t testing.TB, dir, name, content string) {
	name = filepath.Join(dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(content), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// A process is sag, started with --json.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func launch(t testing.TB, env []string, args ...string) *process {
	p := &process{Cmd: exec.Command("sag", append(args, "--json")...)}
	p.Env, p.Dir, p.Stdout, p.Stderr = env, t.TempDir(), &p.stdout, &p.stderr
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	return p
}

func (p *process) card(t testing.TB, want ci.Verdict) resultcard.Card {
	t.Helper()
	_ = p.Wait()
	var c resultcard.Card
	if err := json.Unmarshal(p.stdout.Bytes(), &c); err != nil || c.Verdict != want || p.ProcessState.Success() != (want == ci.Success) {
		t.Fatalf("want %s, got %v\n%s\n%s", want, p.ProcessState, &p.stdout, &p.stderr)
	}
	return c
}

// peakMemory watches the process until it has exited, and returns the most bytes that it held. Its
// rusage would not do: Linux starts that from the peak of the process that launched it.
func (p *process) peakMemory() (peak int64) {
	for ; ; time.Sleep(2 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
		_, rest, alive := strings.Cut(string(status), "VmHWM:")
		if !alive {
			return peak << 10
		}
		_, _ = fmt.Sscan(rest, &peak)
	}
}

// running reports whether a process with this word in its command line exists.
func running(word string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(files, func(file string) bool {
		line, _ := os.ReadFile(file)
		return bytes.Contains(line, []byte("\x00"+word+"\x00"))
	})
}

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !ok(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: " + what)
		}
	}
}

// sleepsOnce is a test that waits in a detached child, the first time that it runs. It notes that among
// its downloads, so it leaves nothing behind that would call for a new pass.
func sleepsOnce(seconds string) string {
	return "    def test_b(self):\n        if not os.path.exists('/opt/sag/dependencies/again'):\n            open('/opt/sag/dependencies/again', 'w').close()\n" +
		"            subprocess.run(['setsid', '-w', 'sleep', '" + seconds + "'])\n"
}

func TestASignalLeavesARecordThatResumes(t *testing.T) {
	for i, driver := range drivers {
		for j, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
			t.Run(driver+"/"+signal.String(), func(t *testing.T) {
				t.Parallel()
				logs := t.TempDir()
				env, marker := environment(t, driver, logs), time.Now().Format("600.405")+strings.Repeat("1", 1+2*i+j)
				p := launch(t, env, "project", unittestProject(t, sleepsOnce(marker), "python -m compileall -q ."))
				eventually(t, "the test sleeps", func() bool { return running(marker) })
				if err := p.Process.Signal(signal); err != nil {
					t.Fatal(err)
				}
				if signal == syscall.SIGKILL {
					_ = p.Wait()
				} else if c := p.card(t, ci.Partial); c.Seal != "" || c.Report == "" {
					t.Errorf("seal %q, report %q", c.Seal, c.Report)
				}
				eventually(t, "the sleeper ends", func() bool { return !running(marker) })

				records, _ := filepath.Glob(filepath.Join(logs, "session_*"))
				launch(t, env, "result", records[0]).card(t, ci.Partial)
				if c := launch(t, env, "resume", records[0]).card(t, ci.Success); c.Tests.Passed != 2 {
					t.Errorf("tests: %+v", c.Tests)
				}
				var compiled int
				err := ledger.Read(records[0], func(e ledger.Event) {
					if r, ok := e.Payload.(*ledger.Receipt); ok && strings.Contains(r.Command, "compileall") {
						compiled++
					}
				})
				if err != nil || compiled != 1 {
					t.Errorf("the finished step ran %d times: %v", compiled, err)
				}
			})
		}
	}
}

func TestTheDeadlineSettlesWhatThereIs(t *testing.T) {
	t.Parallel()
	env := environment(t, "bubblewrap", t.TempDir())
	launch(t, env, "project", unittestProject(t, "")).card(t, ci.Success)
	project := unittestProject(t, sleepsOnce("600")+"    def test_c(self): pass\n", "python -m unittest -v test_buoy.Buoy.test_c")
	c := launch(t, append(env, "SAG_MAX_WALL_CLOCK_SECONDS=15"), "project", project).card(t, ci.Partial)
	if c.Seal == "" || c.Tests == nil || c.Tests.Passed != 2 || !c.TestsLowerBound {
		t.Errorf("seal %q, tests %+v, lower bound %v", c.Seal, c.Tests, c.TestsLowerBound)
	}
}

func TestLongAndStalledCommands(t *testing.T) {
	t.Parallel()
	env := environment(t, "bubblewrap", t.TempDir())
	p := launch(t, append(env, "SAG_DISPATCH_SOFT_TIMEOUT_SECONDS=0.5"), "project", unittestProject(t, sleepsOnce("1.5")))
	if p.card(t, ci.Success); !strings.Contains(p.stderr.String(), "background") {
		t.Errorf("no background job:\n%s", &p.stderr)
	}
	c := launch(t, append(env, "SAG_DISPATCH_STALL_SECONDS=1"), "project", unittestProject(t, sleepsOnce("600"))).card(t, ci.Partial)
	if !strings.Contains(strings.Join(c.Blockers, " "), "silent and idle") {
		t.Errorf("blockers: %q", c.Blockers)
	}
}

func TestAGigabyteOfOutputStreamsToDisk(t *testing.T) {
	t.Parallel()
	env := environment(t, "bubblewrap", t.TempDir())
	launch(t, env, "project", unittestProject(t, "")).card(t, ci.Success)
	p := launch(t, env, "project", unittestProject(t, "    def test_b(self):\n        for _ in range(1024): sys.stdout.write(('x' * 1023 + '\\n') * 1024)\n"))
	memory := p.peakMemory()
	e, err := ci.Load(p.card(t, ci.Success).Record)
	if err != nil {
		t.Fatal(err)
	}
	if size := e.Pass.Receipts[0].Output.Size; size < 1<<30 || memory == 0 || memory > 100e6 {
		t.Errorf("%d bytes of output took %d bytes of memory", size, memory)
	}
}

func TestAFullDiskStopsTheRunAndKeepsTheRecord(t *testing.T) {
	t.Parallel()
	logs := t.TempDir()
	env := environment(t, "bubblewrap", logs)
	testenv.Need(t, syscall.Mount("tmpfs", logs, "tmpfs", 0, "size=2m"))
	t.Cleanup(func() { _ = syscall.Unmount(logs, syscall.MNT_DETACH) })
	p := launch(t, env, "project", unittestProject(t, "    def test_b(self): print('x' * (4 << 20))\n"))
	c := p.card(t, ci.Partial)
	if !strings.Contains(p.stdout.String(), "the disk is full") {
		t.Errorf("the cause is not named:\n%s", &p.stdout)
	}
	if err := syscall.Mount("", logs, "", syscall.MS_REMOUNT, "size=64m"); err != nil {
		t.Fatal(err)
	}
	launch(t, env, "resume", c.Record).card(t, ci.Success)
}

var kills = flag.Int("kills", 12, "at how many random points a run is killed")

func TestAKillAnywhereResumesToTheSameVerdict(t *testing.T) {
	t.Parallel()
	logs := t.TempDir()
	env, project := environment(t, "bubblewrap", logs), unittestProject(t, "    def test_b(self): pass\n", "python -m compileall -q .")
	launch(t, env, "project", project, "--rm").card(t, ci.Success)
	began := time.Now()
	launch(t, env, "project", project, "--rm").card(t, ci.Success)
	length, random := time.Since(began), rand.New(rand.NewPCG(1, 2))
	for i := range *kills {
		env := append(env, "SAG_LOG_DIR="+filepath.Join(logs, fmt.Sprint(i)))
		p := launch(t, env, "project", project, "--name", fmt.Sprintf("sag-kill-%d-%d", os.Getpid(), i))
		time.Sleep(time.Duration(random.Float64() * float64(length)))
		_, _ = p.Process.Kill(), p.Wait()
		files, _ := filepath.Glob(filepath.Join(logs, fmt.Sprint(i), "*", ledger.FileName))
		if first, _ := os.ReadFile(append(files, "")[0]); !bytes.Contains(first, []byte("\n")) {
			continue // The run had not started.
		}
		record := filepath.Dir(files[0])
		if _, err := ledger.Verify(record, nil); err != nil {
			t.Fatalf("kill %d: %v", i, err)
		}
		c := launch(t, env, "resume", record).card(t, ci.Success)
		if v, err := ledger.Verify(record, nil); err != nil || v.Seal != c.Seal || c.Tests.Passed != 2 || c.Report == "" {
			t.Fatalf("kill %d: %v, %+v, %+v", i, err, v, c.Tests)
		}
	}
}

func TestEightRunsShareOneCache(t *testing.T) {
	t.Parallel()
	env, project := environment(t, "bubblewrap", t.TempDir()), unittestProject(t, "", "pip install iniconfig")
	var runs []*process
	for range 8 {
		runs = append(runs, launch(t, env, "project", project, "--name", fmt.Sprint("sag-eight-", os.Getpid())))
	}
	workspaces := map[string]bool{}
	for _, p := range runs {
		workspaces[p.card(t, ci.Success).Workspace] = true
	}
	if len(workspaces) != 8 {
		t.Errorf("workspaces: %v", workspaces)
	}
}

func TestOddFileNamesAndLinksStayWhatTheyAre(t *testing.T) {
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			outside, names := t.TempDir(), []string{"a b", "it's \"so\"", "line\nbreak", "-rf", "$(touch gone)", "\x1b[31mred", "é*"}
			project := unittestProject(t, `    def test_b(self):
        self.assertEqual(len(os.listdir('odd')), 7)
        self.assertFalse(os.path.exists('link'))
        for name in os.listdir('odd'): open('odd/' + name, 'w').close()
`)
			for _, name := range names {
				write(t, project, "odd/"+name, "content")
			}
			write(t, outside, "secret", "not for the sandbox")
			if err := os.Symlink(filepath.Join(outside, "secret"), filepath.Join(project, "link")); err != nil {
				t.Fatal(err)
			}
			p := launch(t, environment(t, driver, t.TempDir()), "project", project, "--rm", "--record")
			e, err := ci.Load(p.card(t, ci.Success).Record)
			if err != nil {
				t.Fatal(err)
			}
			var changed []string
			for _, change := range e.Pass.Receipts[0].Changes {
				changed = append(changed, strings.TrimPrefix(change.Path, "odd/"))
			}
			report, _ := os.ReadFile(filepath.Join(string(e.Blobs), e.Report))
			if slices.Sort(names); !slices.Equal(changed, names) || bytes.Contains(append(report, p.stderr.Bytes()...), []byte("\x1b")) {
				t.Errorf("changed %q; report:\n%s", changed, report)
			}
		})
	}
}

func TestABuildThatFillsMemoryFails(t *testing.T) {
	for _, driver := range drivers {
		t.Run(driver, func(t *testing.T) {
			t.Parallel()
			env := environment(t, driver, t.TempDir())
			launch(t, env, "project", unittestProject(t, ""), "--rm").card(t, ci.Success)
			project := unittestProject(t, "    def test_b(self): self.kept = [b'x' * (64 << 20) for _ in range(32)]\n")
			p := launch(t, append(env, "SAG_MEMORY=256m"), "project", project, "--rm")
			if _ = p.Wait(); p.ProcessState.ExitCode() != 1 || !strings.Contains(strings.ToLower(p.stdout.String()), "memory") {
				t.Errorf("%v\n%s\n%s", p.ProcessState, &p.stdout, &p.stderr)
			}
		})
	}
}
