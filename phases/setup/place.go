package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/sandbox"
)

// A Place is a workspace that has been opened again, with what its run left there.
type Place struct {
	sandbox.Workspace
	// Evidence is that of the run, or the part of it, that made the workspace. It is nil if the record is gone.
	Evidence *ci.Evidence

	driver sandbox.Driver
	config Config
	// entered is when Command was first called, in seconds on the sandbox's clock.
	entered string
	visit   visit
}

// Reopen opens a workspace by its name. The caller closes it.
func (c Config) Reopen(ctx context.Context, name string) (*Place, error) {
	driver, info, err := c.findWorkspace(ctx, name)
	if err != nil {
		return nil, err
	}
	ws, err := driver.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	// Without its record the workspace still has its files, and is worth a look.
	place := &Place{Workspace: ws, driver: driver, config: c}
	if whole, err := ci.Load(info.Labels[LabelRecord]); err == nil {
		place.Evidence = whole.InWorkspace(name)
		place.Evidence.Seal = whole.Seal
	}
	return place, nil
}

// Command returns a command that runs in the checkout, with the environment that the steps had.
// If the dependency cache changes between that and Close, later runs get a new one: what a person
// installs by hand must not count in their result. Nor must what they edit count in that of a run under way.
func (p *Place) Command(ctx context.Context, argv ...string) (command sandbox.Command, err error) {
	if command.Argv = argv; p.visit == (visit{}) {
		if p.visit, err = p.config.beginVisit(p.Info()); err != nil {
			return command, err
		}
	}
	if p.Evidence != nil && p.Evidence.Pass.Checkout != nil {
		command.Dir = p.Evidence.Pass.Checkout.Path
		command.Env, err = phases.Environment(ctx, p.Workspace, p.Evidence, ecosystem.NewSet(p.config.Ecosystems))
	}
	if err == nil && p.entered == "" && p.Info().Cache != "" {
		// File times lag the clock by up to a tick.
		var now []byte
		now, err = sandbox.Output(ctx, p.Workspace, sandbox.Command{Argv: []string{"sh", "-c", "date +%s.%N && sleep 0.01"}})
		p.entered = strings.TrimSpace(string(now))
	}
	return command, err
}

// ProvideSearch installs ripgrep, unless the workspace has it.
func (p *Place) ProvideSearch(ctx context.Context, log io.Writer) error {
	installer, can := p.Workspace.(sandbox.PackageInstaller)
	if sandbox.Run(ctx, p, sandbox.Command{Argv: []string{"sh", "-c", "command -v rg"}}) == nil || !can {
		return nil
	}
	fmt.Fprintln(log, "Installing rg in the workspace.")
	return installer.InstallPackages(ctx, []string{"ripgrep"}, io.Discard)
}

// Close ends the Place's processes, and leaves the workspace.
func (p *Place) Close() (err error) {
	if p.entered != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		find := sandbox.Command{Argv: []string{"find", sandbox.Dependencies, "-mindepth", "1", "-newerct", "@" + p.entered, "-print", "-quit"}}
		if changed, unknown := sandbox.Output(ctx, p.Workspace, find); len(changed) > 0 || unknown != nil {
			err = p.config.retire(p.Info().Cache)
		}
	}
	return errors.Join(err, p.Workspace.Close(), p.visit.end())
}
