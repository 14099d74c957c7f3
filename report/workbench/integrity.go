package workbench

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

// An integrity is what came of holding a record's files to their hashes.
type integrity struct {
	// Damage is nil if every file matches.
	Damage error
	// Disagreement says how verdict.json differs from a record that is undamaged. No page reads that file.
	Disagreement error
}

func verify(dir string) integrity {
	if _, err := ledger.Verify(dir, nil); err != nil {
		return integrity{Damage: within(dir, err)}
	}
	return integrity{Disagreement: resultcard.CheckVerdictFile(dir)}
}

// within takes a record's folder out of an error, which may be on a page that is passed on.
func within(dir string, err error) error {
	return errors.New(strings.ReplaceAll(err.Error(), filepath.Clean(dir)+string(filepath.Separator), ""))
}

// A check is made once for one state of a record's files.
type check struct {
	files  [sha256.Size]byte
	result func() integrity
	failed atomic.Bool
}

func newCheck(dir string) *check {
	c := &check{files: fingerprint(dir)}
	c.result = sync.OnceValue(func() integrity {
		found := verify(dir)
		c.failed.Store(found.Damage != nil)
		return found
	})
	return c
}

// damage is the answer to a request that needs a whole record.
func damage(err error) error {
	return Refusal{http.StatusUnprocessableEntity, "This record is damaged", err.Error()}
}

// fingerprint sums up the names, sizes and times of the ledger, the verdict and the blobs.
func fingerprint(dir string) [sha256.Size]byte {
	sum := sha256.New()
	for _, name := range []string{ledger.FileName, resultcard.VerdictFileName, "blobs"} {
		_ = filepath.WalkDir(filepath.Join(dir, name), func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(sum, path, info.Size(), info.ModTime().UnixNano())
			}
			return nil
		})
	}
	return [sha256.Size]byte(sum.Sum(nil))
}

// verified checks a record that nothing writes to. Unless asked to check again, it reads the files
// only if one of them seems to have changed.
func (s *store) verified(id string, again bool) integrity {
	fresh := newCheck(filepath.Join(s.dir, id))
	stored, _ := s.checks.LoadOrStore(id, fresh)
	if known := stored.(*check); known.files == fresh.files && !again {
		return known.result()
	}
	s.checks.Store(id, fresh)
	// The card also depends on which blobs are there.
	s.forget(id)
	return fresh.result()
}

// checkAll marks the runs whose files do not match their hashes as damaged. No result is shown unchecked.
func (s *store) checkAll(runs []summary) {
	for i, run := range runs {
		if run.State == running || run.State == damaged {
			continue
		}
		if found := s.verified(run.ID, false); found.Damage != nil {
			runs[i].damage(found.Damage)
		}
	}
}
