package docker

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/system"
	"github.com/gofrs/flock"

	"github.com/sag/sag/internal/micromamba"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/guest"
	"github.com/sag/sag/sandbox/internal/rules"
)

//go:embed scripts/image.sh
var imageScript string

var basePackages = []string{
	"build-essential", "bzip2", "ca-certificates", "curl", "git", "less", "netbase", "pkg-config", "procps", "ripgrep", "socat", "tzdata", "unzip", "xz-utils", "zip",
	// Builds in other languages count on the system's Python. Before version 10, node-gyp also needs
	// distutils, which only setuptools has since Python 3.12.
	"python3", "python3-setuptools",
}

// A recipe holds all that shapes the image. The build takes its inputs from it, and the tag is its
// digest, so that an engine never serves an image that another recipe made.
type recipe struct {
	Base       string
	Packages   []string
	Script     string
	Changes    []string
	Micromamba string
	// Guest is the scripts that install the packages and run Script.
	Guest string
	// Container is the build container's configuration, which a commit keeps.
	Container *container.Config
}

func (*Driver) recipe(ctx context.Context, base string) (recipe, error) {
	w := new(Driver).workspace(sandbox.Info{}, "", base)
	w.engine.Store(&system.Info{}) // Asking the engine is slow, and only limits depend on its answer.
	config, _, err := w.template(ctx, nil)
	return recipe{
		Base: base, Packages: basePackages, Script: imageScript, Micromamba: micromamba.Version, Guest: guest.Scripts(), Container: config,
		Changes: []string{`ENTRYPOINT ["/usr/bin/env"]`, `CMD ["bash"]`, `LABEL ` + labelOwner + `=""`},
	}, err
}

func (r recipe) tag() string {
	text, _ := json.Marshal(r) // plain data
	digest := sha256.Sum256(text)
	return fmt.Sprintf("sag-base:%x", digest[:8])
}

// Image returns the tag of the workspaces' image. If the engine lacks it, it is built, on the
// host's network if hostNetwork is set.
func (d *Driver) Image(ctx context.Context, hostNetwork bool) (string, error) {
	base, err := d.pull(ctx, d.config.BaseImage)
	if err != nil {
		return "", err
	}
	recipe, err := d.recipe(ctx, base.ID)
	if err != nil {
		return "", err
	}
	tag := recipe.tag()
	if _, err := d.api.ImageInspect(ctx, tag); !errdefs.IsNotFound(err) {
		return tag, err
	}
	// The lock only saves work: two builds at once would both succeed.
	if err := os.MkdirAll(d.config.CacheDir, 0o700); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(d.config.CacheDir, "docker-image.lock"))
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := d.api.ImageInspect(ctx, tag); !errdefs.IsNotFound(err) {
		return tag, err
	}
	fmt.Fprintf(d.config.Log, "Building the sandbox's image from %s, once. It takes a minute or two.\n", d.config.BaseImage)
	if err := d.build(ctx, recipe, base.Architecture, hostNetwork); err != nil {
		return "", fmt.Errorf("building the sandbox's image from %s: %w", d.config.BaseImage, err)
	}
	return tag, nil
}

// build works in a container and commits it. Unlike the steps of a Dockerfile, a container gets the
// host's settings and forwarder as any workspace does, and the image keeps none of them.
func (d *Driver) build(ctx context.Context, r recipe, architecture string, hostNetwork bool) error {
	path, err := micromamba.Release(ctx, d.config.CacheDir, architecture, d.config.Log)
	if err != nil {
		// Where the release is out of reach, the user's own may fit. The script tries it.
		if path = micromamba.OnPath(architecture); path == "" {
			return err
		}
	}
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()

	w := d.workspace(sandbox.Info{Spec: sandbox.Spec{Name: "sag-base", HostNetwork: hostNetwork}, Driver: d.Name()}, newID(), r.Base)
	defer func() { w.Close(); _ = d.removeOwned(context.WithoutCancel(ctx), w.id) }()
	mode, err := w.network(ctx)
	if err != nil {
		return err
	}
	if w.Project, w.container, err = w.temporary(ctx, mode); err != nil {
		return err
	}
	if err := rules.Attach(ctx, w.config.Settings, w); err != nil {
		return err
	}
	if err := w.InstallPackages(ctx, r.Packages, nil); err != nil {
		return err
	}
	if err := w.Project.AsRoot(ctx, sandbox.Command{Stdin: program}, r.Script); err != nil {
		return err
	}
	// Podman refuses a request without a Config.
	_, err = d.api.ContainerCommit(ctx, w.container, container.CommitOptions{Reference: r.tag(), Changes: r.Changes, Config: &container.Config{}})
	return err
}

// pull describes an image, which it pulls if the engine lacks it.
func (d *Driver) pull(ctx context.Context, name string) (image.InspectResponse, error) {
	found, err := d.api.ImageInspect(ctx, name)
	if !errdefs.IsNotFound(err) {
		return found, err
	}
	fmt.Fprintf(d.config.Log, "Pulling %s, once.\n", name)
	progress, err := d.api.ImagePull(ctx, name, image.PullOptions{})
	if err == nil {
		defer progress.Close()
	}
	for decoder := json.NewDecoder(progress); err == nil; {
		var message struct{ ErrorDetail struct{ Message string } }
		if err = decoder.Decode(&message); message.ErrorDetail.Message != "" {
			err = errors.New(message.ErrorDetail.Message)
		}
	}
	if !errors.Is(err, io.EOF) {
		return found, fmt.Errorf("pulling %s (if it needs a login, use `docker pull` first): %w", name, err)
	}
	return d.api.ImageInspect(ctx, name)
}
