package workbench

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// queueFolder lies in the log folder, and has a file for each order that has no record yet.
const queueFolder = ".queue"

// A ticket is such a file. The Workbench that has the order holds its lock, so that no other takes it too.
type ticket struct{ file *flock.Flock }

// keep stores an order, without the password that its URL may have.
func keep(logDir string, asked order) (ticket, error) {
	if address, err := url.Parse(asked.Location); err == nil && address.User != nil && address.Scheme != "ssh" {
		address.User = nil
		asked.Location = address.String()
	}
	content, err := json.Marshal(asked)
	folder := filepath.Join(logDir, queueFolder)
	file := flock.New(filepath.Join(folder, fmt.Sprintf("%d-%.8s.json", time.Now().UnixNano(), rand.Text())))
	// The log folder may lie in the very project that is to be set up.
	err = errors.Join(err, os.MkdirAll(folder, 0o700), ignoreInGit(folder), os.WriteFile(file.Path(), content, 0o600))
	if err == nil {
		_, err = file.TryLock()
	}
	if err != nil {
		return ticket{}, fmt.Errorf("the request cannot be stored: %w", err)
	}
	return ticket{file}, nil
}

func ignoreInGit(folder string) error {
	path := filepath.Join(folder, ".gitignore")
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	return os.WriteFile(path, []byte("*\n"), 0o600)
}

// release leaves the order to a later Workbench.
func (t ticket) release() { _ = t.file.Close() }

func (t ticket) discard() {
	t.release()
	_ = os.Remove(t.file.Path())
}

// restore lists the orders that no Workbench holds as paused. They wait for a person, since a log
// folder may have come from anywhere.
func (h *Handler) restore() {
	folder := filepath.Join(h.config.LogDir, queueFolder)
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || !info.Mode().IsRegular() || info.Size() > 8*maxForm {
			continue
		}
		var asked order
		file := flock.New(filepath.Join(folder, entry.Name()), flock.SetFlag(os.O_RDONLY))
		content, _ := os.ReadFile(file.Path())
		if json.Unmarshal(content, &asked) != nil || asked.Repeat != "" && h.checkRepeat(asked) != nil {
			continue
		}
		if free, _ := file.TryLock(); free {
			h.launches.all = append(h.launches.all, launch{Number: len(h.launches.all) + 1, order: asked, State: paused, ticket: ticket{file}})
		}
	}
}
