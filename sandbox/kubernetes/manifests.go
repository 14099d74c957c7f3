package kubernetes

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/internal/guest"
)

// Labels and annotations of what the driver makes.
const (
	labelRole  = "sag.role"  // "workspace" or "service"
	labelOwner = "sag.owner" // on all that goes with a workspace: its id
	labelPort  = "sag.port." // and a number: on the service that has that port of localhost

	noteInfo    = "sag.workspace" // a workspace's sandbox.Info
	noteService = "sag.service"   // a service's name
	noteRecipe  = "sag.recipe"    // a digest of its description
)

// The containers of a workspace's Pod. They share a network, and neither sees the other's processes.
const (
	containerProject    = "project"
	containerToolchains = "toolchains"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// objectName makes a name that Kubernetes takes, and that no other name comes to.
func objectName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.40s-%x", notInName.ReplaceAllString(strings.ToLower(name), "-"), sum[:6])
}

// limits returns a container's resources. It reserves what the Spec gives, so that runs which are
// compared get the same; without that it reserves little. Disk is always requested, because GKE
// Autopilot takes the request for the limit, and 1 GiB without one.
func limits(spec sandbox.Spec, disk int64, reserve bool) object {
	limit, request := object{"cpu": "2", "memory": "8Gi"}, object{"cpu": "250m", "memory": "1Gi", "ephemeral-storage": "8Gi"}
	if disk > 0 {
		limit["ephemeral-storage"], request["ephemeral-storage"] = fmt.Sprint(disk), fmt.Sprint(disk)
	}
	if spec.CPUs > 0 {
		limit["cpu"] = fmt.Sprintf("%.0fm", max(spec.CPUs*1000, 10))
		request["cpu"] = limit["cpu"]
	}
	if spec.Memory > 0 {
		limit["memory"] = fmt.Sprint(spec.Memory)
		request["memory"] = limit["memory"]
	}
	if !reserve {
		request = object{"cpu": "0", "memory": "0"}
		delete(limit, "ephemeral-storage")
	}
	return object{"limits": limit, "requests": request}
}

// pinned adds the annotations that keep autoscalers from evicting a Pod to free its node.
func pinned(annotations object) object {
	annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], annotations["karpenter.sh/do-not-disrupt"] = "false", "true"
	return annotations
}

// qualified names an image's registry as Docker would. CRI-O may refuse a short name as ambiguous.
func qualified(image string) string {
	if named, err := reference.ParseNormalizedNamed(image); err == nil {
		return named.String()
	}
	return image
}

func newPod(metadata object, hostNetwork bool, volumes []object, containers ...object) object {
	volumes = append(volumes, object{"name": "shm", "emptyDir": object{"medium": "Memory", "sizeLimit": "1Gi"}})
	for _, c := range containers {
		c["imagePullPolicy"] = "IfNotPresent"
	}
	return object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": object{
		"containers": containers, "volumes": volumes, "hostNetwork": hostNetwork,
		"automountServiceAccountToken": false, "enableServiceLinks": false,
		"restartPolicy": "Never", "terminationGracePeriodSeconds": 5,
		"nodeSelector":    object{"kubernetes.io/os": "linux"},
		"securityContext": object{"seccompProfile": object{"type": "RuntimeDefault"}},
	}}
}

func mount(volume, subPath, path string, readOnly bool) object {
	return object{"name": volume, "subPath": subPath, "mountPath": path, "readOnly": readOnly}
}

func (w *workspace) manifest() object {
	info, _ := json.Marshal(w.info)
	cache := object{"name": "cache", "emptyDir": object{}}
	if w.shared {
		cache = object{"name": "cache", "persistentVolumeClaim": object{"claimName": cacheClaim}}
	}
	dependencies := mount("own", "dependencies", sandbox.Dependencies, false)
	if w.info.Cache != "" {
		dependencies = mount("cache", "dependencies/"+w.info.Cache, sandbox.Dependencies, false)
	}
	container := func(name string, mounts ...object) object {
		return object{
			"name": name, "image": w.config.Image, "command": guest.Bash(guest.Idle), "workingDir": "/",
			"volumeMounts": mounts, "resources": limits(w.info.Spec, w.config.Disk, name == containerProject),
			"securityContext": object{
				"runAsUser": 0, "runAsGroup": 0, "allowPrivilegeEscalation": false,
				"capabilities": object{"drop": []string{"ALL"}, "add": guest.Capabilities()},
			},
		}
	}
	return newPod(object{
		"name": objectName(w.info.Name), "labels": object{labelRole: "workspace", labelOwner: w.id},
		"annotations": pinned(object{noteInfo: string(info)}),
	}, w.info.HostNetwork, []object{cache, {"name": "own", "emptyDir": object{}}},
		container(containerProject, mount("own", "workspace", sandbox.Root, false), mount("own", "home", sandbox.Home, false), dependencies,
			mount("shm", "", "/dev/shm", false), mount("cache", "toolchains", sandbox.Toolchains, true)),
		container(containerToolchains, mount("cache", "toolchains", sandbox.Toolchains, false)))
}

// owned returns the metadata of an object that the cluster deletes when the workspace's Pod is gone.
func (w *workspace) owned(name string, labels object) object {
	labels[labelOwner] = w.id
	return object{"name": name, "labels": labels, "ownerReferences": []object{
		{"apiVersion": "v1", "kind": "Pod", "name": w.pod.Metadata.Name, "uid": w.pod.Metadata.UID},
	}}
}

func (w *workspace) serviceManifest(service ledger.Service, recipe string, volumes []guest.Volume, ports []int) object {
	labels := object{labelRole: "service"}
	for _, port := range ports {
		labels[fmt.Sprint(labelPort, port)] = "claimed"
	}
	metadata := w.owned(w.servicePod(service.Name), labels)
	metadata["annotations"] = pinned(object{noteService: service.Name, noteRecipe: recipe})
	mounts, env := []object{mount("shm", "", "/dev/shm", false)}, []object{}
	for _, v := range volumes {
		mounts = append(mounts, mount("own", v.Name, v.Path, v.ReadOnly))
	}
	for _, name := range slices.Sorted(maps.Keys(service.Env)) {
		// Kubernetes would expand $(NAME).
		env = append(env, object{"name": name, "value": strings.ReplaceAll(service.Env[name], "$", "$$")})
	}
	args := []string{}
	for _, word := range service.Command {
		args = append(args, strings.ReplaceAll(word, "$", "$$"))
	}
	return newPod(metadata, false, []object{{"name": "own", "emptyDir": object{}}}, object{
		"name": "service", "image": qualified(service.Image), "args": args, "env": env, "volumeMounts": mounts,
		"resources":       limits(sandbox.Spec{}, w.config.Disk, true),
		"securityContext": object{"allowPrivilegeEscalation": false, "capabilities": object{"drop": []string{"NET_RAW"}}},
	})
}
