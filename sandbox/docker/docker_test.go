package docker_test

import (
	"errors"
	"os"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox/sandboxtest"
)

func TestConformance(t *testing.T) {
	driver := testenv.Docker(t)
	testenv.Workspace(t, driver)
	sandboxtest.Run(t, driver, sandboxtest.Options{Redis: "redis:7"})
}

// TestConformanceOnPodman needs the engine of .ci/podman-engine, whose networks lead out.
func TestConformanceOnPodman(t *testing.T) {
	host := os.Getenv("SAGTEST_PODMAN_HOST")
	if host == "" {
		testenv.Need(t, errors.New("SAGTEST_PODMAN_HOST names no Podman engine"))
	}
	t.Setenv("DOCKER_HOST", host)
	t.Setenv("SAG_NETWORK", "")
	TestConformance(t)
}
