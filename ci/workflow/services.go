package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/ledger"
)

var portMapping = regexp.MustCompile(`(?:(\d+):)?(\d+)(?:/\w+)?$`)

// services adds a job's services to its cell, and returns the context that says on which ports they are.
func (r *run) services(s *scope, job *actionlint.Job, cell *Cell) object {
	context := object{}
	if job.Services == nil {
		return context
	}
	for _, name := range slices.Sorted(maps.Keys(job.Services.Value)) {
		container := job.Services.Value[name].Container
		if container == nil {
			continue
		}
		service := ledger.Service{Name: name, Image: plain(s.string(container.Image)), Source: r.file.source(container.Pos)}
		var dropped []string
		ports := object{}
		var published, inner []int
		for _, field := range container.Ports {
			if found := portMapping.FindStringSubmatch(s.string(field)); found != nil {
				ports[found[2]] = cmp.Or(found[1], found[2])
				local, _ := strconv.Atoi(found[1])
				port, _ := strconv.Atoi(found[2])
				published, inner = append(published, local), append(inner, port)
			}
		}
		images.SetPorts(&service, published, inner)
		for _, port := range inner {
			if port != service.Port {
				dropped = append(dropped, "port "+strconv.Itoa(port))
			}
		}
		for _, key := range []string{"command", "entrypoint"} {
			if r.file.has("jobs", job.ID.Value, "services", name, key) {
				dropped = append(dropped, key)
			}
		}
		if env := s.variables(container.Env); len(env) > 0 {
			for key := range env {
				env[key] = plain(env[key])
			}
			service.Env = env
		}
		if context[name] = (object{"ports": ports}); service.Image == "" {
			continue
		}
		cell.Services = append(cell.Services, service)
		for _, what := range dropped {
			cell.Departures = append(cell.Departures, fmt.Sprintf("The service %s (%s) starts without its %s.", name, service.Source, what))
		}
	}
	return context
}
