package grading

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/internal/version"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/sandbox"
)

// Labels of the records of patches.
const (
	LabelInstance = "instance_id"
	LabelModel    = "model_name_or_path"
	// LabelIgnored has the first of the files whose changes were left out, one a line.
	LabelIgnored = "ignored_files"
)

const maxIgnored = 100

// A trial is one run of an instance's tests.
type trial struct {
	// name tells the trials of an instance apart. Model is empty for those that are no prediction's.
	name, model string
	patch       string
}

// withFix and withoutFix return the nth trial of the reference fix, and of no patch.
func (s *subject) withFix(n int) trial { return trial{name: fmt.Sprint("after-", n), patch: s.Patch} }
func withoutFix(n int) trial           { return trial{name: fmt.Sprint("before-", n)} }

// A run is what the sealed record of a trial says.
type run struct {
	*outcomes
	record  string
	ignored []string
	// unfinished says why the tests did not end by themselves, and failure why a step failed.
	unfinished, failure string
}

// run returns the outcomes of a trial, from its record if that is sealed. Its folder is named after all that they depend on.
func (g *grader) run(ctx context.Context, s *subject, e *environment, t trial) (*run, error) {
	inputs := digest(version.String(), g.Setup.Driver.Name(), g.Online, g.Timeout, e.key, s.ID, s.commit, s.Patch, s.TestPatch, t.name, t.model, t.patch)
	folder := filepath.Join(g.Out, "runs", folderName(s.ID), folderName(t.name)+"-"+inputs)
	lock, _ := g.folders.LoadOrStore(folder, new(sync.Mutex))
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()

	earlier, _ := os.ReadDir(folder)
	for _, entry := range earlier {
		// One that was cut off or is damaged stays, and counts for nothing.
		if r, err := load(filepath.Join(folder, entry.Name())); err == nil {
			return r, nil
		}
	}
	var r *run
	var lost string
	err := retry(ctx, func() error {
		snapshot, err := g.snapshot(ctx, s, e, lost)
		if err != nil {
			return final{err}
		}
		return g.inSlot(ctx, "", func(free func()) error {
			// Removing a fork mostly waits for the disk, so the next patch starts meanwhile.
			record, err := g.test(ctx, s, snapshot, folder, t, free)
			if _, refused := errors.AsType[*setup.PatchError](err); refused {
				return final{err}
			} else if errors.Is(err, sandbox.ErrNoSnapshot) {
				lost = snapshot
			}
			if record != "" {
				r, err = load(record)
			}
			return err
		})
	})
	return r, err
}

func (g *grader) test(ctx context.Context, s *subject, snapshot, folder string, t trial, ended func()) (record string, err error) {
	config := g.Setup
	config.LogDir, config.Budgets.WallClock = folder, g.Timeout
	request := setup.TestRequest{
		Workspace: snapshot, From: s.location(), Ref: s.commit, Offline: !g.Online, SamePlan: true,
		Patches: []setup.Patch{{Name: "model_patch", Diff: []byte(t.patch)}, {Name: "test_patch", Diff: []byte(s.TestPatch), Trusted: true}},
		Files:   s.given, Labels: map[string]string{LabelInstance: s.ID}, Ended: ended,
	}
	// Test applies the patches before it writes the labels.
	var ignored []string
	request.Protect = func(name string) bool {
		owned := s.owned.has(name)
		if owned && len(ignored) < maxIgnored {
			ignored = append(ignored, name)
			slices.Sort(ignored)
			request.Labels[LabelIgnored] = strings.Join(ignored, "\n")
		}
		return owned
	}
	if t.model != "" {
		request.Labels[LabelModel] = t.model
	} else {
		request.Patches[0].Name = "patch"
	}
	result, err := setup.Test(ctx, config, request)
	return result.Card.Record, err
}

func load(record string) (*run, error) {
	e, err := ci.Load(record)
	if err != nil {
		return nil, err
	}
	if e.Seal == "" {
		return nil, cutOff(e)
	}
	a := ci.Assess(e)
	tests, err := a.EachTest(e.Blobs)
	if err != nil {
		return nil, err
	}
	r := &run{outcomes: newOutcomes(tests), record: record, failure: whyFailed(e, &a)}
	r.ignored = strings.FieldsFunc(e.Start.Labels[LabelIgnored], func(r rune) bool { return r == '\n' })
	if e.End.End == ledger.EndBudget {
		r.unfinished = "the tests did not end in time"
	} else if i := slices.IndexFunc(a.Steps, func(s ci.StepResult) bool { return s.Receipt != nil && !s.Receipt.Finished() }); i >= 0 {
		r.unfinished = fmt.Sprintf("the step %s did not end (%s)", a.Steps[i].ID, a.Steps[i].Receipt.Ending)
	}
	return r, nil
}

func cutOff(e *ci.Evidence) error {
	return fmt.Errorf("the run was cut off: %s", cmp.Or(e.End, &ledger.RunEnded{Reason: "it has no end"}).Reason)
}

// whyFailed returns what the first step that failed has said, or else why the run ended.
func whyFailed(e *ci.Evidence, a *ci.Assessment) string {
	for _, step := range a.Steps {
		if r := step.Receipt; r != nil && !r.Passed() {
			words := append([]string{"`" + text.Clip(text.Line(r.Command), 80) + "` failed"}, r.Errors[:min(len(r.Errors), 1)]...)
			return text.Clip(text.Line(strings.Join(words, ": ")), 300)
		}
	}
	return cmp.Or(strings.TrimSuffix(e.End.Reason, "."), "no step reported a test by its name")
}

// A final error is none that another try could mend.
type final struct{ error }

// retry tries up to three times what an outage, such as an evicted Pod, keeps from its end.
func retry(ctx context.Context, try func() error) error {
	for attempt := 1; ; attempt++ {
		err := try()
		if last, ok := errors.AsType[final](err); ok {
			return last.error
		}
		if err == nil || attempt == 3 || errors.Is(err, errSetup) {
			return err
		}
		select {
		case <-time.After(time.Duration(attempt*attempt) * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
