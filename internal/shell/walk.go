package shell

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/internal/lazy"
)

// A Command is one simple command of a script.
type Command struct {
	// Argv is empty for assignments. What cannot be known before running stays as written.
	Argv []string
	// Spans has the offsets in the script of the word that each argument came from, or -1 where it has no such place.
	Spans [][2]int
	// Text is its source, without assignments and redirections.
	Text string
	// Env has the variables that are known. The walk goes on changing it.
	Env map[string]string
	// Hidden is set when the script could exit 0 although the command failed.
	Hidden bool
	// Function is set if it calls one of the script's own. Inner has the commands of "bash -c SCRIPT".
	Function bool
	Inner    []Command
	// Stmt is the command itself; Pipeline is the pipeline that it is part of, or else Stmt.
	Stmt, Pipeline *syntax.Stmt
}

// Options say how bash runs a script. The zero value is "bash -e".
type Options struct {
	Pipefail bool
	// Lenient is bash without -e.
	Lenient bool
	// Env resolves variables.
	Env map[string]string
}

// Walk calls visit with each command of a script, in the order of the text. It returns nil for a script that does not parse.
func Walk(script string, options Options, visit func(Command)) *syntax.File {
	w := walker{Options: options, script: script, visit: visit}
	return w.walk(false)
}

// IsShell reports whether a program is bash or one of its kin.
func IsShell(program string) bool {
	return slices.Contains([]string{"bash", "sh", "dash", "zsh"}, path.Base(program))
}

// Text returns a node's source.
func Text(script string, node syntax.Node) string {
	end := min(int(node.End().Offset()), len(script))
	return script[min(int(node.Pos().Offset()), end):end]
}

const (
	maxNesting = 4
	maxValue   = 16 << 10
	// maxExpanded bounds the text that variables put into one script.
	maxExpanded = 1 << 20
)

type walker struct {
	Options
	script          string
	depth, expanded int
	functions       []string
	visit           func(Command)
}

func (w *walker) walk(hidden bool) *syntax.File {
	file, err := syntax.NewParser(syntax.KeepComments(true)).Parse(strings.NewReader(w.script), "")
	if err != nil {
		return nil
	}
	env := map[string]string{}
	maps.Copy(env, w.Env)
	w.Env = env
	w.list(file.Stmts, hidden, true)
	return file
}

// list walks statements. With last set, the status of the final one is the script's.
func (w *walker) list(stmts []*syntax.Stmt, hidden, last bool) {
	for i, stmt := range stmts {
		w.statement(stmt, stmt, hidden, last && i == len(stmts)-1)
	}
}

func (w *walker) statement(stmt, pipeline *syntax.Stmt, hidden, last bool) {
	hidden = hidden || stmt.Negated || stmt.Background || stmt.Coprocess
	switch cmd := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		w.simple(cmd, Command{Env: w.Env, Hidden: hidden || w.Lenient && !last, Stmt: stmt, Pipeline: pipeline})
		w.substitutions(cmd)
	case *syntax.BinaryCmd:
		switch cmd.Op {
		case syntax.AndStmt: // -e passes over a failure on the left of &&.
			w.statement(cmd.X, cmd.X, hidden || !last, last)
			pipeline = cmd.Y
		case syntax.OrStmt:
			w.statement(cmd.X, cmd.X, hidden || !failing.MatchString(Text(w.script, cmd.Y)), last)
			pipeline = cmd.Y
		default:
			w.statement(cmd.X, pipeline, hidden || !w.Pipefail, last)
		}
		w.statement(cmd.Y, pipeline, hidden, last)
	case *syntax.Block:
		w.list(cmd.Stmts, hidden, last)
	case *syntax.Subshell:
		outer := w.Options
		w.list(cmd.Stmts, hidden || w.Lenient && !last, last)
		w.Options = outer
	case *syntax.IfClause:
		for ; cmd != nil; cmd = cmd.Else {
			w.list(cmd.Cond, true, false)
			w.list(cmd.Then, hidden, last)
		}
	case *syntax.WhileClause:
		w.list(cmd.Cond, true, false)
		w.list(cmd.Do, hidden, false)
	case *syntax.ForClause:
		w.substitutions(cmd.Loop)
		w.list(cmd.Do, hidden, false)
	case *syntax.CaseClause:
		w.substitutions(cmd.Word)
		for _, item := range cmd.Items {
			w.list(item.Stmts, hidden, last)
		}
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			w.statement(cmd.Stmt, cmd.Stmt, hidden, last)
		}
	case *syntax.FuncDecl: // Any caller may ignore the status.
		w.statement(cmd.Body, cmd.Body, true, false)
		if cmd.Name != nil {
			w.functions = append(w.functions, cmd.Name.Value)
		}
	case *syntax.DeclClause:
		w.assign(cmd.Args)
		w.visit(Command{Env: w.Env, Stmt: stmt, Pipeline: pipeline})
		w.substitutions(cmd)
	default:
		w.substitutions(cmd)
	}
	for _, redirect := range stmt.Redirs {
		w.substitutions(redirect)
	}
}

var failing = lazy.Compile(`^exit(?: [1-9]| \$\?)?\s*;?$`)

func (w *walker) substitutions(node syntax.Node) {
	syntax.Walk(node, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.CmdSubst:
			w.list(node.Stmts, true, false)
		case *syntax.ProcSubst:
			w.list(node.Stmts, true, false)
		default:
			return true
		}
		return false
	})
}

func (w *walker) assign(assigns []*syntax.Assign) {
	for _, a := range assigns {
		if a.Name != nil && a.Value != nil && !a.Append {
			value := w.expand(a.Value.Parts, false)
			if w.Env[a.Name.Value] = value[:min(len(value), maxValue)]; strings.Contains(value, "$(") || strings.Contains(value, "`") {
				delete(w.Env, a.Name.Value) // only running tells
			}
		}
	}
}

// escapes matches a backslash and what it protects, by whether it stands in double quotes.
var escapes = map[bool]lazy.Regexp{false: lazy.Compile(`\\(.)`), true: lazy.Compile("\\\\([\"$`\\\\])")}

func (w *walker) expand(parts []syntax.WordPart, quoted bool) string {
	var b strings.Builder
	for _, part := range parts {
		text := Text(w.script, part)
		switch part := part.(type) {
		case *syntax.Lit:
			text = escapes[quoted]().ReplaceAllString(part.Value, "$1")
		case *syntax.SglQuoted:
			text = part.Value
		case *syntax.DblQuoted:
			text = w.expand(part.Parts, true)
		case *syntax.ParamExp:
			if value, ok := w.Env[strings.Trim(text, "${}")]; ok && w.expanded < maxExpanded {
				text, w.expanded = value, w.expanded+len(value)
			}
		}
		b.WriteString(text)
	}
	return b.String()
}

func (w *walker) simple(cmd *syntax.CallExpr, c Command) {
	for _, word := range cmd.Args {
		fields := []string{w.expand(word.Parts, false)}
		if _, bare := word.Parts[0].(*syntax.ParamExp); bare && len(word.Parts) == 1 && fields[0] != Text(w.script, word) {
			fields = strings.Fields(fields[0])
		}
		for _, field := range fields {
			end := min(int(word.End().Offset()), len(w.script))
			c.Argv, c.Spans = append(c.Argv, field), append(c.Spans, [2]int{min(int(word.Pos().Offset()), end), end})
		}
	}
	if len(c.Argv) == 0 {
		w.assign(cmd.Assigns)
	} else {
		c.Text = w.script[c.Spans[0][0]:c.Spans[len(c.Spans)-1][1]]
		if c.Function = slices.Contains(w.functions, c.Argv[0]); c.Argv[0] == "set" {
			w.set(c.Argv[1:])
		} else if !c.Function {
			w.nested(&c)
		}
	}
	w.visit(c)
}

// set applies the options of the set builtin, or of a shell's command line.
func (s *Options) set(args []string) {
	for i, arg := range args {
		on := strings.HasPrefix(arg, "-")
		if !on && !strings.HasPrefix(arg, "+") || strings.HasPrefix(arg, "--") {
			continue
		}
		named := ""
		if strings.HasSuffix(arg, "o") && i+1 < len(args) {
			named = args[i+1]
		}
		if strings.Contains(arg, "e") || named == "errexit" {
			s.Lenient = !on
		}
		if named == "pipefail" {
			s.Pipefail = on
		}
	}
}

var dashC = lazy.Compile(`^-[a-z]*c[a-z]*$`)

// nested walks the script of "bash -c SCRIPT", if the command is such a one.
func (w *walker) nested(c *Command) {
	shell := slices.IndexFunc(c.Argv, IsShell)
	if shell < 0 || c.Argv[0] == "echo" || c.Argv[0] == "docker" || w.depth == maxNesting {
		return
	}
	at := shell + 2 + slices.IndexFunc(c.Argv[shell+1:], dashC.MatchString)
	if at == shell+1 || at == len(c.Argv) {
		return
	}
	text := w.script[c.Spans[at][0]:c.Spans[at][1]]
	verbatim := len(text) == len(c.Argv[at])+2 && text[1:len(text)-1] == c.Argv[at]
	var move func(Command)
	move = func(moved Command) {
		for i, span := range moved.Spans {
			if moved.Spans[i] = [2]int{-1, -1}; verbatim && span[0] >= 0 {
				moved.Spans[i] = [2]int{span[0] + c.Spans[at][0] + 1, span[1] + c.Spans[at][0] + 1}
			}
		}
		for _, deeper := range moved.Inner {
			move(deeper)
		}
	}
	c.Inner = []Command{}
	inner := walker{Options: Options{Lenient: true, Env: w.Env}, script: c.Argv[at], depth: w.depth + 1, visit: func(found Command) {
		move(found)
		c.Inner = append(c.Inner, found)
	}}
	inner.set(c.Argv[shell+1 : at])
	inner.walk(c.Hidden)
}
