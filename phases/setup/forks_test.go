package setup_test

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/bubblewrap"
)

func TestAForkGoesWithItsProcess(t *testing.T) {
	ctx, config := t.Context(), setup.Config{CacheDir: os.Getenv("SAGTEST_FORK_IN")}
	child := config.CacheDir != ""
	if !child {
		testenv.Bubblewrap(t)
		config.CacheDir = t.TempDir()
	}
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	driver, err := bubblewrap.New(ctx, bubblewrap.Config{CacheDir: config.CacheDir})
	check(err)
	config.Driver = driver
	if child {
		_, discard, err := config.Fork(ctx, driver, "origin", sandbox.Spec{Name: "killed"})
		check(err)
		fmt.Println("forked")
		time.Sleep(10 * time.Minute)
		check(discard())
	}
	expect := func(want ...string) {
		t.Helper()
		infos, err := driver.List(ctx)
		var names []string
		for _, info := range infos {
			names = append(names, info.Name)
		}
		if err != nil || !slices.Equal(names, want) {
			t.Fatalf("the workspaces are %v, want %v: %v", names, want, err)
		}
	}
	prune := func() { check(config.Prune(ctx, setup.Pruning{Before: time.Now().Add(-time.Hour)})) }
	fork := func() {
		_, discard, err := config.Fork(ctx, driver, "origin", sandbox.Spec{})
		check(err)
		check(discard())
	}
	origin, err := driver.Create(ctx, sandbox.Spec{Name: "origin"})
	check(err)
	check(errors.Join(origin.Close(), config.Snapshots(driver).Take(ctx, "origin")))
	for _, sweep := range []func(){prune, fork} {
		owner := exec.CommandContext(ctx, os.Args[0], "-test.run=^"+t.Name()+"$")
		owner.Env = append(os.Environ(), "SAGTEST_FORK_IN="+config.CacheDir)
		out, err := owner.StdoutPipe()
		check(errors.Join(err, owner.Start()))
		_, err = bufio.NewReader(out).ReadString('\n')
		check(err)
		sweep()
		expect("killed", "origin")
		check(owner.Process.Kill())
		_ = owner.Wait()
		sweep()
		expect("origin")
	}
	check(config.RemoveWorkspace(ctx, "origin"))
}
