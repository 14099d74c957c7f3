package circleci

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
)

// cells returns the cell of a workflow's entry under one row of its matrix, or one for each of its parallel runs.
func (r *reader) cells(name string, entry, row *cifile.Node) (cells []pipeline.Cell) {
	cell := pipeline.Cell{Matrix: map[string]string{}, Env: map[string]string{
		"CIRCLECI": "true", "CIRCLE_BRANCH": r.event.Branch, "CIRCLE_JOB": name, "CIRCLE_BUILD_NUM": "1", "CIRCLE_NODE_INDEX": "0", "CIRCLE_NODE_TOTAL": "1",
		"CIRCLE_PROJECT_REPONAME": r.Repository.Name, "CIRCLE_WORKING_DIRECTORY": r.Workspace,
	}}
	v := values{}
	for key, value := range row.All() {
		v["matrix."+key], cell.Matrix[key] = value, value.Or("name").String()
	}
	called, call := entry.First()
	call = cifile.Overlay(r.fill(call, v), row)
	definition, owner := r.find(r.root, "jobs", called)
	if definition == nil {
		if !strings.Contains(called, "/") {
			r.Failf("it is not defined")
		} else if purpose := cifile.PurposeOf(called); purpose == pipeline.Unclear || purpose == pipeline.Tests {
			cell.Remote = "the orb's job " + called
		}
		return []pipeline.Cell{cell}
	}
	job := r.bind(definition, call)
	executor, _ := r.find(owner, "executors", job.Get("executor").Or("name").String())
	job = r.machine(&cell, r.bind(executor, job.Get("executor")), job)

	s := &stepper{reader: r, cell: &cell, folder: fromHome(cmp.Or(job.Get("working_directory").String(), "~/project")), shell: job.Get("shell").String()}
	s.checkout = s.folder
	s.steps(call.Get("pre-steps"), r.root, entry, nil)
	s.steps(job.Get("steps"), owner, entry, nil)
	s.steps(call.Get("post-steps"), r.root, entry, nil)
	s.relocate()
	r.gives[name], r.takes[name] = s.persists || s.saves, s.attaches || s.restores && !s.saves

	// Runs that leave it to CircleCI to divide their tests are taken as one, which has them all.
	total, _ := strconv.Atoi(job.Get("parallelism").String())
	if total < 2 || s.splits && !slices.ContainsFunc(cell.Steps, func(s pipeline.Step) bool { return strings.Contains(s.Run, "CIRCLE_NODE_INDEX") }) || !r.Fits(total) {
		return []pipeline.Cell{cell}
	}
	for i := 0; i < total && r.Spend(256*(len(cell.Steps)+len(cell.Env))); i++ {
		cell.Env, cell.Matrix, cell.Steps = maps.Clone(cell.Env), maps.Clone(cell.Matrix), slices.Clone(cell.Steps)
		cell.Env["CIRCLE_NODE_INDEX"], cell.Env["CIRCLE_NODE_TOTAL"], cell.Matrix["node-index"] = strconv.Itoa(i), strconv.Itoa(total), strconv.Itoa(i)
		cells = append(cells, cell)
	}
	return cells
}

// machine fills in where a job runs, and returns the job with its executor's keys.
func (r *reader) machine(cell *pipeline.Cell, executor, own *cifile.Node) *cifile.Node {
	job := cifile.Overlay(executor, own)
	cell.RunsOn = strings.Trim(job.Get("machine", "image").String()+","+job.Get("resource_class").String(), ",")
	named := own.Get("executor").Or("name").String()
	if alias, _, _ := strings.Cut(named, "/"); executor == nil && named != "" {
		cell.RunsOn = named + "," + r.root.Get("orbs", alias).String()
	} else if job.Get("macos") != nil {
		cell.RunsOn = "macos"
	}
	for i, container := range r.Items(job.Get("docker")) {
		image, env := container.Get("image").String(), r.variables(container.Get("environment"))
		if i == 0 {
			cell.Container = image
			maps.Copy(cell.Env, env)
			continue
		}
		name, _, _ := strings.Cut(path.Base(image), ":")
		service := ledger.Service{Name: cmp.Or(container.Get("name").String(), name), Image: image, Env: env, Source: container.Source()}
		if strings.Contains(image, "circleci/") || strings.HasPrefix(image, "cimg/") {
			maps.DeleteFunc(service.Env, func(_, value string) bool { return value == "" })
			for key, value := range imageDefaults[name] {
				service.Env[key] = cmp.Or(service.Env[key], value)
			}
		}
		cell.Services = append(cell.Services, service)
		if container.Get("command") != nil {
			cell.Departures = append(cell.Departures, fmt.Sprintf("The service %s (%s) starts without its command.", service.Name, service.Source))
		}
	}
	maps.Copy(cell.Env, r.variables(executor.Get("environment")))
	maps.Copy(cell.Env, r.variables(own.Get("environment")))
	return job
}

// imageDefaults has the variables that CircleCI's images of databases set.
var imageDefaults = map[string]map[string]string{
	"postgres": {"POSTGRES_HOST_AUTH_METHOD": "trust", "POSTGRES_DB": "circle_test"},
	"mysql":    {"MYSQL_ALLOW_EMPTY_PASSWORD": "true", "MYSQL_DATABASE": "circle_test"},
	"mariadb":  {"MYSQL_ALLOW_EMPTY_PASSWORD": "true", "MYSQL_DATABASE": "circle_test"},
}

// variables reads a mapping, or a list of mappings or of NAME=value. CircleCI expands nothing in them.
func (r *reader) variables(environment *cifile.Node) map[string]string {
	env := map[string]string{}
	for _, item := range r.Items(environment) {
		if name, value, ok := strings.Cut(item.Text, "="); ok {
			env[name] = value
		}
		r.SpendOn(item)
		for name, value := range item.All() {
			env[name] = value.Text
		}
	}
	delete(env, "BASH_ENV")
	delete(env, "PATH") // it names the image's folders
	return env
}
