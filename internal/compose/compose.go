// Package compose reads what a repository says about containers: compose files, Dockerfiles, and
// calls of docker. It reads only the repository: no file and no variable of the host.
package compose

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/template"
	"github.com/compose-spec/compose-go/v2/types"

	"github.com/sag/sag/internal/images"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Project is the services of some compose files, in the order of their names.
type Project []Service

// A Service is one service of a compose file.
type Service struct {
	ledger.Service
	// Container is the name of its container, if it has one. Needs names the services that start with it.
	Container       string
	Needs, Profiles []string
	// Own is set if it runs the project's own code, and is no server from an image.
	Own *Own
}

// Own says how a service runs the project's code.
type Own struct {
	// Dir is the folder of the repository in which its commands run, and Workdir that folder's path in the container.
	Dir, Workdir string
	// Base is the image that it is made from. Packages has the commands by which it installs Debian's packages.
	Base       string
	Packages   []string
	Entrypoint []string
}

// Options say how compose is called. Paths are relative to the folder that it is called in.
type Options struct {
	// Files is empty for those that compose finds itself, and EnvFiles for .env.
	Files, EnvFiles []string
	Directory       string
	Env             map[string]string
}

var names = []string{"compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml"}

// Find returns the files that compose reads in a folder, as paths in the repository.
func Find(p tooling.Project) []string {
	for _, folder := range p.Upwards() {
		if name := folder.First(names...); name != "" {
			files, base := []string{folder.Path(name)}, strings.TrimSuffix(name, path.Ext(name))
			if override := folder.First(base+".override.yaml", base+".override.yml"); override != "" {
				files = append(files, folder.Path(override))
			}
			return files
		}
	}
	return nil
}

// Load reads a project as compose would in a folder.
func Load(p tooling.Project, options Options) (_ Project, err error) {
	r := &reader{top: p.In("."), env: map[string]string{}, documents: map[string]*document{}, sources: map[string]string{}, folders: map[string][]string{}}
	files := Find(p)
	if listed := options.Env["COMPOSE_FILE"]; options.Files == nil && listed != "" {
		options.Files = strings.Split(listed, ":")
	}
	if options.Files != nil {
		files = nil
		for _, name := range options.Files {
			files = append(files, p.Path(name))
		}
	}
	if files == nil {
		return nil, errors.New("there is no compose file")
	}
	dir := path.Dir(files[0])
	if options.Directory != "" {
		dir = p.Path(options.Directory)
	}
	from := p
	if options.EnvFiles == nil {
		from, options.EnvFiles = p.In(dir), []string{".env"}
	}
	for _, name := range options.EnvFiles {
		if err := r.readEnv(from, name, options.Env, r.env); err != nil {
			return nil, err
		}
	}
	maps.Copy(r.env, options.Env)
	for _, name := range files {
		if err := r.read(name, dir); err != nil {
			return nil, err
		}
	}
	loaded, err := r.load()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", files[0], err)
	}
	var project Project
	for _, name := range loaded.ServiceNames() {
		service, err := r.convert(loaded.Services[name], loaded.Secrets)
		if err != nil {
			return nil, err
		}
		project = append(project, service)
	}
	return project, nil
}

func (r *reader) load() (project *types.Project, err error) {
	defer func() {
		// The library asserts the types of some values before it validates them.
		if recover() != nil {
			err = errors.New("a value has the wrong type")
		}
	}()
	return loader.LoadWithContext(context.Background(), types.ConfigDetails{ConfigFiles: r.layers, Environment: r.env}, func(o *loader.Options) {
		o.SetProjectName("project", true)
		o.SkipExtends, o.SkipInclude, o.SkipResolveEnvironment, o.SkipConsistencyCheck, o.SkipNormalization = true, true, true, true, true
		// Validating compiles the schema again for each layer.
		o.ResolvePaths, o.SkipValidation, o.Profiles = false, true, []string{"*"}
		o.Interpolate.TypeCastMapping = nil
		o.Interpolate.Substitute = func(text string, _ template.Mapping) (string, error) { return r.substitute(text, r.env) }
	})
}

// locate returns the path in the repository of a file that a service names, and whether it is there.
func (r *reader) locate(service, name string) (string, bool) {
	if path.IsAbs(name) || strings.HasPrefix(name, "~") {
		return "", false
	}
	for _, dir := range r.folders[service] {
		if r.top.Has(path.Join(dir, name)) {
			return path.Join(dir, name), true
		}
	}
	return path.Join(r.folders[service][0], name), false
}

func (r *reader) convert(config types.ServiceConfig, secrets types.Secrets) (Service, error) {
	s := Service{
		Service:   ledger.Service{Name: config.Name, Image: config.Image, Command: config.Command, Source: r.sources[config.Name], Env: map[string]string{}},
		Container: config.ContainerName, Profiles: config.Profiles, Needs: slices.Sorted(maps.Keys(config.DependsOn)),
	}
	for _, alias := range []string{config.ContainerName, config.Hostname} {
		if alias != "" && alias != s.Name {
			s.Aliases = lists.AppendNew(s.Aliases, alias)
		}
	}
	for _, link := range config.Links {
		name, _, _ := strings.Cut(link, ":")
		s.Needs = lists.AppendNew(s.Needs, name)
	}
	for _, file := range config.EnvFiles {
		if name, _ := r.locate(s.Name, file.Path); fs.ValidPath(name) {
			if err := r.readEnv(r.top, name, r.env, s.Env); err != nil {
				return s, err
			}
		}
	}
	for name, value := range config.Environment {
		if outer, ok := r.env[name]; value != nil {
			s.Env[name] = *value
		} else if ok {
			s.Env[name] = outer
		}
	}
	for _, secret := range config.Secrets {
		if source, ok := r.locate(s.Name, secrets[secret.Source].File); ok && secrets[secret.Source].File != "" {
			mount(&s.Service, source, path.Join("/run/secrets", strings.TrimPrefix(cmp.Or(secret.Target, secret.Source), "/run/secrets")))
		}
	}
	for _, volume := range config.Volumes {
		if source, ok := r.locate(s.Name, volume.Source); ok && volume.Type == types.VolumeTypeBind {
			mount(&s.Service, source, volume.Target)
		}
	}
	if s.Own = r.own(&s.Service, config); s.Own == nil && len(config.Entrypoint) > 0 {
		s.Command = slices.Concat([]string(config.Entrypoint), s.Command)
	}
	var published, inner []int
	for _, port := range config.Ports {
		local, _ := strconv.Atoi(port.Published)
		published, inner = append(published, local), append(inner, int(port.Target))
	}
	images.SetPorts(&s.Service, published, inner)
	return s, nil
}

// dataFolder matches where the images keep their data, which stays in the workspace.
const dataFolder tooling.Pattern = `^/(?:var/lib/(?:postgresql|mysql|rabbitmq|redis)|var/log|data)(?:/|$)`

func mount(service *ledger.Service, source, target string) {
	if target = path.Clean("/" + target); !dataFolder.Match(target) {
		if service.Mounts == nil {
			service.Mounts = map[string]string{}
		}
		service.Mounts[target] = source
	}
}

// Find returns the service with a name, or with a container of that name.
func (p Project) Find(name string) (Service, bool) {
	if i := slices.IndexFunc(p, func(s Service) bool { return s.Name == name || s.Container == name }); i >= 0 {
		return p[i], true
	}
	return Service{}, false
}

// Select returns the named services with all that they need. Without names, those are the ones of no profile or of the given ones.
func (p Project) Select(names, profiles []string) Project {
	names = slices.Clone(names)
	all := len(names) == 0
	for _, s := range p {
		if all && (len(s.Profiles) == 0 || slices.ContainsFunc(profiles, func(name string) bool { return name == "*" || slices.Contains(s.Profiles, name) })) {
			names = append(names, s.Name)
		}
	}
	for i := 0; i < len(names); i++ {
		s, _ := p.Find(names[i])
		names = lists.AppendNew(names, s.Needs...)
	}
	return slices.DeleteFunc(slices.Clone(p), func(s Service) bool { return !slices.Contains(names, s.Name) })
}
