//go:build linux

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/phases/tools"
	"github.com/sag/sag/sandbox"
)

// bare returns how long a project's steps take alone, in a fresh workspace that is ready for them.
func bare(b *testing.B, env []string, project string, cold bool) (took time.Duration) {
	config, _, err := setup.FromEnv(env, project)
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	check(err)
	ctx := b.Context()
	s, err := setup.Open(ctx, config, setup.Request{Location: project, Remove: true, ColdCache: cold})
	check(err)
	defer func() { _, _ = s.Finish(ctx, nil) }()
	for call, ok := tools.Next(s.Evidence(), false); ok && call.Tool == "project"; call, ok = tools.Next(s.Evidence(), false) {
		_, err = s.Call(ctx, call)
		check(err)
	}
	e := s.Evidence()
	variables, err := phases.Environment(ctx, s.Workspace(), e)
	check(err)
	for _, step := range e.Plan.Steps {
		began := time.Now()
		check(sandbox.Run(ctx, s.Workspace(), sandbox.Command{
			Argv: []string{"bash", "-ec", step.Command}, Dir: filepath.Join(e.Pass.Checkout.Path, step.Cwd), Env: variables, Stdout: io.Discard, Linger: true,
		}))
		took += time.Since(began)
	}
	return took
}

// compare times `sag project` against the bare steps. Toolchains are cached; with cold, dependencies are not.
func compare(b *testing.B, driver string, cold bool, create func() string) {
	env, project := environment(b, driver, b.TempDir()), create()
	launch(b, env, "project", project, "--rm").card(b, ci.Success)
	var whole, alone, first time.Duration
	for b.Loop() {
		if cold {
			// Another folder is another repository, with a cache of its own.
			project = create()
		}
		alone += bare(b, env, project, cold)
		began := time.Now()
		card := launch(b, env, "project", project).card(b, ci.Success)
		whole += time.Since(began)
		e, err := ci.Load(card.Record)
		if err != nil {
			b.Fatal(err)
		}
		first += e.Pass.Receipts[0].Started.Sub(began)
	}
	n := float64(b.N)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone.Seconds()/n, "bare-s")
	b.ReportMetric(whole.Seconds()/n, "sag-s")
	b.ReportMetric(whole.Seconds()/(1.1*alone.Seconds()+2*n), "of-allowance")
	b.ReportMetric(first.Seconds()/n, "first-command-s")
}

func sample(b *testing.B, name string) string {
	dir := filepath.Join(b.TempDir(), name)
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(testenv.Root(), "examples", "samples", name))); err != nil {
		b.Fatal(err)
	}
	return dir
}

// BenchmarkRun sets whole runs against their bare commands. The allowance is 1.10 times those, plus 2 s.
func BenchmarkRun(b *testing.B) {
	for _, cache := range []string{"warm", "cold"} {
		for _, driver := range drivers {
			for _, name := range []string{"tide", "ripple", "shoal", "beacon", "current", "keel", "anchor", "lagoon", "inlet", "buoy", "dune", "tack", "coral", "pier", "swell"} {
				b.Run(cache+"/"+driver+"/"+name, func(b *testing.B) {
					compare(b, driver, cache == "cold", func() string { return sample(b, name) })
				})
			}
		}
	}
}

func BenchmarkLargeRun(b *testing.B) {
	b.Run("100000-files", func(b *testing.B) {
		dir := sample(b, "shoal")
		for i := range 100_000 {
			write(b, dir, fmt.Sprintf("data/%d/%d.txt", i/200, i), fmt.Sprintln(i))
		}
		compare(b, "bubblewrap", false, func() string { return dir })
		// The bare commands start from files that are in place, and a sandbox must copy them first.
		began := time.Now()
		if out, err := exec.Command("cp", "-r", dir, b.TempDir()).CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		b.ReportMetric(time.Since(began).Seconds(), "cp-s")
	})
	b.Run("200-modules", func(b *testing.B) {
		compare(b, "bubblewrap", false, func() string {
			const pom = `<project><modelVersion>4.0.0</modelVersion><groupId>example</groupId><artifactId>%s</artifactId><version>1</version>%s</project>`
			const junit = `<properties><maven.compiler.release>17</maven.compiler.release><forkCount>0</forkCount></properties>` +
				`<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>`
			dir, modules := sample(b, "tide"), ""
			for i := range 200 {
				name := fmt.Sprint("m", i)
				modules += "<module>" + name + "</module>"
				write(b, dir, name+"/pom.xml", fmt.Sprintf(pom, name, junit))
				write(b, dir, name+"/src/test/java/OneTest.java", "public class OneTest { @org.junit.Test public void one() {} }")
			}
			write(b, dir, "pom.xml", fmt.Sprintf(pom, "all", "<packaging>pom</packaging><modules>"+modules+"</modules>"))
			return dir
		})
	})
}

// BenchmarkCommand times the commands that run nothing, from the start of the process to its end.
func BenchmarkCommand(b *testing.B) {
	env, project := environment(b, "bubblewrap", b.TempDir()), sample(b, "tide")
	record := launch(b, env, "project", project, "--rm").card(b, ci.Success).Record
	for command, argument := range map[string]string{"result": record, "plan": project} {
		b.Run(command, func(b *testing.B) {
			for b.Loop() {
				if p := launch(b, env, command, argument); p.Wait() != nil {
					b.Fatal(&p.stderr)
				}
			}
		})
	}
}

// BenchmarkLargeLedger sets `sag result` on a ledger of 100 MB against jq, which only parses it or also prints it.
// It also measures the whole trajectory of that ledger.
func BenchmarkLargeLedger(b *testing.B) {
	r := recordtest.Begin(b, b.TempDir(), "run", "tide")
	for r.Size < 100e6 {
		r.Chat(100)
	}
	dir, env := r.End(ledger.RunEnded{End: ledger.EndBlocked}), environment(b, "bubblewrap", b.TempDir())
	for b.Loop() {
		launch(b, env, "result", dir).card(b, ci.Partial)
	}
	for unit, filter := range map[string]string{"jq-parse/sag": "empty", "jq-print/sag": "."} {
		began := time.Now()
		for range b.N {
			testenv.Need(b, exec.Command("jq", "-c", filter, filepath.Join(dir, ledger.FileName)).Run())
		}
		b.ReportMetric(float64(time.Since(began))/float64(b.Elapsed()), unit)
	}
	p := launch(b, env, "result", dir)
	b.ReportMetric(float64(p.peakMemory())/1e6, "peak-MB")
	p.card(b, ci.Partial)

	began := time.Now()
	p = &process{Cmd: exec.Command("sag", "trajectory", dir, "--detail", "full", "--format", "json")}
	p.Env, p.Stderr = env, &p.stderr
	testenv.Need(b, p.Start())
	b.ReportMetric(float64(p.peakMemory())/1e6, "trajectory-MB")
	if err := p.Wait(); err != nil {
		b.Fatalf("%v: %s", err, &p.stderr)
	}
	b.ReportMetric(time.Since(began).Seconds(), "trajectory-s")
}
