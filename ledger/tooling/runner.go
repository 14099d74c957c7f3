package tooling

import "github.com/sag/sag/ledger"

// A Runner is a build tool or test runner.
type Runner struct {
	// Name is what records call it.
	Name string
	// Calls says how it is called. The first rule that fits decides. A library or harness that only the
	// project's own programs start has none, and needs a Dialect and no Configuration.
	Calls []Rule
	// Configuration and Variables say what can steer it, as in [Files] and [Variables]. Both are required.
	Configuration, Variables Pattern

	// Inspect, if set, says what a call does where the project's files decide that. It is given what the words alone say.
	Inspect func(Command, Call, CommandInfo) CommandInfo
	// Uploads, if set, returns the arguments that send something away. They are taken out of a call that also builds or tests,
	// or replaced by the words that Instead has for them.
	Uploads func(Call) []string
	Instead map[string]string
	// Generic is set if it may start any other runner, as make does.
	Generic bool

	// Reports has the places of its JUnit reports, as globs relative to the checkout in which "**" spans folders.
	Reports []string
	// Dialect reads what it prints, where it leaves no report.
	Dialect Dialect
	// Prints names the runners whose text may stand in its output. Nil means only itself.
	Prints []string
	// Alike names the runners whose reports also hold the tests that it prints. If it has no Calls, so does their text.
	Alike []string
	// Hooked is set if [Launch] has each of its processes leave a session, even one that runs no test.
	// What is printed in its dialect beside other runners' sessions, and without one of its own, is then a test's output.
	Hooked bool
	// OwnNames is set if its reporters each name its tests in another way, so that CI's names may not be SAG's.
	OwnNames bool
	// Selector, if set, returns the name by which it selects a test, where its reports do not say.
	Selector func(ledger.Outcome) string
	// NoTests is the exit status by which it says that it found no test, if it has one.
	NoTests int
	// Build is set for a tool that builds modules.
	Build *Build
	// Coverage returns bash that leaves coverage reports in $out. In it, "again NAME=VALUE..." runs the step
	// once more, $root is the checkout and $tools an empty folder. It is given the step's folder and the checkout's files.
	Coverage func(cwd string, sources []string) string
}

// A Rule says what some calls of a runner do. From Only on, its patterns are matched against the
// arguments, each preceded and followed by one space; see [Word] and [First].
type Rule struct {
	// Program matches all of the program's name.
	Program Pattern
	// Only narrows a program that is the runner only with certain arguments.
	Only Pattern
	// A Query only prints. It beats Skips, which beats Tests, which beats Maybe; see [Call].
	Query, Skips, Tests, Maybe, Builds, IgnoresFailures Pattern
	// Clean, if set, first takes out of the arguments of a call that is no query what would be mistaken for a goal.
	Clean func(arguments string) string
}

// Patterns that many rules share: the options that ask for help, and the names of tasks that run no tests.
const (
	Help   Pattern = ` (?:--version|--help|-h) `
	Chores Pattern = `(?:(?:dist)?clean|lint|fmt|format|docs?)(?:[:_-]\S+)?`
)

// A Call is one call of a runner in a script.
type Call struct {
	Runner string
	// Argv starts at the runner's own word. What cannot be known before running stays as written.
	Argv []string
	// Tests is set when the call runs tests, and Maybe when the project's files decide that, as
	// for a bare "mvn" or "npm run ci". Builds is set when it compiles or packages.
	Tests, Maybe, Builds bool
	// Hidden is set when the script could exit 0 although the call failed.
	Hidden bool
	// IgnoresFailures is set when the runner is told to exit 0 on red tests.
	IgnoresFailures bool

	// Start is the offset in the script at which a launcher could be put before the call, and
	// Program spans the runner's own word with any shell before it. They are -1 where the
	// script's text has no such place.
	Start   int
	Program [2]int
}

// Works reports whether the call builds or may test, so that its failure matters.
func (c Call) Works() bool { return c.Tests || c.Maybe || c.Builds }

// A Launcher is a program that runs the rest of its arguments.
type Launcher struct {
	// Program matches all of its name.
	Program Pattern
	// Verbs, if set, lists the subcommands of which one must come first, and Valued the options that take the next word.
	Verbs, Valued string
	// Unless lists the options with which it launches nothing. Operands counts the words before the command.
	Unless   string
	Operands int
	// Indirect is set where what follows only names a command, as a script's name does: that tells its purpose, and is no runner's call.
	Indirect bool
}

// A Build is what is known of a tool that builds modules, and writes reports in each.
type Build struct {
	// Place says whether a file, relative to the checkout, lies where the tool writes reports.
	Place func(file string, isModule func(dir string) bool) (Place, bool)
	// NewLog returns a reader for one command's output.
	NewLog func() Log
	// Lenient matches the setting that lets it exit 0 on red tests, in the files whose names match Settings or in options.
	Lenient, Settings Pattern
	// TestsBegin matches the line with which it starts to test a module. Where the groups of two such lines are
	// the same, the second run replaces the reports of the first.
	TestsBegin Pattern
	// Strict is set if it cannot exit 0 after a module has failed.
	Strict bool
	// Incremental is set if it skips tests whose reports are still there.
	Incremental bool
}

// A Place is what a file's path says about it as a test report.
type Place struct {
	// Module is the module's folder, and Goal the goal that writes there, if the path tells.
	Runner, Module, Goal string
	// Results is the folder that holds the runner's reports.
	Results string
	// SetAside says why a file in this place never counts.
	SetAside string
}

// A Log folds a build tool's output, whose lines have no colour and no timestamp.
type Log interface {
	Line([]byte)
	// Result is told whether the command ended by itself.
	Result(finished bool) Built
}

// Logs has the Log of each runner that has a Build, in the order of a Set.
type Logs []Log

// NewLogs returns the readers for one command's output.
func (s *Set) NewLogs() (logs Logs) {
	for _, r := range s.Runners {
		if r.Build != nil {
			logs = append(logs, r.Build.NewLog())
		}
	}
	return logs
}

// Line gives a line to each.
func (logs Logs) Line(line []byte) {
	for _, l := range logs {
		l.Line(line)
	}
}

// Modules returns the modules of all, for a command that has ended by itself.
func (logs Logs) Modules() (modules []ledger.Module) {
	for _, l := range logs {
		modules = append(modules, l.Result(true).Modules...)
	}
	return modules
}

// Built is what a build tool printed.
type Built struct {
	Runner string
	// Modules have their paths as printed: absolute, or relative to where the build started. A name such as ":a:b" is a path too.
	Modules []ledger.Module
	// Tests is how many tests it said that it ran. Red is set when it said that some were red, even if it then went on.
	Tests int
	Red   bool
}

// A Dialect is how a runner prints its tests. The counts are those of its summary, and names are added as far as it printed them.
type Dialect struct {
	Phrases []Phrase
	// WordFirst is set where a summary says "passed: 3" and not "3 passed".
	WordFirst bool
	// Several is set where one call prints more than one summary, and TAP where a summary follows a stream of that protocol.
	Several, TAP bool
	// Settle, if set, corrects a summary. It reports false for one that is none.
	Settle func(*Summary) bool
	// Reader, if set, reads the output in place of phrases.
	Reader func(each func(Run)) LineReader
}

// A Phrase is one kind of line. Its pattern may have the groups "name", "class", "unit" (which tells classes of one name apart), "status", and in a summary "total".
type Phrase struct {
	// Starts, if set, has the characters with which such a line can start after its indent. It keeps the pattern off a long output.
	Starts string
	Means  Meaning
	// Status is that of a Result without the group.
	Status  ledger.Status
	Pattern Pattern
}

// A Meaning is what a line says.
type Meaning int

// The meanings of a line.
const (
	Result  Meaning = iota // a test's result
	Broken                 // a file or suite that could not run
	Heading                // the class of the tests that follow
	Group                  // a name that will be printed like a test's and may be none
	Retract                // the last name was no test's
	Begin                  // a run that must end in a summary
	NewCall                // the start of a call that prints several summaries
	Totals                 // a summary's first line
	More                   // a further line of it
)

// A Summary is what a runner said at the end of a run.
type Summary struct {
	Counts map[ledger.Status]int
	// Total is the group "total". The tests that it counts beyond Counts have passed.
	Total int
	// Bare is set when its first line had no counts. Named has the results that were printed before it.
	Bare  bool
	Named []ledger.Outcome
}

// A Run is what a runner printed about one run of tests.
type Run struct {
	Runner   string
	Outcomes []ledger.Outcome
	// Unfinished is set when the outcomes are only a part of the run, and Continues when the same call printed the run before.
	Unfinished, Continues bool
}

// Limits on reading an output: the tests that a summary may claim, and the names that are kept while waiting for one.
const (
	MaxOutcomes = 1_000_000
	MaxNamed    = 50_000
)

// A LineReader is given each line of an output, without colour, and is then closed.
type LineReader interface {
	Line([]byte)
	Close()
}
