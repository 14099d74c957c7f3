package jobs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sag/sag/internal/schema"
	"github.com/sag/sag/internal/yamlfile"
	"github.com/sag/sag/phases/envsetup"
	"github.com/sag/sag/phases/recipe"
)

const maxConfig = 1 << 20

// ReadConfig reads a configuration file, in YAML, over the settings of base. A token or secret that
// is written as $NAME is one of base's settings. An error names the file, the field and the cause.
func ReadConfig(path string, base envsetup.Config) (Config, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Config{}, fmt.Errorf("%s is not there. It names the allowed repositories, at the least: `repositories: {owner/name: {}}`", path)
	} else if err != nil {
		return Config{}, err
	}
	defer file.Close()
	c := configFile{Config: Config{Jobs: base}}
	if err := c.decode(path, file); err != nil {
		return Config{}, err
	}
	if err = c.resolve(filepath.Dir(path)); err == nil {
		err = c.check()
	}
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c.Config, nil
}

// A configFile is a Config whose key github also has the way in.
type configFile struct {
	Config
	Access struct {
		GitHub
		API        string `json:"api_url,omitempty"`
		Token      string `json:"token,omitempty"`
		AppID      int64  `json:"app_id,omitempty"`
		AppKeyFile string `json:"app_key_file,omitempty"`
	} `json:"github,omitzero"`
}

func (c *configFile) decode(name string, r io.Reader) error {
	file, err := readYAML(r)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	data, err := json.Marshal(file.Rest)
	if err != nil {
		return fmt.Errorf("%s: a key that is a number or a truth value must be quoted, and no number may be infinite", name)
	}
	named := map[string]*recipe.Environment{}
	maps.Copy(named, c.Jobs.Setup.Environments)
	c.Jobs.Setup.Environments = named
	for environment, node := range file.Environments {
		content, err := yaml.Marshal(&node)
		if err == nil {
			named[environment], err = recipe.ParseEnvironment(name+": environments."+environment, bytes.NewReader(content))
		}
		if err != nil {
			return err
		}
	}
	return schema.Decode(name, data, c)
}

// A document keeps the environments apart, for the parser of environment files.
type document struct {
	Environments map[string]yaml.Node
	Rest         map[string]any `yaml:",inline"`
}

func readYAML(r io.Reader) (file document, err error) {
	loaded, err := yamlfile.Read(r, maxConfig)
	switch {
	case err != nil:
		return file, err
	case loaded.Root == nil:
		return file, errors.New("it is empty, and must name the allowed repositories")
	case loaded.Root.Kind != yaml.MappingNode:
		return file, errors.New("it must have keys with values, such as `repositories: {owner/name: {}}`")
	}
	err = loaded.Decode(&file)
	return file, err
}

// resolve fills in what the file only names.
func (c *configFile) resolve(dir string) (err error) {
	settings := c.Jobs.Setup.Settings()
	secret := func(value string) string {
		name, named := strings.CutPrefix(value, "$")
		if !named {
			return value
		}
		if value = settings.Text(strings.Trim(name, "{}")); value == "" {
			settings.Fail("$"+name, "it is not set")
		}
		return value
	}
	c.GitHub = c.Access.GitHub
	for _, field := range []*string{&c.Access.Token, &c.GitHub.WebhookSecret, &c.Jira.Token, &c.Jira.WebhookSecret} {
		*field = secret(*field)
	}
	for name, token := range c.Members {
		c.Members[name] = secret(token)
	}
	for name, template := range c.Templates {
		c.Templates[name] = Template{secret(template.Secret), template.Job}
	}
	access := &c.Jobs.GitHub
	access.API = cmp.Or(c.Access.API, access.API)
	if key := c.Access.AppKeyFile; c.Access.AppID != 0 {
		if !filepath.IsAbs(key) {
			key = filepath.Join(dir, key)
		}
		access.AppID = fmt.Sprint(c.Access.AppID)
		if access.AppKey, err = os.ReadFile(key); err != nil {
			settings.Fail("github.app_key_file", "%v", err)
		}
	} else if c.Access.Token != "" {
		*access = envsetup.GitHub{API: access.API, Token: c.Access.Token}
	}
	return settings.Err()
}
