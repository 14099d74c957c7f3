package c

import (
	"path"
	"slices"

	"github.com/sag/sag/ledger/tooling"
)

// Only CMake's objects and what it found out about the machine are kept. The compiler lists what an object depends
// on, while a project's own rules, as in a Makefile, often leave something out.
var reuse = tooling.Reuse{
	Outputs: []tooling.Output{{Runner: "cmake", Paths: `(?:^|/)(?:CMakeFiles/|CMakeCache\.txt$|\.ninja_(?:deps|log)$)`, Unless: objectsMayBeWrong}},
	// Coverage counts add up from run to run.
	Reset: []func(tooling.Rerun) string{func(r tooling.Rerun) string {
		if !r.Runs("cmake") {
			return ""
		}
		return `find . -name .git -prune -o -path '*/CMakeFiles/*' -name '*.gcda' -exec rm -f -- {} +`
	}},
}

const (
	// configures matches the files that CMake may have read for what it keeps in its cache.
	configures tooling.Pattern = `(?i)cmake|\.in$|(?:^|/)version[^/]*$`
	// makesFolder matches a command that fails if the build's folder exists.
	makesFolder tooling.Pattern = `\bmkdir +[^-\s]`
)

func objectsMayBeWrong(r tooling.Rerun) bool {
	// A new header may hide another, or be one that the configuration looked for.
	return len(r.Deleted) > 0 || makesFolder.Match(r.Script) || slices.ContainsFunc(r.Paths(), configures.Match) ||
		slices.ContainsFunc(r.Added, func(name string) bool { return !slices.Contains([]string{".c", ".cc", ".cpp", ".cxx"}, path.Ext(name)) })
}
