package cifile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sag/sag/ledger/tooling"
)

// Unset is the value of a variable that does not exist, where that differs from an empty one.
const Unset = "\x00"

// Tokens is what remains of an expression.
type Tokens struct {
	rest []string
	// Bad is set once something could not be read.
	Bad bool
}

// Tokenize splits an expression into the matches of a pattern. One that is too long is Bad.
func Tokenize(text string, token tooling.Pattern) *Tokens {
	if len(text) > MaxExpression {
		return &Tokens{Bad: true}
	}
	return &Tokens{rest: token.Regexp().FindAllString(text, -1)}
}

// Done reports whether all was read, and well.
func (t *Tokens) Done() bool { return !t.Bad && len(t.rest) == 0 }

// Peek returns the next token, or "".
func (t *Tokens) Peek() string {
	if len(t.rest) == 0 {
		return ""
	}
	return t.rest[0]
}

// Next takes the next token, which must be there.
func (t *Tokens) Next() string {
	token := t.Peek()
	t.rest, t.Bad = t.rest[min(1, len(t.rest)):], t.Bad || token == ""
	return token
}

// Take takes the next token if it is one of the words, in either case.
func (t *Tokens) Take(words ...string) bool {
	return slices.Contains(words, strings.ToLower(t.Peek())) && t.Next() != ""
}

// Expect takes a token that must come next.
func (t *Tokens) Expect(word string) {
	if !t.Take(word) {
		t.Bad = true
	}
}

// Arguments reads values that are parted by commas, up to and with a closing parenthesis.
func Arguments[T any](t *Tokens, value func() T) (values []T) {
	for !t.Bad && !t.Take(")") {
		values = append(values, value())
		t.Take(",")
	}
	return values
}

// A match operator and its right side are one token, since a regular expression has a syntax of its own.
const conditionToken tooling.Pattern = `(?:=~|~=|!~)\s*(?:/(?:\\.|[^/])*/[a-z]*|"[^"]*"|'[^']*'|\S*[^\s)])|"[^"]*"|'[^']*'|[=!]=|&&|\|\||[^\s(),=!&|]+|\S`

// Holds evaluates a condition of Travis CI or GitLab, whose grammars differ only in their operands. Operand gives
// the value of one that starts with a word, and takes its further tokens. What cannot be read is taken to hold.
func (r *Reading) Holds(text string, operand func(word string, t *Tokens) string) bool {
	c := condition{Tokenize(text, conditionToken), r, operand}
	return r.Spend(64*len(text)) && (c.or() || !c.Done())
}

type condition struct {
	*Tokens
	reading *Reading
	operand func(string, *Tokens) string
}

func (c condition) or() bool {
	holds := c.and()
	for c.Take("or", "||") {
		holds = c.and() || holds
	}
	return holds
}

func (c condition) and() bool {
	holds := c.term()
	for c.Take("and", "&&") {
		holds = c.term() && holds
	}
	return holds
}

func (c condition) term() bool {
	switch {
	case c.Take("not", "!"):
		return !c.term()
	case c.Take("("):
		defer c.Expect(")")
		return c.or()
	}
	word := c.Peek()
	left := c.value()
	present := left != "" && left != Unset
	switch next := c.Peek(); {
	case c.Take("=", "=="):
		return left == c.value()
	case c.Take("!="):
		return left != c.value()
	case len(next) > 2 && strings.Contains(next[:2], "~") && strings.ContainsAny(next[:2], "=!"):
		pattern := strings.TrimSpace(c.Next()[2:])
		if strings.HasPrefix(pattern, "$") {
			pattern = c.operand(pattern, c.Tokens)
		}
		matches, ok := c.reading.Matches(Unquote(pattern), strings.Trim(left, Unset))
		c.Bad = c.Bad || !ok
		return matches == (next[0] != '!')
	case c.Take("is"):
		negated, state := c.Take("not"), strings.ToLower(c.Next())
		return negated != (state == "present" && present || state == "blank" && !present || state == left)
	case c.Take("not"):
		c.Expect("in")
		return !c.among(left)
	case c.Take("in"):
		return c.among(left)
	}
	return present && word != "false"
}

func (c condition) among(value string) bool {
	c.Expect("(")
	return slices.Contains(Arguments(c.Tokens, c.value), value)
}

func (c condition) value() string {
	word := c.Next()
	if text := Unquote(word); text != word {
		return text
	}
	return c.operand(word, c.Tokens)
}

// Unquote takes the single or double quotes off a text that has them.
func Unquote(text string) string {
	if n := len(text); n > 1 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1]
	}
	return text
}

// Matches reports whether text holds a match of a regular expression, which may be written as /pattern/flags.
// OK is false for one that package regexp cannot read.
func (r *Reading) Matches(pattern, text string) (matches, ok bool) {
	if end := strings.LastIndex(pattern, "/"); end > 0 && pattern[0] == '/' {
		pattern = "(?" + pattern[end+1:] + ":" + pattern[1:end] + ")"
	}
	const maxLength = 1024
	if len(pattern) > maxLength || len(text) > maxLength || !r.Spend(maxLength+len(pattern)*(16+len(text))) {
		return false, false
	}
	matches, err := regexp.MatchString(pattern, text)
	return matches, err == nil
}
