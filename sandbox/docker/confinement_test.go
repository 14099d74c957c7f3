package docker

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"testing"

	"github.com/docker/docker/client"

	"github.com/sag/sag/sandbox"
)

func TestConfinementFitsTheEngine(t *testing.T) {
	for name, c := range map[string]struct{ info, component, want string }{
		"Docker":                         {`{"NCPU":4,"CpuCfsQuota":true,"DockerRootDir":"/var/lib/docker"}`, "Engine", "[no-new-privileges] 1500000000"},
		"the snap":                       {`{"NCPU":1,"CpuCfsQuota":true,"DockerRootDir":"/var/snap/docker/common/var-lib-docker"}`, "Engine", "[] 1000000000"},
		"rootless Docker without quotas": {`{"NCPU":4,"CgroupVersion":"2"}`, "Engine", "[no-new-privileges] 0"},
		"Podman on cgroup v2":            {`{"NCPU":4,"CgroupVersion":"2"}`, "Podman Engine", "[no-new-privileges] 1500000000"},
	} {
		engine := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, map[string]string{"info": c.info, "version": `{"Components":[{"Name":"` + c.component + `"}]}`}[path.Base(r.URL.Path)])
		}))
		defer engine.Close()
		api, err := client.NewClientWithOpts(client.WithHost("tcp://" + engine.Listener.Addr().String()))
		if err != nil {
			t.Fatal(err)
		}
		host, err := (&Driver{api: api}).workspace(sandbox.Info{Spec: sandbox.Spec{CPUs: 1.5}}, "", "").confinement(t.Context())
		if got := fmt.Sprint(host.SecurityOpt, host.NanoCPUs); err != nil || got != c.want {
			t.Errorf("%s: %s, %v; want %s", name, got, err, c.want)
		}
	}
}
