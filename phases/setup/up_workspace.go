package setup

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/recipe"
	"github.com/sag/sag/sandbox"
)

// findPlace opens the workspace that the application is to run in, and returns its sources.
func (a *App) findPlace(ctx context.Context) (source Source, err error) {
	c, target := a.config, a.request.Target
	if _, err := os.Stat(target); err != nil && checkName(target) == nil {
		return a.enterNamed(ctx)
	}
	if err := c.checkBeforeDownload(ctx, target); err != nil {
		return nil, err
	}
	if source, err = c.Fetch(ctx, target, a.request.Ref); err != nil {
		return nil, err
	}
	plans, err := a.plans(source)
	if err != nil {
		return source, err
	}
	if a.Workspace = a.reusable(ctx, source, plans[0].Services); a.Workspace != "" {
		a.print("", "using the workspace "+a.Workspace+", which has this commit")
	} else if err := a.setUpAny(ctx, source, plans); err != nil {
		return source, err
	}
	a.place, err = c.Reopen(ctx, a.Workspace)
	return source, err
}

func (a *App) enterNamed(ctx context.Context) (_ Source, err error) {
	a.Workspace = a.request.Target
	if a.place, err = a.config.Reopen(ctx, a.Workspace); errors.Is(err, sandbox.ErrNotFound) {
		return nil, fmt.Errorf("%s is neither a folder nor a workspace; `sag list` shows the workspaces", a.Workspace)
	} else if err != nil {
		return nil, err
	}
	switch e := a.place.Evidence; {
	case a.request.Ref+a.request.Name != "":
		return nil, fmt.Errorf("%s is a workspace, which has its commit and its name: leave --ref and --name out", a.Workspace)
	case e == nil || e.Pass.Checkout == nil:
		return nil, fmt.Errorf("the record of the run that made %s is gone: give the repository instead", a.Workspace)
	case a.config.busy(a.place.Info()):
		return nil, fmt.Errorf("a run is still working in %s: wait until it has ended", a.Workspace)
	default:
		return a.config.refetch(ctx, e.Start.Repository)
	}
}

// apps returns what there is to start beside a plan: the environment file's terminals, or else the applications.
// With terminals there is one App, which says what they lack.
func (a *App) apps(source Source, plan ledger.Plan) ([]planner.App, []ledger.Terminal) {
	var given []planner.AppCommand
	terminals := slices.DeleteFunc(slices.Clone(plan.Terminals), func(t ledger.Terminal) bool { return t.Manual })
	switch {
	case a.request.Command != "":
		given, terminals = []planner.AppCommand{{Script: a.request.Command, Source: "--command"}}, nil
	case len(terminals) == 0:
		terminals = plan.Terminals
	}
	for _, t := range terminals {
		given = append(given, planner.AppCommand{Script: t.Command, Source: recipe.EnvironmentFile})
	}
	return planner.Apps(source.FS(), source.Repository(), plan, a.config.Ecosystems, given...), terminals
}

// find is apps for a workspace that exists, and so can be given no further toolchain.
func (a *App) find(source Source, plan ledger.Plan) ([]planner.App, []ledger.Terminal, error) {
	found, terminals := a.apps(source, plan)
	if len(found) == 0 {
		return nil, nil, errNoStart
	}
	for _, app := range found {
		for _, tool := range app.Lacks.Toolchains {
			a.troubles = append(a.troubles, fmt.Errorf("the workspace lacks %s, which `sag up %s` would provide", tool, source.Repository().Location))
		}
	}
	return found, terminals, nil
}

var errNoStart = fmt.Errorf("%w: no way to start one was found in %s, a Procfile, package scripts, the devcontainer, the README or a framework's files. "+
	"Give one with --command", ErrNotUp, recipe.EnvironmentFile)

// plans returns the ways to set the application up, the best first: the repository's plan up to its tests, and beside one from CI, which may be stale, the manifests'.
func (a *App) plans(source Source) ([]ledger.Plan, error) {
	environment, err := a.config.Environment(source.FS())
	if err != nil {
		return nil, err
	}
	// A repository in which there is nothing to install or test may still have something to start.
	plan := ledger.Plan{Basis: ledger.BasisManifests, Toolchains: []ledger.Toolchain{}}
	if plans, err := a.config.Plan(source.FS(), source.Repository()); err == nil {
		plan = phases.MergeParts(plans)[0]
	} else if environment != nil {
		plan = planner.Complete(source.FS(), source.Repository(), environment.Plan(a.config.Rules()), a.config.Ecosystems, a.config.Readers...)
	}
	if at := slices.IndexFunc(plan.Steps, isTest); at >= 0 {
		env := map[string]string{}
		maps.Copy(env, plan.Env)
		maps.Copy(env, planner.AppVariables(plan))
		plan.Env, plan.Steps = env, plan.Steps[:at]
	}
	found, _ := a.apps(source, plan)
	if len(found) == 0 {
		return nil, errNoStart
	} else if plan.Basis != ledger.BasisWorkflow || environment != nil {
		return []ledger.Plan{a.withApps(source, plan)}, nil
	}
	own := ledger.Plan{Basis: ledger.BasisManifests, Services: plan.Services, Env: plan.Env}
	if i := slices.IndexFunc(found, func(app planner.App) bool { return len(app.Services) > 0 }); i >= 0 {
		// An application's defaults fit the services of its developers, which CI's need not be.
		own.Toolchains, own.Packages, own.Services, own.Env = slices.Clip(plan.Toolchains), slices.Clip(plan.Packages), found[i].Services, found[i].Env
		return []ledger.Plan{a.withApps(source, own), a.withApps(source, plan)}, nil
	}
	return []ledger.Plan{a.withApps(source, plan), a.withApps(source, own)}, nil
}

// withApps adds to a plan without tests what the applications need besides.
func (a *App) withApps(source Source, plan ledger.Plan) ledger.Plan {
	plan.LeftOut = append(plan.LeftOut, ledger.Omission{What: "the tests", Reason: "sag up runs none", Tests: true})
	found, _ := a.apps(source, plan)
	var added []ledger.Step
	for _, app := range found {
		ecosystem.Require(&plan, app.Lacks)
		plan.Ecosystems = lists.AppendNew(plan.Ecosystems, app.Lacks.Ecosystems...)
		for _, step := range app.Lacks.Steps {
			step.ID = fmt.Sprint("app-", step.Role, "-", len(added)+1)
			added = append(added, step)
		}
	}
	plan.Steps = slices.Insert(slices.Clone(plan.Steps), afterInstalls(plan.Steps), added...)
	return plan
}

// reusable names the newest idle workspace that was set up for these very sources, and lacks nothing.
func (a *App) reusable(ctx context.Context, source Source, services []ledger.Service) string {
	repo := source.Repository()
	if repo.Commit == "" || repo.Dirty {
		return ""
	}
	infos, _ := a.config.Workspaces(ctx) // A driver that does not answer has none to offer.
	for _, info := range slices.Backward(infos) {
		record := info.Labels[LabelRecord]
		if then := readHead(record).Repository; then.Location != repo.Location || then.Commit != repo.Commit || then.Dirty || a.config.busy(info) ||
			cmp.Or(a.request.Name, info.Name) != info.Name || info.HostNetwork != a.config.HostNetwork || info.Network != a.config.NetworkMode {
			continue
		}
		whole, err := ci.Load(record)
		if err != nil || whole.Seal == "" || whole.Pinned() || len(whole.Parts) > 0 || setUpProblem(whole, true) != "" {
			continue
		}
		has := whole.Needs()
		found, _ := a.apps(source, has)
		missing := func(want ledger.Service) bool {
			return !slices.ContainsFunc(has.Services, func(s ledger.Service) bool { return s.Name == want.Name && maps.Equal(s.Env, want.Env) })
		}
		if !slices.ContainsFunc(services, missing) && !slices.ContainsFunc(found, func(app planner.App) bool {
			return len(app.Lacks.Toolchains)+len(app.Lacks.Packages)+len(app.Lacks.Steps) > 0
		}) {
			return info.Name
		}
	}
	return ""
}

// setUpProblem says what kept a run from getting as far as its tests, or returns "".
// Unless strict, a failed build does not count: a development server tends to make its own.
func setUpProblem(e *ci.Evidence, strict bool) string {
	assessment := ci.Assess(e)
	if missing := assessment.Missing[ledger.PhaseProvision]; len(missing) > 0 {
		return strings.Join(missing, " ")
	}
	for _, step := range assessment.Steps {
		switch {
		case step.Role == ledger.RoleTest, !strict && step.Role == ledger.RoleBuild && step.State != ci.StepComplete:
			return ""
		case step.Receipt == nil:
			return "The step " + step.ID + " did not run."
		case step.State != ci.StepComplete:
			return strings.TrimSpace(step.Problem + "\n    " + strings.Join(step.Receipt.Errors, "\n    "))
		}
	}
	return ""
}

// setUpAny follows the plans in turn until one works. The workspace of the last stays, to be looked into.
func (a *App) setUpAny(ctx context.Context, source Source, plans []ledger.Plan) error {
	err := a.setUp(ctx, source, plans[0])
	if !errors.Is(err, errSetUp) || len(plans) == 1 {
		return err
	}
	a.print("", "that failed, so SAG tries the steps of the "+string(plans[1].Basis))
	if a.created {
		if err := a.config.RemoveWorkspace(ctx, a.Workspace); err != nil {
			return err
		}
	}
	a.created = false
	if again := a.setUpAny(ctx, source, plans[1:]); again != nil {
		return errors.Join(err, again)
	}
	return nil
}

var errSetUp = fmt.Errorf("%w: its set-up failed", ErrNotUp)

// purpose labels a run that only sets an application up.
const purpose, purposeUp = "purpose", "up"

func (a *App) setUp(ctx context.Context, source Source, plan ledger.Plan) error {
	request := Request{Name: a.request.Name, Labels: map[string]string{purpose: purposeUp}}
	s, err := OpenOn(ctx, a.config, request, source, func(run *phases.Config) error {
		run.Planner = func(fs.FS, ledger.Repository) ([]ledger.Plan, error) { return []ledger.Plan{plan}, nil }
		// The run has no tests by design, so its phases and gates have nothing to tell.
		show := run.Observer
		run.Observer = func(e ledger.Event) {
			switch e.Payload.(type) {
			case *ledger.PhaseEntered, *ledger.GateGraded, *ledger.ReportWritten:
			default:
				show(e)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	s.actors = slices.Insert(slices.Clone(s.actors), 1, phases.Actor(beforeTests{}))
	_, err = s.Drive(ctx)
	e := s.Evidence()
	a.Workspace, a.created = s.ws.Info().Name, e.Pass.Checkout != nil
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return err
	} else if e.End.End.Resumable() {
		return errors.New("the set-up was cut off: " + e.End.Reason)
	}
	if problem := setUpProblem(e, false); problem != "" {
		lines := []string{problem}
		if !strings.Contains(problem, e.End.Reason) {
			lines = append(lines, e.End.Reason)
		}
		lines = append(lines, strings.TrimSpace(e.End.Next+" Read the output with `sag inspect "+e.Start.RunID+"`."))
		return fmt.Errorf("%w.\n%s", errSetUp, strings.TrimSpace(strings.Join(lines, "\n")))
	} else if problem := setUpProblem(e, true); problem != "" {
		a.troubles = append(a.troubles, errors.New(problem))
		a.print("", "the build failed, and the app may not work without it: "+text.Clip(text.Line(problem), 300))
	}
	return nil
}

// beforeTests ends a run whose steps have passed, so that no model is asked to find it tests.
type beforeTests struct{}

func (beforeTests) Name() string { return "up" }

func (beforeTests) Next(_ context.Context, run *phases.Run, _ []phases.Result) (phases.Move, error) {
	if setUpProblem(run.Evidence(), true) != "" {
		return phases.Move{}, nil
	}
	return phases.Move{}, &phases.Stop{End: ledger.EndCompleted, Reason: "it was set up to run its app"}
}

// appNote is locked while a workspace's application runs. Its addresses lie beside it.
func (c Config) appNote(info sandbox.Info) string {
	return filepath.Join(c.CacheFolder(), "used", info.Driver, "apps", info.Name, "lock")
}

func (a *App) publish() error {
	content, _ := json.Marshal(a.Addresses())
	return os.WriteFile(a.config.appNote(a.place.Info())+".json", content, 0o600)
}

// Addresses returns those of a workspace's application, while any process runs it with Up.
func (c Config) Addresses(info sandbox.Info) (addresses []Address) {
	if note := c.appNote(info); held(note) {
		// One that is being written reads as none.
		content, _ := os.ReadFile(note + ".json")
		_ = json.Unmarshal(content, &addresses)
	}
	return addresses
}
