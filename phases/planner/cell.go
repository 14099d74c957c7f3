package planner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A draft is the plan that one cell gives, or one project.
type draft struct {
	*repository
	system pipeline.System
	job    pipeline.Job
	cell   pipeline.Cell
	// project is set for a plan from the manifests.
	project *project
	plan    ledger.Plan
	// selected has its tests. They may all be given a secret, or be in a language that SAG does not support.
	selected                 []selection
	needsSecret, unsupported bool
	// documented is set when a step that makes documentation or reports was left out before one that runs.
	documented bool
	// obstacle says why the cell cannot be followed; cost ranks it among those that can.
	obstacle string
	// lost says why the first test step that cannot run was left out.
	lost string
	cost int
	// ranks is the sum of its toolchains' ranks, which breaks a tie in cost.
	ranks int
	// side is set when its names say that it is not the project's main test run.
	side bool
	// inUse has the toolchain of each name that the steps so far have set up last.
	inUse []ledger.Toolchain
	// unversioned names the toolchains that were set up without a version, and get the project's own.
	unversioned []string
	containers  containers
}

var testStep = lazy.Compile(`(?i)^\W*(?:tests?|(?:run|execute)\b.*\btests?)\b|\btests\W*$`)

// follow makes the plan of a cell. It returns nil for one that runs no tests, and a draft with only an
// obstacle for one that leaves them to an action. With documents set, steps that make documentation or reports stay.
func (r *repository) follow(system pipeline.System, job pipeline.Job, cell pipeline.Cell, documents bool) *draft {
	d := &draft{repository: r, system: system, job: job, cell: cell, needsSecret: true, unsupported: true}
	d.includeOtherEvents()
	edits, last := make([]classify.Rewritten, len(cell.Steps)), -1
	for i, step := range d.cell.Steps {
		if step.Run == "" || step.Skipped != "" {
			continue
		}
		switch edits[i] = r.edit(step); {
		case edits[i].Purpose == tooling.Tests:
			last, d.needsSecret, d.unsupported = i, d.needsSecret && step.Secret, d.unsupported && d.lacking(edits[i]).name != ""
		case documents && onlyDocuments(edits[i]):
			edits[i] = withDocuments(step, edits[i])
		}
	}
	if last < 0 {
		if at := slices.IndexFunc(cell.Steps, d.testsByAction); at >= 0 {
			d.obstacle, d.needsSecret = notRun(cell.Steps[at]), false
			return d
		}
		return nil
	}
	d.plan = ledger.Plan{Basis: ledger.BasisWorkflow, Cell: cell.Name, Services: cell.Services, Departures: slices.Clone(cell.Departures)}
	d.plan.Env = d.variables(cell.Env)
	if cell.Container != "" {
		d.depart("CI runs this job in the image %s; SAG uses its own sandbox", cell.Container)
	}
	for _, want := range r.wants(cell) {
		d.want(want, cell.Source)
	}
	reasons, leftDocuments := d.unneeded(edits, last), false
	for i, step := range d.cell.Steps {
		switch {
		case step.Skipped != "":
			d.omit(step, conditionIsFalse(step))
		case step.Uses != "" && (step.Run == "" || !step.Known):
			d.action(step, i > last)
		default:
			d.action(step, i > last)
			d.run(step, edits[i], reasons[i], i > last)
			d.documented, leftDocuments = d.documented || leftDocuments && reasons[i] == "", leftDocuments || onlyDocuments(edits[i])
		}
	}
	d.finishContainers()
	d.serviceClients()
	d.supplyWaitingTools(edits)
	if !runsTests(d.plan) {
		d.obstacle = cmp.Or(d.obstacle, d.lost)
	}
	d.supply(edits)
	d.followPins()
	d.rank(edits[:last+1])
	d.selected = d.cellSelections()
	return d
}

var variable = lazy.Compile(`\$\{?(\w+)\}?`)

// edit rewrites a step's script. Cells of one job mostly share theirs.
func (r *repository) edit(step pipeline.Step) classify.Rewritten {
	key := [3]string{step.Cwd, step.Run, r.top.Set.Selection(step.Scope) + step.Scope["COMPOSE_FILE"]}
	for _, found := range variable().FindAllStringSubmatch(step.Run, 64) {
		key[2] += "\x00" + step.Scope[found[1]]
	}
	e, ok := r.edits[key]
	if !ok {
		e = r.commands.Rewrite(step.Run, step.Cwd, step.Scope)
		r.edits[key] = e
	}
	if e.Purpose == tooling.Unclear && testStep.MatchString(step.Name) && !tooling.SetupName.Match(step.Name) || e.Purpose != tooling.Tests && unsupportedTests(e).name != "" {
		e.Purpose, e.Guessed = tooling.Tests, true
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
		if d.top.Set.IsMirror(name) {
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

// run adds a step that has a script, unless there is a reason to leave it out.
func (d *draft) run(step pipeline.Step, e classify.Rewritten, reason string, afterTests bool) {
	if !afterTests || reason == "" {
		d.startServices(step, e)
		for _, c := range slices.Concat(e.Removed, e.Kept) {
			if c.Purpose == tooling.Provides || reason == "" && c.Purpose.Reason() == "" {
				for _, line := range lists.AppendNew([]string{c.Line}, c.Provisions...) {
					d.provision(line, step.Source)
				}
				if what := d.unprovided(c); what != "" {
					d.depart("CI installs %s (%s), which SAG does not provide", what, step.Source)
				}
			}
		}
	}
	if reason != "" {
		d.omit(step, reason)
		return
	}
	if why := d.impossibleBecause(step, e); why != "" {
		if d.mayTest(step) {
			d.omit(step, why).Tests = true
			d.cost, d.lost = d.cost+costLostTests, cmp.Or(d.lost, fmt.Sprintf("%s (%s)", why, step.Source))
		} else {
			d.obstruct(step, why)
		}
		return
	}
	for _, c := range e.Removed {
		d.omit(pipeline.Step{Run: c.Line, Source: step.Source}, d.whyRemoved(c))
	}
	for _, change := range e.Changes {
		d.depart("The step at %s %s", step.Source, change)
	}
	if len(step.Unknown) > 0 {
		d.cost += costUnknownValue
		d.depart("At %s, %s is known only in CI and was left empty", step.Source, strings.Join(step.Unknown, ", "))
	}
	// A condition that also gates tests is taken to hold, because nothing may keep those from running.
	if step.Guard != "" && !slices.ContainsFunc(d.cell.Steps, func(s pipeline.Step) bool { return s.Assumed == step.Assumed && d.mayTest(s) }) {
		e.Text = step.Guard + "\n" + e.Text
	} else if step.Assumed != "" {
		d.depart("The step at %s runs although only CI can decide its condition, %s", step.Source, text.Code(text.Clip(step.Assumed, 80)))
	}
	if step.Shell != "" {
		d.depart("The step at %s was written for %s and runs in bash", step.Source, step.Shell)
	}
	d.standInForDocker(step, e)
	planned := ledger.Step{
		ID: step.ID, Name: step.Name, Role: ledger.RoleInstall, Command: e.Text, Pipefail: step.Pipefail, Cwd: step.Cwd,
		Env: d.variables(step.Env), Source: step.Source, Runners: e.Runners, Toolchains: d.inUse,
		Testless: e.Purpose != tooling.Tests && e.Purpose != tooling.Unclear,
	}
	switch {
	case e.Purpose == tooling.Tests:
		planned.Role = ledger.RoleTest
	case e.Purpose == tooling.Builds || afterTests:
		planned.Role = ledger.RoleBuild
	}
	if step.Optional && e.Purpose != tooling.Tests {
		planned.Command = optional + planned.Command
	}
	d.plan.Steps = append(d.plan.Steps, planned)
}
