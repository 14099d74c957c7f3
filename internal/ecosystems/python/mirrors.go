package python

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

type uvSettings struct {
	IndexURL string    `toml:"index-url,omitempty"`
	Extra    []string  `toml:"extra-index-url,omitempty"`
	Index    []uvIndex `toml:"index,omitempty"`
}

type uvIndex struct {
	URL               string
	Default, Explicit bool
}

// mirrors gives pip and uv the same indexes, whichever of them the user has set up: the
// project decides which one runs.
func mirrors(h tooling.Host) {
	files := slices.Concat([]string{"/etc/pip.conf", h.Path("~", ".pip/pip.conf"), h.Path(h.Getenv("APPDATA"), "pip/pip.ini")},
		h.ConfigFiles("pip/pip.conf"), []string{h.Getenv("PIP_CONFIG_FILE")})
	values := h.ReadINI(files...)
	pip := func(key string) string {
		return cmp.Or(h.Getenv("PIP_"+strings.ToUpper(strings.ReplaceAll(key, "-", "_"))), values["install."+key], values["global."+key])
	}
	h.Trust(pip("cert"))

	var uv struct {
		uvSettings
		Pip uvSettings
	}
	h.ReadTOML(&uv, append(h.ConfigFiles("uv/uv.toml"), h.Getenv("UV_CONFIG_FILE"))...)
	uv.IndexURL, uv.Extra = cmp.Or(uv.IndexURL, uv.Pip.IndexURL), append(uv.Extra, uv.Pip.Extra...)
	for _, index := range uv.Index {
		if index.Default {
			uv.IndexURL = index.URL
		} else if !index.Explicit {
			uv.Extra = append(uv.Extra, index.URL)
		}
	}
	inside := uvSettings{IndexURL: h.Mirror("Python", cmp.Or(pip("index-url"), h.Getenv("UV_DEFAULT_INDEX"), h.Getenv("UV_INDEX_URL"), uv.IndexURL))}
	for _, address := range slices.Concat(strings.Fields(pip("extra-index-url")+" "+h.Getenv("UV_EXTRA_INDEX_URL")+" "+h.Getenv("UV_INDEX")), uv.Extra) {
		if name, rest, named := strings.Cut(address, "="); named && !strings.Contains(name, "/") {
			address = rest
		}
		if address = h.Mirror("Python", address); address != "" && !slices.Contains(inside.Extra, address) {
			inside.Extra = append(inside.Extra, address)
		}
	}
	for _, address := range h.Repositories("python") {
		inside.Extra = append(inside.Extra, strings.TrimSuffix(address, "simple/")+"simple/")
	}
	if inside.IndexURL == "" && inside.Extra == nil {
		return
	}
	h.WriteTOML(".config/uv/uv.toml", inside)
	conf := "[global]\n"
	if slices.ContainsFunc(append(inside.Extra, inside.IndexURL), h.HasPassword) {
		// A requirements file may name that index by its own address. Without this, pip stops at the 401 to ask for a password.
		conf += "no-input = true\n"
	}
	for _, setting := range [][2]string{{"index-url", inside.IndexURL}, {"extra-index-url", strings.Join(inside.Extra, " ")}, {"trusted-host", pip("trusted-host")}} {
		if setting[1] != "" {
			conf += setting[0] + " = " + setting[1] + "\n"
		}
	}
	h.Write(".config/pip/pip.conf", conf)
}
