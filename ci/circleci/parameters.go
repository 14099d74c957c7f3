package circleci

import (
	"slices"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ledger/tooling"
)

// values has parameters by their full names, such as "parameters.tag".
type values map[string]*cifile.Node

// A tag is << name >>, or opens or closes a section. A backslash keeps << as text.
const tag tooling.Pattern = `\\<<|<<\s*([#^/]?)\s*((?:parameters|pipeline|matrix)\.[\w.-]+)\s*>>`

// bind returns a definition with its parameters filled in: those that are given, or else their defaults.
func (r *reader) bind(definition, given *cifile.Node) *cifile.Node {
	v := values{}
	if !r.SpendOn(definition.Get("parameters"), given) {
		return nil
	}
	for name, declared := range definition.Get("parameters").All() {
		v["parameters."+name] = declared.Get("default")
	}
	for name, value := range given.All() {
		v["parameters."+name] = value
	}
	if executor := v["parameters.executor"]; given.Get("executor") == nil {
		v["parameters.executor"] = r.fill(executor, v)
	}
	return r.fill(definition, v)
}

// fill returns a node with values in the place of their tags. Other tags stay.
func (r *reader) fill(n *cifile.Node, v values) *cifile.Node {
	if n == nil || !r.Spend(len(n.Text)) {
		return nil
	}
	if n.Len() > 0 {
		filled := n.New(n.Kind)
		for _, item := range n.List {
			filled.List = append(filled.List, r.fill(item, v))
		}
		for key, value := range n.All() {
			filled.Set(key, r.fill(value, v))
		}
		return filled
	}
	if !strings.Contains(n.Text, "<<") {
		return n
	}
	var out strings.Builder
	var shown []bool
	write := func(text string) {
		if (len(shown) == 0 || shown[len(shown)-1]) && r.Spend(len(text)) {
			out.WriteString(text)
		}
	}
	done := 0
	for _, at := range tag.Regexp().FindAllStringSubmatchIndex(n.Text, -1) {
		if at[4] < 0 {
			continue
		}
		value, known := v[n.Text[at[4]:at[5]]]
		if !known {
			continue
		}
		write(n.Text[done:at[0]])
		done = at[1]
		switch mark := n.Text[at[2]:at[3]]; {
		case mark == "/":
			shown = shown[:max(len(shown)-1, 0)]
		case mark != "":
			shown = append(shown, (len(shown) == 0 || shown[len(shown)-1]) && r.holds(value) == (mark == "#"))
		case value.Len() > 0 || value.Is(cifile.Sequence):
			return value
		default:
			write(value.String())
		}
	}
	write(n.Text[done:])
	return n.NewText(out.String())
}

// holds evaluates a logic statement.
func (r *reader) holds(n *cifile.Node) bool {
	operator, operand := n.First()
	if !n.Is(cifile.Mapping) {
		return n.Len() > 0 || operator != "" && operator != "0" && !n.False()
	}
	operands := r.Items(operand)
	switch operator {
	case "and":
		return len(operands) > 0 && !slices.ContainsFunc(operands, func(n *cifile.Node) bool { return !r.holds(n) })
	case "or":
		return slices.ContainsFunc(operands, r.holds)
	case "not":
		return !r.holds(operand)
	case "equal":
		return len(operands) > 0 && !slices.ContainsFunc(operands, func(n *cifile.Node) bool { return n.Text != operands[0].Text })
	case "matches":
		matches, ok := r.Matches("^(?:"+strings.Trim(operand.Get("pattern").String(), "/")+")$", operand.Get("value").String())
		return matches || !ok
	}
	return operand != nil
}
