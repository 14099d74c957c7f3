package compose

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/compose-spec/compose-go/v2/types"
	"go.yaml.in/yaml/v3"

	"github.com/sag/sag/internal/yamlfile"
	"github.com/sag/sag/ledger/tooling"
)

// The library would read the host's files for extends, include, env_file and label_file. So it is
// given copies that have only the keys below, and the files that those name are read here, from the repository.
var keys = strings.Fields(`image build command entrypoint environment env_file ports volumes secrets depends_on links profiles
	container_name hostname working_dir`)

const (
	maxFileSize = 512 << 10
	maxFiles    = 32
	maxServices = 100
	// maxLayers bounds the services that are extended, together.
	maxLayers = 64
	// A range of ports would become one entry for each.
	portRange tooling.Pattern = `\d-\d`
)

type fields = map[string]yaml.Node

// A document is one compose file.
type document struct {
	name     string
	Services map[string]yaml.Node
	Secrets  map[string]struct{ File string }
	Include  []yaml.Node
}

// A layer is a part of a project, which later ones override.
type layer struct {
	Services map[string]fields            `yaml:"services"`
	Secrets  map[string]map[string]string `yaml:"secrets,omitempty"`
}

// A reader turns the files of one project into layers.
type reader struct {
	expander
	top       tooling.Project
	env       map[string]string
	documents map[string]*document
	layers    []types.ConfigFile
	// sources has where each service is first named, and folders those to which its paths may be relative.
	sources map[string]string
	folders map[string][]string
}

func (r *reader) open(name string) (*document, error) {
	if d := r.documents[name]; d != nil {
		return d, nil
	}
	if len(r.documents) == maxFiles {
		return nil, fmt.Errorf("the project has more than %d files", maxFiles)
	}
	d := &document{name: name}
	file, err := yamlfile.Open(r.top.FS, name, maxFileSize)
	if err == nil {
		err = file.Decode(d)
	}
	if err == nil && d.Services == nil && d.Include == nil {
		// The first format had its services at the top.
		err = file.Decode(&d.Services)
		for key, node := range d.Services {
			if _, named := d.Services["services"]; named || node.Kind != yaml.MappingNode || strings.HasPrefix(key, "x-") || slices.Contains([]string{"volumes", "networks", "secrets"}, key) {
				delete(d.Services, key)
			}
		}
	}
	if err == nil && len(d.Services) > maxServices {
		err = fmt.Errorf("it has more than %d services", maxServices)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	r.documents[name] = d
	return d, nil
}

// beside returns the path of a file that a document names.
func (r *reader) beside(d *document, name string) (string, error) {
	name, err := r.substitute(name, r.env)
	if err == nil && path.IsAbs(name) {
		err = fmt.Errorf("%s: %s lies outside the repository", d.name, name)
	}
	return path.Join(path.Dir(d.name), name), err
}

// read adds the layers of a file whose paths are relative to dir.
func (r *reader) read(name, dir string) error {
	if len(r.layers) > maxLayers+maxFiles {
		return errors.New("its files include each other too often")
	}
	d, err := r.open(name)
	if err != nil {
		return err
	}
	includes := d.Include
	d.Include = nil // once is enough, and ends a cycle
	for _, entry := range includes {
		var long struct{ Path yaml.Node }
		if entry.Decode(&long) == nil {
			entry = long.Path
		}
		var names []string
		if entry.Decode(&names) != nil {
			names = []string{entry.Value}
		}
		for _, included := range names {
			if included, err = r.beside(d, included); err == nil {
				err = r.read(included, path.Dir(included))
			}
			if err != nil {
				return err
			}
		}
	}
	own := layer{Services: map[string]fields{}, Secrets: map[string]map[string]string{}}
	for secret, config := range d.Secrets {
		if config.File != "" {
			own.Secrets[secret] = map[string]string{"file": config.File}
		}
	}
	for service, node := range d.Services {
		if r.sources[service] == "" {
			r.sources[service] = fmt.Sprintf("%s:%d", name, max(node.Line-1, 1))
		}
		r.folders[service] = append(r.folders[service], dir)
		if own.Services[service], err = r.service(d, service, service, 0); err != nil {
			return err
		}
	}
	return r.add(name, own)
}

func (r *reader) add(name string, l layer) error {
	content, err := yaml.Marshal(l)
	r.layers = append(r.layers, types.ConfigFile{Filename: name, Content: content})
	return err
}

// service returns the fields of a document's service, after adding what it extends as layers of the service called as.
func (r *reader) service(d *document, name, as string, depth int) (fields, error) {
	node, ok := d.Services[name]
	var all fields
	if err := node.Decode(&all); err != nil || !ok {
		return nil, fmt.Errorf("%s does not describe a service %s", d.name, name)
	}
	if extends, ok := all["extends"]; ok {
		if depth > maxLayers || len(r.layers) > maxLayers {
			return nil, fmt.Errorf("%s: more than %d services are extended, or one extends itself", d.name, maxLayers)
		}
		if err := r.extend(d, extends, as, depth); err != nil {
			return nil, err
		}
	}
	kept := fields{}
	for _, key := range keys {
		if value, ok := all[key]; ok {
			kept[key] = *expanded(&value)
		}
	}
	if ports, ok := kept["ports"]; ok {
		ports.Content = slices.DeleteFunc(ports.Content, func(port *yaml.Node) bool {
			text, _ := r.substitute(port.Value, r.env)
			return portRange.Match(text)
		})
		kept["ports"] = ports
	}
	return kept, nil
}

func (r *reader) extend(d *document, extends yaml.Node, as string, depth int) error {
	var base struct{ File, Service string }
	if extends.Decode(&base) != nil {
		base.Service = extends.Value
	}
	if base.File != "" {
		name, err := r.beside(d, base.File)
		if err == nil {
			d, err = r.open(name)
		}
		if err != nil {
			return err
		}
		r.folders[as] = append(r.folders[as], path.Dir(name))
	}
	inherited, err := r.service(d, base.Service, as, depth+1)
	if err != nil {
		return err
	}
	return r.add(d.name, layer{Services: map[string]fields{as: inherited}})
}

// expanded returns a copy of a node that needs no anchor.
func expanded(node *yaml.Node) *yaml.Node {
	if node.Alias != nil {
		node = node.Alias
	}
	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	if node.Tag == "!!null" {
		copied.Value = "null" // the encoder would quote an empty one
	}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, expanded(child))
	}
	return copied
}
