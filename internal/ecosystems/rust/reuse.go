package rust

import (
	"path"

	"github.com/sag/sag/internal/shell"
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
