package azure

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/ci/internal/cifile"
	"github.com/sag/sag/ledger/tooling"
)

const token tooling.Pattern = `'(?:[^']|'')*'|-?\d[\d.]*|[\w-]+|\S`

// A scope has what expressions can name. Its names are in lower case.
type scope struct {
	names map[string]*cifile.Node
	// variables has those whose values are known. One that a step sets has the value fromStep.
	variables map[string]string
}

const fromStep = "\x00"

type evaluator struct {
	*cifile.Tokens
	*reader
	scope
}

// evaluate returns an expression's value. Sure is false where only a real run has it, or it cannot be read.
func (r *reader) evaluate(text string, s scope) (value *cifile.Node, sure bool) {
	if !r.Spend(16 * len(text)) {
		return nil, false
	}
	e := evaluator{cifile.Tokenize(text, token), r, s}
	value = e.value()
	return value, e.Done()
}

func scalar(text string) *cifile.Node { return &cifile.Node{Kind: cifile.Scalar, Text: text} }

func boolean(b bool) *cifile.Node { return scalar(map[bool]string{true: "True", false: "False"}[b]) }

func truthy(n *cifile.Node) bool {
	return n.Len() > 0 || !slices.Contains([]string{"", "false", "0"}, strings.ToLower(n.String()))
}

func (e evaluator) value() *cifile.Node {
	word := e.Next()
	name := strings.ToLower(word)
	switch {
	case strings.HasPrefix(word, "'"):
		return scalar(strings.ReplaceAll(cifile.Unquote(word), "''", "'"))
	case name == "true" || name == "false":
		return boolean(name == "true")
	case name == "null" || word == "":
		return nil
	case strings.ContainsAny(word[:1], "-0123456789"):
		return scalar(word)
	case e.Take("("):
		return e.call(name, cifile.Arguments(e.Tokens, e.value))
	case name == "variables":
		value := e.scope.variables[strings.ToLower(strings.Join(e.keys(), "."))]
		e.Bad = e.Bad || value == fromStep
		return scalar(strings.Trim(value, fromStep))
	}
	value, known := e.names[name]
	for _, key := range e.keys() {
		value = e.property(value, key)
	}
	e.Bad = e.Bad || !known
	return value
}

// keys reads what follows a name, as in .a['b'].
func (e evaluator) keys() (keys []string) {
	for !e.Bad {
		if e.Take(".") {
			keys = append(keys, e.Next())
		} else if e.Take("[") {
			keys = append(keys, e.value().String())
			e.Expect("]")
		} else {
			break
		}
	}
	return keys
}

// property finds an item by its number, or a key without regard to case.
func (r *reader) property(of *cifile.Node, key string) *cifile.Node {
	if i, err := strconv.Atoi(key); err == nil && of.Is(cifile.Sequence) && i >= 0 && i < of.Len() {
		return of.List[i]
	}
	if value := of.Get(key); value != nil || !r.SpendOn(of) {
		return value
	}
	for written, value := range of.All() {
		if strings.EqualFold(written, key) {
			return value
		}
	}
	return nil
}

func (e evaluator) call(name string, args []*cifile.Node) *cifile.Node {
	texts := make([]string, max(len(args), 3))
	for i, arg := range args {
		texts[i] = arg.String()
		if !e.Spend(len(texts[i])) {
			return nil
		}
	}
	args = slices.Grow(args, 3)
	first, second := args[:3][0], args[:3][1]
	a, b := strings.ToLower(texts[0]), strings.ToLower(texts[1])
	equalsFirst := func(n *cifile.Node) bool { return strings.EqualFold(n.String(), a) }
	switch name {
	case "succeeded", "succeededorfailed", "always", "failed", "canceled":
		return boolean(name != "failed" && name != "canceled")
	case "and":
		return boolean(!slices.ContainsFunc(args, func(n *cifile.Node) bool { return !truthy(n) }))
	case "or":
		return boolean(slices.ContainsFunc(args, truthy))
	case "not":
		return boolean(!truthy(first))
	case "eq", "ne":
		return boolean((a == b || a+b == "false") == (name == "eq"))
	case "in", "notin":
		return boolean(slices.ContainsFunc(args[min(1, len(args)):], equalsFirst) == (name == "in"))
	case "gt", "ge", "lt", "le":
		x, notX := strconv.ParseFloat(a, 64)
		y, notY := strconv.ParseFloat(b, 64)
		order := cmp.Compare(x, y)
		if notX != nil || notY != nil {
			order = strings.Compare(a, b)
		}
		return boolean(order == 0 && name[1] == 'e' || order > 0 && name[0] == 'g' || order < 0 && name[0] == 'l')
	case "contains":
		return boolean(strings.Contains(a, b))
	case "startswith":
		return boolean(strings.HasPrefix(a, b))
	case "endswith":
		return boolean(strings.HasSuffix(a, b))
	case "containsvalue":
		return boolean(slices.ContainsFunc(e.Items(first), func(n *cifile.Node) bool { return strings.EqualFold(n.Text, b) }))
	case "coalesce":
		return scalar(cmp.Or(texts...))
	case "iif":
		return map[bool]*cifile.Node{true: second, false: args[:3][2]}[truthy(first)]
	case "length":
		return scalar(strconv.Itoa(first.Len() + len(a)))
	case "lower":
		return scalar(a)
	case "upper":
		return scalar(strings.ToUpper(a))
	case "replace":
		return e.replace(texts[0], texts[1], texts[2])
	case "format":
		text := first
		for i, arg := range texts[1:] {
			text = e.replace(text.String(), "{"+strconv.Itoa(i)+"}", arg)
		}
		return text
	case "join":
		if e.Spend(len(a) * len(e.Items(second))) {
			return scalar(strings.Join(second.Strings(), texts[0]))
		}
	case "split":
		parts := &cifile.Node{Kind: cifile.Sequence}
		for part := range strings.SplitSeq(texts[0], texts[1]) {
			if e.Spend(0) {
				parts.List = append(parts.List, scalar(part))
			}
		}
		return parts
	}
	e.Bad = true
	return nil
}

func (e evaluator) replace(text, old, with string) *cifile.Node {
	if !e.Spend(len(text) + strings.Count(text, old)*len(with)) {
		return nil
	}
	return scalar(strings.ReplaceAll(text, old, with))
}
