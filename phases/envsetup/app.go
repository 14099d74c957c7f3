package envsetup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/apps"
	"github.com/sag/sag/phases/ecosystem"
	"github.com/sag/sag/phases/planner"
	"github.com/sag/sag/phases/recipe"
)

// beyondTests returns what an environment needs that its tests do not: the applications, unless it has
// terminals already, and a plan of what installs those and the projects that have no tests.
func (c Config) beyondTests(files fs.FS, repo ledger.Repository, plan ledger.Plan) (found []planner.App, more ledger.Plan) {
	if plan.Basis != ledger.BasisEnvironment && len(c.Parts) == 0 {
		more = planner.Untouched(files, repo, plan, c.Setup.Ecosystems)
	}
	if len(plan.Terminals) > 0 {
		return nil, more
	}
	plan.Steps, plan.Toolchains, plan.Packages = slices.Concat(plan.Steps, more.Steps), slices.Clone(plan.Toolchains), slices.Clone(plan.Packages)
	ecosystem.Require(&plan, more)
	// With chosen parts, an application that needs more than they have belongs to another.
	found = slices.DeleteFunc(planner.Apps(files, repo, plan, c.Setup.Ecosystems), func(app planner.App) bool {
		return len(c.Parts) > 0 && len(app.Lacks.Steps)+len(app.Lacks.Toolchains) > 0
	})
	for _, app := range found {
		ecosystem.Require(&more, app.Lacks)
		more.Steps = append(more.Steps, app.Lacks.Steps...)
	}
	return found, more
}

// A startedApp is an application that was seen to listen.
type startedApp struct {
	terminal recipe.Terminal
	// prepared has the scripts that ran before it.
	prepared []string
}

// appIdle is how long a command that does nothing is waited for. Many are a library's watchers, which never listen.
const appIdle = 20 * time.Second

// tryApp starts an application of the planner's goal. What is seen then completes the goal: the command that listens, its port, and a smoke request.
func (a *attempt) tryApp(ctx context.Context, run *phases.Run, c Command) (phases.Result, error) {
	e := run.Evidence()
	env, err := phases.Environment(ctx, run.Workspace(), e, run.Ecosystems())
	if err != nil {
		return phases.Result{}, err
	}
	maps.Copy(env, planner.AppVariables(e.Needs()))
	runner, err := apps.Open(ctx, apps.Config{
		Workspace: run.Workspace(), Root: phases.CheckoutPath(e.Start.Repository), Env: env, Ecosystems: run.Ecosystems(), Idle: appIdle,
	})
	if err != nil {
		return phases.Result{}, err
	}
	defer runner.Close()
	p, prepared, err := runner.StartApp(ctx, *c.app)
	if failure, ok := errors.AsType[*apps.Failure](err); ok {
		a.leftOut = append(a.leftOut, "The file starts no app from "+c.app.Starts[0].Source+": "+text.Clip(text.Line(failure.Error()), 600)+" `sag up` shows all its output.")
		return phases.Result{Summary: "it did not start", Text: err.Error()}, nil
	} else if err != nil {
		return phases.Result{}, err
	}
	started := startedApp{terminal: recipe.Terminal{Name: c.app.Name, Command: p.Terminal.Command, Restart: "on-failure"}}
	if c.app.Dir != "." {
		started.terminal.Cwd = c.app.Dir
	}
	for _, command := range prepared {
		if c.app.Dir != "." {
			command.Script = "(\n" + recipe.Script(e.Start.Repository, ledger.Plan{}, ledger.Step{Command: command.Script, Cwd: c.app.Dir}) + "\n)"
		}
		started.prepared = append(started.prepared, command.Script)
	}
	goal, port := a.result.Goal, p.Ports[0]
	// A port that the system chose is another one next time.
	if port.Port() < apps.FirstEphemeral {
		started.terminal.Port, started.terminal.Ready = int(port.Port()), smokeRequest(ctx, runner, port, c.app.Paths)
	}
	c.Command, c.Port, a.started[c.ID] = started.terminal.Command, started.terminal.Port, started
	goal.put(c)
	if started.terminal.Ready != "" {
		goal.put(Command{
			ID: strings.Replace(c.ID, kindStart, kindSmoke, 1), Kind: kindSmoke, Command: started.terminal.Ready, Expect: expectations[kindSmoke], beyond: true,
		})
	} else if port.Status >= 400 {
		a.leftOut = append(a.leftOut, fmt.Sprintf("The app has no smoke request: it answers / with %d.", port.Status))
	}
	summary := fmt.Sprint("listens on port ", port.Port())
	return phases.Result{OK: true, Summary: summary, Text: "It " + summary + "."}, run.Record(&ledger.Provisioned{Terminal: &p.Terminal})
}

// smokeRequest returns a command that passes while a server answers as it does now, or "" if it only has errors.
func smokeRequest(ctx context.Context, runner *apps.Runner, port apps.Port, documented []string) string {
	if port.Status == 0 {
		return ""
	}
	address := fmt.Sprint("http://", port.Host, ":", port.Port())
	for _, path := range slices.Concat([]string{"/"}, documented, []string{"/health", "/healthz", "/actuator/health", "/docs"}) {
		if status := runner.Get(ctx, port, path); status >= 200 && status < 400 {
			return "curl -fsS -o /dev/null " + address + path
		}
	}
	if !slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed}, port.Status) {
		return ""
	}
	// An API may have no page that is open to all.
	return fmt.Sprintf(`test "$(curl -sS -o /dev/null -w '%%{http_code}' %s/)" = %d`, address, port.Status)
}

// addBeyondTests writes into a file the further installs that worked, and the applications that started.
func (a *attempt) addBeyondTests(file *recipe.Environment, e *ci.Evidence) {
	var start []string
	for _, c := range a.result.Goal.Commands {
		if c.beyond && c.Kind != kindSmoke && c.app == nil && a.tried[c.ID] && !slices.Contains(file.Install, c.Command) {
			file.Install = append(file.Install, c.Command)
		}
		if started, ok := a.started[c.ID]; ok {
			if file.Terminals, start = append(file.Terminals, started.terminal), append(start, started.prepared...); c.Port != 0 {
				file.Ports = append(file.Ports, c.Port)
			}
		}
	}
	if len(a.started) == 0 {
		return
	}
	// The terminals get the steps' variables only through start.
	plan := e.Needs()
	if script := recipe.Script(e.Start.Repository, plan, ledger.Step{Command: strings.Join(start, "\n"), Cwd: ".", Env: planner.AppVariables(plan)}); script != "" {
		file.Start = append(file.Start, script)
	}
}

// copiedTemplate matches a command that makes a file of settings from the repository's example of one.
const copiedTemplate tooling.Pattern = `\bcp(?: -[\w-]*)* +([\w./-]*(?:example|sample|template|\.dist|defaults)[\w.-]*) +([\w./-]*(?:env|settings|conf)[\w.-]*)`

// placeholders returns a stand-in for each file of settings that an environment fills with an example's values.
func placeholders(file *recipe.Environment) (mocks []mock) {
	for _, found := range copiedTemplate.Regexp().FindAllStringSubmatch(strings.Join(slices.Concat(file.Install, file.Start), "\n"), 20) {
		mocks = append(mocks, mock{Mock: recipe.Mock{What: "the settings in " + found[2], How: "a copy of " + found[1], Why: "the real values are not in the repository"}})
	}
	return mocks
}
