// Package tooling is the form in which SAG is told about an ecosystem: its toolchains, its runners,
// the files and variables that steer them, and what its commands are for. The planner, receipts,
// toolchains, export, harvest and environment set-up all read that one [Description], from a [Set].
//
// The built-in ecosystems are those of package phases/ecosystem, and examples/ecosystem adds one.
// Nothing here runs a program, and the judge reads none of it: it judges a record from the record.
package tooling

import (
	"io"
	"iter"
	"slices"

	"github.com/sag/sag/ledger"
)

// An Ecosystem is one family of build tools. One with toolchains or runners of its own is also a [Describer].
type Ecosystem interface {
	// Name is a lower-case word, such as "maven".
	Name() string
	// Manifests lists the files, any of which makes its folder a project of this ecosystem.
	Manifests() []string
	// Needs returns what must be provided before the project can start the named program,
	// in Toolchains and Packages. It returns false for a program of another ecosystem.
	Needs(p Project, program string) (ledger.Plan, bool)
	// Plan returns the project's default steps and all that they need. Step IDs are the
	// planner's to give. A project that shows no tests gets no test step.
	Plan(p Project) ledger.Plan
	// Failures lists the ways in which its tools are known to fail, the most specific first.
	Failures() []Failure
}

// A Recogniser is an Ecosystem whose manifests alone do not make a folder its project, as a Makefile makes none of C.
type Recogniser interface{ Recognises(Project) bool }

// A Sibling is an Ecosystem whose first toolchain does not name its language. Two that have one
// language, as Bun and Node do, run the same tests: a folder gets the plan of only one.
type Sibling interface{ Language() string }

// A Placer is an Ecosystem whose tools may need the checkout at a path of their own.
type Placer interface {
	// Place returns that path, or "", the file and line that name it, if any, and the variables that go with it.
	Place(top Project, repo ledger.Repository) (folder, source string, env map[string]string)
}

// A Describer says what its tools are.
type Describer interface{ Describe() Description }

// A Description is all that is known of some tools. Every field may be empty.
type Description struct {
	Toolchains []Toolchain
	Managers   []Manager
	Datings    []Dating
	// Packages maps a program to the packages that provide it, such as "apt:xvfb apt:xauth". Only a
	// program that is listed here, or is a toolchain's, is installed when it is missing.
	Packages map[string]string
	// Mirrors carry the user's package sources into a sandbox.
	Mirrors []func(Host)

	Runners   []Runner
	Launchers []Launcher
	// Commands says what the commands that are no runner's are for.
	Commands []CommandRule
	// Inspect says what a command does that nothing above explains, from the project's files. It reports false if it cannot.
	Inspect []func(Command) (CommandInfo, bool)
	// Scripts says how the project's own scripts are started, and looked into.
	Scripts []Script
	// Amend changes a command of CI's so that it runs in a sandbox.
	Amend []func(*Edit)
	Plain Plain

	Files     Files
	Variables Variables
	// Instrument adds to a command what makes the runners report each test.
	Instrument []func(*Launch)
	Errors     []ErrorLine
	Reuse      Reuse

	Actions []Action
	Cells   Cells
	// Prefetches download a project's dependencies in an exported image. The first that fits is used.
	Prefetches []Prefetch
	// Extras are offered by environment set-up, as Wrappers say that the project calls them.
	Extras   []Extra
	Wrappers []Wrapper
	Apps     Apps
}

// A Script is a kind of file that a command may run.
type Script struct {
	// Interpreter matches all of the word that stands before the file.
	Interpreter Pattern
	// Module, if set, returns the project's file that "-m NAME" runs, or "".
	Module func(p Project, name string) string
	// Inspect, if set, says what a file with the Extension does.
	Extension string
	Inspect   func(p Project, file string) CommandInfo
}

// Files says what paths mean. All are slash-separated.
type Files struct {
	// Configuration matches the last parts of a path that the tools read as configuration, such as
	// `\.npmrc|\.mvn/.+`. Each runner adds its own. An Actor that adds such a file caps the verdict.
	Configuration Pattern
	// Code lists the extensions of source code and of what is compiled from it, such as ".py".
	Code []string
	// OwnHarness lists the extensions of languages whose projects often write their own test harness. Its totals count where nothing else does.
	OwnHarness []string
	// Programs matches further names under which a file on PATH could fake a pass.
	Programs Pattern
	// Installed matches the folders in which packages are installed, and Generated those of the tools' output.
	Installed, Generated Pattern
	// Skipped names folders that hold neither sources nor reports, and are too large to list after each step.
	Skipped []string
	// Harmless matches what a trial run leaves in the checkout, which cannot change what tests do unless it lies among the sources.
	Harmless Pattern
	// Noise matches the absolute paths that merely running a tool writes.
	Noise Pattern
	// Artifacts matches the archives that a build makes, and Coverage the reports of coverage, relative to the checkout.
	Artifacts, Coverage Pattern
	// Modules matches the build files that make their folder a module of a larger build.
	Modules Pattern
	// Locks names the lock files. Workspaces names files beside the manifests that list a project's members.
	Locks, Workspaces []string
}

// Variables says what variables of the environment mean.
type Variables struct {
	// Steering matches, in any case, the start of names through which a tool takes options or code.
	// Each runner adds its own. An Actor cannot set them, except to a Harmless value.
	Steering Pattern
	// Harmless maps a name to the values that can neither choose tests nor change how they are reported.
	Harmless map[string]Pattern
	// Mirrors matches, in any case, the names by which CI would override this machine's package sources or toolchains.
	Mirrors Pattern
	// Certificates name the variables that give a file of trusted certificates. Each is read on the host and set inside.
	Certificates []string
	// Selectors name the variables that choose which tests a runner runs.
	Selectors []string
}

// Plain says which of an Actor's commands are only the work of the project's tools, so that what they write is not the Actor's own.
// Calls of runners are plain unless Unsafe matches.
type Plain struct {
	// Installers matches the commands that may be followed by packages' names and ordinary options; Commands matches whole ones.
	Installers, Commands Pattern
	// Unsafe matches a runner's call that runs or fetches something of the caller's choice, once the parts that match Safe are cut out.
	Unsafe, Safe Pattern
}

// A Launch is a command that is about to run.
type Launch struct {
	ByActor bool
	// Sources names the checkout's files. Runs reports whether the command is known to start a runner.
	Sources []string
	Runs    func(runner string) bool

	// Files are written into SAG's folder, by their names in it: at its top, in lib or lib/node_modules, or in bin, which goes first on PATH.
	Files map[string]string
	// Shell is bash that runs before the command and before each call of a runner, with SAG's folder in $folder.
	// A file $SAG_SESSIONS/ANY.RUNNER.xml counts as that runner's JUnit report, and TIME-ANY.RUNNER.jsonl as its session,
	// in the form of testreport.Session. SAG_SESSIONS is empty in what a test has started.
	Shell []string
}

// An ErrorLine is a kind of line that says why a command failed.
type ErrorLine struct {
	// Rank is 0 for the cause itself, 1 for a likely one, and 2 for a last resort.
	Rank int
	// Hint is text that every such line holds.
	Hint    string
	Pattern Pattern
	// Follows is how many further lines belong to it, besides those that are indented under it.
	Follows int
	// After matches a line shortly before it with which the error begins, such as a traceback's last frame.
	After Pattern
}

// An Action is a GitHub action that sets something up. From Spec on, its fields are GitHub's
// expressions over the contexts "inputs" and "ref", which is the version after the action's @.
type Action struct {
	// Names lists the action under each of its owners, in lower case.
	Names string
	// Toolchain is set up even where no input names a version. Tool is set up too, in the version of the input "version" or "TOOL-version".
	Toolchain, Tool string
	// Spec gives Toolchain's version; Apt lists Debian packages.
	Spec, Apt string
	// Run is a script that does the rest of its work, in the folder Cwd.
	Run, Cwd string
	Env      map[string]string
	// Script, if set, takes the place of Run where that would be no plain expression. It is given the inputs.
	Script func(inputs map[string]string) string
	// Install, if set, turns Run's value into packages and the script that is still needed.
	Install func(value string) ([]ledger.Package, string)
}

// Cells says what counts against a cell of CI as the one to follow.
type Cells struct {
	// Subset matches a test command that runs only some of the tests.
	Subset Pattern
	// Task matches a word of a test command that asks for a suite which a plain call does not run.
	Task Pattern
	// Variant matches a matrix value that asks for an unusual build of a toolchain.
	Variant Pattern
}

// A Manager installs packages inside one workspace.
type Manager struct {
	Name string
	// Spec matches all of a package's name and version, and no option, path or URL.
	Spec Pattern
	// Toolchain is what Command runs on. Command is followed by the packages.
	Toolchain, Command string
	// Pins, if set, returns what the given steps installed, from their scripts and output, as arguments of Command.
	Pins func(steps iter.Seq2[string, io.Reader]) []string
}

// A Prefetch downloads a project's dependencies from its manifests alone. It fits if the run had
// the toolchain, and the first of the files is at the repository's top.
type Prefetch struct {
	Toolchain string
	// Files are patterns of path.Match.
	Files   []string
	Command string
	// Program, if set, must also be called by one of the steps.
	Program string
}

// An Extra is a command that installs, builds or lints a project whose File matches Shows. In Command, $1 is the pattern's group.
type Extra struct {
	Purpose Purpose
	File    string
	Shows   Pattern
	Command string
	// Own is set where the project itself named the command. Those come first.
	Own bool
}

// A Wrapper says that a project which has File starts the commands that match Program with Call, in which $0 is the match.
type Wrapper struct {
	File    string
	Program Pattern
	Call    string
}

// Require adds to plan the toolchains and packages of needs that it lacks. A toolchain that the
// plan names in any version is not lacking.
func Require(plan *ledger.Plan, needs ledger.Plan) {
	had := plan.Toolchains
	for _, want := range needs.Toolchains {
		if !slices.ContainsFunc(had, func(t ledger.Toolchain) bool { return t.Name == want.Name }) {
			plan.Toolchains = append(plan.Toolchains, want)
		}
	}
	for _, want := range needs.Packages {
		if !slices.ContainsFunc(plan.Packages, func(p ledger.Package) bool {
			return p.Manager == want.Manager && p.Name == want.Name
		}) {
			plan.Packages = append(plan.Packages, want)
		}
	}
}
