//go:build linux

package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox"
)

// edited names the source of each sample that BenchmarkTest adds a line to.
var edited = [][2]string{
	{"tide", "src/main/java/example/tide/Tide.java"}, {"ripple", "src/main/java/example/ripple/Wave.java"},
	{"shoal", "src/shoal/__init__.py"}, {"beacon", "beacon.js"}, {"current", "current.go"}, {"keel", "src/lib.rs"},
	{"anchor", "scope.h"}, {"lagoon", "lagoon.py"}, {"inlet", "inlet.py"}, {"buoy", "buoy.ts"}, {"dune", "dune.ts"}, {"tack", "tack.test.js"},
	{"coral", "lib/coral.rb"}, {"pier", "pier.php"}, {"swell", "src/test/java/SwellTest.java"},
}

// BenchmarkTest sets `sag test` after an edit of one line against the bare commands that it makes necessary, which
// are all but the installs. Those run in the run's own workspace, with all its outputs and after the same edit, and
// with no daemon left from before. The allowance is 1.1 times their time, plus 0.5 s, or on Docker 1.5 s.
func BenchmarkTest(b *testing.B) {
	for _, driver := range drivers {
		for _, e := range edited {
			b.Run(driver+"/"+e[0], func(b *testing.B) { compareTest(b, driver, sample(b, e[0]), e[1]) })
		}
	}
	b.Run("bubblewrap/100000-files", func(b *testing.B) {
		dir := sample(b, "shoal")
		for i := range 100_000 {
			write(b, dir, fmt.Sprintf("data/%d/%d.txt", i/200, i), fmt.Sprintln(i))
		}
		compareTest(b, "bubblewrap", dir, "src/shoal/__init__.py")
	})
}

func compareTest(b *testing.B, driver, project, file string) {
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	env, ctx := environment(b, driver, b.TempDir()), b.Context()
	snapshot := launch(b, env, "project", project).card(b, ci.Success)
	config, _, err := setup.FromEnv(env, project)
	check(err)
	original, err := os.ReadFile(filepath.Join(project, file))
	check(err)
	content := string(original)
	comment := cmp.Or(map[string]string{".py": "# %d\n", ".rb": "# %d\n", ".php": "<?php // %d ?>\n"}[filepath.Ext(file)], "// %d\n")
	var whole, alone time.Duration
	for b.Loop() {
		// Each edit moves the lines, or Gradle would find the same classes as before and run no test.
		content = fmt.Sprintf(comment, time.Now().UnixNano()) + content
		write(b, project, file, content)
		began := time.Now()
		launch(b, env, "test", snapshot.Workspace).card(b, ci.Success)
		whole += time.Since(began)

		place, err := config.Reopen(ctx, snapshot.Workspace)
		check(err)
		command, err := place.Command(ctx)
		check(err)
		check(sandbox.WriteFile(ctx, place, command.Dir+"/"+file, strings.NewReader(content)))
		for _, step := range place.Evidence.Plan.Steps {
			if step.Role != "install" {
				command.Argv, command.Stdout, command.Linger = []string{"bash", "-ec", step.Command}, io.Discard, true
				began = time.Now()
				check(sandbox.Run(ctx, place, command))
				alone += time.Since(began)
			}
		}
		check(place.Workspace.Close())
	}
	n, allowed := float64(b.N), map[string]float64{"bubblewrap": 0.5, "docker": 1.5}[driver]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(alone.Seconds()/n, "bare-s")
	b.ReportMetric(whole.Seconds()/n, "sag-s")
	b.ReportMetric(whole.Seconds()/(1.1*alone.Seconds()+allowed*n), "of-allowance")
}
