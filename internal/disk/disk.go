// Package disk measures folders of the host.
package disk

import (
	"io/fs"
	"path/filepath"
)

// Size adds up the bytes of what can be read below dir. It follows no link.
func Size(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
