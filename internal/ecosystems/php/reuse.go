package php

import (
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

var reuse = tooling.Reuse{
	Effects: []func(tooling.Command, tooling.Change) (tooling.Effect, bool){effect},
	// With these, Composer installs the same packages again, without asking an index.
	Outputs: []tooling.Output{{Paths: `(?:^|/)(?:composer\.lock$|vendor/)`, Unless: func(r tooling.Rerun) bool { return !strings.Contains(r.Script, "composer") }}},
	Reset: []func(tooling.Rerun) string{func(r tooling.Rerun) string {
		if !strings.Contains(r.Script, "composer") {
			return ""
		}
		// A package of the checkout may have been copied there.
		return `find . -name vendor -prune -o -name composer.json -exec grep -lZ '"type": *"path"' {} + | while IFS= read -rd '' file; do rm -rf -- "${file%/*}/vendor"; done`
	}},
}

// effect skips an install that runs no script and lists no classes.
func effect(c tooling.Command, _ tooling.Change) (tooling.Effect, bool) {
	switch {
	case !tooling.Pattern(`^composer (?:-\S+ )*(?:i|install|u|update)(?: |$)`).Match(c.Line):
		return tooling.Unknown, false
	case !c.Has("composer.json"), tooling.Pattern(`\$| -[a-z]*[oad]\b| --(?:optimize|classmap|apcu|working-dir)`).Match(c.Line),
		c.Mentions(`"(?:classmap[\w-]*|optimize-autoloader|(?:pre|post)-(?:install|update|autoload|package)[\w-]*)"\s*:|"type"\s*:\s*"path"`, "composer.json"):
		return tooling.RunAgain, true
	}
	return tooling.Skip, true
}
