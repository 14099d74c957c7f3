package recipe

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/invopop/jsonschema"
	"go.yaml.in/yaml/v3"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/schema"
	"github.com/sag/sag/internal/yamlfile"
)

// EnvironmentFile is where a repository keeps its Environment.
const EnvironmentFile = ".hangar/environment.yaml"

// MaxEnvironment is the largest environment file that is read, in bytes.
const MaxEnvironment = 64 << 10

// An Environment says how a repository is set up, run and checked. Every field is optional. It
// cannot set the workspace's image, a credential or resources.
type Environment struct {
	// Extends names the environment whose fields are the defaults.
	Extends string `json:"extends,omitempty" yaml:"extends,omitempty"`
	// Install runs once. Start runs after it, before the terminals start.
	Install   Lines              `json:"install,omitempty" yaml:"install,omitempty"`
	Start     Lines              `json:"start,omitempty" yaml:"start,omitempty"`
	Terminals []Terminal         `json:"terminals,omitempty" yaml:"terminals,omitempty"`
	Services  map[string]Service `json:"services,omitempty" yaml:"services,omitempty"`
	// Ports are those that a person would want to reach.
	Ports []int `json:"ports,omitempty" yaml:"ports,omitempty,flow"`
	// Verify runs the unit tests. VerifyReports has patterns of the JUnit files that it writes.
	Verify        Lines `json:"verify,omitempty" yaml:"verify,omitempty"`
	VerifyReports Lines `json:"verify_reports,omitempty" yaml:"verify_reports,omitempty"`
	// BuildSecrets has names, never values.
	BuildSecrets []string `json:"build_secrets,omitempty" yaml:"build_secrets,omitempty"`
	// Lockfiles are the files whose change calls for building the environment again.
	Lockfiles []string `json:"lockfiles,omitempty" yaml:"lockfiles,omitempty"`
	Mocks     []Mock   `json:"mocks,omitempty" yaml:"mocks,omitempty"`
	// Heavy and Profile are hints for whoever schedules the work. SAG keeps them, and does not act on them.
	Heavy   bool   `json:"heavy,omitempty" yaml:"heavy,omitempty"`
	Profile string `json:"profile,omitempty" yaml:"profile,omitempty"`

	// lines maps a field, such as "install" or "services.db", to its line in the file.
	lines map[string]int
}

// A Terminal is a supervised long-running process.
type Terminal struct {
	Name    string `json:"name" yaml:"name" jsonschema:"pattern=^[A-Za-z0-9][A-Za-z0-9_.-]*$"`
	Command string `json:"command" yaml:"command" jsonschema:"minLength=1"`
	Cwd     string `json:"cwd,omitempty" yaml:"cwd,omitempty"`
	Port    int    `json:"port,omitempty" yaml:"port,omitempty" jsonschema:"minimum=1,maximum=65535"`
	// Ready is a command that exits 0 once the terminal is ready.
	Ready string `json:"ready,omitempty" yaml:"ready,omitempty"`
	// Autostart is true unless it is set.
	Autostart *bool  `json:"autostart,omitempty" yaml:"autostart,omitempty"`
	Restart   string `json:"restart,omitempty" yaml:"restart,omitempty" jsonschema:"enum=always,enum=on-failure,enum=never"`
}

// A Service is a container beside the workspace, reachable at its name.
type Service struct {
	Image   string            `json:"image" yaml:"image" jsonschema:"minLength=1"`
	Port    int               `json:"port,omitempty" yaml:"port,omitempty" jsonschema:"minimum=1,maximum=65535"`
	Env     map[string]string `json:"env,omitempty" yaml:"env,omitempty"`
	Volumes []string          `json:"volumes,omitempty" yaml:"volumes,omitempty"`
}

// A Mock is a stand-in for something that the environment cannot have.
type Mock struct {
	What string `json:"what" yaml:"what"`
	How  string `json:"how,omitempty" yaml:"how,omitempty"`
	Why  string `json:"why,omitempty" yaml:"why,omitempty"`
}

// Lines is a list of texts, which a file may also give as one text.
type Lines []string

// JSONSchema describes both forms.
func (Lines) JSONSchema() *jsonschema.Schema {
	one := &jsonschema.Schema{Type: "string"}
	return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{one, {Type: "array", Items: one}}}
}

// UnmarshalJSON reads either form.
func (l *Lines) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) != nil {
		return json.Unmarshal(data, (*[]string)(l))
	}
	if strings.TrimSpace(one) != "" {
		*l = Lines{one}
	}
	return nil
}

// MarshalYAML writes a single text as such.
func (l Lines) MarshalYAML() (any, error) {
	if len(l) == 1 {
		return l[0], nil
	}
	return []string(l), nil
}

// ReadEnvironment reads a repository's environment file. It returns nil if there is none.
func ReadEnvironment(files fs.FS) (*Environment, error) {
	file, err := files.Open(EnvironmentFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return ParseEnvironment(EnvironmentFile, file)
}

// ParseEnvironment reads an environment file against its schema. An error names the file, the
// field and the cause. Check says whether the environment can be used.
func ParseEnvironment(name string, r io.Reader) (*Environment, error) {
	e := &Environment{lines: map[string]int{}}
	document, err := yamlfile.Read(r, MaxEnvironment)
	if err != nil {
		return nil, prefixed(name, err)
	}
	if document.Root == nil {
		return e, nil
	}
	value, err := e.plain(document.Root, "")
	if err != nil || value == nil {
		return e, prefixed(name, err)
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, prefixed(name, err)
	}
	return e, schema.Decode(name, data, e)
}

func prefixed(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", name, err)
}

// These fields are numbers and booleans. Every other scalar is text, so that a password 007 or a
// command `true` stays as it was written.
var (
	numberField  = lazy.Compile(`^(ports/\d+|(terminals|services)/[^/]+/port)$`)
	booleanField = lazy.Compile(`^(heavy|terminals/\d+/autostart)$`)
)

// plain turns the YAML of a field, whose parts are separated by slashes, into JSON's values.
func (e *Environment) plain(node *yaml.Node, field string) (value any, err error) {
	dotted := strings.ReplaceAll(field, "/", ".")
	e.lines[dotted] = node.Line
	switch node.Kind {
	case yaml.AliasNode:
		return nil, fmt.Errorf("%s: line %d: aliases are not allowed", dotted, node.Line)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = e.plain(node.Content[i], path.Join(field, strconv.Itoa(i)))
		}
		return items, err
	case yaml.MappingNode:
		fields := map[string]any{}
		for i := 0; i < len(node.Content) && err == nil; i += 2 {
			key := node.Content[i]
			if _, twice := fields[key.Value]; twice {
				return nil, fmt.Errorf("%s: line %d: the key is there twice", strings.TrimPrefix(dotted+"."+key.Value, "."), key.Line)
			}
			fields[key.Value], err = e.plain(node.Content[i+1], path.Join(field, key.Value))
		}
		return fields, err
	}
	var number int
	var boolean bool
	switch {
	case node.ShortTag() == "!!null":
		return nil, nil
	case numberField.MatchString(field) && node.ShortTag() == "!!int" && node.Decode(&number) == nil:
		return number, nil
	case booleanField.MatchString(field) && node.Decode(&boolean) == nil:
		return boolean, nil
	}
	return node.Value, nil
}

// YAML returns the environment as a file.
func (e *Environment) YAML() []byte { return toYAML(e) }

func toYAML(value any) []byte {
	var file bytes.Buffer
	encoder := yaml.NewEncoder(&file)
	encoder.SetIndent(2)
	// The values are texts, numbers, lists and maps, which always encode.
	_ = errors.Join(encoder.Encode(value), encoder.Close())
	return file.Bytes()
}
