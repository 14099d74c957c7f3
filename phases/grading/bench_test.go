//go:build linux

package grading_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/phases/grading"
	"github.com/sag/sag/phases/recipe"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox"
)

const workers = 2

var patches = flag.Int("patches", 20, "how many patches the benchmarks grade")

// A bug is the sample shoal under git, with a test that wants a fix, and patches that all differ and all resolve it.
type bug struct {
	*testing.B
	folder      string
	config      grading.Config
	instance    grading.Instance
	predictions []grading.Prediction
}

func onEachDriver(b *testing.B, measure func(*bug)) {
	for name, driver := range map[string]func(testing.TB) sandbox.Driver{"bubblewrap": testenv.Bubblewrap, "docker": testenv.Docker} {
		b.Run(name, func(b *testing.B) {
			g, d := &bug{B: b, folder: filepath.Join(b.TempDir(), "shoal")}, driver(b)
			g.config = grading.Config{Parallel: workers, Setup: setup.Config{Driver: d, CacheDir: testenv.CacheDir(b), LogDir: b.TempDir(), HostNetwork: testenv.Spec(d).HostNetwork}}
			b.Cleanup(func() {
				infos, _ := d.List(context.Background())
				for _, info := range infos {
					if strings.HasPrefix(info.Labels[setup.LabelRecord], g.config.Setup.LogDir) {
						_ = d.Remove(context.Background(), info.Name)
					}
				}
			})
			g.must(os.CopyFS(g.folder, os.DirFS(filepath.Join(testenv.Root(), "examples", "samples", "shoal"))))
			g.commit("git init -q")
			measure(g)
		})
	}
}

func (g *bug) must(err error) {
	if g.Helper(); err != nil {
		g.Fatal(err)
	}
}

func (g *bug) try(stdin, script string, args ...string) (string, error) {
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Stdin = g.folder, strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return string(out), err
}

func (g *bug) sh(script string, args ...string) string {
	g.Helper()
	out, err := g.try("", script, args...)
	g.must(err)
	return out
}

// commit commits what a script does, and makes the instance and the patches for that commit.
func (g *bug) commit(script string) {
	commit := g.sh(script + "; git add -A; git -c user.name=test -c user.email=test@example.com commit -qm sample; git rev-parse HEAD")
	diff := func(script string) string {
		return g.sh(script + "; git add -A; git diff --cached; git reset -q --hard")
	}
	g.predictions = nil
	for i := range *patches {
		patch := diff(fmt.Sprintf("echo 'KNOT = 1852  # %d' >>src/shoal/__init__.py", i))
		g.predictions = append(g.predictions, grading.Prediction{InstanceID: "knot", Model: fmt.Sprint(i), Patch: patch})
	}
	g.instance = grading.Instance{
		ID: "knot", Repo: g.folder, BaseCommit: strings.TrimSpace(commit), Patch: g.predictions[0].Patch, FailToPass: grading.Names{"tests/test_knot.py::test_knot"},
		TestPatch: diff(`printf 'import shoal\ndef test_knot(): assert shoal.KNOT == 1852\n' >tests/test_knot.py`),
	}
}

// grade returns the seconds that the first n patches take. No result of an earlier call is used again.
func (g *bug) grade(n int) float64 {
	g.must(os.RemoveAll(filepath.Join(g.config.Setup.LogDir, "grading", "runs")))
	start := time.Now()
	report, err := grading.Grade(g.Context(), g.config, []grading.Instance{g.instance}, g.predictions[:n])
	g.must(err)
	for _, r := range report.Results {
		if r.Status != grading.Resolved {
			g.Fatalf("%+v", r)
		}
	}
	return time.Since(start).Seconds()
}

// each returns the seconds that the workers take to call do for each patch.
func (g *bug) each(do func(patch string) error) float64 {
	var group errgroup.Group
	group.SetLimit(workers)
	start := time.Now()
	for _, p := range g.predictions {
		group.Go(func() error { return do(p.Patch + g.instance.TestPatch) })
	}
	g.must(group.Wait())
	return time.Since(start).Seconds()
}

// clean runs `sag project --rm` on a folder.
func (g *bug) clean(folder string) (record string, err error) {
	card, err := setup.Project(g.Context(), g.config.Setup, setup.Request{Location: folder, Remove: true})
	if err == nil && card.Verdict != ci.Success {
		err = fmt.Errorf("%s: see %s", card.Verdict, card.Record)
	}
	return card.Record, err
}

// BenchmarkContainers compares what grading costs beyond the bare tests with what a new container for each patch does.
// Neither side counts its set-up: the snapshot, or the image. The bare tests run in one container, and are timed inside it.
func BenchmarkContainers(b *testing.B) {
	onEachDriver(b, func(g *bug) {
		testenv.Docker(g)
		record, err := g.clean(g.folder)
		g.must(err)
		kept, err := recipe.Load(record)
		g.must(err)
		files, err := kept.Export("standalone", os.Getenv("SAG_DOCKER_BASE_IMAGE"))
		g.must(err)
		network := "default"
		if os.Getenv("SAG_NETWORK") == "host" {
			network = "host"
		}
		_, err = g.try(string(files[0].Content), `cat >../Dockerfile; DOCKER_BUILDKIT=0 docker build --network "$1" -t sag-bench-grading -f ../Dockerfile .`, network)
		g.must(err)
		g.grade(1)

		const container = `docker run -i --rm --network none sag-bench-grading bash -ec "git apply; $1"`
		var bare, containers, grading float64
		for g.Loop() {
			out, err := g.try(g.instance.Patch+g.instance.TestPatch, container, fmt.Sprintf("TIMEFORMAT=%%R; time seq %d | xargs -P%d -I{} pytest >/dev/null", *patches, workers))
			g.must(err)
			var seconds float64
			_, err = fmt.Sscan(out, &seconds)
			g.must(err)
			bare += seconds
			containers += g.each(func(patch string) error { _, err := g.try(patch, container, "pytest"); return err })
			grading += g.grade(*patches)
		}
		g.ReportMetric(bare/float64(g.N), "bare-s")
		g.ReportMetric(containers/float64(g.N), "containers-s")
		g.ReportMetric(grading/float64(g.N), "grading-s")
		g.ReportMetric((grading-bare)/(containers-bare), "overhead-ratio")
	})
}

// BenchmarkCleanRuns compares grading with a clean run for each patch. One test waits until the tests take as long as the install.
func BenchmarkCleanRuns(b *testing.B) {
	onEachDriver(b, func(g *bug) {
		_, err := g.clean(g.folder) // It fills the caches.
		g.must(err)
		record, err := g.clean(g.folder)
		g.must(err)
		e, err := ci.Load(record)
		g.must(err)
		steps := ci.Assess(e).Steps
		install, tests := steps[0].Receipt.Ended.Sub(steps[0].Receipt.Started), steps[1].Receipt.Ended.Sub(steps[1].Receipt.Started)
		g.commit(fmt.Sprintf(`printf 'import time\ndef test_slow(): time.sleep(%.2f)\n' >tests/test_slow.py`, max(install-tests, 0).Seconds()))

		// A worker keeps its folder, and so its dependency cache.
		folders := make(chan string, workers)
		for range workers {
			folder := filepath.Join(g.TempDir(), "shoal")
			g.sh(`git clone -q . "$1"`, folder)
			_, err := g.clean(folder)
			g.must(err)
			folders <- folder
		}
		first := g.grade(*patches)
		var clean, grading float64
		for g.Loop() {
			clean += g.each(func(patch string) error {
				folder := <-folders
				defer func() { folders <- folder }()
				_, err := g.try(patch, `cd "$1"; git checkout -q .; git clean -qf; git apply`, folder)
				if err == nil {
					_, err = g.clean(folder)
				}
				return err
			})
			grading += g.grade(*patches)
		}
		g.ReportMetric(install.Seconds(), "install-s")
		g.ReportMetric(clean/float64(g.N), "clean-s")
		g.ReportMetric(grading/float64(g.N), "grading-s")
		g.ReportMetric(clean/grading, "speed-up")
		g.ReportMetric(clean/float64(g.N)/first, "speed-up-with-set-up")
	})
}
