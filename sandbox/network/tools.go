package network

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/sag/sag/internal/tomlfile"
)

var comment = regexp.MustCompile(`(^|\s)[#;].*`)

// ini reads files of key=value lines; a later file prevails. Sections are pip's: there a key is
// "section.lower-case-name", a colon can be the sign, and a value can go on over indented lines.
func (h *host) ini(files ...string) map[string]string {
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

func (h *host) toml(v any, files ...string) {
	for _, file := range files {
		if err := tomlfile.Decode(h.read(file), v); err != nil {
			h.malformed(file, err)
		}
	}
}

func (h *host) writeTOML(name string, v any) {
	content, _ := toml.Marshal(v) // Tables of strings always encode.
	h.write(name, string(content))
}

type uvSettings struct {
	IndexURL string    `toml:"index-url,omitempty"`
	Extra    []string  `toml:"extra-index-url,omitempty"`
	Index    []uvIndex `toml:"index,omitempty"`
}

type uvIndex struct {
	URL               string
	Default, Explicit bool
}

// carryPython gives pip and uv the same indexes, whichever of them the user has set up: the
// project decides which one runs.
func (h *host) carryPython() {
	files := slices.Concat([]string{"/etc/pip.conf", under(h.Home, ".pip/pip.conf"), under(h.Env["APPDATA"], "pip/pip.ini")},
		h.configFiles("pip/pip.conf"), []string{h.Env["PIP_CONFIG_FILE"]})
	values := h.ini(files...)
	pip := func(key string) string {
		return cmp.Or(h.Env["PIP_"+strings.ToUpper(strings.ReplaceAll(key, "-", "_"))], values["install."+key], values["global."+key])
	}
	h.caFiles = append(h.caFiles, h.expand(pip("cert")))

	var uv struct {
		uvSettings
		Pip uvSettings
	}
	h.toml(&uv, append(h.configFiles("uv/uv.toml"), h.Env["UV_CONFIG_FILE"])...)
	uv.IndexURL, uv.Extra = cmp.Or(uv.IndexURL, uv.Pip.IndexURL), append(uv.Extra, uv.Pip.Extra...)
	for _, index := range uv.Index {
		if index.Default {
			uv.IndexURL = index.URL
		} else if !index.Explicit {
			uv.Extra = append(uv.Extra, index.URL)
		}
	}
	inside := uvSettings{IndexURL: h.mirror("Python", cmp.Or(pip("index-url"), h.Env["UV_DEFAULT_INDEX"], h.Env["UV_INDEX_URL"], uv.IndexURL))}
	for _, address := range slices.Concat(strings.Fields(pip("extra-index-url")+" "+h.Env["UV_EXTRA_INDEX_URL"]+" "+h.Env["UV_INDEX"]), uv.Extra) {
		if name, rest, named := strings.Cut(address, "="); named && !strings.Contains(name, "/") {
			address = rest
		}
		if address = h.mirror("Python", address); address != "" && !slices.Contains(inside.Extra, address) {
			inside.Extra = append(inside.Extra, address)
		}
	}
	for _, r := range h.further("python") {
		inside.Extra = append(inside.Extra, strings.TrimSuffix(r.address(), "simple/")+"simple/")
	}
	if inside.IndexURL == "" && inside.Extra == nil {
		return
	}
	h.writeTOML("home/.config/uv/uv.toml", inside)
	conf := "[global]\n"
	if slices.ContainsFunc(h.routes, func(r *route) bool {
		return r.secret.password != "" && strings.Contains(fmt.Sprint(inside), r.address())
	}) {
		// A requirements file may name that index by its own address. Without this, pip stops at the 401 to ask for a password.
		conf += "no-input = true\n"
	}
	for _, setting := range [][2]string{{"index-url", inside.IndexURL}, {"extra-index-url", strings.Join(inside.Extra, " ")}, {"trusted-host", pip("trusted-host")}} {
		if setting[1] != "" {
			conf += setting[0] + " = " + setting[1] + "\n"
		}
	}
	h.write("home/.config/pip/pip.conf", conf)
}

func (h *host) carryNode() {
	values := h.ini(cmp.Or(h.variable("npm_config_userconfig"), under(h.Home, ".npmrc")))
	values["registry"] = cmp.Or(h.variable("npm_config_registry"), values["registry"])
	h.caFiles = append(h.caFiles, h.expand(h.value(values["cafile"])))
	npmrc := ""
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key != "registry" && (key[0] != '@' || !strings.HasSuffix(key, ":registry")) {
			continue
		}
		address := h.mirror("npm", h.value(values[key]))
		if address == "" {
			continue
		}
		npmrc += key + "=" + address + "\n"
		if key == "registry" { // Corepack and Yarn 2 do not read .npmrc.
			h.inside.Env["COREPACK_NPM_REGISTRY"] = strings.TrimSuffix(address, "/")
			h.inside.Env["YARN_NPM_REGISTRY_SERVER"] = address
			if u, _ := url.Parse(address); u.Scheme == "http" {
				h.inside.Env["YARN_UNSAFE_HTTP_WHITELIST"] = u.Hostname()
			}
		}
	}
	if npmrc != "" {
		h.write("home/.npmrc", npmrc)
	}
	// Nor does Yarn 2 read the usual variable.
	if u := h.proxy.inside["https"]; u != nil {
		h.inside.Env["YARN_HTTPS_PROXY"] = u.String()
	}
}

func (h *host) carryGo() {
	values := h.ini(append(h.configFiles("go/env"), strings.TrimPrefix(h.Env["GOENV"], "off"))...)
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB"} {
		if value := cmp.Or(h.Env[name], values[name]); value != "" {
			h.inside.Env[name] = value
		}
	}
	if cmp.Or(h.Env["GOSUMDB"], values["GOSUMDB"]) == "off" {
		h.inside.Env["GOSUMDB"] = "off"
	}
	list := ""
	for rest := cmp.Or(h.Env["GOPROXY"], values["GOPROXY"]); rest != ""; {
		end := strings.IndexAny(rest+",", ",|")
		entry, separator := strings.TrimSpace(rest[:end]), (rest + ",")[end:end+1]
		rest = rest[min(end+1, len(rest)):]
		if entry != "direct" && entry != "off" && entry != "" {
			if !strings.Contains(entry, "://") {
				entry = "https://" + entry
			}
			entry = h.mirror("Go", entry)
		}
		if entry != "" {
			list += entry + separator
		}
	}
	if list != "" {
		h.inside.Env["GOPROXY"] = list[:len(list)-1]
	}
}

type cargoSettings struct {
	Source     map[string]cargoSource   `toml:"source,omitempty"`
	Registries map[string]cargoSource   `toml:"registries,omitempty"`
	HTTP       *struct{ CAInfo string } `toml:"http"`
}

type cargoSource struct {
	Registry    string `toml:"registry,omitempty"`
	Index       string `toml:"index,omitempty"`
	ReplaceWith string `toml:"replace-with,omitempty"`
}

func (h *host) carryCargo() {
	var s cargoSettings
	dir := cmp.Or(h.Env["CARGO_HOME"], under(h.Home, ".cargo"))
	h.toml(&s, under(dir, "config.toml"), under(dir, "config"))
	if s.HTTP != nil {
		h.caFiles, s.HTTP = append(h.caFiles, s.HTTP.CAInfo), nil
	}
	carry := func(index string) string {
		address, sparse := strings.CutPrefix(index, "sparse+")
		if address = h.mirror("cargo", address); sparse && address != "" {
			return "sparse+" + address
		}
		return address
	}
	for _, table := range []map[string]cargoSource{s.Source, s.Registries} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			source := table[name]
			if table[name] = (cargoSource{carry(source.Registry), carry(source.Index), source.ReplaceWith}); table[name] == (cargoSource{}) {
				delete(table, name) // such as a folder on the host
			}
		}
	}
	maps.DeleteFunc(s.Source, func(_ string, source cargoSource) bool {
		return source.ReplaceWith != "" && s.Source[source.ReplaceWith] == cargoSource{} && s.Registries[source.ReplaceWith] == cargoSource{}
	})
	if len(s.Source)+len(s.Registries) > 0 {
		h.writeTOML("home/.cargo/config.toml", s)
	}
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
