package compose

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A stage is what a Dockerfile says of one image, with what it inherits from earlier stages.
type stage struct {
	base, workdir       string
	env                 map[string]string
	packages            []string
	entrypoint, command []string
	// copies maps paths in the image to what is copied there from the context.
	copies map[string]string
}

const (
	comment      tooling.Pattern = `(?m)^[ \t]*#.*\n`
	continuation tooling.Pattern = `\\[ \t]*\n`
	aptInstall   tooling.Pattern = `\bapt(?:-get)? (?:-\S+ +)*install [^;&|]*`
	// maxInstructions is how much of a Dockerfile is read.
	maxInstructions = 500
)

// readStage returns a Dockerfile's stage of the given name, or its last.
func (e *expander) readStage(text, target string, given map[string]string) stage {
	s, named, variables := stage{env: map[string]string{}, copies: map[string]string{}}, map[string]stage{}, map[string]string{}
	lines := strings.Split(continuation.Regexp().ReplaceAllString(comment.Regexp().ReplaceAllString(text, ""), " "), "\n")
	var name string
	for _, line := range lines[:min(len(lines), maxInstructions)] {
		verb, rest, _ := strings.Cut(strings.Join(strings.Fields(line), " "), " ")
		expanded, _ := e.substitute(rest, variables)
		words := slices.DeleteFunc(split(expanded), func(word string) bool { return strings.HasPrefix(word, "--") })
		if len(words) == 0 {
			continue
		}
		switch verb = strings.ToUpper(verb); verb {
		case "FROM":
			if target != "" && name == target {
				return s
			}
			named[name], name = s, words[len(words)-1]
			parent, inherits := named[words[0]]
			if !inherits {
				parent = stage{base: words[0], workdir: "/", env: map[string]string{}, copies: map[string]string{}}
			}
			s = parent
			s.env, s.copies, s.packages = maps.Clone(s.env), maps.Clone(s.copies), slices.Clip(s.packages)
		case "ARG", "ENV":
			if verb == "ENV" && !strings.Contains(words[0], "=") {
				words = []string{words[0] + "=" + strings.Join(words[1:], " ")}
			}
			for _, word := range words {
				key, value, _ := strings.Cut(word, "=")
				if verb == "ENV" {
					variables[key], s.env[key] = value, value
				} else {
					variables[key] = cmp.Or(given[key], value, variables[key])
				}
			}
		case "WORKDIR":
			s.workdir = inside(s.workdir, words[0])
		case "COPY", "ADD":
			if to := words[len(words)-1]; len(words) == 2 && !strings.Contains(rest, "--from") {
				if (strings.HasSuffix(to, "/") || path.Ext(to) == ".d") && len(path.Ext(words[0])) > 1 {
					to += path.Base(words[0])
				}
				s.copies[inside(s.workdir, to)] = words[0]
			}
		case "RUN":
			s.packages = append(s.packages, aptInstall.Regexp().FindAllString(expanded, -1)...)
		case "ENTRYPOINT":
			s.entrypoint, s.command = commandOf(rest), nil
		case "CMD":
			s.command = commandOf(rest)
		}
	}
	return s
}

func inside(dir, name string) string {
	if path.IsAbs(name) {
		dir = "/"
	}
	return path.Join("/", dir, name)
}

// split returns the words of an instruction, without their quotes.
func split(line string) (words []string) {
	shell.Walk(": "+line, shell.Options{}, func(c shell.Command) {
		if words == nil && len(c.Argv) > 0 {
			words = c.Argv[1:]
		}
	})
	if words == nil {
		return strings.Fields(line)
	}
	return words
}

func commandOf(text string) (words []string) {
	if json.Unmarshal([]byte(text), &words) != nil {
		return []string{"sh", "-c", text}
	}
	return words
}

// BaseImage returns the image from which a Dockerfile's last stage is made, and its commands that install Debian's packages.
func BaseImage(dockerfile string, arguments map[string]string) (image string, packages []string) {
	s := new(expander).readStage(dockerfile, "", arguments)
	return s.base, s.packages
}

// own returns how a service runs the project's code, or nil if it does not. It completes the service from its Dockerfile.
func (r *reader) own(service *ledger.Service, config types.ServiceConfig) *Own {
	s := stage{base: config.Image}
	var context string
	if build := config.Build; build != nil {
		context, _ = r.locate(service.Name, cmp.Or(build.Context, "."))
		arguments := map[string]string{}
		for name, value := range build.Args {
			if value != nil {
				arguments[name] = *value
			}
		}
		s = r.readStage(cmp.Or(build.DockerfileInline, r.top.In(context).Read(cmp.Or(build.Dockerfile, "Dockerfile"))), build.Target, arguments)
		maps.Copy(s.env, service.Env)
		service.Env = s.env
		if len(service.Command) == 0 && len(config.Entrypoint) == 0 {
			service.Command = s.command
		}
	}
	if _, server := images.Find(s.base); server {
		// An image that only adds files to a server's is that server, with those mounted.
		service.Image = s.base
		for target, source := range s.copies {
			if source = path.Join(context, source); r.top.Has(source) {
				mount(service, source, target)
			}
		}
		return nil
	}
	own := &Own{Dir: context, Workdir: cmp.Or(config.WorkingDir, s.workdir), Base: s.base, Packages: s.packages, Entrypoint: s.entrypoint}
	if config.Entrypoint != nil {
		own.Entrypoint = config.Entrypoint
	}
	for _, target := range slices.Sorted(maps.Keys(service.Mounts)) {
		if rest, ok := strings.CutPrefix(own.Workdir+"/", target+"/"); ok {
			own.Dir = path.Join(service.Mounts[target], rest)
		}
	}
	if !r.top.Has(own.Dir) {
		return nil
	}
	// A script that the image has elsewhere is found where it was copied from.
	for _, words := range []*[]string{&own.Entrypoint, &service.Command} {
		*words = slices.Clone(*words)
		for i, word := range *words {
			source, copied := s.copies[word]
			if !copied {
				source, copied = s.copies["/usr/local/bin/"+word]
			}
			if copied && own.Dir == context && r.top.In(context).Read(source) != "" {
				(*words)[i] = "./" + path.Clean(source)
			}
		}
	}
	return own
}
