package docker

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"

	"github.com/sag/sag/sandbox"
)

// Where the engine can mount overlays as volumes, a workspace's folders lie on stacks of layers.
// Only the top of a stack is written. A snapshot is a new, empty volume whose label names the
// layers below it, which are frozen by that. The workspace goes on with that volume as its top, each
// fork with one of its own, and the dependency cache with a third.

// labelLayers has the stack of a workspace's container, and the note of a volume.
const labelLayers = "sag.layers"

// layersDir is where a container has the volumes of its stack, so that the engine counts them as
// used. A volume gets the folders that a top needs from the image's folder "top" there.
const layersDir = "/opt/sag/layers"

// folders maps the name of each folder that a workspace's commands write to its place.
var folders = map[string]string{"root": sandbox.Root, "home": sandbox.Home, "tmp": "/tmp", dependencies: sandbox.Dependencies}

const dependencies = "dependencies"

// A layer is a volume, or a folder of one.
type layer struct {
	Volume string `json:"volume"`
	Path   string `json:"path,omitempty"`
}

// A stack has the layers of each of folders, the top first.
type stack map[string][]layer

func (s stack) volumes() (names []string) {
	for _, layers := range s {
		for _, l := range layers {
			names = append(names, l.Volume)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// A note says what a volume is for.
type note struct {
	Name string `json:"-"`
	// Below has the layers that it lies on.
	Below stack `json:"below,omitempty"`
	// Cache is set for a dependency cache, and Workspace, an id, for a snapshot. Of those that have
	// the same, the one with the highest Number counts.
	Cache     string `json:"cache,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Number    int    `json:"number,omitempty"`
	// Taken is the time of a snapshot. Packages is set if it has some that its container's image lacks.
	Taken    time.Time `json:"taken,omitzero"`
	Packages bool      `json:"packages,omitempty"`
}

func (n note) labels() map[string]string {
	text, _ := json.Marshal(n) // plain data
	return map[string]string{labelLayers: string(text)}
}

// stack returns the stack that has the volume as its top.
func (n note) stack() stack {
	if n.Below == nil {
		return stack{dependencies: {{Volume: n.Name}}}
	}
	s := stack{}
	for folder, below := range n.Below {
		s[folder] = append([]layer{{n.Name, folder + "/files"}}, below...)
	}
	return s
}

// overlayVolume names the one overlay that all who have a cache share.
func overlayVolume(top string) string { return top + "-overlay" }

// notes has those of all volumes, the highest Number first.
type notes []note

func (d *Driver) notes(ctx context.Context) (all notes, err error) {
	list, err := d.api.VolumeList(ctx, volume.ListOptions{Filters: filters.NewArgs(filters.Arg("label", labelLayers))})
	for _, v := range list.Volumes {
		if n := (note{Name: v.Name}); json.Unmarshal([]byte(v.Labels[labelLayers]), &n) == nil {
			all = append(all, n)
		}
	}
	slices.SortFunc(all, func(a, b note) int { return b.Number - a.Number })
	return all, err
}

func (all notes) first(is func(note) bool) (note, bool) {
	if i := slices.IndexFunc(all, is); i >= 0 {
		return all[i], true
	}
	return note{}, false
}

func (all notes) snapshot(workspace string) (note, bool) {
	return all.first(func(n note) bool { return n.Workspace == workspace })
}

// cache returns the top of a dependency cache, unless all that is left of it is frozen.
func (all notes) cache(cache string) (note, bool) {
	top, found := all.first(func(n note) bool { return n.Cache == cache })
	_, frozen := all.first(func(n note) bool { return slices.Contains(n.Below.volumes(), top.Name) })
	return top, found && !frozen
}

// nextCache returns a new top for a dependency cache. Its name is short, since an overlay's options fit in 4 KB.
func (all notes) nextCache(cache string, below stack) note {
	last, _ := all.cache(cache)
	sum := sha256.Sum256([]byte(cache))
	return note{Name: fmt.Sprintf("sag-cache-%x-%d", sum[:8], last.Number+1), Below: below, Cache: cache, Number: last.Number + 1}
}

// volumesDir returns where the engine keeps its volumes, or "" unless it is known to mount overlays
// of them: it does so for its own layers, as the host's root.
func (d *Driver) volumesDir(ctx context.Context) (string, error) {
	engine, err := d.describeEngine(ctx)
	if err != nil || engine.Driver != "overlay2" && engine.Driver != "overlayfs" || strings.ContainsAny(engine.DockerRootDir, ":,") || isSnap(engine) {
		return "", err
	}
	for _, option := range []string{"name=rootless", "name=userns", "name=selinux"} {
		if slices.Contains(engine.SecurityOptions, option) {
			return "", nil
		}
	}
	return path.Join(engine.DockerRootDir, "volumes"), nil
}

// mounts returns those of a container on the stack. top is the note of the volume at its top that
// is a cache's or lies on layers. The engine makes the volumes that do not exist.
func (s stack) mounts(volumesDir string, top note) (mounts []mount.Mount) {
	add := func(volume, target string, options mount.VolumeOptions) {
		if options.Labels = (note{}).labels(); volume == top.Name {
			options.Labels = top.labels()
		}
		mounts = append(mounts, mount.Mount{
			Type: mount.TypeVolume, Source: volume, Target: target, ReadOnly: path.Dir(target) == layersDir, VolumeOptions: &options,
		})
	}
	for _, folder := range slices.Sorted(maps.Keys(s)) {
		if len(s[folder]) == 1 {
			add(s[folder][0].Volume, folders[folder], mount.VolumeOptions{})
			continue
		}
		var dirs []string
		for _, l := range s[folder] {
			dirs = append(dirs, path.Join(volumesDir, l.Volume, "_data", l.Path))
		}
		overlay := "" // which goes with the container
		if top.Cache != "" {
			overlay = overlayVolume(top.Name)
		}
		options := fmt.Sprintf("nosuid,nodev,redirect_dir=on,index=off,metacopy=off,upperdir=%s,workdir=%s/work,lowerdir=%s", dirs[0], path.Dir(dirs[0]), strings.Join(dirs[1:], ":"))
		add(overlay, folders[folder], mount.VolumeOptions{
			NoCopy: true, DriverConfig: &mount.Driver{Name: "local", Options: map[string]string{"type": "overlay", "device": "overlay", "o": options}},
		})
	}
	if top.Below != nil {
		add(top.Name, layersDir+"/top", mount.VolumeOptions{})
	}
	for i, name := range top.Below.volumes() {
		add(name, fmt.Sprint(layersDir, "/", i), mount.VolumeOptions{NoCopy: true})
	}
	return mounts
}

// withCache returns the stack of a workspace that has no snapshot and is no fork, and the note of its cache.
func (w *workspace) withCache(all notes) (stack, note) {
	s := stack{}
	for folder := range folders {
		s[folder] = []layer{{Volume: w.id + "-" + folder}}
	}
	if w.info.Cache == "" {
		return s, note{}
	}
	top, found := all.cache(w.info.Cache)
	if !found {
		top = all.nextCache(w.info.Cache, nil)
	}
	maps.Copy(s, top.stack())
	return s, top
}
