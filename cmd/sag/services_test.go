//go:build linux

package main

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const withServices = `on: push
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - run: docker run -d -p 5433:5432 -e POSTGRES_PASSWORD=dev postgres:16 -c cluster_name=MARK
      - run: sleep MARK; make test
`

func TestASignalLeavesNoServer(t *testing.T) {
	for i, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			dir, mark := t.TempDir(), time.Now().Format("700.405")+strings.Repeat("1", 1+i)
			write(t, dir, ".github/workflows/ci.yml", strings.ReplaceAll(withServices, "MARK", mark))
			write(t, dir, "Makefile", "test:\n\ttrue\n")
			left := func() bool { return running("cluster_name="+mark) || running(mark) }
			p := launch(t, environment(t, "bubblewrap", t.TempDir()), "project", dir)
			eventually(t, "the server and the step run", func() bool { return running("cluster_name="+mark) && running(mark) })
			if err := p.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			_ = p.Wait()
			eventually(t, "they end", func() bool { return !left() })
		})
	}
}

func TestThePlanSaysWhichServicesCannotStart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write(t, dir, ".github/workflows/ci.yml", `on: push
jobs:
  test:
    runs-on: ubuntu-latest
    services: {a: {image: "postgres:16"}, b: {image: "mariadb:11"}, c: {image: memcached}, d: {image: minio/minio}}
    steps: [{run: pytest}]
`)
	plan := exec.Command("sag", "plan", dir)
	plan.Env = append(environment(t, "bubblewrap", t.TempDir()), "HANGAR_ENV_SERVICE_IMAGES=memcached")
	out, err := plan.CombinedOutput()
	const want = `Services on this machine
  For b, MySQL stands in for MariaDB.
  c cannot start, so the verdict can be partial at best: the image memcached needs a container driver: use --sandbox docker.
  d cannot start, so the verdict can be partial at best: the image minio/minio is not allowed`
	if err != nil || !strings.Contains(string(out), want) {
		t.Errorf("%v\n%s", err, out)
	}
}
