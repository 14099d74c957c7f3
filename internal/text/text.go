// Package text keeps words from repositories and models harmless wherever they are shown, and
// writes numbers the same way everywhere.
package text

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Terminal returns s without escape sequences, control characters, direction overrides and
// invalid UTF-8. Line feeds and tabs stay; Line removes those too.
func Terminal(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r == utf8.RuneError || unsafe(r) }) {
		return s
	}
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == escape:
			size = sequence(s)
		case !unsafe(r):
			b.WriteRune(r)
		}
		s = s[size:]
	}
	return b.String()
}

const escape = 0x1b

func unsafe(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' && r != '\t' || r == 0x7f
	}
	return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
}

// sequence returns the length of the ECMA-48 escape sequence that s starts with. One that is
// never finished ends with its line, so that it cannot hide the lines after it.
func sequence(s string) int {
	if len(s) < 2 {
		return 1
	}
	start, last := 1, byte(0x2f)
	switch s[1] {
	case ']', 'P', 'X', '^', '_':
		end := strings.IndexAny(s[2:], "\a\x1b\n")
		if end < 0 {
			return len(s)
		}
		return 2 + end
	case '[':
		start, last = 2, 0x3f
	}
	end := start
	for end < len(s) && s[end] >= ' ' && s[end] <= last {
		end++
	}
	if end < len(s) && s[end] > last && s[end] < 0x7f {
		end++
	}
	return end
}

// Line is like Terminal, and turns each run of white space into one blank.
func Line(s string) string { return strings.Join(strings.Fields(Terminal(s)), " ") }

// FirstLine returns at most n characters of the first line of a script that does work, and " …" if there is more.
func FirstLine(script string, n int) string {
	first, rest, more := strings.Cut(strings.TrimSpace(script), "\n")
	for word, _, _ := strings.Cut(first, " "); rest != "" && slices.Contains([]string{"", "#", "cd", "set", "export", "trap"}, word) && !strings.ContainsAny(first, "&;\\"); {
		first, rest, _ = strings.Cut(strings.TrimSpace(rest), "\n")
		word, _, _ = strings.Cut(first, " ")
	}
	if runes := []rune(first); len(runes) > n {
		first, more = string(runes[:n]), true
	}
	if more {
		first += " …"
	}
	return first
}

// Markdown returns s as one line that Markdown shows literally, in a table's cell too.
func Markdown(s string) string {
	s = Line(s)
	var b strings.Builder
	digits := len(s) - len(strings.TrimLeft(s, "0123456789"))
	for i, r := range s {
		opensBlock := i == 0 && strings.ContainsRune("#+-=", r) ||
			i == digits && i > 0 && (r == '.' || r == ')') && (i+1 == len(s) || s[i+1] == ' ')
		// An underscore between letters is no emphasis, and names are full of them.
		inWord := r == '_' && i > 0 && i+1 < len(s) && alphanumeric(s[i-1]) && alphanumeric(s[i+1])
		if opensBlock || !inWord && strings.ContainsRune("\\`*_[]<>|~&$", r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}

func alphanumeric(c byte) bool {
	return c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}

// Code returns s as one Markdown code span. In a table's cell, the caller must escape "|".
func Code(s string) string {
	s = Line(s)
	if s == "" {
		return ""
	}
	if !strings.Contains(s, "`") {
		return "`" + s + "`"
	}
	fence := backticks(s, 2)
	return fence + " " + s + " " + fence
}

// Fenced returns s as a Markdown code block that nothing in s can close.
func Fenced(s string) string {
	s = strings.TrimRight(Terminal(s), "\n")
	fence := backticks(s, 3)
	return fence + "text\n" + s + "\n" + fence
}

// backticks returns a run of at least n backticks that is longer than any in s.
func backticks(s string, n int) string {
	run := 0
	for i := range len(s) {
		if run++; s[i] != '`' {
			run = 0
		}
		n = max(n, run+1)
	}
	return strings.Repeat("`", n)
}

// Cell returns s as a CSV field's value that no spreadsheet takes for a formula. Quoting is encoding/csv's job.
func Cell(s string) string {
	s = Terminal(s)
	if strings.IndexAny(strings.TrimSpace(s), "=+-@") == 0 {
		return "'" + s
	}
	return s
}

// Clip returns s if it has at most n characters, and otherwise its start and "…", n in all.
func Clip(s string, n int) string {
	if n <= 0 {
		return ""
	}
	count, cut := 0, 0
	for i := range s {
		if count++; count == n {
			cut = i
		} else if count > n {
			return s[:cut] + "…"
		}
	}
	return s
}
