package setup

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
)

// FindRecord returns the folder of the record that name stands for: a record's folder or its
// ledger, a run's ID, or a workspace, whose latest set-up it then is.
func (c Config) FindRecord(ctx context.Context, name string) (string, error) {
	for _, dir := range []string{strings.TrimSuffix(name, ledger.FileName), filepath.Join(c.logDir(), name)} {
		if _, err := os.Stat(filepath.Join(dir, ledger.FileName)); err == nil {
			return filepath.Clean(dir), nil
		}
	}
	if dir := c.latestSetUp(name); dir != "" {
		return dir, nil
	}
	if _, info, err := c.findWorkspace(ctx, name); err == nil && info.Labels[LabelRecord] != "" {
		return info.Labels[LabelRecord], nil
	}
	for _, link := range filesIn(c.logFolders()) {
		folder, _ := os.Readlink(link)
		if dir := filepath.Join(folder, name); idTime.MatchString(name) && readHead(dir).RunID == name {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is neither the record of a run nor a workspace with a record in %s; `sag list` shows the workspaces, and --log-dir looks elsewhere", name, c.logDir())
}

// logFolders has a link to each folder in which a run that somebody watched left its record.
func (c Config) logFolders() string { return filepath.Join(c.CacheFolder(), "log-folders") }

// noteLogFolder lets FindRecord find the run's ID, which messages name, from any folder.
func (c Config) noteLogFolder() {
	folder, err := filepath.Abs(c.logDir())
	if err != nil || c.Console == nil || os.MkdirAll(c.logFolders(), 0o700) != nil {
		return
	}
	if os.Symlink(folder, filepath.Join(c.logFolders(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(folder))))) == nil {
		for _, link := range filesIn(c.logFolders()) {
			if _, err := os.Stat(link); errors.Is(err, fs.ErrNotExist) {
				_ = os.Remove(link)
			}
		}
	}
}

func (c Config) latestSetUp(workspace string) string {
	var latest head
	for record := range c.records() {
		// Once one is found, only a run of the same second may still be later.
		if began := idTime.FindString(filepath.Base(latest.dir)); began != "" && !strings.HasPrefix(filepath.Base(record.dir), began) {
			break
		}
		if record.Workspace == workspace && record.Mode != ledger.ModeFollowUp && record.Mode != ledger.ModeTest && record.started.After(latest.started) {
			latest = record
		}
	}
	return latest.dir
}

// idTime matches the part of a run's ID that says when it began.
var idTime = regexp.MustCompile(`^session_\d+_\d+_`)

// RecordNames lists the run IDs and workspaces by which FindRecord finds a record in the log folder.
func (c Config) RecordNames() []string {
	var names []string
	for record := range c.records() {
		if names = append(names, filepath.Base(record.dir)); record.Workspace != "" {
			names = append(names, record.Workspace)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Location returns where the sources of the record in dir came from, or "" if it cannot be read.
// FromEnv needs it before a run is resumed, replayed or followed up.
func Location(dir string) string { return readHead(dir).Repository.Location }

// A head is the first line of a record. It is zero if that cannot be read.
type head struct {
	ledger.RunStarted
	dir     string
	started time.Time
}

func readHead(dir string) head {
	file, err := os.Open(filepath.Join(dir, ledger.FileName))
	if err != nil {
		return head{}
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadString('\n')
	event, _ := ledger.NewReader(strings.NewReader(line)).Next()
	if start, ok := event.Payload.(*ledger.RunStarted); ok {
		return head{*start, dir, event.Timestamp}
	}
	return head{}
}

// records yields the heads in the log folder by falling name, which for run IDs is the latest first.
func (c Config) records() iter.Seq[head] {
	return func(yield func(head) bool) {
		for _, dir := range slices.Backward(filesIn(c.logDir())) {
			if record := readHead(dir); record.dir != "" && !yield(record) {
				return
			}
		}
	}
}
