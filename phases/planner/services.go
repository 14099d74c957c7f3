package planner

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A serviceAction is an action that does nothing but start a server.
type serviceAction struct {
	name, image string
	// version and port name its inputs. variables maps others to the image's variables, and env has those that are set anyway.
	version, port  string
	variables, env map[string]string
}

var serviceActions = map[string]serviceAction{
	"supercharge/mongodb-github-action": {name: "mongodb", image: "mongo", version: "mongodb-version", port: "mongodb-port"},
	"supercharge/redis-github-action":   {name: "redis", image: "redis", version: "redis-version", port: "redis-port"},
	"ikalnytskyi/action-setup-postgres": {
		name: "postgres", image: "postgres", version: "postgres-version", port: "port",
		variables: map[string]string{"username": "POSTGRES_USER", "password": "POSTGRES_PASSWORD", "database": "POSTGRES_DB"},
		env:       map[string]string{"POSTGRES_PASSWORD": "postgres", "POSTGRES_DB": "postgres"},
	},
	"mirromutth/mysql-action": {
		name: "mysql", image: "mysql", version: "mysql version", port: "host port",
		variables: map[string]string{
			"mysql root password": "MYSQL_ROOT_PASSWORD", "mysql database": "MYSQL_DATABASE", "mysql user": "MYSQL_USER", "mysql password": "MYSQL_PASSWORD",
		},
		env: map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"},
	},
}

// serviceFromAction takes over the server that a step's action starts, and reports whether it did.
// It does not where the step has an input that it would lose, or later steps may read its outputs.
func (d *draft) serviceFromAction(step pipeline.Step) bool {
	action, ok := serviceActions[step.Uses]
	if !ok || step.ID != "" {
		return false
	}
	service := ledger.Service{Name: action.name, Image: action.image + ":" + cmp.Or(step.With[action.version], "latest"), Env: maps.Clone(action.env), Source: step.Source}
	for input, value := range step.With {
		switch variable := action.variables[input]; {
		case value == "", input == action.version:
		case input == action.port:
			service.LocalPort, _ = strconv.Atoi(value)
		case variable == "":
			return false
		default:
			service.Env[variable] = value
		}
	}
	d.addServices(service)
	d.omit(step, tooling.Provides.Reason())
	return true
}

// runnerServers has the servers that a step may start on CI's own machine, as GitHub's runner has them,
// with the variables that lead their clients from a socket to their port.
var runnerServers = []struct {
	unit    tooling.Pattern
	service ledger.Service
	clients map[string]string
}{
	{
		`postgresql`, ledger.Service{Name: "postgres", Image: "postgres:16", Env: map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"}},
		map[string]string{"PGHOST": "localhost", "PGUSER": "postgres"},
	},
	{`mysql`, ledger.Service{Name: "mysql", Image: "mysql:8.0", Env: map[string]string{"MYSQL_ROOT_PASSWORD": "root"}}, map[string]string{"MYSQL_HOST": "127.0.0.1"}},
	{`redis`, ledger.Service{Name: "redis", Image: "redis:7"}, nil},
	{`mongod`, ledger.Service{Name: "mongodb", Image: "mongo:7"}, nil},
	{`rabbitmq`, ledger.Service{Name: "rabbitmq", Image: "rabbitmq:3"}, nil},
}

// serviceFromSystem takes over the server that a line starts through systemd or its kin.
func (d *draft) serviceFromSystem(line, source string) {
	for _, server := range runnerServers {
		if server.unit.Between(`(?:systemctl \w+ (?:--now )?|service |/etc/init\.d/)`, "").Match(line) {
			server.service.Source = source
			d.addServices(server.service)
			d.setVariables(server.clients, func(string, string) bool { return true })
			d.depart("The step at %s starts a server of CI's machine; a service from %s stands in", source, server.service.Image)
		}
	}
}

// addServices adds services whose names are new. One that publishes no port gives way to any that has the usual one.
func (d *draft) addServices(more ...ledger.Service) {
	local := func(s ledger.Service) int {
		image, _ := images.Find(s.Image)
		return cmp.Or(s.LocalPort, s.Port, image.Port)
	}
	for _, s := range more {
		all := slices.Clone(d.plan.Services)
		if slices.ContainsFunc(all, func(other ledger.Service) bool { return other.Name == s.Name }) {
			continue
		}
		if i := slices.IndexFunc(all, func(other ledger.Service) bool { return local(other) == local(s) && local(s) != 0 }); i >= 0 {
			moved := &s
			if all[i].Port == 0 && s.Port != 0 {
				moved = &all[i]
			}
			moved.LocalPort = sparePorts + len(all)
		}
		d.plan.Services = append(all, s)
	}
}

// sparePorts is where the ports begin that such services get.
const sparePorts = 15000

// waitingTools has the packages of the programs with which steps wait for a service. Without them, a loop would never end.
var waitingTools = map[string]string{"nc": "netcat-openbsd", "redis-cli": "redis-tools"}

func (d *draft) supplyWaitingTools(edits []classify.Rewritten) {
	for i, e := range edits {
		for _, program := range e.Programs {
			if name := waitingTools[program]; name != "" && len(d.plan.Services) > 0 {
				d.systemPackages("apt-get install "+name, d.cell.Steps[i].Source)
			}
		}
	}
}
