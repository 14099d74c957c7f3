package cifile

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/ledger/tooling"
)

// A Shell turns commands that CI runs in one shell into a cell's steps, each of which has a shell of its own.
// A folder or variable whose value is known goes into the later steps' Cwd and Env. A command that only sets up the
// shell is repeated at their start. From any other command on that changes the shell, all are one step.
type Shell struct {
	Pipefail bool

	reading *Reading
	cell    *pipeline.Cell
	cwd     string
	// env has what was exported since the first step, and setup the commands that are repeated.
	env   map[string]string
	setup string
	// joined is the script of the last step, once that takes all further commands.
	joined *strings.Builder
}

// NewShell returns a shell that adds to a cell, whose Env must not be nil.
func (r *Reading) NewShell(cell *pipeline.Cell) *Shell {
	return &Shell{reading: r, cell: cell, cwd: ".", env: map[string]string{}}
}

var inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$$", `\$`, "$(", `\$(`)

// Export sets a variable to a value in which $NAME and ${NAME} stand for others, and $$ for a dollar sign.
func (s *Shell) Export(name, value string) {
	if command := "export " + name + `="` + inDoubleQuotes.Replace(value) + `"`; syntax.ValidName(name) && parse(command) != nil {
		s.Run(command, "")
	} else {
		s.cell.Env[name] = value
	}
}

// Run adds a command.
func (s *Shell) Run(command, source string) {
	command = strings.TrimSpace(command)
	if len(s.cell.Steps) > MaxSteps || !s.reading.Spend(16*len(command)+len(s.setup)+64*len(s.env)) {
		return
	}
	if s.joined == nil && !setupInFolder.Match(s.setup) {
		command = s.decide(command)
	}
	file := parse(command)
	switch {
	case file != nil && len(file.Stmts) == 0:
	case s.joined != nil:
		s.joined.WriteString("\n" + checked(command, file))
		s.cell.Steps[len(s.cell.Steps)-1].Run = s.joined.String()
	case file == nil || !changesShell(file):
		s.add(command, source)
	case slices.ContainsFunc(file.Stmts, func(stmt *syntax.Stmt) bool { return !repeatable(command, stmt) }):
		s.add(checked(command, file), source)
		s.joined = &strings.Builder{}
		s.joined.WriteString(s.cell.Steps[len(s.cell.Steps)-1].Run)
	default:
		for _, stmt := range file.Stmts {
			if !s.absorb(stmt) {
				s.setup += withoutSemicolon(command, stmt) + "\n"
			}
		}
	}
}

func (s *Shell) add(command, source string) {
	step := pipeline.Step{Run: s.setup + command, Source: source, Cwd: s.cwd, Pipefail: s.Pipefail}
	if len(s.env) > 0 {
		step.Env = maps.Clone(s.env)
	}
	s.cell.Steps = append(s.cell.Steps, step)
}

// absorb takes over a cd or an export whose words are known, and that no repeated command depends on.
func (s *Shell) absorb(stmt *syntax.Stmt) bool {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		if len(cmd.Args) != 2 || cmd.Args[0].Lit() != "cd" || strings.Contains(s.setup, "PWD") || setupInFolder.Match(s.setup) {
			return false
		}
		folder, ok := s.literal(cmd.Args[1])
		if !path.IsAbs(folder) {
			folder = path.Join(s.reading.Workspace, s.cwd, folder)
		}
		inside, found := strings.CutPrefix(path.Clean(folder)+"/", s.reading.Workspace+"/")
		if ok = ok && found && cmd.Args[1].Lit() != "-"; ok {
			s.cwd = path.Clean(inside)
		}
		return ok
	case *syntax.DeclClause:
		values := map[string]string{}
		for _, a := range cmd.Args {
			if cmd.Variant.Value != "export" || a.Name == nil || a.Naked || a.Append || a.Array != nil || !s.reading.Spend(len(s.setup)) || strings.Contains(s.setup, a.Name.Value) {
				return false
			}
			value, ok := s.literal(a.Value)
			if values[a.Name.Value] = value; !ok {
				return false
			}
		}
		if len(s.cell.Steps) == 0 {
			maps.Copy(s.cell.Env, values)
		} else {
			maps.Copy(s.env, values)
		}
		return true
	}
	return false
}

const setupInFolder tooling.Pattern = `(?m)^(?:cd|pushd|popd|source|\.)(?: |$)`

// literal returns a word's value, if it has only text and variables that are known.
func (s *Shell) literal(word *syntax.Word) (text string, known bool) {
	if word == nil {
		return "", true
	}
	known = true
	values := map[string]string{}
	for node := range syntax.Preorder(word) {
		switch node := node.(type) {
		case *syntax.Word, *syntax.SglQuoted, *syntax.DblQuoted:
		case *syntax.Lit:
			known = known && !strings.Contains(node.Value, "~")
		case *syntax.ParamExp:
			if node.Param == nil || node.Exp != nil || node.Repl != nil || node.Excl {
				return "", false
			}
			name := node.Param.Value
			value, ok := s.env[name]
			if !ok {
				value, ok = s.cell.Env[name]
			}
			values[name], known = value, known && ok && s.reading.Spend(len(value)+len(s.setup)) && !strings.Contains(s.setup, name)
		default:
			known = false
		}
	}
	if !known {
		return "", false
	}
	text, err := expand.Literal(&expand.Config{Env: expand.FuncEnviron(func(name string) string { return values[name] })}, word)
	return text, err == nil
}

func parse(script string) *syntax.File {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil
	}
	return file
}

// checked makes a command end its script if it fails, where -e would not.
func checked(command string, file *syntax.File) string {
	if file == nil {
		return command
	}
	last := file.Stmts[len(file.Stmts)-1]
	if list, ok := last.Cmd.(*syntax.BinaryCmd); (last.Negated || ok && list.Op == syntax.AndStmt) && !last.Background && !strings.Contains(command, "<<") {
		return command[:last.Cmd.End().Offset()] + " || exit" + command[last.Cmd.End().Offset():]
	}
	return command
}

const (
	shellBuiltin tooling.Pattern = `^(?:cd|pushd|popd|source|\.|eval|set|unset|shopt|umask|ulimit|trap|wait)$`
	// settingOnly matches those that do the same each time. Of the files that are sourced, that is known only of an environment's.
	settingOnly tooling.Pattern = `^(?:(?:cd|pushd|popd|set|unset|shopt|umask|ulimit)(?: |$)|(?:source|\.) \S*/activate"?;?$)`
)

// changesShell reports whether later commands may depend on what a script does to its shell. That includes its background jobs.
func changesShell(file *syntax.File) (changes bool) {
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Subshell, *syntax.CmdSubst:
			return false
		case *syntax.DeclClause, *syntax.FuncDecl:
			changes = true
		case *syntax.Stmt:
			changes = changes || node.Background
		case *syntax.CallExpr:
			changes = changes || len(node.Args) == 0 || shellBuiltin.Match(node.Args[0].Lit())
		}
		return !changes
	})
	return changes
}

// repeatable reports whether a statement does nothing but set up the shell, and the same each time.
func repeatable(script string, stmt *syntax.Stmt) bool {
	text := shell.Text(script, stmt)
	plain := len(stmt.Redirs) == 0 && !stmt.Background && !strings.Contains(text, "`") && !strings.Contains(strings.ReplaceAll(text, `\$(`, ""), "$(")
	switch cmd := stmt.Cmd.(type) {
	case *syntax.DeclClause:
		return plain
	case *syntax.CallExpr:
		return plain && (len(cmd.Args) == 0 || settingOnly.Match(text))
	}
	return false
}
