package setup

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"time"
)

// Changes yields at once, and again whenever the files that a run would take from a folder have
// changed and come to rest, until ctx ends. It yields the reason if they cannot be listed.
func (c Config) Changes(ctx context.Context, folder string) iter.Seq[error] {
	return func(yield func(error) bool) {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			yield(fmt.Errorf("%s is no folder on this machine, so it cannot be watched: name one with --from", folder))
			return
		}
		var yielded, previous string
		for ctx.Err() == nil {
			began := time.Now()
			now, err := c.fingerprint(ctx, folder)
			// A large folder is listed less often.
			pause := max(250*time.Millisecond, 4*time.Since(began))
			if err != nil {
				now = err.Error()
			}
			if now != yielded && (now == previous || yielded == "") && ctx.Err() == nil {
				if yielded = now; !yield(err) {
					return
				}
			} else if now != yielded {
				pause = 50 * time.Millisecond
			}
			previous = now
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	}
}

// fingerprint digests the names, sizes, modes and times of a folder's sources.
func (c Config) fingerprint(ctx context.Context, folder string) (string, error) {
	source, err := c.Fetch(ctx, folder, "")
	if err != nil {
		return "", err
	}
	defer source.Close()
	sum := sha256.New()
	err = fs.WalkDir(source.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			fmt.Fprintln(sum, name, info.Size(), info.Mode(), info.ModTime().UnixNano())
		}
		return err
	})
	return string(sum.Sum(nil)), err
}
