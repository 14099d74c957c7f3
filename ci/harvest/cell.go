package harvest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A job is what is known of one job of the official CI.
type job struct {
	name string
	// conclusion is the server's: "ok", "failed" or empty.
	conclusion string
	// log is nil if it is not available.
	log     *jobLog
	reports [][]ledger.Outcome
	refs    []string
	notes   []string
	// foreign is set when the job did not run on Linux, and otherCommit when it built another commit.
	foreign, otherCommit bool

	// conclude fills in the rest.
	set  *tooling.Set
	cell ci.Cell
	plan ledger.Plan
	// modules has what each step of the plan built.
	modules map[string][]ledger.Module
}

func (j *job) note(format string, args ...any) {
	j.notes = append(j.notes, fmt.Sprintf(format, args...))
}

// conclude turns what was fetched into a cell and a plan. A command, if given, stands in for the log's.
func (j *job) conclude(set *tooling.Set, command string) {
	log := cmp.Or(j.log, newLog(set))
	j.set = log.set
	j.conclusion, j.foreign = cmp.Or(j.conclusion, log.result), j.foreign || log.system != "" && log.system != "Ubuntu"
	if j.conclusion == "" && len(log.steps) == 1 && len(log.steps[0].builds) > 0 && !log.steps[0].partial {
		// The bare output of a build has no conclusion but its own.
		j.conclusion, log.result = "ok", "ok"
	}
	j.cell = ci.Cell{ID: j.name, Build: cmp.Or(j.conclusion, "unknown"), Grade: "B", EvidenceRefs: j.refs, Laundered: log.swallowed(j.conclusion)}
	j.count(log)
	var skipped []string
	for _, module := range log.build.Modules() {
		if key := ci.ModuleKey(module.Name); module.Status == "skipped" {
			skipped = append(skipped, key)
		} else if !slices.Contains(j.cell.Modules, key) {
			j.cell.Modules, j.cell.ModulesBasis = append(j.cell.Modules, key), "log"
		}
	}
	if len(skipped) > 0 {
		j.note("CI skipped %s, which the target leaves out: %s.", text.Plural(len(skipped), "module"), text.Clip(strings.Join(skipped, ", "), 1000))
	}
	broke := j.cell.Red > 0 || slices.ContainsFunc(log.steps, func(s *logStep) bool { return s.failed && len(s.builds) > 0 })
	switch {
	case j.cell.Laundered && j.cell.Grade == "B":
		j.cell.Build = "unknown"
	case broke:
		j.cell.Build = "failed"
	}
	j.draftPlan(log, command)
}

// count takes the reports' tests, unless the log shows that there were more.
func (j *job) count(log *jobLog) {
	printed, complete := log.tests()
	var counts ledger.Counts
	cell, repeats := j.cell, map[string]int{}
	for _, report := range j.reports {
		if j.conclusion == "ok" && !slices.ContainsFunc(log.steps, func(s *logStep) bool { return s.failed || s.tolerated || swallows(log.set, s.script, s.pipefail) }) {
			report = testreport.MergeRetries(report)
		}
		for _, o := range report {
			id := o.ID()
			if repeats[id]++; repeats[id] > 1 {
				id = fmt.Sprintf("%s [duplicate-name %d]", id, repeats[id])
			}
			counts.Count(o)
			cell.ExecutedIDs = append(cell.ExecutedIDs, id)
			if o.Status.Red() {
				cell.RedIDs = append(cell.RedIDs, id)
			} else if o.Flaky {
				cell.FlakyIDs = append(cell.FlakyIDs, id)
			}
		}
	}
	switch {
	case printed != nil && printed.Total() > counts.Total():
		if counts.Total() > 0 {
			j.note("The reports hold %d of the %d tests that the log counts, so the target has counts and no names.", counts.Total(), printed.Total())
		}
		counts, j.cell.LowerBound = *printed, !complete
	case counts.Total() > 0:
		j.cell, counts.Flaky = cell, len(cell.FlakyIDs)
		j.cell.LowerBound = j.conclusion == "failed" && !complete
	default:
		return
	}
	j.cell.Grade, j.cell.Executed, j.cell.Red, j.cell.Flaky, j.cell.Skipped = "A", counts.Total(), counts.Red(), counts.Flaky, counts.Skipped
}

func (j *job) draftPlan(log *jobLog, command string) {
	steps := log.steps
	if command != "" {
		given := &logStep{script: command}
		for _, step := range steps {
			given.toolchains, given.builds = append(given.toolchains, step.toolchains...), append(given.builds, step.builds...)
		}
		steps = []*logStep{given}
	}
	j.modules = map[string][]ledger.Module{}
	var texts []string
	for _, step := range steps {
		builds := step.builds
		for _, c := range commandsOf(log.set, step.script, cmp.Or(step.cwd, "."), step.env) {
			id := fmt.Sprintf("ci-step-%d", len(j.plan.Steps)+1)
			var built []ledger.Module
			if c.tool != "" && len(builds) > 0 {
				built, builds = builds[0], builds[1:]
			}
			if c.leftOut != "" && command == "" {
				j.plan.LeftOut = append(j.plan.LeftOut, ledger.Omission{What: c.text, Reason: c.leftOut})
				continue
			}
			if c.departure != "" {
				j.plan.Departures = append(j.plan.Departures, fmt.Sprintf("In step %s, %s.", id, c.departure))
			}
			j.plan.Steps = append(j.plan.Steps, ledger.Step{ID: id, Command: c.script, Cwd: c.cwd, Toolchains: step.toolchains})
			j.modules[id], texts = built, append(texts, c.text)
		}
	}
	j.cell.Command = strings.Join(texts, "\n")
}

// unusable says why runs cannot be compared with the job.
func (j *job) unusable() string {
	switch {
	case j.otherCommit:
		return "it built another commit"
	case j.cell.Laundered && j.cell.Grade == "B":
		return "its workflow swallows failures, and it has no test results"
	case j.log == nil && j.cell.Executed == 0:
		return "its log is gone"
	case j.cell.Executed == 0 && len(j.cell.Modules) == 0:
		return "it shows no module and no test"
	}
	return ""
}

// merit orders jobs: the greater is the better reference.
func (j *job) merit() []int {
	var merit []int
	tests := j.cell.Executed > 0 || slices.ContainsFunc(j.plan.Steps, func(s ledger.Step) bool { return classify.RunsTests(j.set, s.Command) })
	for _, good := range []bool{
		j.unusable() == "", len(j.plan.Steps) > 0, !j.foreign, tests, j.cell.Build == "ok",
		!j.cell.Laundered, !j.cell.LowerBound, j.cell.ExecutedIDs != nil,
	} {
		if good {
			merit = append(merit, 1)
		} else {
			merit = append(merit, 0)
		}
	}
	return append(merit, j.cell.Executed, len(j.cell.Modules))
}
