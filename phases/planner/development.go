package planner

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/compose"
	"github.com/sag/sag/internal/devcontainer"
	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/prepare"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox/services"
)

// optional lets a step's command fail.
const optional = "trap 'exit 0' EXIT # continue-on-error\n"

// completeApp adds to a plan from the manifests what the project's devcontainer, compose file and README
// say that it needs. Nothing shows that their commands work, so the tests decide whether a failure matters.
func (d *draft) completeApp() {
	p := d.project.Project
	var first, steps []ledger.Step
	container, err := devcontainer.Read(p)
	if err != nil {
		d.plan.Notes = append(d.plan.Notes, "The devcontainer was not used: "+err.Error()+".")
	}
	if container != nil {
		steps = d.useDevcontainer(container)
	}
	if len(d.plan.Services) == 0 {
		d.useCompose()
	}
	for _, c := range prepare.Commands(p, d.plan) {
		switch step := p.Step(ledger.RoleInstall, optional+c.Line, c.Source); {
		case !c.Documented:
		case c.Kind == prepare.Settings:
			first = append(first, step)
		case d.languageOf(p.Dir, strings.Fields(c.Line)[0]) == d.language():
			steps = append(steps, step)
		}
	}
	at := slices.IndexFunc(d.plan.Steps, func(s ledger.Step) bool { return s.Role == ledger.RoleTest })
	if at < 0 {
		at = len(d.plan.Steps)
	}
	if len(d.plan.Steps) > 0 {
		d.plan.Steps = slices.Concat(first, d.plan.Steps[:at], steps, d.plan.Steps[at:])
	}
}

// startsApp reports whether a line of shell may start an application.
func (r *repository) startsApp(line string) bool {
	apps := r.top.Set.Apps
	return apps.Commands.Between(`^(?:\w+=\S* +|(?:uv|poetry|pdm|pipenv) run +)*`, `(?:$|[ :])`).Match(line) && !apps.Others.Match(line) && !apps.Installs.Match(line)
}

// useDevcontainer takes a devcontainer's versions, packages, variables and services, and returns the steps of its commands.
func (d *draft) useDevcontainer(c *devcontainer.Container) (steps []ledger.Step) {
	p, source := d.project.Project, c.File+":1"
	for _, line := range c.Packages {
		d.systemPackages(line, source)
	}
	for _, line := range c.Setup {
		e := d.commands.Rewrite(line, p.Dir, nil)
		for _, provision := range slices.Concat(e.Removed, e.Kept) {
			for _, line := range provision.Provisions {
				d.systemPackages(line, source)
			}
		}
		if e.Text != "" && e.Purpose != tooling.Tests && e.Purpose != tooling.Prints && !e.Uploads && e.Containers == nil && !d.startsApp(line) &&
			!slices.ContainsFunc(d.plan.Steps, func(s ledger.Step) bool { return strings.HasSuffix(s.Command, e.Text) }) {
			steps = append(steps, p.Step(ledger.RoleInstall, optional+e.Text, source))
			d.supplyCommands(e.Kept, "")
		}
	}
	d.plan.Toolchains = slices.Clone(d.plan.Toolchains)
	for i, tool := range d.plan.Toolchains {
		// A version file says more than an image's tag.
		if _, pinned := p.Pinned(tool.Name); !pinned && strings.ContainsAny(c.Versions[tool.Name], "0123456789") {
			if version, plain := p.Resolve(tool.Name, c.Versions[tool.Name]); plain {
				d.plan.Toolchains[i] = ledger.Toolchain{Name: tool.Name, Version: version, Source: source}
			}
		}
	}
	d.addKnownServices(c.Services, c.ServiceEnv)
	d.setVariables(c.Env, func(string, string) bool { return true })
	return steps
}

// useCompose takes the services that the project's compose file starts for it.
func (d *draft) useCompose() {
	p := d.project.Project
	var options compose.Options
	files := compose.Find(p)
	if files == nil {
		others := p.Glob("*compose[.-]test.y*ml", "*compose[.-]dev*.y*ml", "*compose[.-]local.y*ml")
		if others == nil {
			return
		}
		files, options.Files = []string{p.Path(others[0])}, others[:1]
	}
	project, err := d.composeProject(p.Dir, options)
	if err != nil {
		d.plan.Notes = append(d.plan.Notes, "The compose project was not used: "+err.Error()+".")
		return
	}
	project = project.Select(nil, nil)
	var own compose.Service
	if i := slices.IndexFunc(project, func(s compose.Service) bool { return s.Own != nil && s.Own.Dir == p.Dir }); i >= 0 {
		own = project[i]
	} else if path.Dir(files[0]) != p.Dir && slices.ContainsFunc(project, func(s compose.Service) bool { return s.Own != nil && s.Own.Dir != "." }) {
		return // the file is for other projects of the repository
	}
	if len(own.Needs) > 0 {
		project = project.Select([]string{own.Name}, nil)
	}
	var wanted []ledger.Service
	for _, s := range project {
		if s.Own == nil {
			wanted = append(wanted, s.Service)
		}
	}
	d.addKnownServices(wanted, own.Env)
}

const (
	// aboutServices matches the names of variables that say how to reach a service.
	aboutServices tooling.Pattern = `(?i)(?:^|_)(?:DB|DATABASE|DATASOURCE|SQL|POSTGRES(?:QL)?|MYSQL|MARIADB|MONGO(?:DB)?|REDIS|VALKEY|RABBIT(?:MQ)?|AMQP|BROKER)(?:_|$)|^PG`
	hostInValue   tooling.Pattern = `[\w.-]+`
)

// withoutPassword has the variable that lets each server start without one. Developers keep theirs out of the repository.
var withoutPassword = map[string][2]string{
	"postgres": {"POSTGRES_HOST_AUTH_METHOD", "trust"}, "mysql": {"MYSQL_ALLOW_EMPTY_PASSWORD", "yes"}, "mariadb": {"MYSQL_ALLOW_EMPTY_PASSWORD", "yes"},
}

// addKnownServices adds the services that can start on every driver, and those of the app's variables that lead to them.
func (d *draft) addKnownServices(wanted []ledger.Service, env map[string]string) {
	var names []string
	for _, s := range wanted {
		if _, err := services.Check(s, nil, false); err != nil {
			d.plan.Notes = lists.AppendNew(d.plan.Notes, "The service "+s.Name+" ("+s.Source+") is not started: no CI job shows that the tests need it, and SAG has no such server.")
			continue
		}
		image, _ := images.Find(s.Image)
		if open, ok := withoutPassword[image.Server]; ok && cmp.Or(s.Env["POSTGRES_PASSWORD"], s.Env["POSTGRES_PASSWORD_FILE"], s.Env[open[0]]) == "" {
			env := map[string]string{}
			maps.Copy(env, s.Env)
			s.Env, env[open[0]] = env, open[1]
		}
		d.addServices(s)
		names = append(append(names, s.Name), s.Aliases...)
	}
	if names != nil {
		d.setVariables(env, func(name, value string) bool {
			return aboutServices.Match(name) || slices.ContainsFunc(hostInValue.Regexp().FindAllString(value, 32), func(word string) bool { return slices.Contains(names, word) })
		})
	}
}

// setVariables adds the wanted variables to the plan, unless they steer tools or name places of an image.
func (d *draft) setVariables(env map[string]string, wanted func(name, value string) bool) {
	own := map[string]string{}
	for name, value := range env {
		if wanted(name, value) && value != "" && !strings.HasPrefix(value, "/") && !d.top.Set.IsMirror(name) && !d.top.Set.Variables.Steering.Between("^", "").Match(name) {
			own[name] = value
		}
	}
	if maps.Copy(own, d.plan.Env); len(own) > 0 {
		d.plan.Env = own
	}
}
