package planner

import (
	"cmp"
	_ "embed" // the stand-in
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/compose"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/prepare"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/sandbox/services"
)

//go:embed docker.sh
var dockerStandIn string

// containers is what the steps of a cell have done with containers so far.
type containers struct {
	// started has the services that they start, and entered the names of the project's own that they run commands in.
	started compose.Project
	entered []string
	// called is the first step that calls docker, and standIn the index after the step that stands in for that, or 0.
	called  string
	standIn int
	// cases has the stand-in's branch for each container that it knows.
	cases []string
	// launchers has, by folder, the words that enter the environment in which a project is installed.
	launchers map[string]string
	// unknownUp is set when a script may bring up services that SAG does not run.
	unknownUp bool
	// testsInside is set when tests run in one of the project's own services.
	testsInside bool
}

func (d *draft) containerUses(step pipeline.Step, statements []classify.Statement) (all []containerUse) {
	for _, s := range statements {
		for _, c := range s.Containers {
			all = append(all, d.useOf(c, step.Scope, d.containers.started))
		}
	}
	return all
}

// startServices takes over the services that a step would start. Those of a script that is not run count too.
func (d *draft) startServices(step pipeline.Step, e classify.Rewritten) {
	wanted := slices.DeleteFunc(slices.Concat(e.Removed, e.Kept), func(s classify.Statement) bool { return s.Purpose != tooling.Provides && s.Purpose.Reason() != "" })
	for _, u := range d.containerUses(step, wanted) {
		for _, s := range u.starts {
			if _, started := d.containers.started.Find(s.Name); !started && u.problem == "" {
				s.Source = cmp.Or(s.Source, step.Source)
				d.containers.started = append(d.containers.started, s)
			}
		}
	}
	if slices.ContainsFunc(e.Removed, func(s classify.Statement) bool { return s.Purpose == tooling.Provides && container.Match(s.Line) }) {
		d.containers.called = cmp.Or(d.containers.called, step.Source)
	}
}

// containerProblem says why a step's use of containers keeps it from running, or returns "". A script
// may call docker only under a condition, so one that is seen to start a runner is given its try.
func (d *draft) containerProblem(step pipeline.Step, e classify.Rewritten) string {
	for _, s := range e.Kept {
		direct := s.Purpose > tooling.Prepares && container.Match(s.Line)
		if direct && s.Containers == nil {
			return needsEngine
		}
		for _, u := range d.containerUses(step, []classify.Statement{s}) {
			if u.problem != "" && (direct || u.Verb == "run" && s.Purpose == tooling.Tests && !d.startsRunner(s)) {
				return u.problem
			}
		}
	}
	return ""
}

func (d *draft) startsRunner(s classify.Statement) bool {
	return slices.ContainsFunc(s.Runners, func(name string) bool { return !delegates(d.top.Set.Runner(name)) })
}

// standInForDocker adds what a step that still calls docker needs before it.
func (d *draft) standInForDocker(step pipeline.Step, e classify.Rewritten) {
	k := &d.containers
	for _, u := range d.containerUses(step, e.Kept) {
		if k.unknownUp = k.unknownUp || u.Verb == "up" && u.problem != ""; u.problem != "" || k.started == nil && u.entered.Name == "" {
			continue
		}
		if k.standIn == 0 {
			d.plan.Steps = append(d.plan.Steps, ledger.Step{ID: "stand-in-for-docker", Role: ledger.RoleInstall, Cwd: ".", Source: step.Source, Testless: true})
			k.standIn, k.launchers = len(d.plan.Steps), map[string]string{}
			d.depart("The step at %s calls docker; a script stands in for it, and SAG runs the services", step.Source)
		}
		switch s := u.entered; {
		case s.Own != nil:
			k.testsInside = k.testsInside || e.Purpose == tooling.Tests
			d.enterOwn(u, step)
		case s.Name != "":
			k.cases = append(k.cases, branch(u.Verb, s)+"shift; exec env \"${given[@]}\" bash "+shell.Quote(services.ExecScript(s.Name))+` "$@"`)
			if i := slices.IndexFunc(k.started, func(other compose.Service) bool { return other.Name == s.Name }); i >= 0 {
				k.started[i].Entered = true
			}
		case u.Verb == "run" && len(u.Operands) > 0:
			k.cases = append(k.cases, shell.Quote("run:"+u.Operands[0])+") exit 0")
		case u.Verb == "up" && !u.Detached():
			k.cases = append(k.cases, "attached:up) "+upToDate)
		case u.Verb == "up", u.Verb == "start":
			k.cases = append(k.cases, ":up | :start) "+upToDate)
		}
	}
}

const upToDate = "echo 'SAG has started the services.'; exit"

// branch begins a case of the stand-in's, for a verb and the names of a service.
func branch(verb string, s compose.Service) string {
	if s.Container == "" {
		return shell.Quote(verb+":"+s.Name) + ") "
	}
	return shell.Quote(verb+":"+s.Name) + " | " + shell.Quote(verb+":"+s.Container) + ") "
}

// enterOwn lets the commands of a service that is built from the project run in the workspace. The
// image's toolchain and packages are provided, and the manifests say how to install the project.
func (d *draft) enterOwn(u containerUse, step pipeline.Step) {
	k, s := &d.containers, u.entered
	if !slices.Contains(k.entered, s.Name) {
		k.entered = append(k.entered, s.Name)
		d.depart("CI runs commands in the project's own image, as the service %s (%s); they run in the workspace, after an installation from the manifests", s.Name, s.Source)
		for _, tool := range d.top.Set.Toolchains {
			if image := cmp.Or(s.Own.Base, s.Image); tool.Image.Match(image) {
				d.want(pipeline.Want{Name: tool.Name, Spec: tool.Image.Find(image)}, s.Source)
			}
		}
		for _, line := range s.Own.Packages {
			d.systemPackages(line, s.Source)
		}
		d.installProjects(s.Own.Dir, step)
	}
	folder := path.Join(d.checkout.Workspace, s.Own.Dir)
	words := []string{"enter", folder, s.Own.Workdir}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		// Other places of the image do not exist here.
		if value := inFolder(s.Env[name], s.Own.Workdir, folder); name != "PATH" && !d.top.Set.IsMirror(name) && (!path.IsAbs(value) || within(value, folder)) {
			words = append(words, name+"="+value)
		}
	}
	line := func(words ...string) string { return strings.TrimSpace(shell.Line(words...)) }
	start := line(words...) + ` "${given[@]}" ` + k.launchers[s.Own.Dir]
	switch u.Verb {
	case "exec":
		k.cases = append(k.cases, branch("exec", s)+"shift; "+start+`"$@"`)
	case "run":
		k.cases = append(k.cases, branch("run", s)+"shift; (($#)) || set -- "+line(s.Command...)+"; "+start+line(s.Own.Entrypoint...)+` "$@"`)
	default:
		k.cases = append(k.cases, "attached:up) "+start+line(u.command...))
	}
}

// installProjects adds the steps by which the manifests install the projects in a folder.
func (d *draft) installProjects(dir string, step pipeline.Step) {
	// Of several languages in one folder, that of the step's programs is meant.
	language := d.languageOf(dir, d.edit(step).Programs...)
	for _, p := range d.projectsIn(dir) {
		if language != "" && language != d.languageOfProject(p) {
			continue
		}
		d.install(p)
		d.containers.launchers[dir] = cmp.Or(d.containers.launchers[dir], prepare.Launcher(d.fromProject(p).plan, dir))
	}
}

// finishContainers puts the services that the steps start into the plan, and writes the stand-in.
func (d *draft) finishContainers() {
	k := &d.containers
	if k.called != "" && k.started == nil && k.entered == nil && len(d.plan.Services) == 0 {
		// Images that are only pulled or built are for tests that start them.
		d.obstruct(pipeline.Step{Source: k.called}, needsEngine)
	}
	for _, s := range k.started {
		switch {
		case s.Own == nil:
			d.addServices(s.Service)
		case slices.Contains(k.entered, s.Name):
		case k.testsInside:
			d.depart("The service %s (%s) is built from the project, and is not started", s.Name, s.Source)
		default:
			d.obstruct(pipeline.Step{Source: s.Source}, "its tests may need the service "+s.Name+", whose image is built from the project, which needs a Docker engine")
		}
	}
	if k.standIn > 0 {
		k.cases = slices.DeleteFunc(k.cases, func(c string) bool { return k.unknownUp && strings.HasSuffix(c, upToDate) })
		cases := strings.Join(append(lists.AppendNew(nil, k.cases...), ""), " ;;\n  ")
		script := strings.NewReplacer("\r", "", "CASES\n  ", cases, "CHORES", ":"+strings.Join(chores, " | :"), "OF_COMPOSE", ":"+strings.Join(composeChores, " | :")).Replace(dockerStandIn)
		d.plan.Steps[k.standIn-1].Command = "# A script stands in for docker.\nmkdir -p ~/.local/bin && cd ~/.local/bin && ln -sf docker docker-compose\ninstall /dev/stdin docker <<'END OF THE STAND-IN'\n" +
			script + "END OF THE STAND-IN"
	}
}
