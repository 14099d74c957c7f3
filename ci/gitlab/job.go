package gitlab

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger"
)

func (r *reader) job(name string, own *cifile.Node) pipeline.Job {
	job := pipeline.Job{File: file, Name: name}
	var skipped []pipeline.Cell
	for _, row := range r.rows(own) {
		event, chosen, variables, ok := r.trigger(name, own, row)
		if cell := r.cell(name, chosen, row, event, variables); ok {
			job.Cells = append(job.Cells, cell)
		} else {
			skipped = append(skipped, cell)
		}
	}
	if job.Cells == nil {
		job.Cells, job.Skipped = skipped, cifile.NotTriggered
	}
	return job
}

// rows returns the variables of each of a job's parallel runs.
func (r *reader) rows(job *cifile.Node) (rows []*cifile.Node) {
	for _, axes := range r.Items(job.Get("parallel", "matrix")) {
		if rows = append(rows, r.Product(axes)...); !r.Fits(len(rows)) {
			return nil
		}
	}
	total, _ := strconv.Atoi(job.Get("parallel").String())
	if rows == nil && total > 1 && r.Fits(total) {
		for i := range total {
			row := job.New(cifile.Mapping)
			row.Set("CI_NODE_INDEX", job.NewText(strconv.Itoa(i+1)))
			row.Set("CI_NODE_TOTAL", job.NewText(strconv.Itoa(total)))
			rows = append(rows, row)
		}
	}
	if rows == nil {
		return []*cifile.Node{nil}
	}
	return rows
}

// trigger finds the first event that starts a job. It returns the job with what the chosen rule adds, and its variables.
func (r *reader) trigger(name string, job, row *cifile.Node) (event cifile.Event, chosen, variables *cifile.Node, ok bool) {
	global := job.New(cifile.Mapping)
	if !r.SpendOn(job, r.root.Get("variables")) {
		return event, nil, nil, false
	}
	for key, value := range r.root.Get("variables").All() {
		if r.SpendOn(job.Get("inherit", "variables")) && inherits(job, "variables", key) {
			global.Set(key, value)
		}
	}
	for _, event = range cifile.Events() {
		var started, rule *cifile.Node
		if rules := r.root.Get("workflow", "rules"); rules != nil {
			if started = r.firstRule(rules, r.values(name, event, r.root.Get("variables"))); !runs(started) {
				continue
			}
		}
		env := r.values(name, event, cifile.Overlay(global, started.Get("variables"), job.Get("variables"), row))
		if rules := job.Get("rules"); rules != nil {
			if rule = r.firstRule(rules, env); rule == nil {
				continue
			}
		}
		if chosen = cifile.Overlay(job, rule); runs(chosen) && r.admits(job, event, env) {
			return event, chosen, cifile.Overlay(global, started.Get("variables"), job.Get("variables"), rule.Get("variables"), row), true
		}
	}
	return cifile.Events()[0], job, cifile.Overlay(global, job.Get("variables"), row), false
}

// values returns a job's variables as text. They may refer to each other in any order; a name that only the runner's shell knows stays.
func (r *reader) values(job string, event cifile.Event, variables *cifile.Node) map[string]string {
	env, seen := r.predefined(event), map[string]bool{}
	env["CI_JOB_NAME"] = job
	var value func(name string) string
	value = func(name string) string {
		if own := variables.Get(name); own != nil && !seen[name] {
			seen[name] = true
			text := own.Or("value").String()
			if !own.Get("expand").False() {
				text = os.Expand(text, value)
			}
			env[name] = text
		}
		text, ok := env[name]
		switch {
		case !r.Spend(len(text)):
			return ""
		case name == "$":
			return name
		case !ok && slices.Contains(fromShell, name):
			return "${" + name + "}"
		}
		return text
	}
	for name := range variables.All() {
		value(name)
	}
	return env
}

var fromShell = []string{"HOME", "PATH", "PWD", "USER", "GOPATH", "JAVA_HOME"}

func (r *reader) cell(name string, job, row *cifile.Node, event cifile.Event, variables *cifile.Node) pipeline.Cell {
	env := r.values(name, event, variables)
	expand := func(n *cifile.Node) string {
		return os.Expand(n.String(), func(name string) string {
			if !r.Spend(len(env[name])) {
				return ""
			}
			return env[name]
		})
	}
	cell := pipeline.Cell{
		Matrix: map[string]string{}, Env: maps.Clone(env), Optional: job.Get("allow_failure").True(),
		Container: strings.TrimPrefix(expand(job.Get("image").Or("name")), "/"),
	}
	for key, value := range row.All() {
		if key != "CI_NODE_TOTAL" {
			cell.Matrix[key] = value.Text
		}
	}
	var tags []string
	for _, tag := range r.Items(job.Get("tags")) {
		tags = append(tags, expand(tag))
	}
	cell.RunsOn = strings.Join(tags, ",")
	if trigger := job.Get("trigger"); trigger != nil {
		cell.Remote = "the pipeline at " + trigger.Source()
		return cell
	}
	for _, service := range r.Items(job.Get("services")) {
		r.service(&cell, service, cifile.Overlay(variables, service.Get("variables")), expand)
	}
	sh := r.NewShell(&cell)
	sh.Pipefail = true
	for key := range variables.All() {
		if slices.ContainsFunc(fromShell, func(name string) bool { return strings.Contains(env[key], "${"+name+"}") }) {
			delete(cell.Env, key)
			sh.Export(key, env[key])
		}
	}
	for _, command := range slices.Concat(r.Items(job.Get("before_script")), r.Items(job.Get("script"))) {
		sh.Run(command.Text, command.Source())
	}
	if job.Get("script") == nil && (job.Get("run") != nil || job.Get("extends") != nil) {
		r.Failf("its script is not in this repository")
	}
	if after := job.Get("after_script"); after.Items() != nil {
		cell.Steps = append(cell.Steps, pipeline.Step{Uses: "after_script", Source: after.Source(), Purpose: pipeline.Epilogue})
	}
	return cell
}

// service adds a service, which is given the job's variables, and is reached by its alias or by its image's name.
func (r *reader) service(cell *pipeline.Cell, own, variables *cifile.Node, expand func(*cifile.Node) string) {
	image := strings.TrimPrefix(expand(own.Or("name")), "/")
	name, _, _ := strings.Cut(image, ":")
	if image == "" || strings.Contains(image, "dind") || !r.SpendOn(variables) { // the commands that use Docker are seen
		return
	}
	alias, _, _ := strings.Cut(strings.ReplaceAll(expand(own.Get("alias")), ",", " "), " ")
	service := ledger.Service{Name: cmp.Or(alias, strings.ReplaceAll(name, "/", "-")), Image: image, Source: own.Source(), Env: map[string]string{}}
	for key, value := range variables.All() {
		service.Env[key] = expand(value.Or("value"))
	}
	cell.Services = append(cell.Services, service)
	for _, key := range []string{"command", "entrypoint"} {
		if own.Get(key) != nil {
			cell.Departures = append(cell.Departures, fmt.Sprintf("The service %s (%s) starts without its %s.", service.Name, service.Source, key))
		}
	}
}
