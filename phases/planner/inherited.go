package planner

import (
	"maps"
	"slices"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/ledger/tooling"
)

// maxInherited is the most jobs whose steps go before another's.
const maxInherited = 16

// withInherited returns a cell with tests that first does the work of the jobs whose files it starts with.
// Their own tests are not repeated, and a job that starts containers or needs a language that SAG lacks is passed over.
func (r *repository) withInherited(jobs []pipeline.Job, job pipeline.Job, cell pipeline.Cell) pipeline.Cell {
	d := &draft{repository: r, cell: cell}
	if job.Inherits == nil || !slices.ContainsFunc(cell.Steps, d.mayTest) {
		return cell
	}
	var before []pipeline.Step
	seen := map[string]bool{job.Name: true}
	var visit func(names []string)
	visit = func(names []string) {
		for _, name := range names {
			if seen[name] || len(seen) > maxInherited {
				continue
			}
			seen[name] = true
			at := slices.IndexFunc(jobs, func(j pipeline.Job) bool { return j.File == job.File && j.Name == name && j.Cells != nil })
			if at < 0 {
				continue
			}
			visit(jobs[at].Inherits)
			from := jobs[at].Cells[max(0, slices.IndexFunc(jobs[at].Cells, func(c pipeline.Cell) bool { return c.Container == cell.Container }))]
			steps := d.preparation(from)
			if steps == nil {
				continue
			}
			before = append(before, steps...)
			for _, want := range r.wants(from) {
				if !slices.ContainsFunc(r.wants(cell), func(w pipeline.Want) bool { return w.Name == want.Name }) {
					cell.Wants = append(slices.Clip(cell.Wants), want)
				}
			}
			cell.Departures = append(slices.Clip(cell.Departures), "The steps of the job "+name+", whose files this job uses, run first in the same workspace.")
		}
	}
	visit(job.Inherits)
	cell.Steps = slices.Concat(before, cell.Steps)
	return cell
}

// preparation returns the steps of another job's cell that do more than test, each with that cell's variables.
func (d *draft) preparation(from pipeline.Cell) (steps []pipeline.Step) {
	works := false
	for _, step := range from.Steps {
		if step.Skipped != "" || step.Purpose == pipeline.Epilogue {
			continue
		}
		if step.Run != "" {
			e := d.edit(step)
			if d.impossibleBecause(step, e) != "" {
				return nil
			}
			if e.Purpose == tooling.Tests && !slices.ContainsFunc(e.Kept, func(c classify.Statement) bool { return c.Purpose == tooling.Installs }) {
				continue
			}
			// An unknown command of another image may be a program that only that image has.
			works = works || e.Text != "" && e.Purpose > tooling.Prints && (e.Purpose != tooling.Unclear || from.Container == d.cell.Container || d.wants(from) != nil)
		}
		env := maps.Clone(from.Env)
		maps.DeleteFunc(env, func(name, value string) bool { return d.cell.Env[name] == value })
		if len(env) > 0 {
			maps.Copy(env, step.Env)
			step.Env = env
		}
		steps = append(steps, step)
	}
	if !works {
		return nil
	}
	return steps
}
