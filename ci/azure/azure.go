// Package azure is the [pipeline.Reader] of Azure Pipelines. It expands local templates with their expressions,
// decides conditions, expands matrices, and turns the tasks for Python, Node, Go, Maven and Gradle into commands.
package azure

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Reader reads azure-pipelines.yml.
type Reader struct{}

// System implements [pipeline.Reader].
func (Reader) System() pipeline.System {
	return pipeline.System{Name: "Azure Pipelines", Noun: "Azure pipeline", Paths: []string{
		"azure-pipelines.yml", "azure-pipelines.yaml", "azure-pipeline.yml", ".azure-pipelines.yml", ".azure-pipelines/azure-pipelines.yml", ".vsts-ci.yml",
	}}
}

type reader struct {
	*cifile.Reading
	file string
	// root is the pipeline under the event at hand, and variables has those of the level that is being read, in lower case.
	root      *cifile.Node
	variables map[string]string
	// done has the jobs that an earlier event ran.
	done map[string]bool
}

// Read implements [pipeline.Reader].
func (system Reader) Read(checkout pipeline.Checkout) ([]pipeline.Job, []string) {
	r := &reader{Reading: cifile.New(checkout), file: cmp.Or(system.System().Find(checkout.FS), "azure-pipelines.yml"), done: map[string]bool{}}
	root := r.Open(r.file)
	if root == nil {
		return nil, r.Notes
	}
	// A job is read under the first event that lets it run. In a last round, the rest are read as samples.
	events := cifile.Events()
	if root.Get("trigger").String() == "none" && root.Get("pr").String() == "none" {
		events = nil
	}
	for _, event := range events {
		r.pipeline(root, event, false)
	}
	r.pipeline(root, cifile.Events()[0], true)
	return r.Jobs, r.Notes
}

func (r *reader) predefined(event cifile.Event) map[string]string {
	const temp = "/tmp/runner"
	known := map[string]string{
		"tf_build": "True", "agent.os": "Linux", "agent.osarchitecture": "X64", "agent.jobstatus": "Succeeded", "agent.tempdirectory": temp,
		"build.reason": "IndividualCI", "build.sourcebranch": "refs/heads/" + event.Branch, "build.sourcebranchname": event.Branch, "build.buildid": "1", "build.buildnumber": "1",
		"build.sourceversion": r.Repository.Commit, "build.repository.name": r.Repository.Title(), "build.repository.localpath": r.Workspace,
		"build.sourcesdirectory": r.Workspace, "system.defaultworkingdirectory": r.Workspace, "pipeline.workspace": temp, "agent.builddirectory": temp,
		"build.artifactstagingdirectory": temp, "build.stagingdirectory": temp, "build.binariesdirectory": temp, "common.testresultsdirectory": temp,
		"system.jobpositioninphase": "1", "system.totaljobsinphase": "1",
	}
	if event.PullRequest {
		known["build.reason"], known["build.sourcebranch"], known["build.sourcebranchname"] = "PullRequest", "refs/pull/1/merge", "merge"
		known["system.pullrequest.targetbranch"], known["system.pullrequest.isfork"] = event.Branch, "True"
	}
	return known
}

// pipeline adds the jobs that run under an event and are not done, or with rest set, all that are not done.
func (r *reader) pipeline(file *cifile.Node, event cifile.Event, rest bool) {
	r.variables = r.predefined(event)
	r.declare(r.expand(file, r.parameters(file, nil)))
	r.root = r.expand(file, r.parameters(file, nil)) // now with the variables
	if base, name := r.template(r.root.Get("extends"), nil); name != "" {
		r.root = cifile.Overlay(r.root, base)
		r.declare(base)
	} else if r.root.Get("extends") != nil {
		r.Failf("it extends %s, which is in another repository", r.root.Get("extends", "template"))
	}
	stages := r.list(r.root, "stages")
	if stages == nil {
		stages = []*cifile.Node{r.root}
	}
	if r.Note(r.file) {
		return
	}
	top := r.variables
	for _, stage := range stages {
		r.variables = top
		r.declare(stage)
		jobs := r.list(stage, "jobs")
		if stage.Get("steps") != nil || stage.Get("template") != nil {
			jobs = []*cifile.Node{stage}
		}
		own, runs := r.variables, stage.Get("trigger").String() != "manual" && r.mayHold(stage.Get("condition"))
		if r.Note(cmp.Or(stage.Source(), r.file)) {
			continue
		}
		for _, job := range jobs {
			r.variables = own
			r.declare(job)
			name := cmp.Or(job.Get("job").String(), job.Get("deployment").String(), job.Get("template").String(), "build")
			key := stage.Get("stage").String() + " " + name + " " + job.Source()
			if !r.done[key] && job.Get("deployment") == nil && (rest || runs && r.mayHold(job.Get("condition"))) {
				r.done[key] = true
				r.job(pipeline.Job{File: r.file, Name: name, Source: job.Source(), Needs: job.Get("dependsOn").Strings()}, stage, job, rest)
			}
		}
	}
	r.Note(r.file)
}

func (r *reader) mayHold(condition *cifile.Node) bool {
	value, sure := r.evaluate(condition.String(), scope{variables: r.variables})
	return !sure || truthy(value)
}

// declare adds the variables of a pipeline, stage or job.
func (r *reader) declare(level *cifile.Node) {
	if !r.Spend(64 * len(r.variables)) {
		return
	}
	r.variables = maps.Clone(r.variables)
	for _, item := range r.list(level, "variables") {
		if name := item.Get("name"); name != nil && item.Get("value") != nil {
			r.set(name.Text, item.Get("value").Text)
		} else if item.Get("group") == nil && item.Get("template") == nil {
			for name, value := range item.All() {
				r.set(name, value.Text)
			}
		}
	}
}

func (r *reader) set(name, text string) {
	if inner, ok := strings.CutPrefix(text, "$["); ok {
		value, sure := r.evaluate(strings.TrimSuffix(strings.TrimSpace(inner), "]"), scope{variables: r.variables})
		if text = value.String(); !sure {
			text = fromStep
		}
	}
	if r.Spend(len(name) + len(text)) {
		r.variables[strings.ToLower(name)] = text
	}
}

const macro tooling.Pattern = `\$\([\w.-]+\)`

// macros puts variables in the place of $(name). An unknown name stays, as it does in Azure.
func (r *reader) macros(text string, chain ...string) string {
	if !strings.Contains(text, "$(") {
		return text
	}
	return macro.Regexp().ReplaceAllStringFunc(text, func(written string) string {
		name := strings.ToLower(written[2 : len(written)-1])
		switch value, ok := r.variables[name]; {
		case !ok || slices.Contains(chain, name) || len(chain) > cifile.MaxNesting || !r.Spend(len(value)):
			return written
		case value == fromStep:
			return "${" + environmentName(name) + "}"
		default:
			return r.macros(value, append(slices.Clip(chain), name)...)
		}
	})
}

func environmentName(variable string) string {
	return strings.ToUpper(strings.ReplaceAll(strings.ReplaceAll(variable, ".", "_"), " ", "_"))
}

func (r *reader) job(job pipeline.Job, stage, own *cifile.Node, skipped bool) {
	if skipped {
		job.Skipped = cifile.NotTriggered
	}
	common := r.variables
	for _, row := range r.rows(own.Get("strategy")) {
		r.variables = common
		r.declare(nil)
		cell := pipeline.Cell{Matrix: map[string]string{}, Env: map[string]string{}, Optional: own.Get("continueOnError").True(), Remote: own.Get("template").String()}
		for name, value := range row.All() {
			r.set(name, value.Text)
			cell.Matrix[name] = value.Text
		}
		if position := cell.Matrix["node-index"]; position != "" {
			r.set("system.jobpositioninphase", position)
			r.set("system.totaljobsinphase", own.Get("strategy", "parallel").String())
		}
		pool := cmp.Or(own.Get("pool"), stage.Get("pool"), r.root.Get("pool"))
		if cell.RunsOn = r.macros(cmp.Or(pool.Get("vmImage"), pool.Or("name")).String()); tooling.Pattern(`(?i)^vs\d|^win`).Match(cell.RunsOn) {
			cell.RunsOn += ",windows"
		}
		for name, value := range r.variables {
			if r.Spend(len(value)) && value != fromStep && name != "node-index" {
				cell.Env[environmentName(name)] = r.macros(value, name)
			}
		}
		r.containers(&cell, own)
		for _, step := range r.list(own, "steps") {
			if len(cell.Steps) <= cifile.MaxSteps {
				r.step(&cell, step)
			}
		}
		r.dropUnused(&cell)
		job.Cells = append(job.Cells, cell)
	}
	r.Add(job)
}

// seldomRead matches those of the agent's variables that a cell gets only if a step names them.
const seldomRead tooling.Pattern = `(?:directory|workspace|localpath|status|architecture|number|name|version)$`

func (r *reader) dropUnused(cell *pipeline.Cell) {
	for name := range r.predefined(cifile.Event{}) {
		variable := environmentName(name)
		if seldomRead.Match(name) && !slices.ContainsFunc(cell.Steps, func(s pipeline.Step) bool { return strings.Contains(s.Run, variable) }) {
			delete(cell.Env, variable)
		}
	}
}

// rows returns the variables of each of a job's runs.
func (r *reader) rows(strategy *cifile.Node) (rows []*cifile.Node) {
	matrix := strategy.Get("matrix")
	if matrix.Is(cifile.Scalar) {
		r.Failf("its matrix is known only in CI")
	}
	for _, row := range matrix.All() {
		rows = append(rows, row)
	}
	total, _ := strconv.Atoi(strategy.Get("parallel").String())
	if !r.Fits(max(len(rows), total)) {
		return nil
	}
	for i := range total {
		rows = append(rows, strategy.New(cifile.Mapping))
		rows[len(rows)-1].Set("node-index", scalar(strconv.Itoa(i+1)))
	}
	if rows == nil {
		return []*cifile.Node{nil}
	}
	return rows
}

// containers adds a job's own image and its services. Each may name one of the pipeline's resources.
func (r *reader) containers(cell *pipeline.Cell, job *cifile.Node) {
	find := func(named *cifile.Node) (image string, container *cifile.Node) {
		name := r.macros(named.Or("image").String())
		if inner, ok := strings.CutPrefix(name, "$["); ok {
			value, _ := r.evaluate(strings.TrimSuffix(inner, "]"), scope{variables: r.variables})
			name = value.String()
		}
		for _, resource := range r.Items(r.root.Get("resources", "containers")) {
			if resource.Get("container").String() == name {
				return r.macros(resource.Get("image").String()), resource
			}
		}
		return name, named
	}
	cell.Container, _ = find(job.Get("container"))
	for name, named := range job.Get("services").All() {
		image, container := find(named)
		if image == "" || !r.SpendOn(container.Get("env")) {
			continue
		}
		service := ledger.Service{Name: name, Image: image, Source: container.Source(), Env: map[string]string{}}
		for key, value := range container.Get("env").All() {
			service.Env[key] = r.macros(value.Text)
		}
		for i, port := range r.Items(container.Get("ports")) {
			local, inner := path.Split(strings.ReplaceAll(strings.TrimSuffix(port.Text, "/tcp"), ":", "/"))
			if i > 0 {
				cell.Departures = append(cell.Departures, fmt.Sprintf("The service %s (%s) starts without its port %s.", name, service.Source, inner))
			} else if service.Port, _ = strconv.Atoi(inner); path.Base(local) != inner {
				service.LocalPort, _ = strconv.Atoi(path.Base(local))
			}
		}
		cell.Services = append(cell.Services, service)
	}
}
