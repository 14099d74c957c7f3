package docker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/client"
	"github.com/docker/go-connections/tlsconfig"

	"github.com/sag/sag/sandbox"
)

// An endpoint is an engine's address, and how to trust it.
type endpoint struct {
	host string
	// certs, if set, turns TLS on. It is a folder that may hold ca.pem, cert.pem and key.pem.
	certs      string
	skipVerify bool
}

// endpoints returns where to look for an engine, in order. As in Docker's own client, DOCKER_HOST
// beats DOCKER_CONTEXT, which beats the current context; without any, the usual sockets are tried.
func endpoints(getenv func(string) string, home, system string) ([]endpoint, error) {
	dir := cmp.Or(getenv("DOCKER_CONFIG"), filepath.Join(home, ".docker"))
	if host := getenv("DOCKER_HOST"); host != "" {
		e := endpoint{host: host}
		if !strings.Contains(host, "://") {
			e.host = "tcp://" + host
		}
		if verify := getenv("DOCKER_TLS_VERIFY") != ""; verify || getenv("DOCKER_TLS") != "" {
			e.certs, e.skipVerify = cmp.Or(getenv("DOCKER_CERT_PATH"), dir), !verify
		}
		return []endpoint{e}, nil
	}
	var config struct{ CurrentContext string }
	if err := readJSON(filepath.Join(dir, "config.json"), &config); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if name := cmp.Or(getenv("DOCKER_CONTEXT"), config.CurrentContext, "default"); name != "default" {
		e, err := contextEndpoint(dir, name)
		return []endpoint{e}, err
	}
	found := []endpoint{{host: client.DefaultDockerHost}}
	sockets := []string{filepath.Join(home, ".docker/run/docker.sock")}
	if run := getenv("XDG_RUNTIME_DIR"); run != "" {
		sockets = append(sockets, filepath.Join(run, "docker.sock"), filepath.Join(run, "podman/podman.sock"))
	}
	sockets = append(sockets, "/run/podman/podman.sock", filepath.Join(home, ".local/share/containers/podman/machine/podman.sock"))
	// Podman's virtual machines on macOS have that last link only with podman-mac-helper.
	if temporary := getenv("TMPDIR"); temporary != "" && system == "darwin" {
		machines, _ := filepath.Glob(filepath.Join(temporary, "podman", "*-api.sock"))
		sockets = append(sockets, machines...)
	}
	for _, socket := range sockets {
		if _, err := os.Stat(socket); err == nil {
			found = append(found, endpoint{host: "unix://" + socket})
		}
	}
	return found, nil
}

func contextEndpoint(dir, name string) (endpoint, error) {
	id := fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	var meta struct {
		Endpoints struct {
			Docker struct {
				Host          string
				SkipTLSVerify bool
			}
		}
	}
	if err := readJSON(filepath.Join(dir, "contexts", "meta", id, "meta.json"), &meta); err != nil {
		return endpoint{}, fmt.Errorf("reading the Docker context %q: %w", name, err)
	}
	e := endpoint{host: meta.Endpoints.Docker.Host, skipVerify: meta.Endpoints.Docker.SkipTLSVerify}
	if certs := filepath.Join(dir, "contexts", "tls", id, "docker"); e.skipVerify || existing(certs) != "" {
		e.certs = certs
	}
	return e, nil
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(path)
	if data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff"))); err != nil || len(data) == 0 {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// existing returns path if there is such a file, else "".
func existing(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// connect returns a client of the first engine that answers.
func connect(ctx context.Context, candidates []endpoint) (*client.Client, error) {
	var failures []error
	for _, e := range candidates {
		api, err := e.connect(ctx)
		if err == nil {
			return api, nil
		}
		if errors.Is(err, fs.ErrPermission) && strings.HasSuffix(e.host, "/docker.sock") {
			err = &sandbox.HostError{
				Problem: "you may not use Docker's socket " + strings.TrimPrefix(e.host, "unix://"),
				Remedy:  "Join its group with `sudo usermod -aG docker $USER`, and log in again.",
			}
		}
		failures = append(failures, err)
	}
	return nil, fmt.Errorf("no Docker or Podman engine answers: %w", errors.Join(failures...))
}

func (e endpoint) connect(ctx context.Context) (*client.Client, error) {
	options, timeout := []client.Opt{client.WithHost(e.host)}, 5*time.Second
	helper, err := connhelper.GetConnectionHelper(e.host)
	if err != nil {
		return nil, err
	}
	if helper != nil {
		timeout = time.Minute // ssh may ask for a passphrase
		options = []client.Opt{
			client.WithHTTPClient(&http.Client{Transport: &http.Transport{}}),
			client.WithHost(helper.Host), client.WithDialContext(helper.Dialer),
		}
	} else if e.certs != "" && strings.HasPrefix(e.host, "tcp://") {
		config, err := tlsconfig.Client(tlsconfig.Options{
			CAFile:   existing(filepath.Join(e.certs, "ca.pem")),
			CertFile: existing(filepath.Join(e.certs, "cert.pem")),
			KeyFile:  existing(filepath.Join(e.certs, "key.pem")),

			InsecureSkipVerify: e.skipVerify, ExclusiveRootPools: true,
		})
		if err != nil {
			return nil, fmt.Errorf("the certificates in %s: %w", e.certs, err)
		}
		options = []client.Opt{client.WithHTTPClient(&http.Client{Transport: &http.Transport{TLSClientConfig: config}}), client.WithHost(e.host)}
	}
	api, err := client.NewClientWithOpts(options...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.host, err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	ping, err := api.Ping(ctx)
	if err == nil && ping.OSType == "windows" {
		err = errors.New("it runs Windows containers: switch it to Linux containers")
	}
	if err != nil {
		api.Close()
		return nil, fmt.Errorf("%s: %w", e.host, err)
	}
	api.NegotiateAPIVersionPing(ping)
	return api, nil
}
