package docker

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/image"
)

// removeUnused removes the volumes and images that no workspace, snapshot or dependency cache lies
// on, the cache dropped apart. The engine refuses those that a container has, as one that is being made may.
func (d *Driver) removeUnused(ctx context.Context, dropped string) error {
	all, err := d.notes(ctx)
	if err != nil || len(all) == 0 {
		return err
	}
	images, err := d.api.ImageList(ctx, image.ListOptions{Filters: filters.NewArgs(filters.Arg("reference", snapshotImages))})
	if err != nil {
		return err
	}
	// Listed last, they include the owner of all that was listed before.
	containers, err := d.api.ContainerList(ctx, container.ListOptions{All: true, Filters: filters.NewArgs(filters.Arg("label", labelInfo))})
	if err != nil {
		return err
	}
	for _, name := range all.unused(containers, dropped) {
		_ = d.api.VolumeRemove(ctx, name, false)
	}
	for _, found := range images {
		for _, tag := range found.RepoTags {
			source, ours := strings.CutPrefix(tag, snapshotImages+":")
			if ours && !slices.ContainsFunc(containers, func(c container.Summary) bool { return c.ImageID == found.ID || strings.HasPrefix(c.ID, source) }) {
				_, _ = d.api.ImageRemove(ctx, tag, image.RemoveOptions{PruneChildren: true})
			}
		}
	}
	return nil
}

// unused returns the volumes that nothing needs, given the workspaces' containers. Those that lie on
// others come first, so that a removal which is cut off leaves none without its layers.
func (all notes) unused(containers []container.Summary, dropped string) (names []string) {
	used := map[string]bool{}
	use := func(s stack) {
		for _, name := range s.volumes() {
			used[name], used[overlayVolume(name)] = true, true
		}
	}
	for _, c := range containers {
		var own stack
		if json.Unmarshal([]byte(c.Labels[labelLayers]), &own) != nil {
			continue
		}
		use(own)
		if snapshot, found := all.snapshot(c.Labels[labelOwner]); found {
			use(snapshot.stack())
		}
	}
	for _, n := range all {
		if n.Cache == "" || n.Cache == dropped {
			continue
		}
		if top, found := all.cache(n.Cache); found {
			use(top.stack())
		}
	}
	depth := func(n note) int {
		if strings.HasSuffix(n.Name, overlayVolume("")) {
			return math.MaxInt
		}
		return len(n.Below[dependencies])
	}
	for _, n := range slices.SortedStableFunc(slices.Values(all), func(a, b note) int { return cmp.Compare(depth(b), depth(a)) }) {
		if !used[n.Name] {
			names = append(names, n.Name)
		}
	}
	return names
}
