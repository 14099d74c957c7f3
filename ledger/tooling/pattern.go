package tooling

import (
	"regexp"
	"strconv"
	"sync"
)

// A Pattern is a regular expression of package regexp, compiled at its first use. The empty one matches nothing.
type Pattern string

// Always matches any text.
const Always Pattern = `^`

var compiled sync.Map

// Regexp returns the compiled pattern. It panics if the pattern is malformed, which [Set.Check] tells beforehand.
func (p Pattern) Regexp() *regexp.Regexp {
	re, ok := compiled.Load(p)
	if !ok {
		re, _ = compiled.LoadOrStore(p, regexp.MustCompile(string(p)))
	}
	return re.(*regexp.Regexp)
}

// Match reports whether text holds a match.
func (p Pattern) Match(text string) bool { return p != "" && p.Regexp().MatchString(text) }

// Find returns the last group of the first match in text, or the match if there is no group, or "".
func (p Pattern) Find(text string) string {
	if groups := p.Regexp().FindStringSubmatch(text); groups != nil {
		return groups[len(groups)-1]
	}
	return ""
}

// Number returns what Find does as a number, or 0.
func (p Pattern) Number(text string) int {
	n, _ := strconv.Atoi(p.Find(text))
	return n
}

// Between returns the pattern with others before and after it. The empty one stays empty.
func (p Pattern) Between(before, after Pattern) Pattern {
	if p == "" {
		return ""
	}
	return before + "(?:" + p + ")" + after
}

// Whole returns the pattern that matches only all of a text.
func (p Pattern) Whole() Pattern { return p.Between("^", "$") }

// Or returns the pattern that matches what either does.
func (p Pattern) Or(other Pattern) Pattern {
	if p == "" || other == "" {
		return p + other
	}
	return p + "|" + other.Between("", "")
}

// Word matches any of a call's arguments; see [Rule].
func Word(p Pattern) Pattern { return p.Between(" ", " ") }

// First matches a call's first arguments; see [Rule].
func First(p Pattern) Pattern { return p.Between("^ ", " ") }
