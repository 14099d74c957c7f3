package envsetup

import (
	"io/fs"
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// maxExtras keeps a goal at about ten commands.
const maxExtras = 7

// extraCommands returns what the plan leaves out: a way to install and to build if it has none, the
// checks that the workflows run, and then those that other files show.
func extraCommands(set *tooling.Set, files fs.FS, plan ledger.Plan, lints []string) (found []Command) {
	var have []Command
	for _, step := range plan.Steps {
		have = append(have, Command{Kind: string(step.Role), Command: step.Command})
	}
	offer := func(c Command) {
		runs := func(script string) bool {
			return strings.Contains("\n"+script+"\n", "\n"+c.Command+"\n") || strings.Contains("\n"+script, "\n"+c.Command+" ")
		}
		known := slices.ContainsFunc(have, func(other Command) bool {
			return other.Kind == c.Kind && c.Kind != kindLint || runs(other.Command)
		})
		if !known && len(found) < maxExtras {
			found, have = append(found, c), append(have, c)
		}
	}
	shown := func(kind string, purpose tooling.Purpose) {
		for _, own := range []bool{true, false} {
			for _, extra := range set.Extras {
				if extra.Purpose != purpose || extra.Own != own {
					continue
				}
				content, pattern := read(files, extra.File), extra.Shows.Regexp()
				for _, match := range pattern.FindAllStringSubmatchIndex(content, maxExtras) {
					offer(Command{Kind: kind, Command: wrapped(set, files, string(pattern.ExpandString(nil, extra.Command, content, match)))})
				}
			}
		}
	}
	shown(kindInstall, tooling.Installs)
	shown(kindBuild, tooling.Builds)
	for _, lint := range lints {
		offer(Command{Kind: kindLint, Command: lint})
	}
	shown(kindLint, tooling.Lints)
	return found
}

func wrapped(set *tooling.Set, files fs.FS, command string) string {
	for _, w := range set.Wrappers {
		if _, err := fs.Stat(files, w.File); err == nil {
			command = w.Program.Regexp().ReplaceAllString(command, w.Call)
		}
	}
	return command
}
