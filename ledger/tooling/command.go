package tooling

import (
	"slices"
	"strings"

	"github.com/sag/sag/internal/lists"
)

// A Purpose is what a command is for. A script has the highest purpose among its commands.
type Purpose int

// The purposes. Those with a Reason are left out of a plan.
const (
	Prints   Purpose = iota
	Prepares         // a shell's own housekeeping: cd, export, mkdir
	Provides         // installs system packages or toolchains, or names a mirror
	Lints
	Documents
	Installs
	Unclear
	Builds
	Publishes
	Tests
)

// Reason says why a command of this purpose is left out of a plan, or is "".
func (p Purpose) Reason() string {
	return [...]string{
		Provides:  "SAG provides this itself",
		Lints:     "it checks style, types or dependencies, and runs no tests",
		Documents: "it makes documentation or reports",
		Publishes: "it publishes, deploys or uploads",
		Tests:     "",
	}[p]
}

// A CommandRule gives a purpose to some commands. Their words are matched joined by one space, without quotes.
type CommandRule struct {
	Purpose Purpose
	// Starts matches the first words, after any launchers and the program's folder. Line is searched for as it stands.
	Starts, Line Pattern
}

// A Command is one simple command of a script, with what is known of its surroundings.
type Command struct {
	// Project is the folder that it runs in.
	Project
	// Line has its words with known variables put in and quotes taken off.
	Line string
	Env  map[string]string
	// Within says what scripts do that the command starts in a folder of the repository.
	Within func(dir string, scripts ...string) CommandInfo
}

// MaxLine is how much of a command is looked at.
const MaxLine = 4 << 10

// A CommandInfo is what one command or script does.
type CommandInfo struct {
	Purpose Purpose
	// Runners has the runners that it starts; Programs has the first word of each command in it.
	Runners, Programs []string
	// Provisions has the lines in it whose purpose is Provides.
	Provisions []string
	// TestCommands has the innermost commands in it that run tests.
	TestCommands []TestCommand
	// Containers has the calls of docker in it.
	Containers []ContainerCommand
	// Uploads is set when something in it publishes, whatever else it does.
	Uploads bool
	// Guessed is set when only names suggest that it runs tests.
	Guessed bool
}

// A TestCommand is a command that runs tests, and its folder.
type TestCommand struct{ Dir, Line string }

// A ContainerCommand is a call of docker or of compose.
type ContainerCommand struct {
	// Words are joined by zero bytes. ComposeFile is the variable COMPOSE_FILE.
	Dir, Words, ComposeFile string
}

// Argv returns the command's words.
func (c ContainerCommand) Argv() []string { return strings.Split(c.Words, "\x00") }

// Add takes in what a further command does.
func (d *CommandInfo) Add(other CommandInfo) {
	if other.Purpose == Tests {
		d.Guessed = other.Guessed && (d.Purpose != Tests || d.Guessed)
	}
	d.Purpose, d.Uploads = max(d.Purpose, other.Purpose), d.Uploads || other.Uploads
	d.Runners, d.Programs = lists.AppendNew(d.Runners, other.Runners...), lists.AppendNew(d.Programs, other.Programs...)
	d.Provisions, d.TestCommands = lists.AppendNew(d.Provisions, other.Provisions...), lists.AppendNew(d.TestCommands, other.TestCommands...)
	d.Containers = lists.AppendNew(d.Containers, other.Containers...)
}

// ForTask returns what a call does that runs the project's own tasks, as make and npm do, from
// their names and from what their scripts do within.
func (d CommandInfo) ForTask(call Call, names []string, within CommandInfo) CommandInfo {
	d.Runners, d.Programs, d.Uploads, d.Provisions = lists.AppendNew(d.Runners, within.Runners...), within.Programs, within.Uploads, within.Provisions
	d.Containers = within.Containers
	switch named := PurposeOf(names...); {
	case within.Purpose == Tests:
		d.Purpose, d.Guessed, d.TestCommands = Tests, within.Guessed || named == Documents || named == Lints, within.TestCommands
	case within.Purpose == Publishes && call.Tests:
	case within.Purpose == Publishes, within.Purpose.Reason() != "" && within.Purpose != Provides && !slices.Contains(names, "build"):
		d.Purpose = within.Purpose
	case named != Unclear:
		d.Purpose = named
	case call.Maybe && slices.ContainsFunc(names, TestName.Match) && !slices.ContainsFunc(names, SetupName.Match):
		d.Purpose, d.Guessed = Tests, true
	case within.Purpose == Installs && !call.Tests:
		d.Purpose = Installs
	}
	return d
}

// An Edit is a command that a plan keeps, and that may be changed.
type Edit struct {
	Command
	CommandInfo
	Calls []Call
	// Assignments, such as "A=1", and Words are as the script has them, with their quotes.
	Assignments, Words []string
	// Changes gets a phrase for each change, which completes "The step ...".
	Changes []string
}

// Names of scripts, targets, environments and steps tell their purpose where their contents cannot be read.
const (
	TestName  Pattern = `(?i)(?:^|[^a-z])(?:run|unit|py|doc|rich|all)?tests?(?:suite|ing)?(?:$|[^a-z])`
	SetupName Pattern = `(?i)install|set-?up|prepare|download|fetch|generate|build|start|init`

	lintName Pattern = `(?i)(?:^|[^a-z])(?:\w*lint(?:ers?|ing|s)?|style|checkstyle|spotless\w*|format(?:ting)?|\w*fmt|flake8?|mypy|pyright|ruff|black|isort|pep8|prettier|clippy|vet|` +
		`typ(?:es?|ing|ecks?|e-?check(?:ing)?)|pre-?commit|spell\w*|licen[sc]es?|audit|vuln\w*|static (?:checks?|analysis)|\w*diff(?:check)?|size)(?:$|[^a-z])`
	docsName    Pattern = `(?i)(?:^|[^a-z])(?:docs?|documentation|javadocs?|site|changelog|bench(?:marks?)?|diffcov|reports?)(?:$|[^a-z])`
	publishName Pattern = `(?i)(?:^|[^a-z])(?:publish|deploy|upload|release|codecov|coveralls)(?:$|[^a-z])`
)

// PurposeOf returns the purpose that names tell if all are of lint, documentation or publishing, and else Unclear.
func PurposeOf(names ...string) Purpose {
	found := Prints
	for _, name := range names {
		switch {
		case TestName.Match(name):
			return Unclear
		case lintName.Match(name):
			found = max(found, Lints)
		case publishName.Match(name) && !strings.Contains(strings.ToLower(name), "build"):
			found = max(found, Publishes)
		case docsName.Match(name):
			found = max(found, Documents)
		default:
			return Unclear
		}
	}
	if found == Prints {
		return Unclear
	}
	return found
}

// Operands returns the call's words that are neither options nor assignments. Valued lists the options that take the next word.
func (c Call) Operands(valued string) (words []string) {
	for i := 1; i < len(c.Argv) && c.Argv[i] != "--"; i++ {
		if arg := c.Argv[i]; slices.Contains(strings.Fields(valued), arg) {
			i++
		} else if !strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") {
			words = append(words, arg)
		}
	}
	return words
}

// Option returns the value that follows any of the named options, or "".
func (c Call) Option(names ...string) string {
	for i, arg := range c.Argv {
		name, value, joined := strings.Cut(arg, "=")
		switch {
		case !slices.Contains(names, name):
		case joined:
			return value
		case i+1 < len(c.Argv):
			return c.Argv[i+1]
		}
	}
	return ""
}
