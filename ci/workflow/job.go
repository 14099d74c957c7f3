package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/lists"
)

// maxNesting is how deep workflows and actions may call each other; GitHub allows ten levels.
const maxNesting = cifile.MaxNesting

// A run is one workflow under one event and one set of inputs.
type run struct {
	*reader
	file           *file
	github, inputs object
	// others has the github contexts of all events that start the workflow.
	others []object
	// chain lists the files that led here, this one included.
	chain []string
	// caller is the job that calls a reusable workflow, and title the pattern of its name in GitHub's API.
	caller  pipeline.Job
	title   string
	results map[*actionlint.Job]*result
}

// A result is what came of one job.
type result struct {
	// jobs has the job itself, or those of the workflow that it calls.
	jobs []pipeline.Job
	// skipped is set when it does not run, and afterSkipped when a job that it needs, however indirectly, does not.
	skipped, afterSkipped bool
	// outputs has those that are known without running the job.
	outputs object
}

func (r *run) job(job *actionlint.Job) *result {
	if done, ok := r.results[job]; ok {
		return done
	}
	if r.results == nil {
		r.results = map[*actionlint.Job]*result{}
	}
	done := &result{outputs: object{}}
	r.results[job] = done // before its needs, so that a cycle of them ends

	github := maps.Clone(r.github)
	github["job"] = job.ID.Value
	s := &scope{reader: r.reader, contexts: object{
		"github": github, "inputs": r.inputs, "needs": r.needs(job, done),
		"runner": object{"os": "Linux", "arch": "X64", "name": "sag", "environment": "github-hosted", "workspace": path.Dir(r.workspace), "temp": runnerTemp, "tool_cache": toolCache},
	}}
	s.afterSkipped = done.afterSkipped
	if holds, _ := s.condition(job.If); (!holds || done.afterSkipped && !statusFunction.MatchString(value(job.If))) && s.err == nil && !r.sampling {
		done.skipped = true
		return done
	}
	s.afterSkipped = false
	own := pipeline.Job{File: r.chain[0], Name: job.ID.Value, Source: r.file.source(job.Pos), Needs: slices.Clone(r.caller.Needs)}
	if r.caller.Name != "" {
		own.Name = r.caller.Name + " / " + own.Name
	}
	for _, name := range job.Needs {
		if needed, ok := r.file.Jobs[strings.ToLower(name.Value)]; ok {
			for _, other := range r.job(needed).jobs {
				own.Needs = append(own.Needs, other.Name)
			}
		}
	}
	combinations := s.combinations(r.file, job.Strategy)
	for i, combination := range combinations {
		if s.fail(r.spend()); s.err != nil || r.sampling && i > 0 {
			break
		}
		total := scalar(strconv.Itoa(len(combinations)))
		s.contexts["matrix"] = combination
		s.contexts["strategy"] = object{"job-index": scalar(strconv.Itoa(i)), "job-total": total, "max-parallel": total, "fail-fast": true}
		cell := Cell{Matrix: map[string]string{}, Optional: s.flag(job.ContinueOnError)}
		flatten(cell.Matrix, "", combination)
		if job.WorkflowCall != nil {
			r.call(s, job, own, cell, done)
			continue
		}
		cell.RunsOn = s.labels(job.RunsOn)
		linux := !cifile.OtherSystem.Match(cell.RunsOn)
		// The last cell serves as the sample of a job that has none on Linux.
		sample := i == len(combinations)-1 && done.jobs == nil
		if linux || sample || r.sampling || len(job.Outputs) > 0 || r.declared != nil {
			r.fill(s, job, &cell, done.outputs)
		}
		if linux || r.sampling {
			done.add(own, cell)
		} else if sample {
			own.Skipped, own.Sample = cifile.NotLinux, &cell
			done.add(own)
		}
	}
	if s.err != nil {
		r.note(fmt.Sprintf("The job %s (%s)", job.ID.Value, own.Source), s.err)
		done.jobs = nil
	}
	return done
}

// add adds cells to a job, and the job to the result if it is new.
func (r *result) add(job pipeline.Job, cells ...Cell) {
	at := slices.IndexFunc(r.jobs, func(j pipeline.Job) bool { return j.Name == job.Name })
	if at < 0 {
		job.Cells = nil
		at, r.jobs = len(r.jobs), append(r.jobs, job)
	}
	if r.jobs[at].Cells = append(r.jobs[at].Cells, cells...); len(cells) > 0 {
		r.jobs[at].Skipped, r.jobs[at].Sample = "", nil
	}
}

// A condition without a statusFunction holds only if success() does too.
var statusFunction = regexp.MustCompile(`(?i)\b(?:always|success|failure|cancelled)\s*\(`)

func (r *run) needs(job *actionlint.Job, done *result) object {
	needs := object{}
	for _, name := range job.Needs {
		id := strings.ToLower(name.Value)
		if needed, ok := r.file.Jobs[id]; ok {
			other := r.job(needed)
			if done.afterSkipped = done.afterSkipped || other.skipped || other.afterSkipped; other.skipped {
				needs[id] = object{"result": "skipped"}
				continue
			}
			needs[id] = object{"result": "success", "outputs": outputs(func(output string) any {
				if v, ok := other.outputs[strings.ToLower(output)]; ok {
					return v
				}
				return unknown("needs." + name.Value + ".outputs." + output)
			})}
		}
	}
	return needs
}

func (s *scope) labels(runner *actionlint.Runner) string {
	if runner == nil {
		return ""
	}
	var labels []string
	for _, field := range append(slices.Clip(runner.Labels), runner.LabelsExpr) {
		for _, label := range list(s.expand(value(field))) {
			if text := plain(toText(label)); text != "" {
				labels = append(labels, text)
			}
		}
	}
	return strings.Join(labels, ",")
}

// call adds to done the jobs of the reusable workflow that one cell of a job calls.
func (r *run) call(s *scope, job *actionlint.Job, own pipeline.Job, caller Cell, done *result) {
	call := job.WorkflowCall
	from, name := r.file.from, value(call.Uses)
	if rest, ok := strings.CutPrefix(name, r.repo.Slug+"/"); ok && r.repo.Slug != "" {
		from = r.local()
		name, _, _ = strings.Cut(rest, "@")
	} else if name = strings.TrimPrefix(strings.TrimPrefix(name, "./"), "$/"); name == value(call.Uses) {
		var err error
		if from, name, err = r.fetch(name); err != nil {
			caller.Remote = value(call.Uses)
			from.disclose(&caller, "it", err)
			done.add(own, caller)
			return
		}
	}
	f := s.enter(r.chain, from, path.Clean(name), false)
	if f == nil {
		return
	}
	inputs := object{}
	if declared, ok := f.FindWorkflowCallEvent(); ok {
		for _, input := range declared.Inputs {
			given := input.Default
			if with, ok := call.Inputs[input.ID]; ok {
				given = with.Value
			}
			inputs[input.ID] = s.expand(value(given))
			if text, ok := inputs[input.ID].(string); ok && input.Type != actionlint.WorkflowCallEventInputTypeString {
				inputs[input.ID] = scalar(text)
			}
		}
	}
	inner := &run{reader: r.reader, file: f, github: r.github, others: r.others, inputs: inputs, chain: append(slices.Clip(r.chain), f.name), caller: own, title: r.titleOf(job) + "/"}
	for _, source := range f.jobs() {
		for _, called := range inner.job(source).jobs {
			for i := range called.Cells {
				maps.Copy(called.Cells[i].Matrix, caller.Matrix)
				from.disclose(&called.Cells[i], "", nil)
				called.Cells[i].Optional = called.Cells[i].Optional || caller.Optional
			}
			done.add(called, called.Cells...)
		}
	}
}

// enter loads a file that the last of chain includes. It returns nil, having failed, if that cannot be done.
func (s *scope) enter(chain []string, from origin, name string, action bool) *file {
	f := s.load(from, name, action)
	switch name = f.name; {
	case slices.Contains(chain, name):
		s.fail(fmt.Errorf("%s includes itself", name))
	case len(chain) >= maxNesting:
		s.fail(fmt.Errorf("workflows and actions are nested more than %d deep", maxNesting))
	case f.err != nil:
		s.fail(fmt.Errorf("it includes %s, and %w", name, f.err))
	default:
		return f
	}
	return nil
}

// fill evaluates a job for one cell, and adds to known the job's outputs that need no run.
func (r *run) fill(s *scope, job *actionlint.Job, cell *Cell, known object) {
	w := &stepper{scope: s, events: r.others, cell: cell, env: map[string]string{}, ids: map[string]bool{}}
	s.contexts["env"], s.secrets = nil, nil
	for _, env := range []*actionlint.Env{r.file.Env, job.Env} {
		maps.Copy(w.env, s.variables(env))
		s.contexts["env"] = envContext(w.env)
	}
	if job.Container != nil {
		maps.Copy(w.env, s.variables(job.Container.Env))
		cell.Container = plain(s.string(job.Container.Image))
	}
	s.contexts["job"] = object{"status": "success", "services": r.services(s, job, cell)}
	cell.Env = runnerEnv(s.contexts["github"])
	for name, text := range w.env {
		if !vague(text) {
			cell.Env[name] = text
		}
	}
	at := frame{file: r.file, chain: r.chain, steps: object{}}
	for _, defaults := range []*actionlint.Defaults{r.file.Defaults, job.Defaults} {
		if defaults != nil && defaults.Run != nil {
			at.shell = cmp.Or(s.string(defaults.Run.Shell), at.shell)
			at.cwd = cmp.Or(s.string(defaults.Run.WorkingDirectory), at.cwd)
		}
	}
	w.steps(at, job.Steps)
	if cell.Secrets = s.secrets; r.declared != nil {
		r.declared.cells = append(r.declared.cells, declaredCell{title: r.titleOf(job), matrix: cell.Matrix, scripts: w.scripts})
	}
	for name, output := range job.Outputs {
		if text := s.string(output.Value); !vague(text) && text != "" {
			known[name] = text
		}
	}
}

var secret = regexp.MustCompile(`^\$\{\{\s*secrets\.`)

func (s *scope) variables(env *actionlint.Env) map[string]string {
	variables := map[string]string{}
	if env == nil {
		return variables
	}
	for _, v := range env.Vars {
		if variables[v.Name.Value] = s.string(v.Value); secret.MatchString(value(v.Value)) {
			s.secrets = lists.AppendNew(s.secrets, v.Name.Value)
		}
	}
	whole, _ := s.expand(value(env.Expression)).(object)
	for name, v := range whole {
		variables[name] = toText(v)
	}
	return variables
}

func envContext(env map[string]string) object {
	context := make(object, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		context[strings.ToLower(name)] = env[name]
	}
	return context
}
