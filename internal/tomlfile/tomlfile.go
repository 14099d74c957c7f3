// Package tomlfile is the one way in which TOML is read on the host.
//
// The parser keeps the whole path of every key, and of every part of a dotted one, so that a small
// file with long paths takes gigabytes. Such a file is refused before it is parsed.
package tomlfile

import (
	"fmt"
	"strings"

	"github.com/BurntSushi/toml"
)

const (
	maxDepth = 100
	// maxPaths bounds the sum of the sizes of all paths, in which a part counts partSize besides its text.
	maxPaths = 16 << 20
	partSize = 16
)

// Decode reads a document into v, as toml.Decode does.
func Decode(text string, v any) error {
	if err := check(text); err != nil {
		return err
	}
	_, err := toml.Decode(text, v)
	return err
}

// A path is the way from the top of a document to a value.
type path struct {
	depth, size int
	// array is set where the value is an array, whose items have no keys.
	array bool
}

// check follows a document's paths. It leaves all other faults to the parser, which stops at the first.
func check(text string) error {
	var at path
	open := []path{{}} // the table of the last header, then the arrays and inline tables in it
	inKey, inHeader, total := true, false, 0
	descend := func() {
		at.depth, at.size = at.depth+1, at.size+partSize
		total += at.size
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '#':
			for i+1 < len(text) && text[i+1] != '\n' {
				i++
			}
		case c == '"' || c == '\'':
			n := quoted(text[i:])
			if i += n - 1; inKey {
				at.size += n
			}
		case c == '[' && inKey && len(open) == 1:
			at, inHeader = path{}, true
		case c == ']' && inHeader:
			descend()
			open[0], inHeader = at, false
		case inKey && (c == '.' || c == '='):
			descend()
			inKey = c == '.'
		case c == '[' || c == '{':
			descend()
			at.array, inKey = c == '[', c == '{'
			open = append(open, at)
		case (c == ']' || c == '}') && len(open) > 1:
			open, inKey = open[:len(open)-1], false
		case c == ',' || c == '\n' && len(open) == 1:
			at = open[len(open)-1]
			inKey = !at.array
		case inKey:
			at.size++
		}
		if at.depth > maxDepth || total > maxPaths {
			return fmt.Errorf("line %d: keys are nested more than %d deep, or their full names take more than %d MiB",
				1+strings.Count(text[:i], "\n"), maxDepth, maxPaths>>20)
		}
	}
	return nil
}

// quoted returns the length of the string with which text begins.
func quoted(text string) int {
	quote := text[:1]
	if strings.HasPrefix(text, quote+quote+quote) {
		quote = text[:3]
	}
	for i := len(quote); i < len(text); i++ {
		if text[i] == '\\' && quote[0] == '"' {
			i++
		} else if strings.HasPrefix(text[i:], quote) {
			end := i + len(quote)
			// The text of a multi-line string may end in quotes of its own.
			for len(quote) == 3 && end < len(text) && text[end] == quote[0] {
				end++
			}
			return end
		}
	}
	return len(text)
}
