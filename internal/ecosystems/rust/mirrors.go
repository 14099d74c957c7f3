package rust

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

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

func mirrors(h tooling.Host) {
	var s cargoSettings
	dir := cmp.Or(h.Getenv("CARGO_HOME"), h.Path("~", ".cargo"))
	h.ReadTOML(&s, h.Path(dir, "config.toml"), h.Path(dir, "config"))
	if s.HTTP != nil {
		h.Trust(s.HTTP.CAInfo)
		s.HTTP = nil
	}
	carry := func(index string) string {
		address, sparse := strings.CutPrefix(index, "sparse+")
		if address = h.Mirror("cargo", address); sparse && address != "" {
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
		h.WriteTOML(".cargo/config.toml", s)
	}
}
