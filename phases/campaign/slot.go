package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/aggregate"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox"
)

// maxAttempts is how often one call of Run tries a slot that outages keep from its end.
const maxAttempts = 3

var errPanic = errors.New("a fault in SAG")

// A slot is one planned run.
type slot struct {
	*subject
	arm, repeat int
	// dir is its folder below runs, which holds one record at most, and below attempts, which has
	// those that were cut off.
	dir    string
	record string
	score  ci.Score
}

// A subject is a project that slots share.
type subject struct {
	*Project
	pinning sync.Mutex
}

// slots puts the arms of a project side by side, so that a slow hour is slow for all of them.
func (c *campaign) slots() (slots []*slot) {
	subjects := make([]subject, len(c.manifest.Projects))
	for repeat := 1; repeat <= max(c.manifest.Repeats, 1); repeat++ {
		for i := range subjects {
			p := &subjects[i]
			p.Project = &c.manifest.Projects[i]
			for j, arm := range c.arms {
				dir := filepath.Join(folderName(p.Name), folderName(arm.Name), strconv.Itoa(repeat))
				slots = append(slots, &slot{subject: p, arm: j, repeat: repeat, dir: dir})
			}
		}
	}
	return slots
}

func (c *campaign) labels(s *slot) map[string]string {
	return map[string]string{aggregate.ArmLabel: c.arms[s.arm].Name, aggregate.ProjectLabel: s.Name, aggregate.RepeatLabel: strconv.Itoa(s.repeat)}
}

// fill gives a slot its score, and runs it first unless it is finished.
func (c *campaign) fill(ctx context.Context, s *slot) {
	switch {
	case c.look(s, errors.New("the campaign was stopped before its turn")):
		c.report(0, 1, &s.score, true)
		return
	case ctx.Err() != nil:
		return
	}
	c.report(1, 0, nil, false)
	for attempt := 1; ; attempt++ {
		if c.look(s, c.attempt(ctx, s)) || attempt == maxAttempts || aggregate.MissOf(s.score).Owner != aggregate.OwnerInfrastructure {
			break
		}
		select {
		case <-time.After(cmp.Or(c.RetryPause, 5*time.Second) << (attempt - 1)):
			continue
		case <-ctx.Done():
		}
		break
	}
	if ctx.Err() != nil && s.score.Seal == "" {
		c.report(-1, 0, nil, false)
	} else {
		c.report(-1, 1, &s.score, false)
	}
}

// look scores what a slot's folder holds, and reports whether the slot is finished. trouble is why
// there may be no record. A damaged record finishes its slot too: to run it again would hide it.
func (c *campaign) look(s *slot, trouble error) (finished bool) {
	s.record, s.score = "", ci.Score{Repository: s.Name, Steps: []ci.StepScore{}, Tokens: &ci.Tokens{}}
	if found := records(filepath.Join(c.Out, "runs", s.dir)); len(found) > 0 {
		var err error
		s.record = found[len(found)-1]
		if s.score, err = ci.ScoreRecord(s.record, nil); err == nil {
			finished = true
		} else if e, err := ci.Load(s.record); err != nil || e.Seal != "" {
			finished = !errors.Is(err, fs.ErrNotExist)
		} else if e.End != nil {
			s.score.Blockers = []string{"The run was cut off: " + e.End.Reason}
		}
	}
	if s.record == "" || errors.Is(trouble, errPanic) {
		s.score.Blockers = []string{fmt.Sprintf("The run did not start: %v", trouble)}
	}
	s.score.Labels = c.labels(s)
	return finished
}

func records(dir string) (found []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			found = append(found, filepath.Join(dir, entry.Name()))
		}
	}
	return found
}

// attempt starts a run afresh. To resume one would give its arm a second budget and a warm cache.
func (c *campaign) attempt(ctx context.Context, s *slot) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: %v", errPanic, fault)
		}
	}()
	name := c.id + digest(s.dir)[:12]
	logDir, aside := filepath.Join(c.Out, "runs", s.dir), filepath.Join(c.Out, "attempts", s.dir)
	for _, record := range records(logDir) {
		err := errors.Join(c.removeWorkspace(ctx, name), os.MkdirAll(aside, 0o700), os.Rename(record, filepath.Join(aside, filepath.Base(record))))
		if err != nil {
			return err
		}
	}
	request := setup.Request{Name: name, Remove: true, ColdCache: true, Labels: c.labels(s)}
	request.Acceptance.InputFiles = c.manifest.inputFiles(*s.Project, c.AllowReviewRequired)
	if request.Location, request.Ref, err = c.pin(ctx, s.subject); err != nil {
		return err
	}
	_, err = c.runners[s.arm](ctx, logDir, request)
	return err
}

// pin returns a project's location and ref. A remote branch stays at the commit that its first
// run had, so that every arm and repeat gets the same sources.
func (c *campaign) pin(ctx context.Context, p *subject) (location, ref string, err error) {
	location, isFolder := c.manifest.locate(p.Location)
	if isFolder || p.Task != "" {
		return location, p.Ref, nil
	}
	p.pinning.Lock()
	defer p.pinning.Unlock()
	file := filepath.Join(c.Out, "runs", folderName(p.Name), "commit")
	if commit, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
		return location, string(commit), err
	}
	source, err := c.Setup.Fetch(ctx, location, p.Ref)
	if err != nil {
		return "", "", err
	}
	defer source.Close()
	commit := source.Repository().Commit
	return location, commit, writeFile(file, []byte(commit))
}

func (c *campaign) removeWorkspace(ctx context.Context, name string) error {
	if err := c.Setup.Driver.Remove(ctx, name); !errors.Is(err, sandbox.ErrNotFound) {
		return err
	}
	return nil
}
