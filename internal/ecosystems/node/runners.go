package node

import (
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

const (
	digits = "0123456789"
	// marks stands for every tick, cross and arrow: they share their first byte.
	marks = "✓"
	took  = `(?: \([\d.]+ ?m?s\))?$`

	// options matches what may stand before a subcommand.
	options     = `(?:(?:-C|--prefix|--dir|--cwd|--filter|-F|--workspace|--config|--color|workspace) \S+ |workspaces (?:foreach )?|-\S+ )*`
	ownCommands = `ci|i|install|add|config|set|cache|audit|ls|list|link|pack|publish|version|view|info|outdated|dedupe|prune|rebuild|remove|uninstall|update|up|store|bin|root|prefix|why|init|fetch|env`
)

func always(program tooling.Pattern) tooling.Rule {
	return tooling.Rule{Program: program, Query: tooling.Help, Tests: tooling.Always}
}

// Runners names the test runners that a package's script may start.
func Runners() []string {
	return []string{"jest", "vitest", "mocha", "node:test", "tap", "ava", "jasmine", "uvu"}
}

func runners() []tooling.Runner {
	return []tooling.Runner{
		{
			// It stands for pnpm and yarn too.
			Name: "npm", Configuration: `package\.json|\.?npmrc|\.yarnrc(?:\.yml)?|\.pnpmfile\.cjs|pnpm-workspace\.yaml|(?:pnpm|yarn)/(?:rc|config[^/]*)`, Variables: `NPM_|PNPM|YARN`,
			Calls: []tooling.Rule{{
				Program: `npm|pnpm|yarn`, Query: tooling.Word(`--version|-v|--help`), Maybe: tooling.Always, Builds: ` build `,
				Skips: `^ ` + options + `(?:(?:` + ownCommands + `|(?:run )?` + tooling.Chores + `) |$)`,
				Tests: tooling.First(options + `(?:t|it|cit|install-test|(?:run(?:-script)? (?:-\S+ )*)?(?:tests?|unit)(?:[:_-]\S+)?)`),
			}},
			Inspect: InspectScript, Prints: Runners(),
		},
		{
			Name: "jest", Configuration: `jest\.(?:config|workspace|setup)\.\w+|__mocks__/.+|[^/]+\.snap`, Variables: `JEST`, Hooked: true, OwnNames: true,
			Calls: []tooling.Rule{
				{Program: `jest(?:\.js)?`, Query: tooling.Word(`--version|--help|--listTests|--showConfig|--clearCache`), Tests: tooling.Always, IgnoresFailures: ` --testFailureExitCode[= ]0 `},
				{Program: `react-scripts`, Only: `^ test `, Tests: tooling.Always},
			},
			Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
				{Starts: "PF", Means: tooling.Heading, Pattern: `^ ?(?:PASS|FAIL) +(?P<class>\S.*?)` + took},
				{Starts: marks, Means: tooling.Broken, Pattern: `^  ● Test suite failed to run$`},
				{Starts: marks, Means: tooling.Group, Pattern: `^  ● (?:Console|Validation \w+:?|Deprecation Warning:?)$`},
				{Starts: marks, Status: ledger.Failed, Pattern: `^  ● (?:.* › )?(?P<name>.+)$`},
				{Starts: marks, Status: ledger.Passed, Pattern: `^ +✓ (?P<name>.+?)` + took},
				{Starts: "T", Means: tooling.Totals, Pattern: `^Tests: +(?:\d+ \w+, )*\d+ total$`},
			}},
		},
		{
			Name: "vitest", Configuration: `vite(?:st)?\.(?:config|workspace|setup)\.\w+`, Variables: `VITEST`, Hooked: true, OwnNames: true,
			Calls: []tooling.Rule{{Program: `vitest(?:\.mjs)?`, Query: tooling.Word(`--version|--help|list`), Skips: `^ bench `, Tests: tooling.Always}},
			Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
				{Starts: "F", Means: tooling.Broken, Pattern: `^ FAIL  (?:\|?\S+ +)?(?P<class>\S+) \[ \S+ \]$`},
				{Starts: "F", Status: ledger.Failed, Pattern: `^ FAIL  (?P<class>.+?) > (?P<name>.+)$`},
				{Starts: marks, Status: ledger.Passed, Pattern: `^ +✓ (?P<class>.+?) > (?P<name>.+?)(?: \d+ms)?$`},
				{Starts: "T", Means: tooling.Totals, Pattern: `^ +Tests  (?:no tests|\d+ [a-z ]+(?:\| \d+ [a-z ]+)*\(\d+\))$`},
				{Starts: "TE", Means: tooling.More, Pattern: `^(?:Type Errors  | +Errors  \d+ errors?$)`},
			}},
		},
		{
			Name: "mocha", Configuration: `\.mocharc(?:\.\w+)?|mocha\.opts`, Variables: `MOCHA`, Hooked: true, OwnNames: true,
			Calls: []tooling.Rule{{Program: `_?mocha(?:\.js)?`, Query: tooling.Word(`--version|--help|--dry-run`), Tests: tooling.Always, IgnoresFailures: ` --pass-on-failing-test-suite `}},
			Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
				{Starts: marks, Status: ledger.Passed, Pattern: `^  +[✓✔] (?P<name>.+?)` + took},
				{Starts: digits, Status: ledger.Failed, Pattern: `^    +\d+\) (?P<name>.+)$`},
				{Starts: digits, Means: tooling.Totals, Pattern: `^  \d+ passing \(\d+\w+\)$`},
				{Starts: digits, Means: tooling.More, Pattern: `^  \d+ (?:pending|failing)$`},
			}},
		},
		{
			Name: "node:test", Configuration: `node\.(?:config|workspace|setup)\.\w+`, Variables: `NODE_`, OwnNames: true,
			Calls: []tooling.Rule{{Program: `node|tsx`, Only: ` --test `, Tests: tooling.Always}, always(`borp`)},
			Dialect: tooling.Dialect{WordFirst: true, TAP: true, Phrases: []tooling.Phrase{
				{Starts: marks, Means: tooling.Group, Pattern: `^ *▶ (?P<name>.+?)` + took},
				{Starts: marks, Pattern: `^ *(?P<status>[✔✖]) (?P<name>.+?) \([\d.]+ms\)$`},
				{Starts: "on", Pattern: `^ *(?P<status>ok|not ok) \d+ (?:- )?(?P<name>(?:[^#\\]|\\.)+)$`},
				{Starts: "t", Means: tooling.Retract, Pattern: `^ +type: 'suite'$`},
				{Starts: "#" + marks, Means: tooling.Totals, Pattern: `^[#ℹ] tests \d+$`},
				{Starts: "#" + marks, Means: tooling.More, Pattern: `^[#ℹ] (?:suites|pass|fail|cancelled|skipped|todo) +\d+$`},
			}},
		},
		{
			Name: "tap", Configuration: `\.taprc(?:\.\w+)?`, Variables: `TAP_`, Calls: []tooling.Rule{always(`tap|tape`)}, Prints: []string{"tap", "node:test"},
			Dialect: tooling.Dialect{WordFirst: true, TAP: true, Settle: settleTap, Phrases: []tooling.Phrase{
				{Starts: "#", Means: tooling.Totals, Pattern: `^# \{ total: \d+(?:, \w+: \d+)* \}$`},
				{Starts: "on", Pattern: `^(?P<status>ok|not ok) \d+ - (?P<name>.+) # time=[\d.]+m?s$`},
				{Starts: "#", Means: tooling.More, Pattern: `^# time=[\d.]+m?s$`},
				{Starts: "#", Means: tooling.Totals, Pattern: `^# time=[\d.]+m?s$`},
			}},
		},
		{
			Name: "ava", Configuration: `ava\.(?:config|workspace|setup)\.\w+`, Variables: `AVA_`, Calls: []tooling.Rule{always(`ava`)},
			Dialect: tooling.Dialect{Settle: settleAva, Phrases: []tooling.Phrase{
				{Starts: marks, Pattern: `^  (?P<status>[✔✘✖]) (?:\[fail\]: )?(?P<name>.+?)` + took},
				{Starts: digits, Means: tooling.More, Pattern: `^  \d+ (?:tests? (?:passed|failed|skipped|todo)|known failures?|uncaught exceptions?|unhandled rejections?)$`},
				{Starts: digits, Means: tooling.Totals, Pattern: `^  \d+ tests? (?:passed|failed|skipped)$`},
			}},
		},
		{
			Name: "jasmine", Configuration: `jasmine\.json`, Variables: `JASMINE_`, Calls: []tooling.Rule{always(`jasmine`)},
			Dialect: tooling.Dialect{Phrases: []tooling.Phrase{
				{Starts: digits, Means: tooling.Totals, Pattern: `^(?P<total>\d+) specs?, \d+ failures?(?:, \d+ pending specs?)?$`},
			}},
		},
		{
			Name: "uvu", Configuration: `package\.json`, Variables: `NODE_`, Calls: []tooling.Rule{always(`uvu`)},
			Dialect: tooling.Dialect{WordFirst: true, Settle: settleUvu, Phrases: []tooling.Phrase{
				{Starts: "F", Status: ledger.Failed, Pattern: `^   FAIL .*? "(?P<name>.+)"$`},
				{Starts: "T", Means: tooling.Totals, Pattern: `^  Total:     (?P<total>\d+)$`},
				{Starts: "PS", Means: tooling.More, Pattern: `^  (?:Passed: |Skipped:)   \d+$`},
			}},
		},
	}
}

// Before version 18, tap gives no totals, only a result for each file and then its time.
func settleTap(s *tooling.Summary) bool {
	for _, o := range s.Named {
		if s.Bare {
			s.Counts[o.Status]++
		}
	}
	return true
}

// When a test has failed, ava's summary leaves out those that passed.
func settleAva(s *tooling.Summary) bool {
	for _, o := range s.Named {
		if o.Status == ledger.Passed && s.Counts[ledger.Failed] > 0 {
			s.Counts[ledger.Passed]++
		}
	}
	return true
}

// uvu's total leaves out the skipped. A total alone is something that any program may print.
func settleUvu(s *tooling.Summary) bool {
	passed, said := s.Counts[ledger.Passed]
	s.Counts[ledger.Failed], s.Total = max(0, s.Total-passed), 0
	return said
}
