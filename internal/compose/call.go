package compose

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Call is a call of docker or of compose.
type Call struct {
	// Compose is set for a verb of compose's.
	Compose bool
	Verb    string
	// Operands has the words after the options. For run and exec, the first is the service, container or image.
	Operands []string
	options  map[string][]string
	// global has the options before the verb.
	global map[string][]string
}

// Options take a value, apart from these.
const switches tooling.Pattern = `^(?:-[dDitTqPVy]+|--(?:rm|detach|interactive|tty|init|privileged|read-only|publish-all|wait|build|quiet\S*|verbose|debug|compatibility|` +
	`dry-run|no-\S+|\S+-recreate|\S+-orphans|renew-anon-volumes|abort-on-\S+|always-\S+|attach-dependencies|service-ports|use-aliases|timestamps|menu|yes|version))$`

// ParseCall reads a command's words. It reports false for another program than docker.
func ParseCall(argv []string) (c Call, ok bool) {
	if len(argv) > 0 && argv[0] == "sudo" {
		argv = argv[1:]
	}
	if len(argv) < 2 {
		return c, false
	}
	switch program := path.Base(argv[0]); {
	case program == "docker-compose":
		c.Compose, argv = true, argv[1:]
	case program != "docker":
		return c, false
	case argv[1] == "compose", argv[1] == "container":
		c.Compose, argv = argv[1] == "compose", argv[2:]
	default:
		argv = argv[1:]
	}
	if c.global, argv = options(argv); len(argv) == 0 {
		c.Verb = "version"
		return c, true
	}
	c.Verb = argv[0]
	c.options, argv = options(argv[1:])
	// Only the options of run and exec end at the first operand.
	for len(argv) > 0 && c.Verb != "run" && c.Verb != "exec" {
		var more map[string][]string
		c.Operands = append(c.Operands, argv[0])
		more, argv = options(argv[1:])
		for name, values := range more {
			c.options[name] = append(c.options[name], values...)
		}
	}
	c.Operands = append(c.Operands, argv...)
	return c, true
}

func options(words []string) (found map[string][]string, rest []string) {
	found = map[string][]string{}
	for ; len(words) > 0 && len(words[0]) > 1 && words[0][0] == '-'; words = words[1:] {
		word := words[0]
		switch name, value, joined := strings.Cut(word, "="); {
		case word == "--":
			return found, words[1:]
		case switches.Match(word) && word[1] != '-':
			for _, letter := range word[1:] {
				found["-"+string(letter)] = []string{"true"}
			}
		case switches.Match(word):
			found[word] = []string{"true"}
		case word[1] != '-' && len(word) > 2:
			found[word[:2]] = append(found[word[:2]], strings.TrimPrefix(word[2:], "="))
		case joined:
			found[name] = append(found[name], value)
		case len(words) > 1:
			found[word], words = append(found[word], words[1]), words[1:]
		}
	}
	return found, words
}

// Values returns what was given to the verb's options of these names.
func (c Call) Values(names ...string) []string { return values(c.options, names...) }

func values(options map[string][]string, names ...string) (all []string) {
	for _, name := range names {
		all = append(all, options[name]...)
	}
	return all
}

// Detached reports whether the call returns while its containers run.
func (c Call) Detached() bool { return c.Values("-d", "--detach", "--wait") != nil }

// Profiles returns the profiles that a call of compose turns on.
func (c Call) Profiles(env map[string]string) []string {
	return append(values(c.global, "--profile"), strings.Split(env["COMPOSE_PROFILES"], ",")...)
}

// Options returns how a call of compose finds its project.
func (c Call) Options(env map[string]string) Options {
	return Options{
		Files: values(c.global, "-f", "--file"), EnvFiles: values(c.global, "--env-file"), Directory: strings.Join(values(c.global, "--project-directory"), ""), Env: env,
	}
}

const (
	portMapping tooling.Pattern = `(?:(\d+):)?(\d+)(?:/tcp)?$`
	here        tooling.Pattern = `^(?:\$\(pwd\)|\$\{?PWD\}?|` + "`pwd`" + `|\.)/`
)

// Service returns the service that "docker run" starts in a folder. Checkout is the repository's path in the workspace.
func (c Call) Service(p tooling.Project, checkout string, env map[string]string) ledger.Service {
	name, _, _ := strings.Cut(path.Base(c.Operands[0]), ":")
	s := ledger.Service{Name: append(c.Values("--name"), name)[0], Image: c.Operands[0], Command: slices.Clip(c.Operands[1:]), Env: map[string]string{}}
	for _, file := range c.Values("--env-file") {
		_ = new(expander).readEnv(p, file, env, s.Env) // the server says what it lacks
	}
	for _, entry := range c.Values("-e", "--env") {
		if name, value, given := strings.Cut(entry, "="); given {
			s.Env[name] = value
		} else if value, given = env[name]; given {
			s.Env[name] = value
		}
	}
	var published, inner []int
	for _, entry := range c.Values("-p", "--publish") {
		if found := portMapping.Regexp().FindStringSubmatch(entry); found != nil {
			local, _ := strconv.Atoi(found[1])
			port, _ := strconv.Atoi(found[2])
			published, inner = append(published, local), append(inner, port)
		}
	}
	images.SetPorts(&s, published, inner)
	for _, entry := range c.Values("-v", "--volume") {
		parts := strings.Split(entry, ":")
		source, ours := strings.CutPrefix(parts[0], checkout+"/")
		if here.Match(source) {
			source, ours = p.Path(here.Regexp().ReplaceAllString(source, "")), true
		}
		if ours && len(parts) > 1 && p.In(".").Has(path.Clean(source)) {
			mount(&s, path.Clean(source), parts[1])
		}
	}
	return s
}
