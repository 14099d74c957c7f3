package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sag/sag/internal/testenv"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/sandboxtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster returns a driver with the rights of rbac.yaml, and the API with all rights. Tests run only
// in the cluster of .ci/kubernetes-cluster, never in whichever one kubectl is set to.
func cluster(t *testing.T) (*Driver, api) {
	t.Helper()
	file := os.Getenv("SAGTEST_ADMIN_KUBECONFIG")
	if file == "" {
		testenv.Need(t, errors.New("the cluster of .ci/kubernetes-cluster is not there"))
	}
	admin, err := connect(Config{Kubeconfig: file, Namespace: "sag"})
	must(t, err)
	driver, err := New(t.Context(), Config{Image: os.Getenv("SAG_KUBERNETES_IMAGE"), Settings: testenv.Settings(t)})
	must(t, err)
	return driver, admin
}

func TestConformance(t *testing.T) {
	driver, _ := cluster(t)
	sandboxtest.Run(t, driver, sandboxtest.Options{Redis: "redis:7", ServicesForget: true})
}

func TestAnEvictedPodSaysSoAndLeavesNothing(t *testing.T) {
	t.Parallel()
	driver, admin := cluster(t)
	w := testenv.Workspace(t, driver).(*workspace)
	must(t, w.StartService(t.Context(), ledger.Service{Name: "cache", Image: "redis:7", Port: 6379}))
	must(t, sandbox.Run(t.Context(), w, sandbox.Command{Argv: []string{"test", "!", "-e", "/var/run/secrets"}}))
	owned := func() int {
		var policies, pods struct{ Items []struct{} }
		query := "?labelSelector=" + labelOwner + "%3D" + w.id
		must(t, errors.Join(admin.do(t.Context(), http.MethodGet, "networkpolicies"+query, nil, &policies), admin.do(t.Context(), http.MethodGet, "pods"+query, nil, &pods)))
		return len(policies.Items) + len(pods.Items)
	}
	if n := owned(); n != 3 {
		t.Errorf("%d objects, want two Pods and a policy", n)
	}

	name := w.pod.Metadata.Name
	evict := writerFunc(func() {
		eviction := object{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": object{"name": name}}
		if err := admin.do(t.Context(), http.MethodPost, "pods/"+name+"/eviction", eviction, nil); err != nil {
			t.Error(err)
		}
	})
	status, err := w.Exec(t.Context(), sandbox.Command{Argv: []string{"sh", "-c", "echo; sleep 600"}, Stdout: evict, Linger: true})
	if err == nil || !strings.Contains(err.Error(), "was evicted") {
		t.Errorf("status %d, error %v", status, err)
	}
	for deadline := time.Now().Add(time.Minute); owned() > 0; time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d objects are left", owned())
		}
	}
}

type writerFunc func()

func (f writerFunc) Write(p []byte) (int, error) { f(); return len(p), nil }

func TestPackagesAndCachesWithoutTheVolume(t *testing.T) {
	t.Parallel()
	driver, _ := cluster(t)
	driver.shared = false
	ws, file := testenv.Workspace(t, driver), sandbox.Toolchains+"/own"
	must(t, sandbox.Run(t.Context(), ws, sandbox.Command{Argv: []string{"touch", file}, Access: sandbox.AccessToolchains}))
	must(t, sandbox.Run(t.Context(), ws, sandbox.Command{Argv: []string{"test", "-e", file, "-a", "!", "-w", file}}))
	must(t, driver.DropCache(t.Context(), "any"))
	must(t, ws.(sandbox.PackageInstaller).InstallPackages(t.Context(), []string{"hello"}, nil))
	must(t, sandbox.Run(t.Context(), ws, sandbox.Command{Argv: []string{"hello"}}))
}

func TestAPodThatCannotStartIsRemoved(t *testing.T) {
	for want, adjust := range map[string]func(*Driver, *sandbox.Spec){
		"did not start within":      func(d *Driver, spec *sandbox.Spec) { spec.CPUs, d.patience = 10_000, time.Second },
		"cannot start":              func(d *Driver, _ *sandbox.Spec) { d.config.Image = "Not/An/Image:" },
		"not an image that":         func(d *Driver, _ *sandbox.Spec) { d.config.Image = "redis:7" },
		"violates PodSecurity":      func(_ *Driver, spec *sandbox.Spec) { spec.HostNetwork = true },
		"the forwarder did not run": func(d *Driver, _ *sandbox.Spec) { d.config.Settings.Attach = failingAttach },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			driver, _ := cluster(t)
			spec := testenv.Spec(driver)
			adjust(driver, &spec)
			if _, err := driver.Create(t.Context(), spec); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("Create: %v", err)
			}
			if err := driver.Remove(t.Context(), spec.Name); !errors.Is(err, sandbox.ErrNotFound) {
				t.Errorf("it was left behind: %v", err)
			}
		})
	}
}

func TestAPodThatWaitsSaysWhy(t *testing.T) {
	t.Parallel()
	driver, _ := cluster(t)
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
	defer stop()
	var log strings.Builder
	driver.config.Log = io.MultiWriter(&log, writerFunc(stop))
	spec := testenv.Spec(driver)
	spec.CPUs = 10_000
	if _, err := driver.Create(ctx, spec); !errors.Is(err, context.Canceled) || !strings.Contains(log.String(), "Insufficient cpu") {
		t.Errorf("Create: %v, after it said %q", err, &log)
	}
}

func failingAttach(context.Context, sandbox.Workspace) error {
	return errors.New("the forwarder did not run")
}
