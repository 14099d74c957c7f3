package golang

import (
	"cmp"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

func mirrors(h tooling.Host) {
	values := h.ReadINI(append(h.ConfigFiles("go/env"), strings.TrimPrefix(h.Getenv("GOENV"), "off"))...)
	for _, name := range []string{"GOPRIVATE", "GONOPROXY", "GONOSUMDB"} {
		if value := cmp.Or(h.Getenv(name), values[name]); value != "" {
			h.Setenv(name, value)
		}
	}
	if cmp.Or(h.Getenv("GOSUMDB"), values["GOSUMDB"]) == "off" {
		h.Setenv("GOSUMDB", "off")
	}
	list := ""
	for rest := cmp.Or(h.Getenv("GOPROXY"), values["GOPROXY"]); rest != ""; {
		end := strings.IndexAny(rest+",", ",|")
		entry, separator := strings.TrimSpace(rest[:end]), (rest + ",")[end:end+1]
		rest = rest[min(end+1, len(rest)):]
		if entry != "direct" && entry != "off" && entry != "" {
			if !strings.Contains(entry, "://") {
				entry = "https://" + entry
			}
			entry = h.Mirror("Go", entry)
		}
		if entry != "" {
			list += entry + separator
		}
	}
	if list != "" {
		h.Setenv("GOPROXY", list[:len(list)-1])
	}
}
