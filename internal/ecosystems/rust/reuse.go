package rust

import (
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var reuse = tooling.Reuse{
	Resolved:   `(?:^|/)Cargo\.(?:toml|lock)$`,
	Unaffected: `cargo fetch(?: --locked)?|cargo install(?: --locked| --version[ =]\S+| \w[\w@.-]*)+`,
	// The programs at the top of a profile's folder are not kept: Cargo links them again, unless their source is gone.
	Outputs: []tooling.Output{{
		Paths: `(?:^|/)(?:Cargo\.lock$|target/(?:\.rustc_info\.json$|CACHEDIR\.TAG$|(?:[^/]+/){1,3}(?:(?:deps|build|incremental|\.fingerprint)/|examples/[^/]+-[0-9a-f]{16})))`,
	}},
	Reset:   []func(tooling.Rerun) string{rerunBuildScripts},
	Offline: map[string]string{"CARGO_NET_OFFLINE": "true"},
	Select:  []func([]tooling.Selected) map[string]string{selectTests},
}

func selectTests(tests []tooling.Selected) map[string]string {
	return tooling.Narrow("SAG_SELECT_CARGO", " ", tests, func(test tooling.Selected) []string {
		name := tooling.Pattern(`(?:^|#)([\w:]+)$`).Find(test.ID)
		if name == "" || slices.ContainsFunc(test.Known, func(o ledger.Outcome) bool { return !strings.Contains(o.Name, name) }) {
			return nil
		}
		return []string{name}
	})
}

// filtered stands in for cargo, whose test programs take no filter from the environment.
const filtered = `#!/bin/bash
PATH=${PATH//"${0%/*}:"/}
[[ $1 == test && $SAG_SELECT_CARGO ]] || exec cargo "$@"
[[ " $* " == *" -- "* ]] || set -- "$@" --
exec env -u SAG_SELECT_CARGO cargo "$@" $SAG_SELECT_CARGO
`

func instrument(l *tooling.Launch) {
	if l.Runs("cargo") {
		l.Files["lib/cargo"] = filtered
		l.Shell = append(l.Shell, `[[ -z $SAG_SELECT_CARGO ]] || command -p install "$folder/lib/cargo" "$folder/bin/cargo"`)
	}
}

// rerunBuildScripts is for a script that lists a folder. Cargo goes by the newest file, and by those that the script named last time.
func rerunBuildScripts(r tooling.Rerun) (script string) {
	for _, name := range r.Sources {
		if len(r.Added)+len(r.Deleted) > 0 && path.Base(name) == "build.rs" {
			script += shell.Line("touch", "-c", "--", name)
		}
	}
	return script
}
