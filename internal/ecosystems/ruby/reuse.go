package ruby

import (
	"slices"

	"github.com/sag/sag/ledger/tooling"
)

var reuse = tooling.Reuse{
	Dependencies: `\.gemspec$|(?:^|/)gemfiles/`,
	Unaffected:   `bundle config .*|gem (?:install|update)(?: --?[a-z-]+| [\w:-]+| [~>=<\d][\d.]*)+`,
	Effects:      []func(tooling.Command, tooling.Change) (tooling.Effect, bool){effect},
	Outputs:      []tooling.Output{{Paths: `(?:^|/)Gemfile\.lock$`}},
}

// effect skips Bundler, which loads the checkout's gems in place and compiles none of them, unless the lock file has an old version of one.
func effect(c tooling.Command, change tooling.Change) (tooling.Effect, bool) {
	if !tooling.Pattern(`^bundle(?: install)?(?: -.*)?$`).Match(c.Line) {
		return tooling.Unknown, false
	}
	if slices.ContainsFunc(change.Paths(), tooling.Pattern(`(?i)version|gemfile|(?:^|/)vendor/cache/`).Match) {
		return tooling.RunAgain, true
	}
	return tooling.Skip, true
}
