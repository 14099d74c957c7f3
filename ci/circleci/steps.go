package circleci

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

// A stepper adds the steps of one cell.
type stepper struct {
	*reader
	cell *pipeline.Cell
	// folder is the job's working directory, and checkout where it has the repository. Until relocate, each step's Cwd is such a path too.
	folder, checkout string
	shell            string
	// These say what the steps do with the workspace, with caches, and with the CLI that divides tests.
	persists, attaches, saves, restores, splits bool
	// exports is set once a step has written to BASH_ENV.
	exports bool
}

// steps adds a list of steps, whose commands scope defines. From is the nearest step or entry in the repository's own file.
func (s *stepper) steps(list, scope, from *cifile.Node, chain []string) {
	for _, item := range s.Items(list) {
		if len(s.cell.Steps) > cifile.MaxSteps {
			return
		}
		at := item
		if item.File() == orbsFile {
			at = from
		}
		switch name, own := item.First(); name {
		case "run", "deploy":
			s.run(own, at, name == "deploy")
		case "checkout":
			s.checkout = s.resolve(own.Get("path").String())
		case "when", "unless":
			if s.holds(own.Get("condition")) == (name == "when") {
				s.steps(own.Get("steps"), scope, at, chain)
			}
		case "steps":
			s.steps(own, scope, at, chain)
		case "toolchain":
			tool, version := own.First()
			s.cell.Steps = append(s.cell.Steps, pipeline.Step{Uses: tool, Known: true, Wants: s.Want(tool, version.String()), Source: at.Source()})
		case "choose":
			s.choose(own, at)
		default:
			s.command(name, own, scope, at, chain)
		}
	}
}

func (s *stepper) command(name string, given, scope, at *cifile.Node, chain []string) {
	if definition, owner := s.find(scope, "commands", name); definition != nil {
		// One place in the file stands for a call, since a command may be handed steps that use it again.
		if call := at.Source() + " " + name; s.Enter(chain, call) {
			s.steps(s.bind(definition, given).Get("steps"), owner, at, append(slices.Clip(chain), call))
		}
		return
	}
	step := pipeline.Step{Uses: strings.ToLower(name), Source: at.Source(), With: map[string]string{}}
	step.Purpose = cifile.PurposeOf(step.Uses)
	switch name {
	case "persist_to_workspace":
		s.persists = true
		return
	case "attach_workspace":
		s.attaches = true
		return
	case "save_cache", "restore_cache":
		s.saves, s.restores = s.saves || name == "save_cache", s.restores || name == "restore_cache"
	case "store_artifacts":
		step.Purpose = pipeline.Publishes
	case "add_ssh_keys", "setup_remote_docker":
		step.Purpose = pipeline.ServesRunner
	default:
		s.SpendOn(given)
		for key, value := range given.All() {
			step.With[key] = value.Text
		}
		if !strings.Contains(name, "/") && step.Purpose == pipeline.Unclear {
			step.Purpose = pipeline.Unreadable
		}
	}
	s.cell.Steps = append(s.cell.Steps, step)
	s.steps(given.Get("steps"), scope, at, chain) // those that an unknown command wraps
}

// choose runs one of an orb's commands; see orbs.yml.
func (s *stepper) choose(table, at *cifile.Node) {
	command := table.Get(table.Get("by").String())
	folder := s.Top.In(s.inCheckout(s.resolve(table.Get("working_directory").String())))
	for name, key := range command.All() {
		if folder.Has(name) {
			command = table.Get(key.Text)
			break
		}
	}
	run := cifile.Overlay(table)
	run.Set("command", command)
	s.run(run, at, false)
}

// bashEnv is the file that every step's shell reads first.
const (
	bashEnv                      = "/tmp/runner/bash_env"
	namesBashEnv tooling.Pattern = `\$BASH_ENV\b|\$\{BASH_ENV\}`
)

func (s *stepper) run(own, at *cifile.Node, deploys bool) {
	step := pipeline.Step{
		Name: own.Get("name").String(), Source: at.Source(), Cwd: s.resolve(own.Get("working_directory").String()), Env: s.variables(own.Get("environment")),
		Run: strings.TrimSpace(strings.ReplaceAll(own.Or("command").String(), `\<<`, "<<")), Pipefail: true,
	}
	if !s.Spend(16 * len(step.Run)) {
		return
	}
	if deploys {
		s.cell.Steps = append(s.cell.Steps, pipeline.Step{Name: step.Name, Source: step.Source, Uses: "deploy", Purpose: pipeline.Publishes})
		return
	}
	if step.Run = s.Decide(step.Run); step.Run == "" {
		return
	}
	if own.Get("when").String() == "on_fail" {
		step.Skipped = "when: on_fail"
	}
	if interpreter := strings.Fields(strings.TrimPrefix(cmp.Or(own.Get("shell").String(), s.shell), "/usr/bin/env ")); len(interpreter) > 0 {
		if step.Pipefail = slices.Contains(interpreter, "pipefail"); !shell.IsShell(interpreter[0]) {
			step.Shell = interpreter[0]
		}
	}
	step.Run = s.withoutCLI(step.Run)
	if own.Get("background").True() {
		step.Run = "(\n" + step.Run + "\n) >/dev/null 2>&1 &"
	}
	writes := namesBashEnv.Match(step.Run)
	if step.Run = namesBashEnv.Regexp().ReplaceAllLiteralString(step.Run, bashEnv); s.exports {
		step.Run = "source " + bashEnv + " || true\n" + step.Run
	}
	s.exports = s.exports || writes
	s.cell.Steps = append(s.cell.Steps, step)
}

// withoutCLI puts plain commands in the place of "circleci tests", so that one run has all tests.
func (s *stepper) withoutCLI(script string) string {
	if !strings.Contains(script, "circleci tests") {
		return script
	}
	var calls []shell.Command
	shell.Walk(script, shell.Options{}, func(c shell.Command) {
		if len(c.Argv) > 2 && c.Argv[0] == "circleci" && c.Argv[1] == "tests" && c.Spans[0][0] >= 0 {
			calls = append(calls, c)
		}
	})
	slices.SortFunc(calls, func(a, b shell.Command) int { return a.Spans[0][0] - b.Spans[0][0] })
	var out strings.Builder
	done := 0
	for _, c := range calls {
		if c.Spans[0][0] < done {
			continue
		}
		options := strings.Join(c.Argv[3:], "\x00") + "\x00"
		instead := "cat " + tooling.Pattern(`(?:^|\x00)([^-\x00][^\x00]*[./]\w+)\x00$`).Find(options)
		switch c.Argv[2] {
		case "glob":
			instead = strings.TrimSpace(shell.Line("bash", "-O", "globstar", "-O", "nullglob", "-c", `printf '%s\n' `+strings.Join(c.Argv[3:], " ")))
		case "run":
			instead = "{ " + strings.TrimRight(tooling.Pattern(`--command[=\x00]([^\x00]*)`).Find(options), "; \n") + "\n}"
		}
		s.splits = s.splits || c.Argv[2] != "glob"
		out.WriteString(script[done:c.Spans[0][0]] + strings.TrimSpace(instead))
		done = c.Spans[len(c.Spans)-1][1]
	}
	return out.String() + script[done:]
}

// home is the user's folder in CircleCI's images; homes has the ways to write it.
const (
	home                  = "/home/circleci"
	homes tooling.Pattern = `~|\$HOME|\$\{HOME\}|/home/circleci|/root`
)

func fromHome(name string) string {
	if name = homes.Between("^", "(/|$)").Regexp().ReplaceAllString(name, home+"$1"); !path.IsAbs(name) {
		name = path.Join(home, "project", name)
	}
	return path.Clean(name)
}

// resolve returns the absolute form of a path that a step names.
func (s *stepper) resolve(name string) string {
	if path.IsAbs(name) || homes.Between("^", "(?:/|$)").Match(name) {
		return fromHome(name)
	}
	return path.Join(s.folder, name)
}

// inCheckout returns a path relative to the checkout, or as it is if it lies outside.
func (s *stepper) inCheckout(name string) string {
	if rest, ok := strings.CutPrefix(name+"/", s.checkout+"/"); ok {
		return path.Clean(rest)
	}
	return name
}

// relocate fits folders, scripts and variables to the place that the checkout has in the sandbox.
func (s *stepper) relocate() {
	spelt := regexp.QuoteMeta(s.checkout)
	if rest, ok := strings.CutPrefix(s.checkout, home+"/"); ok {
		spelt = "(?:" + string(homes) + ")/" + regexp.QuoteMeta(rest)
	}
	mention, err := regexp.Compile(`(^|[^\w./-])` + spelt + `($|[^\w.-])`)
	if err != nil || !s.Spend(64*len(spelt)) {
		return
	}
	move := func(text string) string {
		return mention.ReplaceAllString(text, "${1}"+strings.ReplaceAll(s.Workspace, "$", "$$")+"${2}")
	}
	for name, value := range s.cell.Env {
		s.cell.Env[name] = move(value)
	}
	for i := range s.cell.Steps {
		step := &s.cell.Steps[i]
		if step.Run, step.Cwd = move(step.Run), s.inCheckout(step.Cwd); path.IsAbs(step.Cwd) && step.Run != "" {
			folder := shell.Quote(step.Cwd)
			if rest, ok := strings.CutPrefix(step.Cwd+"/", home+"/"); ok {
				folder = "~/" + shell.Quote(path.Clean(rest))
			}
			step.Run, step.Cwd = "mkdir -p "+folder+"\ncd "+folder+"\n"+step.Run, "."
		}
		for name, value := range step.Env {
			step.Env[name] = move(value)
		}
	}
}
