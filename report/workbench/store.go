package workbench

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/internal/lists"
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

// A summary is one line of the list of runs.
type summary struct {
	ID, Workspace, Goal string
	// Workspaces has that of each part.
	Workspaces     []string
	Repository     ledger.Repository
	Mode           ledger.Mode
	Started, Ended time.Time
	Seconds        float64
	// State is the verdict, "running" or "damaged"; End is how the run ended, or the phase that it is in.
	State, End, Tests string
	// Why is the first blocker, or the damage.
	Why string

	stamp  stamp
	phase  ledger.Phase
	closed bool
}

func summarise(dir string, now stamp) *summary {
	s := &summary{ID: filepath.Base(dir), stamp: now}
	run := view.NewRun(dir, trajectory.Totals)
	err := ledger.Read(dir, run.Evidence.Add, run.Trajectory.Add)
	start := run.Evidence.Start
	s.Repository, s.Workspace, s.Mode, s.Goal = start.Repository, start.Workspace, start.Mode, start.Goal
	for _, part := range run.Evidence.EachPart() {
		s.Workspaces = lists.AppendNew(s.Workspaces, part.Start.Workspace)
	}
	s.Started, s.Ended = cmp.Or(run.Trajectory.Started, time.Unix(0, now.modified)), run.Trajectory.Ended
	if err != nil {
		s.State, s.Why = "damaged", strings.TrimPrefix(err.Error(), dir+string(filepath.Separator))
		return s
	}
	card := run.Card()
	s.State, s.Seconds, s.phase = string(card.Verdict), run.Trajectory.Seconds, run.Evidence.Unfinished().Phase
	s.End, _, _ = strings.Cut(card.Row(resultcard.KeyRun).Headline, " · ")
	s.Tests, s.closed = resultcard.TestWords(card.Tests, card.TestsLowerBound)+card.Scope(), card.Seal != ""
	if len(card.Blockers) > 0 {
		s.Why = card.Blockers[0]
	}
	return s
}

// list returns every run, the latest first. A record that cannot be read is listed as damaged.
func (s *store) list() ([]summary, error) {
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
			run.State, run.Why, run.Seconds = "running", "", time.Since(run.Started).Seconds()
			run.End = string(run.phase)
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

func (s *store) open(id string) (*record, error) {
	if !filepath.IsLocal(id) || id != filepath.Base(id) {
		return nil, notFound("There is no such run.")
	}
	dir := filepath.Join(s.dir, id)
	now, err := stampOf(dir)
	if err != nil {
		return nil, notFound("There is no record of a run called " + id + ".")
	}
	s.opening.Lock()
	defer s.opening.Unlock()
	var r *record
	if i := slices.IndexFunc(s.recent, func(r *record) bool { return r.ID == id }); i >= 0 {
		r = s.recent[i]
		s.recent = slices.Delete(s.recent, i, i+1)
	}
	if r == nil || r.stamp != now {
		if r, err = loadRecord(dir, now, r); err != nil {
			return nil, problem{http.StatusUnprocessableEntity, "This record is damaged", err.Error()}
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
