package bun

import (
	"github.com/sag/sag/internal/ecosystems/node"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const (
	// options matches what may stand before a subcommand.
	options     = `(?:(?:--cwd|--filter|-F|-c|--config) \S+ |-\S+ )*`
	ownCommands = `ci|i|install|a|add|remove|rm|update|outdated|link|unlink|pm|publish|patch|audit|info|why|init|create|upgrade`
	digits      = "0123456789"
)

// Describe implements [tooling.Describer].
func (Ecosystem) Describe() tooling.Description {
	return tooling.Description{
		Toolchains: []tooling.Toolchain{toolchain},
		Runners: []tooling.Runner{
			{
				Name: "bun:test", Configuration: `\.?bunfig\.toml`, Variables: `BUN_`, OwnNames: true,
				Calls: []tooling.Rule{{Program: `bun`, Only: tooling.First(options + `test`), Query: tooling.Help, Tests: tooling.Always}},
				Dialect: tooling.Dialect{Settle: settle, Phrases: []tooling.Phrase{
					{Means: tooling.Heading, Starts: ":abcdefghijklmnopqrstuvwxyz_", Pattern: `^(?:::group::)?(?P<class>\S+\.[cm]?[jt]sx?):$`},
					{Starts: "(", Pattern: `^\((?P<status>pass|fail|skip|todo)\) (?P<name>.+?)(?: \[[\d.]+m?s\])?$`},
					{Starts: digits, Means: tooling.Totals, Pattern: `^ +\d+ pass$`},
					{Starts: digits, Means: tooling.More, Pattern: `^ +\d+ (?:skip|todo|fail|errors?|filtered out)$`},
				}},
			},
			{
				Name: "bun", Configuration: `package\.json|\.?bunfig\.toml`, Variables: `BUN_`,
				Calls: []tooling.Rule{{
					Program: `bun`, Query: tooling.Word(`--version|-v|--revision|--help`), Maybe: tooling.Always, Builds: ` build `,
					Skips: `^ ` + options + `(?:(?:` + ownCommands + `|(?:run )?` + tooling.Chores + `) |$)`,
					Tests: tooling.First(options + `(?:run ` + options + `)?(?:tests?|unit)(?:[:_-]\S+)?`),
				}},
				Inspect: node.InspectScript, Prints: append(node.Runners(), "bun:test"),
			},
		},
		Launchers: []tooling.Launcher{{Program: `bun`, Verbs: "x", Valued: "-p --package"}, {Program: `bun`, Verbs: "run", Indirect: true}},
		Commands: []tooling.CommandRule{
			{Purpose: tooling.Provides, Starts: `bun upgrade`, Line: `^(?:curl|wget) .*bun\.(?:sh|com)/install`},
			{Purpose: tooling.Publishes, Starts: `bun publish`},
			{Purpose: tooling.Installs, Starts: `bun (?:-\S+ )*(?:ci|i|install|add)`},
			{Purpose: tooling.Lints, Starts: `bun audit`},
		},
		Plain: tooling.Plain{Installers: `bun (?:i|ci|install|add)`, Unsafe: `^bun (?:.* )?(?:link|pm|patch|create|-[epu]|--(?:eval|print|update-snapshots)|\S+\.[cm]?[jt]sx?$)`},
		Files: tooling.Files{Installed: `\.bun/install`, Locks: locks},
		Instrument: []func(*tooling.Launch){func(l *tooling.Launch) {
			if l.HasSource(".ts", ".js", ".tsx", ".mjs") {
				// Versions before 1.2 have no such reporter.
				l.Intercept("bun", "bun:test", `[[ $1 == test && " $* " != *" --help "* ]] || pass
[[ " $* " == *" --reporter"* || $("$real" --version) =~ ^(0|1\.[01])\. ]] || set -- test --reporter=junit --reporter-outfile="$report" "${@:2}"`)
			}
		}},
		Errors:     []tooling.ErrorLine{{Rank: 1, Hint: "error: ", Pattern: `^error: expect\(`, Follows: 2}, {Rank: 1, Hint: "(fail) ", Pattern: `^\(fail\) `}},
		Actions:    []tooling.Action{{Names: "oven-sh/setup-bun antongolub/action-setup-bun", Toolchain: "bun"}},
		Cells:      tooling.Cells{Subset: `^bun (?:.* )?(?:-t|--test-name-pattern)(?: |=|$)`},
		Prefetches: []tooling.Prefetch{{Toolchain: "bun", Files: []string{"bun.lock", "package.json", "bunfig.toml", ".npmrc"}, Command: "bun install --ignore-scripts || true"}},
		Wrappers:   []tooling.Wrapper{{File: "bun.lock", Program: `^npm `, Call: "bun "}, {File: "bun.lockb", Program: `^npm `, Call: "bun "}},
		Apps:       apps,
	}
}

// A count of passes alone is something that any program may print. Bun's always has its failures too, among them its errors.
func settle(s *tooling.Summary) bool {
	_, said := s.Counts[ledger.Failed]
	s.Counts[ledger.Failed] = max(0, s.Counts[ledger.Failed]-s.Counts[ledger.Errored])
	return said
}
