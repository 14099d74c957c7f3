package travis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A build is one row of the matrix, over the keys at the top of the file.
type build struct {
	reader
	row *cifile.Node
}

func (b build) get(key string) *cifile.Node { return cmp.Or(b.row.Get(key), b.root.Get(key)) }

// text returns a key's first value.
func (b build) text(key string) string {
	for _, item := range b.Items(b.get(key)) {
		return item.Text
	}
	return ""
}

func (b build) system() string {
	if name := b.text("language"); name == "objective-c" || name == "swift" {
		return "osx"
	}
	return cmp.Or(b.text("os"), "linux")
}

func (b build) cell(event cifile.Event) pipeline.Cell {
	cell := pipeline.Cell{Source: b.row.Source(), Matrix: map[string]string{}, RunsOn: b.system(), Optional: b.listed(b.row, "allow_failures"), Env: map[string]string{
		"TRAVIS": "true", "CONTINUOUS_INTEGRATION": "true", "TRAVIS_OS_NAME": b.system(), "TRAVIS_BUILD_DIR": b.Workspace, "TRAVIS_EVENT_TYPE": eventType(event),
		"TRAVIS_BRANCH": event.Branch, "TRAVIS_PULL_REQUEST": "false", "TRAVIS_SECURE_ENV_VARS": "false",
	}}
	if event.PullRequest {
		cell.Env["TRAVIS_PULL_REQUEST"] = "1"
	}
	for _, key := range axes {
		if value := b.text(key); key != "env" && value != "" && value != "linux" {
			cell.Matrix[key] = value
		}
	}
	lang := b.language()
	b.toolchains(&cell, lang)
	b.services(&cell)
	sh := b.NewShell(&cell)
	b.variables(&cell, sh)
	if lang.path != "" && slices.ContainsFunc(phases, func(phase string) bool { return slices.ContainsFunc(b.Items(b.get(phase)), needsPath) }) {
		sh.Run(`export PATH="`+lang.path+`:$PATH"`, "")
	}
	if packages := b.packages(); packages != nil {
		sh.Run("apt-get install "+b.words(packages), packages.Source())
	}
	for _, phase := range phases {
		b.phase(sh, phase, lang)
	}
	for _, phase := range []string{"after_success", "after_script", "deploy"} {
		if own := b.get(phase); !skips(own) && own != nil {
			cell.Steps = append(cell.Steps, pipeline.Step{Uses: phase, Source: own.Source(), Purpose: pipeline.Epilogue})
		}
	}
	return cell
}

var phases = []string{"before_install", "install", "before_script", "script"}

func needsPath(command *cifile.Node) bool {
	return !tooling.Pattern(`^(?:npm|yarn|true|skip)\b[^;&|\n]*$`).Match(command.Text)
}

func skips(phase *cifile.Node) bool {
	if phase.Len() == 1 && phase.Is(cifile.Sequence) {
		phase = phase.List[0]
	}
	return phase.True() || phase.False() || phase.String() == "skip" || phase.String() == "ignore"
}

// helpers has the functions of Travis's shell, and what stands in for each.
var helpers = [][2]tooling.Pattern{
	{`\btravis_(?:retry|wait(?: +\d+)?) +`, ""}, {`\btravis_terminate\b`, "exit"}, {`\btravis_(?:fold|time_start|time_finish)\b`, "true"},
}

func (b build) phase(sh *cifile.Shell, name string, lang language) {
	own := b.get(name)
	if own.Is(cifile.Null) && lang.defaults != nil {
		install, script := lang.defaults(b)
		for command := range strings.SplitSeq(map[string]string{"install": install, "script": script}[name], "\n") {
			sh.Run(command, cmp.Or(b.get("language"), b.root).Source())
		}
	}
	if skips(own) {
		return
	}
	for _, item := range b.Items(own) {
		command := item.Text
		if key, value := item.First(); value != nil {
			command = key + ": " + value.Text // a command with a colon, which YAML took for a mapping
		}
		for _, helper := range helpers {
			if strings.Contains(command, "travis_") {
				command = helper[0].Regexp().ReplaceAllString(command, string(helper[1]))
			}
		}
		sh.Run(command, item.Source())
	}
}

// variables exports the global variables and the row's, which Travis hands to the shell as they are written.
func (b build) variables(cell *pipeline.Cell, sh *cifile.Shell) {
	own := b.row.Get("env")
	for _, values := range []*cifile.Node{b.root.Get("env", "global"), own.Get("global"), own} {
		before := maps.Clone(cell.Env)
		for _, item := range b.Items(values) {
			for _, assignment := range assignment.Regexp().FindAllString(b.words(item), -1) {
				sh.Run("export "+assignment, item.Source())
			}
		}
		for name, value := range cell.Env {
			if values == own && before[name] != value {
				cell.Matrix[name] = value
			}
		}
	}
}

const assignment tooling.Pattern = `[A-Za-z_]\w*=(?:"(?:\\.|[^"])*"|'[^']*'|\$\([^)]*\)|` + "`[^`]*`" + `|\\.|[^\s;"'])*`

func (b build) packages() *cifile.Node {
	addons := b.get("addons")
	return cmp.Or(addons.Get("apt").Or("packages"), addons.Get("apt_packages"))
}

// services has the image that stands for each service, which takes connections without a password, and the variables
// that lead its client there instead of to a socket.
var services = map[string]struct {
	image       string
	port        int
	env, client map[string]string
}{
	"postgresql":    {"postgres", 5432, map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"}, map[string]string{"PGHOST": "localhost", "PGUSER": "postgres"}},
	"mysql":         {"mysql", 3306, map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}, map[string]string{"MYSQL_HOST": "127.0.0.1"}},
	"mariadb":       {"mariadb", 3306, map[string]string{"MYSQL_ALLOW_EMPTY_PASSWORD": "yes"}, map[string]string{"MYSQL_HOST": "127.0.0.1"}},
	"mongodb":       {image: "mongo", port: 27017},
	"redis":         {image: "redis", port: 6379},
	"memcached":     {image: "memcached", port: 11211},
	"rabbitmq":      {image: "rabbitmq", port: 5672},
	"couchdb":       {image: "couchdb:2", port: 5984},
	"cassandra":     {image: "cassandra", port: 9042},
	"elasticsearch": {image: "elasticsearch:7.17.28", port: 9200, env: map[string]string{"discovery.type": "single-node"}},
}

func (b build) services(cell *pipeline.Cell) {
	asked := b.Items(b.get("services"))
	for _, name := range []string{"postgresql", "mariadb"} {
		if addon := b.get("addons").Get(name); addon != nil {
			asked = append(asked, addon.NewText(name))
		}
	}
	for _, item := range asked {
		name := strings.TrimSuffix(strings.ToLower(item.Text), "-server")
		switch known, ok := services[name]; {
		case name == "docker": // the commands that use it are seen
		case !ok:
			cell.Departures = append(cell.Departures, fmt.Sprintf("The service %s (%s) is not started.", name, item.Source()))
		case !slices.ContainsFunc(cell.Services, func(s ledger.Service) bool { return s.Port == known.port }):
			if version := b.get("addons").Get(name).String(); version != "" {
				known.image += ":" + version
			}
			cell.Services = append(cell.Services, ledger.Service{Name: name, Image: known.image, Port: known.port, Env: maps.Clone(known.env), Source: item.Source()})
			maps.Copy(cell.Env, known.client)
		}
	}
}
