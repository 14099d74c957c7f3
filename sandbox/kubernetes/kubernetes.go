// Package kubernetes is a sandbox driver whose workspaces are Pods. The cluster schedules them.
//
// A Pod has resource limits, no service-account token and a NetworkPolicy. One of its containers
// runs the project's commands as an unprivileged user, and the other writes toolchains. Services are
// further Pods. All of it belongs to the workspace's Pod, and goes when that does, as do its files.
// The caches are on the PersistentVolumeClaim "sag-cache", if the namespace has one.
// The file rbac.yaml has the rights that the driver needs.
package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/rules"
)

// cacheClaim is the PersistentVolumeClaim that holds the toolchain and dependency caches, if the
// namespace has it. Without it, each workspace has caches of its own.
const cacheClaim = "sag-cache"

// Config configures a Driver.
type Config struct {
	// Image is the Docker driver's image, in a place that the cluster pulls from. Create needs it.
	Image string
	// Kubeconfig is a list of files, as in KUBECONFIG. If it is empty, the cluster is kubectl's, or
	// else that of the Pod that this runs in.
	Kubeconfig string
	// Server, if set, is the API server's URL, and Transport adds the credentials. No kubeconfig is
	// read then. Transport must use HTTP/1.1 for a WebSocket, as net/http's does.
	Server    string
	Transport http.RoundTripper
	// Disk is the ephemeral storage of a workspace, in bytes, as both request and limit. Zero requests 8 GiB.
	Disk int64
	// Namespace is that of kubectl's context if it is empty.
	Namespace string
	Settings  sandbox.Settings
	// Log is told why a Pod waits. It may be nil.
	Log io.Writer
}

// A Driver keeps workspaces in one namespace.
type Driver struct {
	api    api
	config Config
	// shared is set if the namespace has cacheClaim.
	shared bool
	// patience bounds the wait for a quota, a node and an image.
	patience time.Duration
}

// New connects to the cluster.
func New(ctx context.Context, config Config) (*Driver, error) {
	err := rules.Settings(config.Settings)
	if err != nil {
		return nil, err
	}
	config.Log = rules.OrDiscard(config.Log)
	d := &Driver{config: config, patience: 30 * time.Minute}
	if d.api, err = connect(config); err != nil {
		return nil, err
	}
	// A person may have to sign in, for longer than the cluster gets to answer.
	if l, ok := d.api.client.Transport.(*login); ok {
		if _, _, err := l.current(ctx, nil); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err = d.api.do(ctx, http.MethodGet, "persistentvolumeclaims/"+cacheClaim, nil, nil)
	if d.shared = err == nil; err != nil && !because(err, "NotFound") {
		return nil, fmt.Errorf("the Kubernetes cluster at %s cannot be used: %w", d.api.server, err)
	}
	return d, nil
}

// Name returns "kubernetes".
func (*Driver) Name() string { return "kubernetes" }

// Create implements sandbox.Driver. It waits until the cluster has found the Pod a node.
func (d *Driver) Create(ctx context.Context, spec sandbox.Spec) (sandbox.Workspace, error) {
	if err := cmp.Or(rules.Spec(spec), ctx.Err()); err != nil {
		return nil, err
	}
	if d.config.Image == "" {
		return nil, errors.New("a workspace on Kubernetes needs an image: push the one that `sag image` builds, and name it in SAG_KUBERNETES_IMAGE")
	}
	w := &workspace{Driver: d, id: "sag-" + strings.ToLower(rand.Text()[:12]), info: sandbox.Info{Spec: spec, Driver: d.Name(), Created: time.Now().UTC()}}
	var err error
	if w.pod, err = d.createPod(ctx, w.manifest()); because(err, "AlreadyExists") {
		return nil, fmt.Errorf("%w: %s", sandbox.ErrExists, spec.Name)
	} else if err != nil {
		return nil, fmt.Errorf("making the workspace %s: %w", spec.Name, err)
	}
	if err := w.open(ctx); err != nil {
		return nil, errors.Join(err, w.remove(ctx))
	}
	return w, nil
}

// createPod waits for room in the namespace's quota. Kubernetes queues no Pod for that.
func (d *Driver) createPod(ctx context.Context, manifest object) (*pod, error) {
	for start, told := time.Now(), false; ; told = true {
		p := &pod{}
		// A request that is cut off may still take effect, and nobody would know of its Pod.
		steady, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		err := d.api.do(steady, http.MethodPost, "pods", manifest, p)
		cancel()
		full := because(err, "Forbidden") && strings.Contains(err.Error(), "exceeded quota")
		if !full && !because(err, "Conflict") || time.Since(start) > d.patience {
			return p, err
		}
		if full && !told {
			fmt.Fprintf(d.config.Log, "Waiting for the cluster: %v\n", err)
		}
		if err := pause(ctx, min(time.Second+time.Since(start)/4, 30*time.Second)); err != nil {
			return nil, err
		}
	}
}

// awaitRunning returns a Pod once its containers run.
func (d *Driver) awaitRunning(parent context.Context, name string) (*pod, error) {
	ctx, cancel := context.WithTimeout(parent, d.patience)
	defer cancel()
	waiting := ""
	p, err := d.api.await(ctx, name, func(p *pod) bool {
		if now := p.waitsFor(); now != "" && p.fault() == nil {
			if waiting == "" {
				fmt.Fprintf(d.config.Log, "Waiting for the cluster: %s\n", now)
			}
			waiting = now
		}
		return p.fault() != nil || p.Status.Phase == "Running" && p.Status.PodIP != ""
	})
	switch {
	case err == nil:
		return p, p.fault()
	case because(err, "NotFound"):
		return nil, fmt.Errorf("the Pod %s was evicted or deleted", name)
	case parent.Err() == nil && ctx.Err() != nil:
		return nil, fmt.Errorf("the Pod %s did not start within %s: %s", name, d.patience, cmp.Or(waiting, "`kubectl get events` says why"))
	}
	return nil, err
}

func (d *Driver) find(ctx context.Context, name string) (*workspace, error) {
	if rules.Name("workspace", name) != nil {
		return nil, rules.NotFound(name)
	}
	p, err := d.api.pod(ctx, objectName(name))
	w := &workspace{Driver: d, pod: p, id: p.Metadata.Labels[labelOwner]}
	if because(err, "NotFound") || err == nil && json.Unmarshal([]byte(p.Metadata.Annotations[noteInfo]), &w.info) != nil {
		return nil, rules.NotFound(name)
	}
	return w, err
}

// Open implements sandbox.Driver. The files of a Pod that has ended are gone, so Open removes what
// is left of it, and does not find it.
func (d *Driver) Open(ctx context.Context, name string) (sandbox.Workspace, error) {
	w, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if fault := w.pod.fault(); fault != nil {
		return nil, errors.Join(fmt.Errorf("%w: %w", rules.NotFound(name), fault), w.remove(ctx))
	}
	if err := w.open(ctx); err != nil {
		return nil, err
	}
	return w, nil
}

// List implements sandbox.Driver.
func (d *Driver) List(ctx context.Context) ([]sandbox.Info, error) {
	pods, err := d.api.pods(ctx, labelRole+"=workspace")
	var infos []sandbox.Info
	for _, p := range pods {
		var info sandbox.Info
		if json.Unmarshal([]byte(p.Metadata.Annotations[noteInfo]), &info) == nil {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b sandbox.Info) int { return cmp.Compare(a.Name, b.Name) })
	return infos, err
}

// Remove implements sandbox.Driver.
func (d *Driver) Remove(ctx context.Context, name string) error {
	w, err := d.find(ctx, name)
	if err != nil {
		return err
	}
	return w.remove(ctx)
}

// DropCache implements sandbox.Driver. Only a Pod can reach the volume.
func (d *Driver) DropCache(ctx context.Context, cache string) error {
	if err := rules.Name("cache", cache); err != nil || !d.shared {
		return err
	}
	ws, err := d.Create(ctx, sandbox.Spec{Name: "sag-drop-" + rand.Text()[:8], Cache: cache})
	if err != nil {
		return err
	}
	w := ws.(*workspace)
	return errors.Join(w.Project.EmptyDependencies(ctx), w.Close(), w.remove(ctx))
}
