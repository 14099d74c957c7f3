package setup

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/sandbox"
)

// Labels of the workspaces that this package makes.
const (
	// LabelRecord is the folder of the record of the run that made the workspace.
	LabelRecord = "record"
	// LabelRepository is the repository's title.
	LabelRepository = "repository"
)

// Workspaces lists the workspaces of every driver that the Config allows and that answers, the oldest first.
func (c Config) Workspaces(ctx context.Context) ([]sandbox.Info, error) {
	drivers, err := c.drivers(ctx, true)
	if err != nil {
		return nil, err
	}
	all := []sandbox.Info{}
	for _, driver := range drivers {
		infos, err := driver.List(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, infos...)
	}
	slices.SortFunc(all, func(a, b sandbox.Info) int { return a.Created.Compare(b.Created) })
	return all, nil
}

func (c Config) findWorkspace(ctx context.Context, name string) (sandbox.Driver, sandbox.Info, error) {
	drivers, err := c.drivers(ctx, true)
	if err != nil {
		return nil, sandbox.Info{}, err
	}
	for _, driver := range drivers {
		infos, err := driver.List(ctx)
		if err != nil {
			return nil, sandbox.Info{}, err
		}
		if i := slices.IndexFunc(infos, func(info sandbox.Info) bool { return info.Name == name }); i >= 0 {
			return driver, infos[i], nil
		}
	}
	return nil, sandbox.Info{}, fmt.Errorf("%w: %s; `sag list` shows those there are", sandbox.ErrNotFound, name)
}

// RemoveWorkspace deletes a workspace, unless a run is working in it. Records stay.
func (c Config) RemoveWorkspace(ctx context.Context, name string) error {
	driver, info, err := c.findWorkspace(ctx, name)
	if err != nil {
		return err
	}
	if c.busy(info) {
		return fmt.Errorf("a run is still working in %s: stop it first", name)
	}
	return c.remove(ctx, driver, info.Spec)
}

// busy reports whether the run that made a workspace, or a later one, is working in it.
func (c Config) busy(info sandbox.Info) bool {
	record := info.Labels[LabelRecord]
	return record != "" && ledger.Active(record) || held(c.workspaceNote(info.Driver, info.Name)) || c.ownerLives(info)
}

// Standing returns the verdict of the run that made a workspace, or "running", or "no record".
func (c Config) Standing(info sandbox.Info) string {
	if c.busy(info) {
		return "running"
	}
	if record := info.Labels[LabelRecord]; record != "" {
		if card, err := resultcard.Load(record); err == nil {
			return string(card.Verdict)
		}
	}
	return "no record"
}

// create makes a workspace. A name that is taken gets a suffix.
func create(ctx context.Context, driver sandbox.Driver, spec sandbox.Spec) (sandbox.Workspace, error) {
	ws, err := driver.Create(ctx, spec)
	if !errors.Is(err, sandbox.ErrExists) {
		return ws, err
	}
	taken, err := driver.List(ctx)
	if err != nil {
		return nil, err
	}
	for n, name := 2, spec.Name; ; n++ {
		spec.Name = fmt.Sprintf("%s-%d", name, n)
		if !hasName(taken, spec.Name) {
			if ws, err = driver.Create(ctx, spec); !errors.Is(err, sandbox.ErrExists) {
				return ws, err
			}
		}
	}
}

func hasName(workspaces []sandbox.Info, name string) bool {
	return slices.ContainsFunc(workspaces, func(info sandbox.Info) bool { return info.Name == name })
}

func checkName(name string) error {
	if name != "" && !regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{0,99}$`).MatchString(name) {
		return fmt.Errorf("%q cannot name a workspace: use up to 100 letters, digits, '_', '.' and '-', starting with a letter or digit", name)
	}
	return nil
}
