package planner

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases/ecosystem"
)

// wants returns the toolchains that a cell starts with: those that its image stands for, and its own.
func (r *repository) wants(cell pipeline.Cell) (wants []pipeline.Want) {
	for _, tool := range r.top.Set.Toolchains {
		if tool.Image.Match(cell.Container) {
			wants = append(wants, pipeline.Want{Name: tool.Name, Spec: tool.Image.Find(cell.Container)})
		}
	}
	return append(wants, cell.Wants...)
}

// want adds a toolchain, which is then the one of its name in use.
func (d *draft) want(want pipeline.Want, source string) {
	tool, spec := ledger.Toolchain{Name: want.Name, Source: source}, want.Spec
	if spec == "" && want.File != "" {
		spec, _ = d.top.VersionIn(want.File, want.Name)
		if t, _ := d.top.Set.Toolchain(want.Name); t.VersionFile(want.File).Range {
			spec = "" // a range, from which the ecosystem picks a version that is well supported
		}
	}
	if want.Unknown {
		d.depart("The version of %s (%s) is known only in CI; SAG takes it from the manifests", want.Name, source)
	}
	var plain bool
	if tool.Version, plain = d.top.Resolve(want.Name, spec); spec == "" || tool.Version == "" {
		d.unversioned = lists.AppendNew(d.unversioned, want.Name)
		return
	} else if !plain {
		d.cost += costVariant
		d.depart("CI asks for %s %s, which SAG does not provide; %s stands in", want.Name, spec, tool)
	}
	d.plan.Toolchains = append(slices.DeleteFunc(d.plan.Toolchains, tool.Same), tool)
	d.inUse = append(slices.DeleteFunc(slices.Clone(d.inUse), func(t ledger.Toolchain) bool { return t.Name == tool.Name }), tool)
}

var (
	aptInstall = lazy.Compile(`^(?:(?:sudo|env|-\S+|\w+=\S*) )*(?:apt|apt-get|aptitude) (?:.* )?install (.*)`)
	aptName    = lazy.Compile(`^[a-z0-9][a-z0-9+.-]+$`)
)

// provision takes over what a command would have installed.
func (d *draft) provision(line, source string) {
	for _, tool := range d.top.Set.Toolchains {
		if tool.Setup.Match(line) {
			d.want(pipeline.Want{Name: tool.Name, Spec: tool.Setup.Find(line)}, source)
		}
	}
	d.systemPackages(line, source)
	d.serviceFromSystem(line, source)
	if makesLocale.Match(line) {
		d.systemPackages(installLocales, source)
	}
}

// unprovided names what a command would have added to a toolchain and SAG cannot, or returns "".
func (r *repository) unprovided(c classify.Statement) string {
	for _, tool := range r.top.Set.Toolchains {
		for _, line := range lists.AppendNew([]string{c.Line}, c.Provisions...) {
			if tool.Lacks != nil && tool.Lacks(line) != "" {
				return tool.Lacks(line)
			}
		}
	}
	return ""
}

// whyRemoved says why commands were taken out of a script.
func (r *repository) whyRemoved(commands ...classify.Statement) string {
	for _, c := range commands {
		if what := r.unprovided(c); what != "" {
			return "SAG does not provide " + what
		}
	}
	return slices.MaxFunc(commands, func(a, b classify.Statement) int { return int(a.Purpose - b.Purpose) }).Purpose.Reason()
}

// A runner has the common locales, and a step can make any other.
const (
	makesLocale    tooling.Pattern = `^(?:sudo (?:-\S+ )*)?(?:locale-gen|localedef|dpkg-reconfigure .*locales)(?: |$)`
	namesLocale    tooling.Pattern = `^[a-z]{2,3}_[A-Z]{2}\b`
	installLocales                 = "apt-get install locales-all"
)

func (d *draft) systemPackages(line, source string) {
	if found := aptInstall().FindStringSubmatch(line); found != nil {
		for word := range strings.FieldsSeq(found[1]) {
			if name, _, _ := strings.Cut(word, "="); aptName.MatchString(name) && path.Ext(name) != ".deb" && name != "sudo" {
				ecosystem.Require(&d.plan, ledger.Plan{Packages: []ledger.Package{{Manager: "apt", Name: name, Source: source}}})
			} else if strings.ContainsAny(word, "$./") {
				d.depart("The system package %s (%s) is not installed, because its name is known only in CI", text.Code(word), source)
			}
		}
	}
}

// clients has what GitHub's runner brings for talking to a service. Tests tend to skip without it.
var clients = []struct {
	image    lazy.Regexp
	packages []string
}{
	{lazy.Compile(`postgres|postgis|pgvector|timescale`), []string{"libpq-dev", "postgresql-client"}},
	{lazy.Compile(`mysql|mariadb`), []string{"libmariadb-dev", "mariadb-client"}},
}

func (d *draft) serviceClients() {
	for _, service := range d.plan.Services {
		for _, row := range clients {
			if row.image.MatchString(service.Image) {
				d.systemPackages("apt-get install "+strings.Join(row.packages, " "), service.Source)
			}
		}
	}
}

// supply adds what the steps use and GitHub's runner, or an action that is not run, would have provided.
func (d *draft) supply(edits []classify.Rewritten) {
	var installed string
	for i, e := range edits {
		step := d.cell.Steps[i]
		if !slices.ContainsFunc(d.plan.Steps, func(s ledger.Step) bool { return s.Source == step.Source }) {
			continue
		}
		installed = d.supplyCommands(e.Kept, installed)
	}
	for _, step := range d.plan.Steps {
		if slices.ContainsFunc([]string{"LANG", "LC_ALL", "LC_CTYPE"}, func(name string) bool { return namesLocale.Match(cmp.Or(step.Env[name], d.plan.Env[name])) }) {
			d.systemPackages(installLocales, step.Source)
		}
	}
	// What was set up may be used where no command can be read, as behind a pattern rule of make's.
	for _, tool := range d.plan.Toolchains {
		d.unversioned = lists.AppendNew(d.unversioned, tool.Name)
	}
	for _, name := range d.unversioned {
		d.supplyFor(d.programOf(name), ".", "")
	}
}

// supplyCommands adds what the commands need, unless it is among the words of installed, to which it adds what they install.
func (d *draft) supplyCommands(commands []classify.Statement, installed string) string {
	for _, c := range commands {
		for _, program := range c.Programs {
			d.supplyFor(program, c.Dir, installed)
		}
		if _, names, ok := strings.Cut(c.Line, " install "); ok || strings.HasPrefix(c.Line, "npm i ") {
			installed += " " + nameSeparator().ReplaceAllString(cmp.Or(names, c.Line[len("npm"):]), " ") + " "
		}
	}
	return installed
}

// programOf returns the program by which an ecosystem knows a toolchain.
func (r *repository) programOf(toolchain string) string {
	if t, _ := r.top.Set.Toolchain(toolchain); len(t.Programs) > 0 {
		return t.Programs[0]
	}
	return toolchain
}

var nameSeparator = lazy.Compile(`[@=<>~\[]`)

// needsOf returns what an ecosystem needs to start a program in a folder, or nil if the program is not its own.
func (r *repository) needsOf(kind ecosystem.Ecosystem, dir, program string) *ledger.Plan {
	key := [3]string{dir, kind.Name(), program}
	needs, ok := r.needs[key]
	if !ok {
		if plan, its := kind.Needs(r.top.In(dir), program); its {
			needs = &plan
		}
		r.needs[key] = needs
	}
	return needs
}

// isBrought reports whether an action has set up something whose environments have the named toolchain, or a step starts such a thing.
func (d *draft) isBrought(name string) bool {
	return slices.ContainsFunc(d.top.Set.Toolchains, func(t tooling.Toolchain) bool {
		return slices.Contains(t.Brings, name) && (slices.Contains(d.unversioned, t.Name) || slices.ContainsFunc(d.plan.Toolchains, func(had ledger.Toolchain) bool { return had.Name == t.Name }))
	}) && !slices.Contains(d.unversioned, name)
}

func (d *draft) supplyFor(program, cwd, installed string) {
	for _, kind := range d.top.Set.Ecosystems {
		needs := d.needsOf(kind, cwd, program)
		if needs == nil {
			continue
		}
		d.plan.Ecosystems = lists.AppendNew(d.plan.Ecosystems, kind.Name())
		for _, tool := range needs.Toolchains {
			// An action that is not run may have taken the version from the matrix.
			spec := cmp.Or(d.cell.Matrix[tool.Name+"-version"], d.cell.Matrix[tool.Name+"_version"], d.cell.Matrix[tool.Name])
			if strings.ContainsAny(spec, "0123456789") && !slices.ContainsFunc(d.plan.Toolchains, func(t ledger.Toolchain) bool { return t.Name == tool.Name }) {
				d.want(pipeline.Want{Name: tool.Name, Spec: spec}, d.cell.Source)
			}
		}
		own := *needs
		if len(own.Toolchains) > 0 && d.isBrought(own.Toolchains[0].Name) {
			continue
		}
		if strings.Contains(installed, " "+program+" ") {
			own.Packages = nil
			own.Toolchains = slices.DeleteFunc(slices.Clone(own.Toolchains), func(t ledger.Toolchain) bool { return t.Name == program })
		}
		ecosystem.Require(&d.plan, own)
	}
}
