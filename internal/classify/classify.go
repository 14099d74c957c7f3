// Package classify says what a shell command starts, and whether that installs, builds, tests, lints
// or publishes. All that it knows of tools comes from a tooling.Set.
//
// Scripts, Makefiles and task tables are read only to recognise what a command does, never to change it.
package classify

import (
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

// Limits on looking inside: how deep, and at how many commands of the whole repository.
const (
	maxDepth    = 6
	maxCommands = 20_000
)

// A Classifier reads the commands of one repository. It keeps its answers, since the cells of a matrix ask the same questions.
type Classifier struct {
	// Containers, if set, is given what each command was taken for, and may know better of a call of docker.
	Containers func(c tooling.Command, argv []string, info tooling.CommandInfo) tooling.CommandInfo

	top tooling.Project
	// workspace is the checkout's folder in the sandbox.
	workspace string
	rules     []tooling.CommandRule
	known     map[[3]string]tooling.CommandInfo
}

// New returns a Classifier for a repository, which must have a Set.
func New(top tooling.Project, workspace string) *Classifier {
	var launchers tooling.Pattern
	for _, l := range top.Set.Launchers {
		launchers = launchers.Or(l.Program.Between("", tooling.Pattern(strings.ReplaceAll(l.Verbs, " ", "|")).Between(" ", "")))
	}
	before := "^" + launchers.Between(`(?:(?:\S*/)?`, `(?: -\S+(?: [^-\s]\S*)??| \w+=\S*)* )*`) + `(?:\S*/)?`
	k := &Classifier{top: top, workspace: workspace, known: map[[3]string]tooling.CommandInfo{}}
	// Of several purposes that fit a command, the first of these decides.
	for _, purpose := range []tooling.Purpose{
		tooling.Prints, tooling.Provides, tooling.Publishes, tooling.Installs, tooling.Tests, tooling.Lints, tooling.Documents, tooling.Builds, tooling.Unclear, tooling.Prepares,
	} {
		all := tooling.CommandRule{Purpose: purpose}
		for _, rule := range top.Set.Commands {
			if rule.Purpose == purpose {
				all.Starts, all.Line = all.Starts.Or(rule.Starts), all.Line.Or(rule.Line)
			}
		}
		all.Starts = all.Starts.Between(before, `(?:@\S+)?(?: |$)`)
		k.rules = append(k.rules, all)
	}
	return k
}

// A Statement is one command of a script, and what it does.
type Statement struct {
	tooling.Command
	tooling.CommandInfo
	// Text is its source, without assignments and redirections.
	Text  string
	argv  []string
	calls []tooling.Call
	// stmt is the command itself; whole is the pipeline that it is part of, or else stmt. Both are nil if the script does not parse.
	stmt, whole *syntax.Stmt
}

// Piped reports whether the command is a part of a pipeline.
func (s Statement) Piped() bool { return s.stmt != s.whole }

// Statements reads a script that starts in a folder. One that does not parse is one command.
func (k *Classifier) Statements(script, dir string, env map[string]string) []Statement {
	_, all := k.read(script, dir, env, 0)
	return all
}

var unquote = strings.NewReplacer(`"`, "", "'", "", "\\\n", " ")

func (k *Classifier) read(script, dir string, env map[string]string, depth int) (file *syntax.File, all []Statement) {
	visit := func(c shell.Command) {
		line := strings.Join(c.Argv, " ")
		s := Statement{Text: c.Text, argv: c.Argv, calls: callsOf(k.top.Set, c), stmt: c.Stmt, whole: c.Pipeline}
		s.Command = tooling.Command{
			Project: k.top.In(dir), Env: c.Env, Line: strings.Join(strings.Fields(unquote.Replace(line[:min(len(line), tooling.MaxLine)])), " "),
			Within: func(dir string, scripts ...string) tooling.CommandInfo { return k.within(dir, c.Env, depth+1, scripts) },
		}
		if s.CommandInfo = k.classify(s); s.Purpose == tooling.Prints && s.stmt != nil && len(s.whole.Redirs)+len(s.stmt.Redirs) > 0 {
			s.Purpose = tooling.Prepares
		}
		// Subshells are not told apart: a folder is followed only where it exists from here.
		if len(c.Argv) == 2 && c.Argv[0] == "cd" && !path.IsAbs(c.Argv[1]) && s.Has(c.Argv[1]) {
			dir = s.Path(c.Argv[1])
		}
		all = append(all, s)
	}
	if file = shell.Walk(script, shell.Options{Env: env}, visit); file == nil {
		visit(shell.Command{Argv: []string{script}, Text: script, Env: env, Function: true})
	}
	return file, all
}

const notShell tooling.Pattern = `\$?[()]|&&|\|\||;`

func (k *Classifier) within(dir string, env map[string]string, depth int, scripts []string) (d tooling.CommandInfo) {
	for _, script := range scripts {
		if depth > maxDepth || len(k.known) >= maxCommands {
			break
		}
		file, all := k.read(script, dir, env, depth)
		if file == nil {
			// What is no shell, such as a line with make's functions, is read in pieces.
			_, all = k.read(notShell.Regexp().ReplaceAllString(script, "\n"), dir, env, depth)
		}
		for _, s := range all {
			d.Add(s.CommandInfo)
		}
	}
	return d
}

func (k *Classifier) classify(s Statement) tooling.CommandInfo {
	key := [3]string{s.Dir, s.Line, s.Set.Selection(s.Env) + s.Env["COMPOSE_FILE"]}
	d, ok := k.known[key]
	if !ok {
		k.known[key] = tooling.CommandInfo{Purpose: tooling.Unclear} // what a script that calls itself finds
		if d = k.examine(s.Command, s.calls); k.Containers != nil {
			d = k.Containers(s.Command, s.argv, d)
		}
		d.Uploads = d.Uploads || d.Purpose == tooling.Publishes
		if d.Purpose == tooling.Tests && d.TestCommands == nil {
			d.TestCommands = []tooling.TestCommand{{Dir: s.Dir, Line: s.Line}}
		}
		k.known[key] = d
	}
	return d
}

func (k *Classifier) examine(c tooling.Command, calls []tooling.Call) tooling.CommandInfo {
	words := strings.Fields(c.Line)
	if len(words) == 0 {
		return tooling.CommandInfo{Purpose: tooling.Prepares}
	}
	if len(words) > 1 && (words[0] == "source" || words[0] == ".") {
		// Most such files only set variables, which later commands need.
		if inner := c.Within(c.Dir, c.Read(words[1])); inner.Purpose >= tooling.Publishes {
			return inner
		}
	}
	d := tooling.CommandInfo{Programs: []string{path.Base(words[0])}}
	for _, rule := range k.rules {
		if rule.Purpose == tooling.Publishes && staysLocal(words) {
			continue
		}
		if !slices.ContainsFunc(calls, tests) && (rule.Line.Match(c.Line) || rule.Starts.Match(c.Line)) {
			if d.Purpose = rule.Purpose; d.Purpose == tooling.Provides {
				d.Provisions = []string{c.Line}
			}
			return d
		}
	}
	for _, call := range calls {
		d.Add(called(c, call))
	}
	if len(calls) == 0 {
		d.Add(k.scripted(c, words))
	}
	return d
}

const loopback tooling.Pattern = `^(?:https?://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::[\w${}]+)?(?:[/?]|$)`

// staysLocal reports whether a command is a request whose only address is the sandbox's own.
func staysLocal(words []string) bool {
	const address tooling.Pattern = `://|^[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:/|$)|^\$|^(?:-[xK]|--(?:proxy|config|resolve|connect-to))$`
	return (words[0] == "curl" || words[0] == "wget") && slices.ContainsFunc(words, loopback.Match) &&
		!slices.ContainsFunc(words, func(word string) bool { return address.Match(word) && !loopback.Match(word) })
}

// called says what a runner's call does.
func called(c tooling.Command, call tooling.Call) tooling.CommandInfo {
	d := tooling.CommandInfo{Purpose: tooling.Unclear, Runners: []string{call.Runner}, Programs: []string{path.Base(call.Argv[0])}}
	switch {
	case call.Tests:
		d.Purpose = tooling.Tests
	case call.Builds:
		d.Purpose = tooling.Builds
	}
	if inspect := c.Set.Runner(call.Runner).Inspect; inspect != nil {
		return inspect(c, call, d)
	}
	return d
}

// scripted says what a command does that is no runner's.
func (k *Classifier) scripted(c tooling.Command, words []string) tooling.CommandInfo {
	for _, inspect := range c.Set.Inspect {
		if d, ok := inspect(c); ok {
			return d
		}
	}
	for i, word := range words {
		file, started := strings.TrimPrefix(word, k.workspace+"/"), i == 0 && strings.Contains(word, "/")
		if i > 0 {
			before := words[i-1]
			started = strings.HasPrefix(before, "-")
			for _, kind := range c.Set.Scripts {
				started = started || kind.Interpreter.Whole().Match(path.Base(before))
				if kind.Module != nil && strings.HasPrefix(before, "-") && strings.HasSuffix(before, "m") {
					file = kind.Module(c.Project, word)
				}
			}
		}
		if started && c.Read(file) != "" {
			return scriptFile(c, file, words[i+1:])
		}
	}
	return tooling.CommandInfo{Purpose: tooling.Unclear}
}

const shellScript tooling.Pattern = `^#!.*\b(?:ba|z|da)?sh\b`

func scriptFile(c tooling.Command, file string, args []string) tooling.CommandInfo {
	d, name := tooling.CommandInfo{Purpose: tooling.Unclear}, path.Base(file)
	kind := slices.IndexFunc(c.Set.Scripts, func(s tooling.Script) bool { return s.Inspect != nil && s.Extension == path.Ext(file) })
	// A name does not explain the unknown commands of a script that was read, unless it says that they publish.
	read := shellScript.Match(c.Read(file)) || path.Ext(file) == ".sh"
	if read {
		if d = c.Within(c.Dir, c.Read(file)); d.Purpose < tooling.Provides {
			d.Purpose = tooling.Unclear
		}
	} else if kind >= 0 {
		d = c.Set.Scripts[kind].Inspect(c.Project, file)
	}
	if named := tooling.PurposeOf(name); d.Purpose < tooling.Publishes && named != tooling.Unclear && !tooling.TestName.Match(file) && (!read || d.Purpose != tooling.Unclear || named == tooling.Publishes) {
		d.Purpose = named
	}
	// A script in a tests folder may only prepare them, so there it must also show a runner.
	if (d.Purpose == tooling.Unclear || d.Purpose == tooling.Builds) && !tooling.SetupName.Match(name) &&
		(tooling.TestName.Match(name) || slices.Contains(args, "test") || tooling.TestName.Match(file) && len(d.Runners) > 0) {
		d.Purpose, d.Guessed = tooling.Tests, len(d.Runners) == 0
	}
	return d
}
