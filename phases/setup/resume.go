package setup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/report"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// Resume carries on with the run whose record is in dir, as phases.Resume does and
// as its Request asked. For a sealed run it only writes what is missing, and the verdict stays.
func Resume(ctx context.Context, config Config, dir string) (resultcard.Card, error) {
	return config.resume(ctx, dir, func(string) {})
}

// resume calls started with dir once there is something to show.
func (c Config) resume(ctx context.Context, dir string, started func(string)) (resultcard.Card, error) {
	e := &ci.Evidence{Blobs: ledger.Blobs(dir)}
	record, err := ledger.Reopen(dir, e.Add)
	if err != nil {
		return resultcard.Card{}, err
	}
	if e.Seal != "" {
		started(dir)
		card, err := phases.Publish(record, report.Write, nil)
		if err == nil {
			err = afterSeal(card)
		}
		return card, errors.Join(err, record.Close())
	}
	c.Sandbox = e.Start.Driver
	if c.Actor == "" && (e.Start.Actor == "model" || e.Start.Actor == "planner") {
		c.Actor = e.Start.Actor
	}
	s, err := c.reopenRun(ctx, record, e)
	if err != nil {
		return resultcard.Card{}, err
	}
	started(dir)
	return s.Drive(ctx)
}

// reopenRun opens the session of an unsealed record, which it closes on failure.
func (c Config) reopenRun(ctx context.Context, record *ledger.Writer, e *ci.Evidence) (*Session, error) {
	asked, err := loadOptions(record.Dir())
	if e.Start.Mode != ledger.ModeProject {
		err = fmt.Errorf("%s is a run of the kind %q, which is not resumed: start it again", e.Start.RunID, e.Start.Mode)
	}
	s := &Session{config: c, record: record, request: Request{Name: e.Start.Workspace, Remove: asked.Remove, Export: asked.Export, ColdCache: asked.ColdCache}}
	if err == nil {
		s.source, err = c.refetch(ctx, e.Start.Repository)
	}
	if err != nil {
		return nil, errors.Join(err, record.Close())
	}
	return s.openWith(ctx, opening{
		workspace: func(ctx context.Context) error { return s.regain(ctx, e.Start) },
		adjust: func(run *phases.Config) (err error) {
			run.Planner, err = c.plannerFor(e)
			run.Planner = choosing(asked.Parts, lacking(s.source, run.Planner))
			return err
		},
		begin: func(ctx context.Context, config phases.Config) (*phases.Run, error) {
			run, err := phases.Resume(ctx, config, s.created)
			if err != nil {
				return nil, err
			}
			// A run that only lacked its end will put nothing into a new workspace.
			if s.discard = s.created && (run.Over() || run.Evidence().End != nil); s.cacheInvalidated(run.Evidence()) {
				err = run.Restart(ctx, "the dependency cache may have been changed by hand")
			}
			return run, err
		},
	})
}

// regain enters the run's workspace, or makes a fresh one if that is gone.
func (s *Session) regain(ctx context.Context, start ledger.RunStarted) error {
	driver, err := s.config.NewDriver(ctx)
	if err != nil {
		return err
	}
	ws, err := driver.Open(ctx, start.Workspace)
	if err == nil && filepath.Base(ws.Info().Labels[LabelRecord]) != start.RunID {
		// The name has gone to another run since.
		err = errors.Join(sandbox.ErrNotFound, ws.Close())
	}
	if errors.Is(err, sandbox.ErrNotFound) {
		s.driver = driver
		return s.createOnDriver(ctx)
	} else if err != nil {
		return err
	}
	return s.enter(driver, ws)
}

// cacheInvalidated reports whether steps are left to run on a cache that was retired while the run lay still.
func (s *Session) cacheInvalidated(e *ci.Evidence) bool {
	byOwnActor := e.Pass.Touched > 0 || slices.ContainsFunc(e.Pass.Receipts, func(r ci.Receipt) bool { return r.Origin == ledger.OriginActor })
	return e.Phase != ledger.PhaseReport && e.End == nil && !byOwnActor && s.config.retired(s.ws.Info().Cache)
}

// optionsFile lies in a record's folder until the seal, if the run was asked for any of the options.
const optionsFile = "resume.json"

// options are the parts of a Request that are no evidence, and so not in the ledger.
type options struct {
	Remove    bool     `json:"remove"`
	Export    bool     `json:"export"`
	ColdCache bool     `json:"cold_cache"`
	Parts     []string `json:"parts,omitempty"`
}

func saveOptions(dir string, request Request) error {
	asked := options{request.Remove, request.Export, request.ColdCache, request.Parts}
	if reflect.ValueOf(asked).IsZero() {
		return nil
	}
	data, _ := json.Marshal(asked)
	return os.WriteFile(filepath.Join(dir, optionsFile), data, 0o600)
}

func loadOptions(dir string) (asked options, err error) {
	file := filepath.Join(dir, optionsFile)
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return asked, nil
	} else if err == nil {
		err = json.Unmarshal(data, &asked)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w; delete it to resume with the default options", file, err)
	}
	return asked, err
}
