package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
)

// languages names the environments that are always there. Each provides the toolchain of its name.
func languages(set *tooling.Set) (names []string) {
	for _, t := range builtin.Or(set).Toolchains {
		if t.Releases.Days != 0 {
			names = append(names, t.Name)
		}
	}
	return names
}

var (
	hostName   = lazy.Compile(`^[a-zA-Z][a-zA-Z0-9_-]{0,62}$`)
	volumeForm = lazy.Compile(`^([a-zA-Z0-9][\w.-]*:)?/[^:]+$`)
)

// Rules are what an admin allows of environments. The zero value allows the built-in environments,
// and services from the official images that SAG knows.
type Rules struct {
	// Named are further environments to extend. One may itself extend a built-in one.
	Named         map[string]*Environment
	ServiceImages []string
	// Ecosystems has the languages. Nil means the built-in ones.
	Ecosystems *tooling.Set
}

// Check returns every reason why an environment cannot be used, each as "field: cause".
func (e *Environment) Check(rules Rules) error {
	var problems []error
	fail := func(field, format string, args ...any) {
		problems = append(problems, fmt.Errorf("%s: %s", field, fmt.Sprintf(format, args...)))
	}
	script := func(field, text string) {
		if _, err := syntax.NewParser().Parse(strings.NewReader(text), ""); err != nil {
			fail(field, "it is not a shell command: %v", err)
		}
	}
	local := func(field string, names ...string) {
		for _, name := range names {
			if !fs.ValidPath(path.Clean(name)) {
				fail(field, "%q is not inside the repository", name)
			}
		}
	}
	if known := slices.Concat(languages(rules.Ecosystems), slices.Sorted(maps.Keys(rules.Named))); e.Extends != "" && !slices.Contains(known, e.Extends) {
		fail("extends", "there is no environment %q; there are %s", e.Extends, strings.Join(known, ", "))
	}
	for _, step := range e.steps() {
		script(step.Name, step.Command)
	}
	for i, terminal := range e.Terminals {
		field := fmt.Sprintf("terminals[%d]", i)
		if terminal.Name == "" || terminal.Command == "" {
			fail(field, "it needs a name and a command")
		}
		if _, service := e.Services[terminal.Name]; service || slices.ContainsFunc(e.Terminals[:i], func(t Terminal) bool { return t.Name == terminal.Name }) {
			fail(field+".name", "%s is taken", terminal.Name)
		}
		script(field+".command", terminal.Command)
		script(field+".ready", terminal.Ready)
		local(field+".cwd", terminal.Cwd)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Services)) {
		if !hostName.MatchString(name) || name == "localhost" {
			fail("services", "%q cannot be a service's host name", name)
		}
		if image := e.Services[name].Image; image == "" {
			fail("services."+name, "it needs an image")
		} else if err := phases.AllowedImage(image, rules.ServiceImages); err != nil {
			fail("services."+name+".image", "%v", err)
		}
		for _, volume := range e.Services[name].Volumes {
			if !volumeForm.MatchString(volume) {
				fail("services."+name+".volumes", "%q is neither /FOLDER nor NAME:/FOLDER; the host's folders cannot be mounted", volume)
			}
		}
	}
	for _, port := range e.Ports {
		if port < 1 || port > 65535 {
			fail("ports", "%d is not a port", port)
		}
	}
	for i, secret := range e.BuildSecrets {
		if !variableName.MatchString(secret) {
			// It may be a value, so it is not repeated.
			fail(fmt.Sprintf("build_secrets[%d]", i), "it must be a variable's name alone, never a value")
		}
	}
	for _, pattern := range e.VerifyReports {
		if !doublestar.ValidatePattern(pattern) {
			fail("verify_reports", "%q is not a pattern of file names", pattern)
		}
	}
	local("verify_reports", e.VerifyReports...)
	local("lockfiles", e.Lockfiles...)
	return errors.Join(problems...)
}

// over returns the environment with the fields that it leaves out taken from a named one.
func (e *Environment) over(base *Environment) *Environment {
	merged := *e
	fields, defaults := reflect.ValueOf(&merged).Elem(), reflect.ValueOf(base).Elem()
	for i := range fields.NumField() {
		if field := fields.Field(i); field.CanSet() && field.IsZero() {
			field.Set(defaults.Field(i))
		}
	}
	merged.Extends = base.Extends
	return &merged
}

// Plan returns what a checked environment says, as a plan. Its toolchains have no versions yet:
// those come from the repository's own files.
func (e *Environment) Plan(rules Rules) ledger.Plan {
	if base := rules.Named[e.Extends]; base != nil {
		e = e.over(base)
	}
	plan := ledger.Plan{Basis: ledger.BasisEnvironment, Steps: e.steps()}
	if e.Extends != "" {
		plan.Toolchains = []ledger.Toolchain{{Name: e.Extends, Source: e.source("extends")}}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Services)) {
		s := e.Services[name]
		plan.Services = append(plan.Services, ledger.Service{
			Name: name, Image: s.Image, Port: s.Port, Env: s.Env, Volumes: s.Volumes, Source: e.source("services." + name),
		})
	}
	for _, t := range e.Terminals {
		plan.Terminals = append(plan.Terminals, ledger.Terminal{
			Name: t.Name, Command: t.Command, Cwd: t.Cwd, Port: t.Port, Ready: t.Ready, Restart: t.Restart, Manual: t.Autostart != nil && !*t.Autostart,
		})
	}
	for _, mock := range e.Mocks {
		plan.Departures = append(plan.Departures, fmt.Sprintf("The environment file has a stand-in for %s: %s", mock.What, cmp.Or(mock.How, "it does not say which")))
	}
	if len(e.BuildSecrets) > 0 {
		plan.Notes = append(plan.Notes, "The environment file names secrets for its build: "+strings.Join(e.BuildSecrets, ", ")+".")
	}
	return plan
}

func (e *Environment) steps() []ledger.Step {
	var steps []ledger.Step
	add := func(field string, role ledger.Role, commands Lines) {
		for i, command := range commands {
			step := ledger.Step{ID: field, Name: field, Role: role, Command: strings.TrimSpace(command), Cwd: ".", Source: e.source(field), Exporting: field == "start"}
			if len(commands) > 1 {
				step.ID, step.Source = fmt.Sprintf("%s-%d", field, i+1), e.source(fmt.Sprintf("%s.%d", field, i))
			}
			if role == ledger.RoleTest {
				step.Reports = e.VerifyReports
			}
			steps = append(steps, step)
		}
	}
	add("install", ledger.RoleInstall, e.Install)
	add("start", ledger.RoleInstall, e.Start)
	add("verify", ledger.RoleTest, e.Verify)
	return steps
}

func (e *Environment) source(field string) string {
	return fmt.Sprintf("%s:%d", EnvironmentFile, cmp.Or(e.lines[field], e.lines["extends"], 1))
}

// Environment returns the recipe as an environment file. The toolchains' versions have no place
// in it; ToolVersions has those.
func (r *Recipe) Environment() (*Environment, error) {
	e := &Environment{}
	for _, tool := range r.needs.Toolchains {
		if slices.Contains(languages(r.set()), tool.Name) {
			e.Extends = cmp.Or(e.Extends, tool.Name)
		}
	}
	stages, err := r.stages(true)
	if err != nil {
		return nil, err
	}
	var install, start, verify []stage
	for _, s := range stages {
		switch {
		case s.tests:
			verify = append(verify, s)
			e.VerifyReports = slices.Compact(append(e.VerifyReports, s.step.Reports...))
		case s.step.Exporting, r.Plan.Basis == ledger.BasisEnvironment && s.step.Name == "start":
			start = append(start, s)
		default:
			install = append(install, s)
		}
	}
	e.Install, e.Start, e.Verify = r.joined(install), r.joined(start), r.joined(verify)
	for _, s := range r.needs.Services {
		if e.Services == nil {
			e.Services = map[string]Service{}
		}
		s = images.Official(s)
		e.Services[s.Name] = Service{Image: s.Image, Port: s.Port, Env: s.Env, Volumes: s.Volumes}
	}
	for _, t := range r.needs.Terminals {
		terminal := Terminal{Name: t.Name, Command: t.Command, Cwd: t.Cwd, Port: t.Port, Ready: t.Ready, Restart: t.Restart}
		if t.Manual {
			terminal.Autostart = new(bool)
		}
		if e.Terminals = append(e.Terminals, terminal); t.Port != 0 {
			e.Ports = append(e.Ports, t.Port)
		}
	}
	for _, name := range r.files {
		if slices.Contains(r.set().Files.Locks, path.Base(name)) && strings.Count(name, "/") < 2 {
			e.Lockfiles = append(e.Lockfiles, name)
		}
	}
	return e, nil
}

// joined returns stages as one script, after the variables that all of them have.
func (r *Recipe) joined(stages []stage) Lines {
	if len(stages) == 0 {
		return nil
	}
	script := exports(r.needs.OwnEnv())
	for _, s := range stages {
		script += s.among(len(stages)) + "\n"
	}
	if strings.Count(script, "\n") == 1 {
		script = strings.TrimSpace(script)
	}
	return Lines{script}
}

// ToolVersions returns the lines of a .tool-versions file for the toolchains that were in use, by their names in it.
func (r *Recipe) ToolVersions() map[string]string {
	versions := map[string]string{}
	for _, got := range r.Installed {
		t, _ := r.set().Toolchain(got.Wanted.Name)
		versions[cmp.Or(t.Alias, t.Name)] = release(r.set(), got)
	}
	return versions
}

// release returns a version as its source numbers it, without a vendor's suffix.
func release(set *tooling.Set, got ledger.Installation) string {
	version, _, _ := strings.Cut(got.Version, "-")
	if t, _ := set.Toolchain(got.Wanted.Name); t.Release != nil {
		return t.Release(version)
	}
	return version
}
