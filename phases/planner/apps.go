package planner

import (
	"cmp"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
)

// An App is something that a repository runs, such as a web server.
type App struct {
	// Name is "app" at the top of the repository, and else follows its folder.
	Name string
	// Dir is the folder in which its commands start.
	Dir string
	// Prepare has what must run before it, such as its migrations.
	Prepare []AppCommand
	// Spare has the copies of settings that are made only if it does not come up on the plan's variables.
	Spare []AppCommand
	// Starts has the commands that may start it, the best first.
	Starts []AppCommand
	// Workers run beside it.
	Workers []ledger.Terminal
	// Services and Env are what its devcontainer or compose file gives it, whatever a plan has.
	Services []ledger.Service
	Env      map[string]string
	// Paths has those of the local addresses that its README names.
	Paths []string
	// Lacks has the toolchains, packages and steps that it needs beyond a plan's.
	Lacks ledger.Plan
}

// An AppCommand is a script, and where it was read.
type AppCommand struct{ Script, Source string }

// maxApps is how many folders' applications are started together.
const maxApps = 4

// Apps returns the application at the top of a repository that was set up by plan, or else those of its projects.
// Scripts, if any are given, are taken to start the one at the top. It runs nothing.
func Apps(fsys fs.FS, repo ledger.Repository, plan ledger.Plan, ecosystems []ecosystem.Ecosystem, scripts ...AppCommand) (apps []App) {
	r := newRepository(fsys, repo, ecosystems)
	r.findProjects()
	dirs := []string{"."}
	for _, p := range r.allProjects() {
		dirs = lists.AppendNew(dirs, p.Dir)
	}
	for _, dir := range dirs {
		app, owner := r.appIn(dir)
		if len(scripts) > 0 {
			app.Starts, app.Workers = scripts, nil
		}
		if len(app.Starts) == 0 {
			continue
		}
		first, spare := preparations(r.top.In(dir), plan)
		app.Prepare, app.Spare = append(first, app.Prepare...), spare
		if owner != nil {
			own := r.fromProject(*owner)
			app.Services, app.Env = own.plan.Services, own.plan.Env
		}
		r.equip(&app, owner, plan)
		if apps = append(apps, app); dir == "." || len(apps) == maxApps {
			break
		}
	}
	return apps
}

func (r *repository) allProjects() (all []project) {
	for _, p := range r.projects {
		all = append(append(all, p), p.members...)
	}
	return all
}

func (r *repository) projectsIn(dir string) []project {
	return slices.DeleteFunc(r.allProjects(), func(p project) bool { return p.Dir != dir })
}

const notInTerminalName tooling.Pattern = `^\W+|[^\w.-]+`

// appIn reads a folder's application, and names the project that it is of, if any.
func (r *repository) appIn(dir string) (app App, owner *project) {
	app = App{Name: "app", Dir: dir}
	if dir != "." {
		app.Name = cmp.Or(strings.Trim(notInTerminalName.Regexp().ReplaceAllString(dir, "-"), "-_"), app.Name)
	}
	here, folder := r.projectsIn(dir), r.top.In(dir)
	// Beside a framework of another language, a package's scripts tend to build that one's assets.
	var own, framework []AppCommand
	for i := 0; i < len(here) && owner == nil; i++ {
		if own, framework = r.shownStarts(here[i].Project, here[i].kind); len(own)+len(framework) > 0 {
			owner = &here[i]
		}
	}
	if len(r.projects) == 0 {
		for _, kind := range r.top.Set.Ecosystems {
			_, found := r.shownStarts(folder, kind)
			framework = append(framework, found...)
		}
	}
	if owner == nil && len(here) > 0 {
		owner = &here[0]
	}
	if owner != nil {
		folder = owner.Project
	}
	declared := readProcfile(folder, &app)
	documented, paths, local := r.readmeStarts(dir)
	if !local && len(framework) == 0 || owner == nil && len(r.projects) > 0 && !folder.Has("Makefile") {
		documented = nil // They show how to use a library or a tool, or belong in another folder.
	}
	for _, start := range slices.Concat(declared, own, r.devcontainerStarts(dir), documented, framework) {
		start.Script = tooling.Wrap(folder, r.top.Set.Apps.Wrappers, start.Script)
		if !slices.ContainsFunc(app.Starts, func(known AppCommand) bool { return known.Script == start.Script }) && !r.commands.Rewrite(start.Script, dir, nil).Uploads {
			app.Starts = append(app.Starts, start)
		}
	}
	app.Paths = paths
	return app, owner
}

// shownStarts returns the commands that a project names itself, and the first that its framework implies.
func (r *repository) shownStarts(p tooling.Project, kind tooling.Ecosystem) (own, framework []AppCommand) {
	described, ok := kind.(tooling.Describer)
	if !ok {
		return nil, nil
	}
	for _, start := range described.Describe().Apps.Starts {
		switch script, source := start.In(p); {
		case script == "":
		case !start.Own:
			return own, []AppCommand{{script, source}}
		case r.commands.Rewrite(script, p.Dir, nil).Purpose != tooling.Tests:
			own = append(own, AppCommand{script, source})
		}
	}
	return own, nil
}

// equip works out what an application needs beyond a plan.
func (r *repository) equip(app *App, owner *project, plan ledger.Plan) {
	d := r.beyond(plan)
	for _, commands := range [][]AppCommand{app.Prepare, app.Starts} {
		for i, command := range commands {
			commands[i].Script = r.withoutWrapper(command.Script, plan)
			statements := r.commands.Statements(commands[i].Script, app.Dir, nil)
			d.supplyCommands(statements, "")
			for _, p := range r.projectsIn(app.Dir) {
				calls := func(program string) bool { return r.needsOf(p.kind, p.Dir, program) != nil }
				for _, s := range statements {
					if plan.Basis != ledger.BasisEnvironment && (p.name == owner.name || slices.ContainsFunc(s.Programs, calls)) {
						d.install(p)
					}
				}
			}
		}
	}
	app.Lacks = d.added(plan)
}

// withoutWrapper has a script call a build tool itself, unless the plan has only shown that its wrapper works.
func (r *repository) withoutWrapper(script string, plan ledger.Plan) string {
	for _, t := range r.top.Set.Toolchains {
		provided := slices.ContainsFunc(plan.Toolchains, func(have ledger.Toolchain) bool { return have.Name == t.Name })
		if t.Wrapper != "" && (provided || !slices.ContainsFunc(plan.Steps, func(s ledger.Step) bool { return strings.Contains(s.Command, t.Wrapper) })) {
			script = strings.ReplaceAll(script, "./"+t.Wrapper+" ", t.Programs[0]+" ")
		}
	}
	return script
}

// Untouched returns the toolchains, packages and steps that install and build the projects which a plan passes over, such as those without tests.
func Untouched(fsys fs.FS, repo ledger.Repository, plan ledger.Plan, ecosystems []ecosystem.Ecosystem) ledger.Plan {
	r := newRepository(fsys, repo, ecosystems)
	r.findProjects()
	d := r.beyond(plan)
	for _, p := range r.projects {
		worksThere := func(s ledger.Step) bool { return s.Cwd == p.Dir || strings.Contains(s.Command, path.Base(p.Dir)) }
		if !slices.ContainsFunc(plan.Steps, worksThere) || !provides(plan, r.fromProject(p).plan) {
			d.install(p)
		}
	}
	return d.added(plan)
}

// provides reports whether a plan has the language of a project's own plan.
func provides(plan, own ledger.Plan) bool {
	return len(own.Toolchains) > 0 && slices.ContainsFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return t.Name == own.Toolchains[0].Name })
}

// AppVariables returns those that a plan's test steps have for the application's sake, such as its keys and the addresses of its services.
func AppVariables(plan ledger.Plan) map[string]string {
	const forTests, address tooling.Pattern = `(?i)test|cov(?:erage)?\b|^(?:PATH|TOXENV)=|=$`, `://|^(?:\w*(?:DATABASE|DB)|PG|POSTGRES|MYSQL|MONGO|REDIS)\w*=.`
	env := map[string]string{}
	for _, step := range slices.Backward(plan.Steps) {
		for name, value := range step.Env {
			if line := name + "=" + value; step.Role == ledger.RoleTest && (!forTests.Match(line) || address.Match(line)) {
				env[name] = value
			}
		}
	}
	return env
}

// beyond returns a draft that adds to a plan, and added what it has added.
func (r *repository) beyond(plan ledger.Plan) *draft {
	return &draft{repository: r, plan: ledger.Plan{Toolchains: slices.Clone(plan.Toolchains), Packages: slices.Clone(plan.Packages), Steps: slices.Clone(plan.Steps)}}
}

func (d *draft) added(plan ledger.Plan) ledger.Plan {
	return ledger.Plan{
		Ecosystems: d.plan.Ecosystems, Toolchains: d.plan.Toolchains[len(plan.Toolchains):], Packages: d.plan.Packages[len(plan.Packages):], Steps: d.plan.Steps[len(plan.Steps):],
	}
}

// install adds a project's own way to install and build it, unless a step installs it already.
func (d *draft) install(p project) {
	own := d.fromProject(p).plan
	own.Steps = slices.DeleteFunc(own.Steps, func(s ledger.Step) bool { return s.Role == ledger.RoleTest || strings.HasPrefix(s.Command, optional) })
	if len(own.Steps) > 0 && own.Steps[0].Role != ledger.RoleInstall && provides(d.plan, own) {
		return // Its tool fetches and builds what it runs.
	}
	_, member := d.projectAt(p.Dir)
	for _, step := range d.plan.Steps {
		for _, s := range d.commands.Statements(step.Command, step.Cwd, step.Env) {
			ownTool := slices.ContainsFunc(s.Programs, func(program string) bool { return d.needsOf(p.kind, p.Dir, program) != nil })
			if ownTool && d.top.Set.Apps.Installs.Match(s.Line) && (s.Dir == p.Dir || member && within(p.Dir, s.Dir)) {
				return
			}
		}
	}
	ecosystem.Require(&d.plan, own)
	d.plan.Ecosystems = lists.AppendNew(d.plan.Ecosystems, p.name)
	for _, step := range own.Steps {
		if !slices.ContainsFunc(d.plan.Steps, func(s ledger.Step) bool { return s.Command == step.Command && s.Cwd == step.Cwd }) {
			d.plan.Steps = append(d.plan.Steps, step)
		}
	}
}
