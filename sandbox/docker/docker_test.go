package docker_test

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/sandbox"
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

// node-gyp looks for python3, and before version 10 imports distutils.
func TestTheImageHasPython(t *testing.T) {
	ws := testenv.Workspace(t, testenv.Docker(t))
	if err := sandbox.Run(t.Context(), ws, sandbox.Command{Argv: []string{"python3", "-c", "from distutils.version import StrictVersion"}}); err != nil {
		t.Error(err)
	}
}

func TestCacheSize(t *testing.T) {
	driver := testenv.Docker(t)
	spec := testenv.Spec(driver)
	spec.Cache = spec.Name
	size := func() int64 {
		size, err := driver.(sandbox.CacheSizer).CacheSize(t.Context(), spec.Cache)
		if err != nil {
			t.Error(err)
		}
		return size
	}
	ws, err := driver.Create(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	err = sandbox.WriteFile(t.Context(), ws, sandbox.Dependencies+"/file", bytes.NewReader(make([]byte, 1e6)))
	if err = errors.Join(err, ws.Close(), driver.Remove(t.Context(), spec.Name)); err != nil {
		t.Error(err)
	}
	if got := size(); got < 1e6 || got > 2e6 {
		t.Errorf("a cache of 1 MB has %d bytes", got)
	}
	if err := driver.DropCache(t.Context(), spec.Cache); err != nil || size() != 0 {
		t.Errorf("a cache that was dropped has %d bytes: %v", size(), err)
	}
}
