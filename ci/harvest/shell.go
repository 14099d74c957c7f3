package harvest

import (
	"embed"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger/tooling"
)

// statements splits a script at line ends, ";" and "&&". One that does not parse has none.
func statements(script string) []*syntax.Stmt {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	var all []*syntax.Stmt
	for _, stmt := range file.Stmts {
		all = append(all, chain(stmt)...)
	}
	return all
}

// chain splits a statement at "&&".
func chain(stmt *syntax.Stmt) []*syntax.Stmt {
	if and, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && and.Op == syntax.AndStmt && !stmt.Background && !stmt.Negated {
		return append(chain(and.X), chain(and.Y)...)
	}
	return []*syntax.Stmt{stmt}
}

// literal returns the words of a plain command, or nil if only a shell could tell them.
func literal(stmt *syntax.Stmt, env map[string]string) []string {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || stmt.Negated || stmt.Background || len(stmt.Redirs)+len(call.Assigns) > 0 {
		return nil
	}
	plain := true
	syntax.Walk(call, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CmdSubst, *syntax.ProcSubst, *syntax.ArithmExp, *syntax.ExtGlob:
			plain = false
		case *syntax.ParamExp:
			plain = plain && n.Short || plain && n.Exp == nil && n.Repl == nil && n.Slice == nil && n.Index == nil
		case *syntax.Word:
			for _, part := range n.Parts {
				if lit, ok := part.(*syntax.Lit); ok && (strings.ContainsAny(lit.Value, "*?{") || strings.HasPrefix(lit.Value, "~")) {
					plain = false
				}
			}
		}
		return plain
	})
	if !plain {
		return nil
	}
	var pairs []string
	for name, value := range env {
		pairs = append(pairs, name+"="+value)
	}
	argv, err := expand.Fields(&expand.Config{Env: expand.ListEnviron(pairs...), NoUnset: true}, call.Args...)
	if err != nil || len(argv) == 0 || strings.ContainsAny(strings.Join(argv, ""), "\r\n") {
		return nil
	}
	return argv
}

// A command is one statement of a CI step.
type command struct {
	// text is as CI wrote it; script is what a task should run for it.
	text, script, cwd string
	// tool is "maven" or "gradle" for a plain call of one.
	tool string
	// leftOut says why a task does not run it; departure says how script differs in effect.
	leftOut, departure string
}

var (
	// uploads matches the arguments that tell a script of the project's to send something away.
	uploads = lazy.Compile(`^(?:publish|upload\w*|sonar(?:qube)?|coveralls\w*)$`)
	// agentPath matches the options by which a CI server points Maven at its own disk.
	agentPath = lazy.Compile(` (?:-f|-s|-gs) /\S+| -Dmaven\.repo\.local=/\S+`)
)

// commandsOf lists the statements of a CI step, without what would hide their failure.
func commandsOf(set *tooling.Set, script, cwd string, env map[string]string) []command {
	var commands []command
	source := func(stmt *syntax.Stmt) string { return script[stmt.Pos().Offset():stmt.Cmd.End().Offset()] }
	for todo := statements(script); len(todo) > 0; {
		stmt := todo[0]
		if todo = todo[1:]; stmt.Cmd == nil {
			continue
		}
		head := bare(stmt)
		if parts := chain(head); len(parts) > 1 {
			todo = append(parts, todo...)
			continue
		}
		c := command{text: source(stmt), script: source(stmt), cwd: cwd}
		argv := literal(head, env)
		switch {
		case len(argv) == 2 && argv[0] == "cd" && !path.IsAbs(argv[1]):
			cwd = path.Join(cwd, argv[1])
			continue
		case argv != nil && builds(set, argv):
			c.adapt(argv)
			c.unpublish(set)
		case len(classify.Calls(set, c.text)) > 0:
			c.unpublish(set)
		default:
			c.leftOut = "it is no known way to install, build or test the project itself"
		}
		commands = append(commands, c)
	}
	return commands
}

// bare returns what stands at the head of "command | tee log || true", without its redirections.
func bare(stmt *syntax.Stmt) *syntax.Stmt {
	if joined, ok := stmt.Cmd.(*syntax.BinaryCmd); ok && joined.Op != syntax.AndStmt {
		return bare(joined.X)
	}
	return &syntax.Stmt{Cmd: stmt.Cmd}
}

func builds(set *tooling.Set, argv []string) bool {
	switch {
	case len(classify.Calls(set, ci.TaskStep{Argv: argv}.Command())) > 0:
		return true
	case argv[0] == "git":
		return len(argv) > 1 && argv[1] == "clone"
	case argv[0] == "bash" || argv[0] == "sh":
		return len(argv) > 1 && strings.HasSuffix(argv[1], ".sh")
	}
	return strings.HasPrefix(argv[0], "./") || slices.Contains(set.Programs(), argv[0])
}

// adapt makes a plain command fit to run outside CI.
func (c *command) adapt(argv []string) {
	if c.tool = ci.BuildTool(argv[0]); c.tool != "" && path.IsAbs(argv[0]) {
		argv[0] = path.Base(argv[0])
	}
	if c.script = (ci.TaskStep{Argv: argv}).Command(); c.tool == "maven" {
		c.script = agentPath().ReplaceAllString(c.script, "")
	}
}

// unpublish takes out of the command what publishes, as the planner does.
func (c *command) unpublish(set *tooling.Set) {
	r := classify.New(tooling.Project{FS: embed.FS{}, Dir: ".", Set: set}, "").Unpublish(c.script)
	if r.Text == "" || r.Uploads || slices.ContainsFunc(strings.Fields(r.Text), uploads.MatchString) {
		c.leftOut = "it publishes or uploads"
		return
	}
	for _, removed := range r.Removed {
		r.Changes = append(r.Changes, text.Code(removed.Line)+" was left out")
	}
	if r.Changes != nil {
		c.script, c.departure = r.Text, strings.Join(r.Changes, " and ")
	}
}

// swallows reports whether a script could pass although its build or tests failed.
func swallows(set *tooling.Set, script string, pipefail bool) bool {
	return slices.ContainsFunc(classify.CallsUnder(set, script, shell.Options{Pipefail: pipefail}), func(call tooling.Call) bool {
		return call.Works() && (call.Hidden || call.IgnoresFailures)
	})
}
