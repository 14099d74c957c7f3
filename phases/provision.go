package phases

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
	"github.com/sag/sag/sandbox/services"
	"github.com/sag/sag/sandbox/toolchain"
)

// CheckOut copies the host's sources into the workspace and drafts the plan, where this pass still needs either.
func (r *Run) CheckOut(ctx context.Context) error {
	e := r.Evidence()
	if e.Draft == nil {
		if err := r.Record(r.draft(e.Start.Repository)); err != nil {
			return err
		}
	}
	if e.Pass.Checkout != nil {
		return nil
	}
	if r.config.Fork == nil { // which has its toolchains
		r.prefetch()
	}
	repo := r.config.Source.Repository()
	taker, checkout, inherited, err := r.bringIn(ctx, e)
	if err != nil {
		return fmt.Errorf("cannot copy %s into the workspace: %w", repo.Title(), err)
	}
	r.taker, checkout.Commit, checkout.Notes = taker, repo.Commit, r.config.Source.Notes()
	if name := r.Workspace().Info().Name; name != e.Start.Workspace {
		checkout.Workspace = name
	}
	return r.Record(append([]ledger.Payload{checkout}, inherited...)...)
}

func (r *Run) draft(repo ledger.Repository) *ledger.PlanDrafted {
	if r.config.Planner == nil {
		return &ledger.PlanDrafted{Problem: "the run has no planner"}
	}
	plans, err := r.config.Planner(r.config.Source.FS(), repo)
	if err != nil {
		return &ledger.PlanDrafted{Problem: err.Error()}
	}
	return &ledger.PlanDrafted{Plans: plans}
}

// Freeze fixes the best draft as the plan, unless there is a plan already. Without a draft, the plan is empty.
func (r *Run) Freeze(ctx context.Context) error {
	if err := r.CheckOut(ctx); err != nil {
		return err
	}
	if e := r.Evidence(); e.Plan == nil {
		return r.Record(&ledger.PlanFrozen{Plan: *e.Intended()})
	}
	return nil
}

// Provide tries to provide a toolchain, packages or a service, and returns what it recorded. A
// failure to do so is in the Problem, and no error.
func (r *Run) Provide(ctx context.Context, lack ci.Lack) (*ledger.Provisioned, error) {
	if err := r.CheckOut(ctx); err != nil {
		return nil, err
	}
	got := ledger.Provisioned(lack)
	var failure error
	switch {
	case lack.Toolchain != nil:
		var installed ledger.Installation
		installed, failure = r.provideToolchain(ctx, lack.Toolchain.Wanted)
		installed.Wanted, got.Toolchain = lack.Toolchain.Wanted, &installed
	case lack.Service != nil:
		host := Services(r.Workspace(), r.Evidence(), r.config.ServiceImages)
		host.Log = r.config.Log
		var started services.Started
		started, failure = host.Start(ctx, *lack.Service)
		got.Server, got.StandIn = started.Server, started.StandIn
		r.started["service "+lack.Service.Name] = true
	default:
		env, _, err := r.environment(ctx, nil)
		if err != nil {
			return nil, err
		}
		for _, dating := range r.Ecosystems().Datings {
			maps.Copy(env, dating.Variables) // what SAG adds is today's, in every pass
		}
		failure = r.catalog().InstallPackages(ctx, r.Workspace(), lack.Packages, env, r.config.Log)
		// apt installs all or none. An old CI file's package that is gone must not keep the others out.
		planned := r.Evidence().Intended().Packages
		if failure != nil && !slices.ContainsFunc(lack.Packages, func(p ledger.Package) bool { return !slices.Contains(planned, p) }) {
			if unknown, rest := toolchain.Unknown(failure, lack.Packages); unknown != nil && rest != nil {
				if _, err := r.Provide(ctx, ci.Lack{Packages: rest}); err != nil {
					return nil, err
				}
				got.Packages, failure = unknown, errors.New("the system's sources have no such package")
			}
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if failure != nil && diskFull(failure) {
		// That is the machine's fault, and no verdict on the repository.
		return nil, failure
	}
	if got.Problem = ""; failure != nil {
		got.Problem = failure.Error()
	}
	return &got, r.Record(&got)
}

// Prepare does whatever must come before a step: the checkout, everything that has not been tried
// yet, and freezing the plan. It returns what the provision gate still lacks.
func (r *Run) Prepare(ctx context.Context) ([]string, error) {
	if err := r.provideAll(ctx); err != nil {
		return nil, err
	}
	if missing := ci.Assess(r.Evidence()).Missing[ledger.PhaseProvision]; len(missing) > 0 {
		return missing, nil
	}
	if err := r.Freeze(ctx); err != nil {
		return nil, err
	}
	_, _, err := r.environment(ctx, nil) // takes the dependency cache over, whoever then runs the steps
	return nil, err
}

func (r *Run) provideAll(ctx context.Context) error {
	if err := r.CheckOut(ctx); err != nil {
		return err
	}
	for _, lack := range ci.Assess(r.Evidence()).Lacks {
		if lack.Problem == "" {
			if _, err := r.Provide(ctx, lack); err != nil {
				return err
			}
		}
	}
	return nil
}

// Restart begins a new pass in a fresh workspace. The repairs that were kept stay in force.
// Only the end of the run stops it, since a workspace that is half emptied would pass for a fresh one.
func (r *Run) Restart(_ context.Context, reason string) error {
	e := r.Evidence()
	if e.Start.Mode == ledger.ModeFollowUp {
		return errors.New("a follow-up task keeps its workspace")
	}
	if err := r.Record(&ledger.PassStarted{Reason: reason, Clean: e.Pass.Touched > 0}); err != nil {
		return err
	}
	return r.renew(r.ctx)
}

func (r *Run) renew(ctx context.Context) error {
	r.stopPrefetch()
	r.taker, r.activated, r.mirrored, r.started = nil, activation{}, mirror{}, map[string]bool{}
	if r.config.Renew == nil {
		if err := (services.Host{Workspace: r.Workspace()}).StopAll(ctx); err != nil {
			return err
		}
		if r.Evidence().Pass.Clean {
			return r.empty(ctx, sandbox.Dependencies)
		}
		return r.empty(ctx)
	}
	ws, err := r.config.Renew(ctx)
	if err != nil {
		return fmt.Errorf("cannot make a fresh workspace: %w", err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.workspace = ws
	return nil
}

// empty deletes what the workspace's own folders hold, and any further ones.
func (r *Run) empty(ctx context.Context, further ...string) error {
	const script = `chmod -R u+rwX "$@" 2>/dev/null; find "$@" -mindepth 1 -delete`
	return sandbox.Run(ctx, r.Workspace(), sandbox.Command{Argv: append([]string{"sh", "-c", script, "sh", sandbox.Root, sandbox.Home, "/tmp"}, further...)})
}
