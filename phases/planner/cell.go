package planner

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// A draft is the plan that one cell gives.
type draft struct {
	*repository
	system pipeline.System
	job    pipeline.Job
	cell   pipeline.Cell
	plan   ledger.Plan
	// obstacle says why the cell cannot be followed; cost ranks it among those that can.
	obstacle string
	// lost says why the first test step that cannot run was left out.
	lost string
	cost int
	// ranks is the sum of its toolchains' ranks, which breaks a tie in cost.
	ranks int
	// side is set when its names say that it is not the project's main test run.
	side bool
	// front has the toolchain of each name that the steps so far have set up last.
	front []ledger.Toolchain
	// unversioned names the toolchains that were set up without a version, and get the project's own.
	unversioned []string
}

var testStep = lazy.Compile(`(?i)^\W*(?:tests?|(?:run|execute)\b.*\btests?)\b|\btests\W*$`)

// follow makes the plan of a cell. It returns nil for one that runs no tests.
func (r *repository) follow(system pipeline.System, job pipeline.Job, cell pipeline.Cell) *draft {
	edits, last := make([]edit, len(cell.Steps)), -1
	for i, step := range cell.Steps {
		if step.Run != "" && step.Skipped == "" {
			if edits[i] = r.edit(step); edits[i].purpose == tests {
				last = i
			}
		}
	}
	if last < 0 {
		return nil
	}
	d := &draft{repository: r, system: system, job: job, cell: cell, plan: ledger.Plan{Basis: ledger.BasisWorkflow, Cell: cell.Name, Services: cell.Services}}
	d.plan.Env = d.variables(cell.Env)
	if cell.Container != "" {
		d.depart("CI runs this job in the image %s; SAG uses its own sandbox", cell.Container)
	}
	d.serviceClients()
	for _, want := range cell.Wants {
		d.want(want, cell.Source)
	}
	for i, step := range cell.Steps {
		switch {
		case step.Skipped != "":
			d.omit(step, "its condition, "+text.Clip(step.Skipped, 80)+", is false in this cell")
		case step.Uses != "" && (step.Run == "" || !step.Known):
			d.action(step, i > last)
		default:
			d.action(step, i > last)
			d.run(step, edits[i], i > last)
		}
	}
	if !runsTests(d.plan) {
		d.obstacle = cmp.Or(d.obstacle, d.lost)
	}
	d.supply(edits)
	d.rank(edits[:last+1])
	return d
}

// edit rewrites a step's script. Cells of one job mostly share theirs.
func (r *repository) edit(step pipeline.Step) edit {
	key := [3]string{step.Cwd, step.Run, toxEnvironments(nil, step.Scope)}
	for _, found := range variable().FindAllStringSubmatch(step.Run, 64) {
		key[2] += "\x00" + step.Scope[found[1]]
	}
	e, ok := r.edits[key]
	if !ok {
		e = r.rewrite(step.Run, command{cwd: step.Cwd, env: step.Scope})
		r.edits[key] = e
	}
	if e.purpose == unclear && testStep.MatchString(step.Name) && !preparation.MatchString(step.Name) {
		e.purpose, e.guessed = tests, true
	}
	return e
}

func (d *draft) depart(format string, args ...any) {
	d.plan.Departures = lists.AppendNew(d.plan.Departures, fmt.Sprintf(format, args...)+".")
}

func (d *draft) omit(step pipeline.Step, reason string) *ledger.Omission {
	first, _, _ := strings.Cut(step.Run, "\n")
	d.plan.LeftOut = append(d.plan.LeftOut, ledger.Omission{What: text.Clip(cmp.Or(step.Name, step.Uses, strings.TrimRight(first, " \\")), 80), Source: step.Source, Reason: reason})
	return &d.plan.LeftOut[len(d.plan.LeftOut)-1]
}

func (d *draft) obstruct(step pipeline.Step, what string) {
	d.obstacle = cmp.Or(d.obstacle, fmt.Sprintf("%s (%s)", what, step.Source))
}

func (d *draft) variables(env map[string]string) map[string]string {
	var kept map[string]string
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if mirrorVariable.MatchString(name) {
			d.depart("The %s's %s is not set, so that this machine's package sources and toolchains apply", d.system.Noun, name)
			continue
		}
		if kept == nil {
			kept = map[string]string{}
		}
		kept[name] = env[name]
	}
	return kept
}

// run adds a step that has a script.
func (d *draft) run(step pipeline.Step, e edit, afterTests bool) {
	reason := uselessBecause(step, e, afterTests)
	if !afterTests || reason == "" {
		for _, c := range slices.Concat(e.removed, e.kept) {
			if c.purpose == provides || reason == "" && reasons[c.purpose] == "" {
				for _, line := range lists.AppendNew([]string{c.line}, c.provisions...) {
					d.provision(line, step.Source)
				}
			}
		}
	}
	if reason != "" {
		d.omit(step, reason)
		return
	}
	if why := impossibleBecause(step, e); why != "" {
		if d.mayTest(step) {
			d.omit(step, why).Tests = true
			d.cost, d.lost = d.cost+costLostTests, cmp.Or(d.lost, fmt.Sprintf("%s (%s)", why, step.Source))
		} else {
			d.obstruct(step, why)
		}
		return
	}
	for _, c := range e.removed {
		d.omit(pipeline.Step{Run: c.line, Source: step.Source}, reasons[c.purpose])
	}
	for _, change := range e.changes {
		d.depart("The step at %s %s", step.Source, change)
	}
	if len(step.Unknown) > 0 {
		d.cost += costUnknownValue
		d.depart("At %s, %s is known only in CI and was left empty", step.Source, strings.Join(step.Unknown, ", "))
	}
	// A condition that also gates tests is taken to hold, because nothing may keep those from running.
	if step.Guard != "" && !slices.ContainsFunc(d.cell.Steps, func(s pipeline.Step) bool { return s.Assumed == step.Assumed && d.mayTest(s) }) {
		e.text = step.Guard + "\n" + e.text
	} else if step.Assumed != "" {
		d.depart("The step at %s runs although only CI can decide its condition, %s", step.Source, text.Code(text.Clip(step.Assumed, 80)))
	}
	if step.Shell != "" {
		d.depart("The step at %s was written for %s and runs in bash", step.Source, step.Shell)
	}
	planned := ledger.Step{
		ID: step.ID, Name: step.Name, Role: ledger.RoleInstall, Command: e.text, Pipefail: step.Pipefail, Cwd: step.Cwd,
		Env: d.variables(step.Env), Source: step.Source, Runners: e.runners, Toolchains: d.front,
		Testless: e.purpose != tests && e.purpose != unclear,
	}
	switch {
	case e.purpose == tests:
		planned.Role = ledger.RoleTest
	case e.purpose == builds || afterTests:
		planned.Role = ledger.RoleBuild
	}
	if step.Optional && e.purpose != tests {
		planned.Command = "trap 'exit 0' EXIT # continue-on-error\n" + planned.Command
	}
	d.plan.Steps = append(d.plan.Steps, planned)
}

// mayTest reports whether a step runs tests, or says "test" in a command that cannot be looked into.
func (d *draft) mayTest(step pipeline.Step) bool {
	e := d.edit(step)
	return step.Skipped == "" && (e.purpose == tests || e.mentionsTests())
}

func (e edit) mentionsTests() bool {
	return slices.ContainsFunc(e.kept, func(c statement) bool { return c.purpose == unclear && testName.MatchString(c.line) })
}

func (e edit) startsContainers() bool {
	return slices.ContainsFunc(e.kept, func(c statement) bool { return c.purpose > prepares && container.MatchString(c.line) })
}

// impossibleBecause says why a step cannot run, or returns "".
func impossibleBecause(step pipeline.Step, e edit) string {
	switch {
	case e.uploads:
		return "a command that builds or tests also publishes"
	case !fs.ValidPath(step.Cwd):
		return "a step runs outside the checkout"
	case e.startsContainers():
		return "it starts containers of its own"
	case len(step.Unknown) > 0 && e.purpose == tests:
		return "a test command depends on " + step.Unknown[0] + ", which only CI knows"
	}
	return ""
}

// uselessBecause says why a step need not run, or returns "". A step that runs tests always must.
func uselessBecause(step pipeline.Step, e edit, afterTests bool) string {
	aside := named(step.Name)
	switch {
	case e.purpose == tests:
		return ""
	case e.text == "" && len(e.removed) > 0:
		return reasons[slices.MaxFunc(e.removed, func(a, b statement) int { return int(a.purpose - b.purpose) }).purpose]
	case e.purpose == prints:
		return "it only prints"
	case e.mentionsTests() && (aside == unclear || e.startsContainers()):
		return ""
	case e.purpose == unclear && (aside == lints || aside == publishes) && !setupName.MatchString(step.Name) && step.ID == "":
		return reasons[aside]
	case !afterTests:
		return ""
	case aside != unclear:
		return reasons[aside]
	case e.purpose < unclear, e.purpose == unclear && aftermath.MatchString(step.Name), len(step.Unknown) > 0, e.startsContainers():
		return "it follows the last test step, and neither compiles nor tests"
	}
	return ""
}
