// Package shell reads the commands of a bash script, and writes words for bash.
package shell

import (
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Quote returns text as one word. A zero byte is dropped, since no shell can pass one on.
func Quote(text string) string {
	quoted, _ := syntax.Quote(strings.ReplaceAll(text, "\x00", ""), syntax.LangBash)
	return quoted
}

// Line returns a line of shell that has the words as they are.
func Line(words ...string) string {
	var line string
	for _, word := range words {
		line += " " + Quote(word)
	}
	return strings.TrimPrefix(line, " ") + "\n"
}
