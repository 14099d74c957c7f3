package docker

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/docker/docker/client"
)

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEndpoints(t *testing.T) {
	home := t.TempDir()
	dir := filepath.Join(home, ".docker")
	id := func(name string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(name))) }
	for name, host := range map[string]string{"desk": "unix:///desk.sock", "far": "tcp://far.test:2376"} {
		write(t, filepath.Join(dir, "contexts/meta", id(name), "meta.json"), fmt.Sprintf(`{"Name":%q,"Endpoints":{"docker":{"Host":%q}}}`, name, host))
	}
	certs := filepath.Join(dir, "contexts/tls", id("far"), "docker")
	write(t, filepath.Join(certs, "ca.pem"), "")
	write(t, filepath.Join(dir, "config.json"), "\ufeff{\r\n\"currentContext\": \"desk\"}\r\n")
	podman := filepath.Join(home, "podman/podman.sock")
	write(t, podman, "")
	machine := filepath.Join(home, "T/podman/podman-machine-default-api.sock")
	write(t, machine, "")

	for _, c := range []struct {
		env  map[string]string
		want endpoint
	}{
		{nil, endpoint{host: "unix:///desk.sock"}},
		{map[string]string{"DOCKER_CONTEXT": "far"}, endpoint{host: "tcp://far.test:2376", certs: certs}},
		{map[string]string{"DOCKER_CONTEXT": "far", "DOCKER_HOST": "ssh://me@box.test"}, endpoint{host: "ssh://me@box.test"}},
		{map[string]string{"DOCKER_HOST": "box.test:2376", "DOCKER_TLS_VERIFY": "1"}, endpoint{host: "tcp://box.test:2376", certs: dir}},
		{map[string]string{"DOCKER_CONTEXT": "default", "XDG_RUNTIME_DIR": home}, endpoint{host: "unix://" + podman}},
		{map[string]string{"DOCKER_CONTEXT": "default", "TMPDIR": home + "/T/"}, endpoint{host: "unix://" + machine}},
	} {
		got, err := endpoints(func(name string) string { return c.env[name] }, home, "darwin")
		// The system's sockets are tried too.
		if err != nil || !slices.Contains(got, c.want) || got[0] != c.want && got[0].host != client.DefaultDockerHost {
			t.Errorf("%v: %+v, %v; want %+v", c.env, got, err, c.want)
		}
	}
	_, err := endpoints(func(name string) string { return map[string]string{"DOCKER_CONTEXT": "gone"}[name] }, home, "linux")
	if err == nil || !strings.Contains(err.Error(), `context "gone"`) {
		t.Errorf("a context that does not exist: %v", err)
	}
}

func TestConnect(t *testing.T) {
	engine := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Api-Version", "1.41") }))
	defer engine.Close()
	certs := t.TempDir()
	absent := endpoint{host: "unix://" + filepath.Join(certs, "absent.sock")}
	remote := endpoint{host: "tcp://" + engine.Listener.Addr().String(), certs: certs}
	_, err := connect(t.Context(), []endpoint{absent, remote})
	if err == nil || !strings.Contains(err.Error(), "absent.sock") || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("error %v, want both failures", err)
	}
	write(t, filepath.Join(certs, "ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: engine.Certificate().Raw})))
	api, err := connect(t.Context(), []endpoint{absent, remote})
	if err != nil {
		t.Fatal(err)
	}
	defer api.Close()
	if got := api.ClientVersion(); got != "1.41" {
		t.Errorf("API version %s, want the engine's", got)
	}
}
