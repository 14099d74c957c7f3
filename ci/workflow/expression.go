package workflow

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rhysd/actionlint"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/internal/lazy"
)

// Limits on one expression: its length, which is GitHub's own, and the text that it may produce.
const (
	maxExpression = cifile.MaxExpression
	maxValue      = 1 << 20
)

// A scope evaluates expressions. After the first error it yields nothing of use.
type scope struct {
	*reader
	contexts object
	err      error
	// secrets names the variables that were given a secret.
	secrets []string
	// afterSkipped makes success() false.
	afterSkipped bool
}

func (s *scope) fail(err error) any {
	if s.err == nil {
		s.err = err
	}
	return nil
}

// bounded passes text on unless it is over a limit.
func (s *scope) bounded(text string) string {
	if s.text += len(text); len(text) > maxValue {
		s.fail(fmt.Errorf("an expression yields more than %d MiB", maxValue>>20))
	} else if s.text > maxText {
		s.fail(errTooMuch)
	}
	if s.err != nil {
		return ""
	}
	return text
}

// expand evaluates the ${{ }} in text. Where one is all of it, the result keeps its type.
func (s *scope) expand(text string) any {
	var out strings.Builder
	for rest := text; s.err == nil; {
		literal, inside, found := strings.Cut(rest, "${{")
		if out.WriteString(literal); !found || out.Len() > maxValue {
			return s.bounded(out.String())
		}
		end := closing(inside)
		if end < 0 {
			return s.fail(fmt.Errorf("${{ is not closed in %.60q", rest))
		}
		v := s.evaluate(inside[:end])
		if len(rest) == len(text) && strings.TrimSpace(literal) == "" && strings.TrimSpace(inside[end+2:]) == "" {
			return v
		}
		out.WriteString(toText(v))
		rest = inside[end+2:]
	}
	return nil
}

// string is expand for a field that is text.
func (s *scope) string(field *actionlint.String) string { return toText(s.expand(value(field))) }

// closing returns the index of the first }} outside a string, or -1.
func closing(text string) int {
	quoted := false
	for i := 0; i+1 < len(text); i++ {
		if quoted = quoted != (text[i] == '\''); !quoted && text[i:i+2] == "}}" {
			return i
		}
	}
	return -1
}

// condition evaluates an "if". One that cannot be decided holds, and is not sure.
func (s *scope) condition(field *actionlint.String) (holds, sure bool) {
	text := strings.TrimSpace(value(field))
	if text == "" || s.declared != nil {
		return true, true
	}
	if !strings.Contains(text, "${{") {
		text = "${{" + text + "}}"
	}
	v := s.expand(text)
	return truthy(v), !vague(v)
}

func (s *scope) flag(field *actionlint.Bool) bool {
	if field == nil || field.Expression == nil {
		return field != nil && field.Value
	}
	return s.string(field.Expression) == "true"
}

func (s *scope) evaluate(source string) any {
	node, ok := s.parsed[source]
	if !ok {
		if len(source) > maxExpression {
			return s.fail(fmt.Errorf("an expression is longer than %d characters", maxExpression))
		}
		var problem *actionlint.ExprError
		if node, problem = actionlint.NewExprParser().Parse(actionlint.NewExprLexer(source + "}}")); problem != nil {
			return s.fail(fmt.Errorf("the expression %.60q is malformed (%s)", strings.TrimSpace(source), problem.Message))
		}
		s.parsed[source] = node
	}
	return s.eval(node)
}

// toolHome matches the variables by which setup actions, and workspaces, say where a toolchain is.
var toolHome = lazy.Compile(`(?i)^[a-z]+_home(?:_\d+_\w+)?$`)

// A filtered list comes of ".*". Taking a property of it takes that of each item.
type filtered []any

func (s *scope) eval(node actionlint.ExprNode) any {
	v := s.evalFiltered(node)
	if items, ok := v.(filtered); ok {
		return []any(items)
	}
	return v
}

func (s *scope) evalFiltered(node actionlint.ExprNode) any {
	switch n := node.(type) {
	case *actionlint.BoolNode:
		return n.Value
	case *actionlint.IntNode:
		return json.Number(strconv.Itoa(n.Value))
	case *actionlint.FloatNode:
		return json.Number(strconv.FormatFloat(n.Value, 'f', -1, 64))
	case *actionlint.StringNode:
		return n.Value
	case *actionlint.VariableNode:
		return s.contexts[strings.ToLower(n.Name)]
	case *actionlint.ObjectDerefNode:
		v := property(s.evalFiltered(n.Receiver), n.Property)
		if of, ok := n.Receiver.(*actionlint.VariableNode); ok && v == nil && strings.EqualFold(of.Name, "env") && toolHome.MatchString(n.Property) {
			return deferred(strings.ToUpper(n.Property))
		}
		return v
	case *actionlint.IndexAccessNode:
		return property(s.evalFiltered(n.Operand), s.eval(n.Index))
	case *actionlint.ArrayDerefNode:
		return items(s.evalFiltered(n.Receiver))
	case *actionlint.NotOpNode:
		v := s.eval(n.Operand)
		if vague(v) {
			return obscure(v)
		}
		return !truthy(v)
	case *actionlint.CompareOpNode:
		return comparison(n.Kind, s.eval(n.Left), s.eval(n.Right))
	case *actionlint.LogicalOpNode:
		return s.logical(n)
	case *actionlint.FuncCallNode:
		return s.call(n)
	}
	return nil
}

// outputs stands for an object whose keys are not known; it makes a value for each.
type outputs func(name string) any

func property(of, key any) any {
	if vague(key) {
		return obscure(key)
	}
	switch of := of.(type) {
	case object:
		if v, ok := of[strings.ToLower(toText(key))]; ok {
			return v
		}
		for _, name := range slices.Sorted(maps.Keys(of)) {
			if strings.EqualFold(name, toText(key)) {
				return of[name]
			}
		}
	case outputs:
		return of(toText(key))
	case []any:
		if i := toNumber(key); i >= 0 && i < float64(len(of)) {
			return of[int(i)]
		}
	case filtered:
		var found filtered
		for _, item := range of {
			if v := property(item, key); v != nil {
				found = append(found, v)
			}
		}
		return found
	case string:
		if vague(of) {
			return obscure(of)
		}
	}
	return nil
}

func items(of any) any {
	var all filtered
	switch of := of.(type) {
	case []any:
		all = of
	case object:
		for _, key := range slices.Sorted(maps.Keys(of)) {
			all = append(all, of[key])
		}
	case filtered:
		for _, item := range of {
			inner, _ := items(item).(filtered)
			all = append(all, inner...)
		}
	case string:
		if vague(of) {
			return obscure(of)
		}
	}
	return all
}

func comparison(kind actionlint.CompareOpNodeKind, a, b any) any {
	for _, v := range []any{a, b} {
		if vague(v) {
			return obscure(v)
		}
	}
	order, ok := compare(a, b)
	switch kind {
	case actionlint.CompareOpNodeKindNotEq:
		return !ok || order != 0
	case actionlint.CompareOpNodeKindLess:
		return ok && order < 0
	case actionlint.CompareOpNodeKindLessEq:
		return ok && order <= 0
	case actionlint.CompareOpNodeKindGreater:
		return ok && order > 0
	case actionlint.CompareOpNodeKindGreaterEq:
		return ok && order >= 0
	}
	return ok && order == 0
}

// logical returns one of its operands. A vague left side is passed over where the right one decides alone.
func (s *scope) logical(n *actionlint.LogicalOpNode) any {
	decisive := n.Kind == actionlint.LogicalOpNodeKindOr
	left := s.eval(n.Left)
	if !vague(left) && truthy(left) == decisive {
		return left
	}
	right := s.eval(n.Right)
	if !vague(left) || !vague(right) && truthy(right) == decisive && (!decisive || right == true) {
		return right
	}
	if decisive && !truthy(right) {
		return left
	}
	return obscure(left)
}
