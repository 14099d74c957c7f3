// Package devcontainer reads a repository's devcontainer.json.
package devcontainer

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/compose"
	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Container is what a devcontainer.json describes. Paths are those in the repository.
type Container struct {
	File string
	// Versions has what its image and features ask of each language or tool, by name.
	Versions map[string]string
	// Packages has commands that install Debian's packages.
	Packages []string
	// Services has those of its features and of its compose files, and ServiceEnv the variables that compose gives the container itself.
	Services   []ledger.Service
	ServiceEnv map[string]string
	// Env has its variables whose values do not come from the user's machine.
	Env map[string]string
	// Setup has the commands that run once it is made, in order, and Start those that run whenever it starts.
	Setup, Start []string
	Ports        []int
}

type file struct {
	Image string
	Build struct {
		Dockerfile string
		Args       map[string]string
	}
	DockerComposeFile, Service                               any
	RunServices                                              []string
	Features                                                 map[string]any
	ContainerEnv, RemoteEnv                                  map[string]string
	OnCreateCommand, UpdateContentCommand, PostCreateCommand any
	PostStartCommand, PostAttachCommand                      any
	ForwardPorts                                             []any
}

// notJSON matches a string, which stays, or what JSON with comments allows besides JSON.
const notJSON tooling.Pattern = `("(?:[^"\\]|\\.)*")|//.*|/\*(?s:.*?)\*/`
const trailingComma tooling.Pattern = `("(?:[^"\\]|\\.)*")|,\s*([}\]])`

// Read returns a project's devcontainer, or nil if it has none.
func Read(p tooling.Project) (*Container, error) {
	name := p.First(append([]string{".devcontainer/devcontainer.json", ".devcontainer.json"}, p.Glob(".devcontainer/*/devcontainer.json")...)...)
	if name == "" {
		return nil, nil
	}
	var f file
	text := trailingComma.Regexp().ReplaceAllString(notJSON.Regexp().ReplaceAllString(p.Read(name), "$1"), "$1$2")
	if err := json.Unmarshal([]byte(text), &f); err != nil {
		return nil, fmt.Errorf("%s: %w", p.Path(name), err)
	}
	c := &Container{File: p.Path(name), Versions: map[string]string{}, Env: map[string]string{}}
	folder := p.In(path.Dir(c.File))
	if f.Build.Dockerfile != "" {
		f.Image, c.Packages = compose.BaseImage(folder.Read(f.Build.Dockerfile), f.Build.Args)
	}
	if files := words(f.DockerComposeFile); files != nil {
		project, err := compose.Load(folder, compose.Options{Files: files})
		if err != nil {
			return nil, err
		}
		for _, s := range project.Select(f.RunServices, nil) {
			if s.Name == f.Service {
				if f.Image, c.ServiceEnv = s.Image, s.Env; s.Own != nil {
					f.Image, c.Packages = s.Own.Base, s.Own.Packages
				}
			} else if s.Own == nil {
				c.Services = append(c.Services, s.Service)
			}
		}
	}
	c.readImage(p.Set, f.Image)
	for _, id := range slices.Sorted(maps.Keys(f.Features)) {
		c.readFeature(id, f.Features[id])
	}
	for _, env := range []map[string]string{f.ContainerEnv, f.RemoteEnv} {
		for name, value := range env {
			if !strings.Contains(value, "${") {
				c.Env[name] = value
			}
		}
	}
	c.Setup, c.Start = commands(f.OnCreateCommand, f.UpdateContentCommand, f.PostCreateCommand), commands(f.PostStartCommand, f.PostAttachCommand)
	for _, port := range f.ForwardPorts {
		if number, ok := port.(float64); ok {
			c.Ports = append(c.Ports, int(number))
		}
	}
	return c, nil
}

// Microsoft's images are tagged [IMAGE VERSION-]VERSION[-DEBIAN], and some have another name than their language.
const microsofts tooling.Pattern = `/devcontainers/(?:\w+-)?(\w+):(?:(?:dev|\d+(?:\.\d+){0,2})-)?(\d+(?:\.\d+)*)(?:-[a-z]+)*$`

func (c *Container) readImage(set *tooling.Set, image string) {
	if found := microsofts.Regexp().FindStringSubmatch(image); found != nil {
		c.Versions[found[1]] = found[2]
		return
	}
	for _, t := range set.Toolchains {
		if t.Image.Match(image) {
			c.Versions[t.Name] = t.Image.Find(image)
		}
	}
}

// servers has the features that start a server, as the images that are like them.
var servers = map[string]ledger.Service{
	"postgresql":   {Name: "postgres", Image: "postgres", Env: map[string]string{"POSTGRES_HOST_AUTH_METHOD": "trust"}},
	"redis-server": {Name: "redis", Image: "redis"},
}

func (c *Container) readFeature(id string, value any) {
	name, _ := images.Split(id)
	options, _ := value.(map[string]any)
	version, plain := value.(string)
	if !plain && options["version"] != nil {
		version = fmt.Sprint(options["version"])
	}
	switch service, server := servers[path.Base(name)]; {
	case version == "none":
	case server:
		if service.Source = c.File + ":1"; version != "" {
			service.Image += ":" + version
		}
		c.Services = append(c.Services, service)
	case strings.HasPrefix(path.Base(name), "apt-"):
		packages, _ := options["packages"].(string)
		c.Packages = append(c.Packages, "apt-get install "+strings.ReplaceAll(packages, ",", " "))
	default:
		c.Versions[path.Base(name)] = version
	}
}

// words returns a string, or a list of them, as a list.
func words(value any) (all []string) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		if word, ok := item.(string); ok {
			all = append(all, word)
		}
	}
	return all
}

var workspaceFolder = strings.NewReplacer("${containerWorkspaceFolder}", ".", "${localWorkspaceFolder}", ".")

// commands returns lines of shell for commands that are text, lists of words, or named sets of those.
func commands(values ...any) (lines []string) {
	for _, value := range values {
		switch value := value.(type) {
		case string:
			lines = append(lines, workspaceFolder.Replace(value))
		case []any:
			lines = append(lines, workspaceFolder.Replace(strings.TrimSpace(shell.Line(words(value)...))))
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(value)) {
				lines = append(lines, commands(value[name])...)
			}
		}
	}
	return lines
}
