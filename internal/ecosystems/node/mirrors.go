package node

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

func mirrors(h tooling.Host) {
	variable := func(name string) string {
		return strings.TrimSpace(cmp.Or(h.Getenv(name), h.Getenv(strings.ToUpper(name))))
	}
	values := h.ReadINI(cmp.Or(variable("npm_config_userconfig"), h.Path("~", ".npmrc")))
	values["registry"] = cmp.Or(variable("npm_config_registry"), values["registry"])
	h.Trust(h.Expand(values["cafile"]))
	npmrc := ""
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key != "registry" && (key[0] != '@' || !strings.HasSuffix(key, ":registry")) {
			continue
		}
		address := h.Mirror("npm", h.Expand(values[key]))
		if address == "" {
			continue
		}
		npmrc += key + "=" + address + "\n"
		if key == "registry" { // Corepack and Yarn 2 do not read .npmrc.
			h.Setenv("COREPACK_NPM_REGISTRY", strings.TrimSuffix(address, "/"))
			h.Setenv("YARN_NPM_REGISTRY_SERVER", address)
			if u, _ := url.Parse(address); u.Scheme == "http" {
				h.Setenv("YARN_UNSAFE_HTTP_WHITELIST", u.Hostname())
			}
		}
	}
	if npmrc != "" {
		h.Write(".npmrc", npmrc)
	}
	// Nor does Yarn 2 read the usual variable.
	if proxy := h.Proxy(); proxy != "" {
		h.Setenv("YARN_HTTPS_PROXY", proxy)
	}
}
