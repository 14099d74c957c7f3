package bubblewrap

import (
	"context"
	"path/filepath"

	"github.com/sag/sag/internal/disk"
	"github.com/sag/sag/sandbox/internal/rules"
)

// CacheSize implements sandbox.CacheSizer.
func (d *Driver) CacheSize(_ context.Context, cache string) (int64, error) {
	if err := rules.Name("cache", cache); err != nil {
		return 0, err
	}
	size := disk.Size(filepath.Join(d.data, dependencies, cache))
	s, err := readStack(d.cacheState(cache))
	for _, id := range s.layers() {
		size += disk.Size(d.layer(id))
	}
	return size, err
}
