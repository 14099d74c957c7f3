package network

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
	"go.yaml.in/yaml/v3"

	"github.com/sag/sag/internal/tomlfile"
)

var comment = regexp.MustCompile(`(^|\s)[#;].*`)

// ReadINI reads files of key=value lines; a later file prevails. Sections are pip's: there a key is
// "section.lower-case-name", a colon can be the sign, and a value can go on over indented lines.
func (h forTools) ReadINI(files ...string) map[string]string {
	values := map[string]string{}
	for _, file := range files {
		section, key, signs := "", "", "="
		for raw := range strings.Lines(strings.ReplaceAll(h.read(file), "\r", "\n")) {
			line := strings.TrimSpace(comment.ReplaceAllString(raw, ""))
			switch sign := strings.IndexAny(line, signs); {
			case line == "":
			case line[0] == '[':
				section, key, signs = strings.Trim(line, "[]")+".", "", "=:"
			case section != "" && key != "" && (raw[0] == ' ' || raw[0] == '\t') && !strings.Contains(strings.SplitN(line, "://", 2)[0], "="):
				values[key] += " " + line
			case sign > 0:
				if key = strings.TrimSpace(line[:sign]); section != "" {
					key = strings.ToLower(section + strings.ReplaceAll(key, "_", "-"))
				}
				values[key] = strings.Trim(strings.TrimSpace(line[sign+1:]), `"'`)
			}
		}
	}
	return values
}

func (h forTools) ReadTOML(v any, files ...string) {
	for _, file := range files {
		if err := tomlfile.Decode(h.read(file), v); err != nil {
			h.malformed(file, err)
		}
	}
}

func (h forTools) ReadYAML(v any, files ...string) {
	for _, file := range files {
		document := h.readYAML(file)
		// A setting that was appended twice is no error to the tools that keep theirs so.
		if root := document.Root; root != nil && root.Kind == yaml.MappingNode {
			seen := map[string]bool{}
			for i := len(root.Content) - 2; i >= 0; i -= 2 {
				key := root.Content[i].Value
				if seen[key] {
					root.Content = slices.Delete(root.Content, i, i+2)
				}
				seen[key] = true
			}
		}
		if err := document.Decode(v); err != nil {
			h.malformed(file, err)
		}
	}
}

func (h forTools) WriteTOML(name string, v any) {
	content, _ := toml.Marshal(v) // Tables of strings always encode.
	h.Write(name, string(content))
}

// forTools is the host as the ecosystems' descriptions see it.
type forTools struct{ *host }

func (h forTools) Getenv(name string) string          { return h.Env[name] }
func (h forTools) ConfigFiles(name string) []string   { return h.configFiles(name) }
func (h forTools) Expand(setting string) string       { return h.value(setting) }
func (h forTools) Trust(file string)                  { h.caFiles = append(h.caFiles, h.expand(file)) }
func (h forTools) Mirror(tool, address string) string { return h.mirror(tool, address) }
func (h forTools) Setenv(name, value string)          { h.inside.Env[name] = value }
func (h forTools) Write(name, content string)         { h.write("home/"+name, content) }

func (h forTools) Path(dir, name string) string {
	if dir == "~" {
		dir = h.Home
	}
	return under(dir, name)
}

func (h forTools) Repositories(kind string) (addresses []string) {
	for _, r := range h.further(kind) {
		addresses = append(addresses, r.address())
	}
	return addresses
}

func (h forTools) HasPassword(address string) bool {
	return slices.ContainsFunc(h.routes, func(r *route) bool { return r.secret.password != "" && strings.Contains(address, r.address()) })
}

func (h forTools) Proxy() string {
	if u := h.proxy.inside["https"]; u != nil {
		return u.String()
	}
	return ""
}

// carryConda finds the user's copy of conda-forge, the one channel that SAG uses.
func (h *host) carryConda() {
	const channel = "conda-forge"
	var rc struct {
		Alias    string              `yaml:"channel_alias"`
		Channels []string            `yaml:"channels"`
		Custom   map[string]string   `yaml:"custom_channels"`
		Mirrored map[string][]string `yaml:"mirrored_channels"`
		Verify   string              `yaml:"ssl_verify"`
	}
	for _, file := range []string{under(h.configHome(), "conda/.condarc"), under(h.Home, ".conda/.condarc"), under(h.Home, ".condarc"), h.Env["CONDARC"], under(h.Home, ".mambarc"), h.Env["MAMBARC"]} {
		if err := h.readYAML(file).Decode(&rc); err != nil {
			h.malformed(file, err)
		}
	}
	h.caFiles = append(h.caFiles, h.expand(rc.Verify))
	named := slices.DeleteFunc(rc.Channels, func(name string) bool { return !strings.HasSuffix(strings.TrimSuffix(name, "/"), "/"+channel) })
	candidates := slices.Concat(rc.Mirrored[channel], named)
	if alias := cmp.Or(rc.Custom[channel], h.Env["MAMBA_CHANNEL_ALIAS"], h.Env["CONDA_CHANNEL_ALIAS"], rc.Alias); alias != "" {
		candidates = append(candidates, strings.TrimSuffix(alias, "/")+"/"+channel)
	}
	if len(candidates) == 0 {
		return
	}
	if address := h.mirror("conda", strings.TrimSuffix(h.value(candidates[0]), "/")); address != "" {
		h.inside.Env["MAMBA_MIRRORED_CHANNELS"] = fmt.Sprintf("{%s: [%q]}", channel, address)
	}
}
