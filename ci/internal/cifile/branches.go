package cifile

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/sag/sag/ci/pipeline"
	"github.com/sag/sag/internal/shell"
)

// Decide takes out of a script the branches that cannot run, where a leading if compares two texts without variables.
func (r *Reading) Decide(script string) string {
	return r.NewShell(&pipeline.Cell{}).decide(script)
}

// decide puts in the place of each leading if, whose condition compares known words, the branch that it takes.
// Such an if is how one list of commands serves all cells, and what the others install must not count for this one.
func (s *Shell) decide(script string) string {
	for range MaxNesting {
		file := parse(script)
		if file == nil || len(file.Stmts) == 0 || strings.Contains(script, "<<") {
			break
		}
		first := file.Stmts[0]
		clause, ok := first.Cmd.(*syntax.IfClause)
		if !ok || first.Negated || first.Background || first.Redirs != nil {
			break
		}
		taken, known := s.branch(clause)
		if !known {
			break
		}
		var lines []string
		for _, stmt := range append(taken, file.Stmts[1:]...) {
			lines = append(lines, withoutSemicolon(script, stmt))
		}
		script = strings.Join(lines, "\n")
	}
	return script
}

func withoutSemicolon(script string, stmt *syntax.Stmt) string {
	text := shell.Text(script, stmt)
	if stmt.Semicolon.IsValid() {
		text = strings.TrimSuffix(text, ";")
	}
	return strings.TrimRight(text, " ")
}

func (s *Shell) branch(clause *syntax.IfClause) (taken []*syntax.Stmt, known bool) {
	for ; clause != nil; clause = clause.Else {
		if clause.Cond == nil {
			return clause.Then, true
		}
		if holds, known := s.compares(clause.Cond); holds || !known {
			return clause.Then, known
		}
	}
	return nil, true
}

// compares decides [ a = b ] or [[ a == b ]], and their negations.
func (s *Shell) compares(condition []*syntax.Stmt) (holds, known bool) {
	var left, right *syntax.Word
	var operator string
	switch cmd := condition[0].Cmd.(type) {
	case *syntax.CallExpr:
		if len(cmd.Args) == 5 && cmd.Args[0].Lit() == "[" {
			left, operator, right = cmd.Args[1], cmd.Args[2].Lit(), cmd.Args[3]
		}
	case *syntax.TestClause:
		if test, ok := cmd.X.(*syntax.BinaryTest); ok {
			left, _ = test.X.(*syntax.Word)
			right, _ = test.Y.(*syntax.Word)
			operator = test.Op.String()
		}
	}
	if len(condition) > 1 || left == nil || right == nil || operator != "=" && operator != "==" && operator != "!=" {
		return false, false
	}
	a, knownA := s.literal(left)
	b, knownB := s.literal(right)
	return (a == b) == (operator != "!=") != condition[0].Negated, knownA && knownB && !strings.ContainsAny(b, `*?[\(`)
}
