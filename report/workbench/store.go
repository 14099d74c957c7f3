package workbench

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/trajectory"
)

// A store reads the records in a folder, and reads each again only when its ledger has changed.
type store struct {
	dir string

	listing   sync.Mutex
	summaries map[string]*summary

	opening sync.Mutex
	// recent has the records that were opened last, the latest first.
	recent []*record

	// checks maps a record's name to its latest *check.
	checks sync.Map
}

// forget has a record read again.
func (s *store) forget(id string) {
	s.listing.Lock()
	delete(s.summaries, id)
	s.listing.Unlock()
	s.opening.Lock()
	s.recent = slices.DeleteFunc(s.recent, func(r *record) bool { return r.ID == id })
	s.opening.Unlock()
}

// A stamp tells one state of a ledger from another.
type stamp struct{ size, modified int64 }

func stampOf(dir string) (stamp, error) {
	info, err := os.Stat(filepath.Join(dir, ledger.FileName))
	if err != nil {
		return stamp{}, err
	}
	return stamp{info.Size(), info.ModTime().UnixNano()}, nil
}

// list returns every run, the latest first. A record that cannot be read, or has failed a check, is listed as damaged.
func (s *store) list() ([]summary, error) {
	list, err := s.summariseAll()
	for i, run := range list {
		if last, ok := s.checks.Load(run.ID); ok && last.(*check).failed.Load() {
			s.checkAll(list[i : i+1])
		}
	}
	return list, err
}

func (s *store) summariseAll() ([]summary, error) {
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s.listing.Lock()
	defer s.listing.Unlock()
	found := make([]*summary, len(entries))
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, entry := range entries {
		dir := filepath.Join(s.dir, entry.Name())
		now, err := stampOf(dir)
		if known := s.summaries[entry.Name()]; err == nil && known != nil && known.stamp == now {
			found[i] = known
		} else if err == nil || strings.HasPrefix(entry.Name(), "session_") && entry.IsDir() {
			group.Go(func() error { found[i] = summarise(dir, now); return nil })
		}
	}
	_ = group.Wait()
	s.summaries = make(map[string]*summary, len(found))
	var list []summary
	for _, known := range found {
		if known == nil {
			continue
		}
		s.summaries[known.ID] = known
		run := *known
		if !run.closed && ledger.Active(filepath.Join(s.dir, run.ID)) {
			run.State, run.Cause, run.Seconds = running, "", time.Since(run.Started).Seconds()
			if run.End = string(run.phase); run.Counts == nil {
				run.Tests = ""
			}
		}
		list = append(list, run)
	}
	slices.SortFunc(list, func(a, b summary) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(b.ID, a.ID)) })
	return list, nil
}

// A record is one run, folded whole. It does not change once it is loaded.
type record struct {
	*view.Run
	ID   string
	Card resultcard.Card

	dir   string
	stamp stamp
	// weight estimates the memory that it takes, by the bytes that it is read from.
	weight int64
	tests  func() (*testIndex, error)
	// indexes maps the hash of an output to a func() (lineIndex, error).
	indexes *sync.Map
	// causes maps a receipt's line in the ledger to a func() int64, which finds the cause in its output.
	causes sync.Map
}

// loadRecord folds a record. What was read from the blobs of earlier, an older state of it, is kept where it still holds.
func loadRecord(dir string, now stamp, earlier *record) (*record, error) {
	run, err := view.Load(dir, trajectory.Full)
	if err != nil {
		return nil, err
	}
	r := &record{Run: run, ID: filepath.Base(dir), Card: run.Card(), dir: dir, stamp: now, weight: now.size, indexes: &sync.Map{}}
	blobs := outcomeBlobs(r.Card)
	r.tests = sync.OnceValues(func() (*testIndex, error) { return indexTests(ledger.Blobs(dir), r.Card) })
	for _, blob := range blobs {
		r.weight += blob.Size
	}
	if earlier != nil {
		if r.indexes = earlier.indexes; slices.Equal(blobs, outcomeBlobs(earlier.Card)) && r.Card.TestRuns == nil {
			r.tests = earlier.tests
		}
	}
	return r, nil
}

// Records stay loaded up to this number and weight; the latest always does.
const (
	mostRecords = 16
	mostWeight  = 48 << 20
)

// locate returns the folder of the record that a request names.
func (s *store) locate(id string) (string, error) {
	if !filepath.IsLocal(id) || id != filepath.Base(id) {
		return "", notFound("There is no such run.")
	}
	dir := filepath.Join(s.dir, id)
	if _, err := stampOf(dir); err != nil {
		return "", notFound("There is no record of a run called " + id + ".")
	}
	return dir, nil
}

func (s *store) open(id string) (*record, error) {
	dir, err := s.locate(id)
	if err != nil {
		return nil, err
	}
	now, _ := stampOf(dir)
	s.opening.Lock()
	defer s.opening.Unlock()
	var r *record
	if i := slices.IndexFunc(s.recent, func(r *record) bool { return r.ID == id }); i >= 0 {
		r = s.recent[i]
		s.recent = slices.Delete(s.recent, i, i+1)
	}
	if r == nil || r.stamp != now {
		if r, err = loadRecord(dir, now, r); err != nil {
			return nil, damage(err)
		}
	}
	s.recent = slices.Insert(s.recent, 0, r)
	var weight int64
	for i, kept := range s.recent {
		if weight += kept.weight; i > 0 && (i >= mostRecords || weight > mostWeight) {
			s.recent = slices.Delete(s.recent, i, len(s.recent))
			break
		}
	}
	return r, nil
}
