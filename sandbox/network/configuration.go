package network

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sag/sag/internal/yamlfile"
)

// configuration is SAG's own file. docs/networks.md describes it.
type configuration struct {
	Certificates []string     `yaml:"certificates"`
	Repositories []repository `yaml:"repositories"`
	AllowHosts   []string     `yaml:"allow_hosts"`
}

type repository struct {
	URL         string `yaml:"url"`
	Kind        string `yaml:"kind"`
	Username    string `yaml:"username"`
	Password    string `yaml:"password"`
	PasswordEnv string `yaml:"password_env"`
	Server      string `yaml:"server"`
	Netrc       bool   `yaml:"netrc"`
}

func (h *host) configurationFile() string {
	return cmp.Or(h.File, under(h.configHome(), "sag/config.yaml"))
}

// quoted matches where a parser's error quotes the file, which may be a password.
var quoted = regexp.MustCompile("`.*`|'.*'|\".*\"")

func (h *host) malformed(file string, err error) {
	h.fail("%s: %s", file, quoted.ReplaceAllString(err.Error(), "…"))
}

// readYAML returns an empty document for a file that is missing or malformed.
func (h *host) readYAML(file string) yamlfile.Document {
	document, err := yamlfile.Read(strings.NewReader(h.read(file)), 1<<20)
	if err != nil {
		h.malformed(file, err)
	}
	return document
}

func (h *host) readConfiguration(maven mavenSettings) {
	file := h.configurationFile()
	if _, err := os.ReadFile(file); err != nil && (h.File != "" || errors.Is(err, os.ErrPermission)) {
		h.fail("reading SAG's configuration: %w", err)
		return
	}
	var c configuration
	if err := h.readYAML(file).DecodeStrict(&c); err != nil {
		h.malformed(file, err)
		return
	}
	for _, path := range c.Certificates {
		if path = h.expand(path); !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(file), path)
		}
		if data, err := os.ReadFile(path); err != nil {
			h.fail("%s: certificates: %w", file, err)
		} else if ders := decodeCertificates(data); len(ders) == 0 || damaged(ders[0]) {
			h.fail("%s: certificates: %s holds no certificate in PEM or DER", file, path)
		}
		h.caFiles = append(h.caFiles, path)
	}
	for _, entry := range c.AllowHosts {
		if err := h.allowEntry(entry); err != nil {
			h.fail("%s: allow_hosts: %w", file, err)
		}
	}
	for i, r := range c.Repositories {
		if err := h.addRepository(r, maven); err != nil {
			h.fail("%s: repository %d: %w", file, i+1, err)
		}
	}
}

func (h *host) expand(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return under(h.Home, rest)
	}
	return path
}

func (h *host) addRepository(r repository, maven mavenSettings) error {
	u, err := url.Parse(strings.TrimSpace(r.URL))
	switch {
	case err != nil || !web(u):
		return errors.New("url must be an address that starts with https:// or http://")
	case u.User != nil || u.RawQuery != "":
		return errors.New("url must hold no password and no query; use username and password")
	case r.Kind != "" && r.Kind != "maven" && r.Kind != "python":
		return fmt.Errorf("kind is %q, and must be maven or python, or be left out", r.Kind)
	}
	sources := 0
	for _, given := range []bool{r.Password != "", r.PasswordEnv != "", r.Server != "", r.Netrc} {
		if given {
			sources++
		}
	}
	if sources != 1 {
		return errors.New("give exactly one of password, password_env, server and netrc")
	}
	secret := credential{r.Username, r.Password}
	switch {
	case r.PasswordEnv != "":
		if secret.password = h.Env[r.PasswordEnv]; secret.password == "" {
			return fmt.Errorf("the variable %s is not set", r.PasswordEnv)
		}
	case r.Server != "":
		r.Kind = cmp.Or(r.Kind, "maven")
		if secret, err = maven.credential(r.Server); err != nil {
			return err
		}
	case r.Netrc:
		file := cmp.Or(h.Env["NETRC"], under(h.Home, ".netrc"))
		if secret = netrc(cmp.Or(h.read(file), h.read(under(h.Home, "_netrc"))), u.Hostname()); secret.password == "" {
			return fmt.Errorf("%s has no password for machine %s", file, u.Hostname())
		}
	}
	h.addRoute(&route{url: h.hideTokens(u), secret: secret, kind: r.Kind, id: r.Server})
	return nil
}

var netrcWord = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|(\S+)`)

// netrc returns the first entry for a machine. The default entry is not meant for it, and is not used.
func netrc(content, machine string) (found credential) {
	var key, current string
	for line := range strings.Lines(content) {
		for _, match := range netrcWord.FindAllStringSubmatch(line, -1) {
			word := match[2] + strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(match[1])
			if key == "" && strings.HasPrefix(word, "#") {
				break
			}
			wanted := strings.EqualFold(current, machine)
			switch {
			case key == "" && (word == "machine" || word == "default") && wanted:
				return found
			case key == "" && word == "default":
				continue
			case key == "":
				key = word
				continue
			case key == "machine":
				current = word
			case key == "login" && wanted:
				found.username = word
			case key == "password" && wanted:
				found.password = word
			}
			key = ""
		}
	}
	return found
}
