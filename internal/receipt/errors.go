package receipt

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger/tooling"
)

const (
	// maxErrors is the number of lines that a receipt keeps, and maxPerError that of one error.
	maxErrors    = 16
	maxPerError  = 8
	maxErrorLine = 600
)

var (
	// A build tool puts its level before each line of an error, and a compiler its number before a source line.
	level      = lazy.Compile(`^\[(?i:error)\] `)
	sourceLine = lazy.Compile(`^\d+ +\|`)
	foreign    = lazy.Compile(`^\s+at (?:.*(?:node_modules|[ (]node:|<anonymous>\)?$)|node:|(?:java|jdk|sun|org\.(?:junit|gradle|apache\.maven))\.)`)
)

// An excerpt is the line that names an error, with the lines that belong to it.
type excerpt struct {
	lines []string
	// indent is that of the naming line, and follows is how many more lines belong to it whatever theirs.
	indent, follows int
}

func indentOf(line []byte) int {
	if m := level().Find(line); m != nil {
		line = line[len(m):]
	}
	return len(line) - len(bytes.TrimLeft(line, " \t"))
}

// extend adds a line if it belongs to the error: compilers and runners indent such lines.
// After an empty line it takes more than one blank.
func (e *excerpt) extend(line []byte, afterEmpty bool) bool {
	depth := indentOf(line) - e.indent
	if e.follows <= 0 && (depth < 1 || depth < 2 && afterEmpty) && !sourceLine.Match(line) || len(e.lines) == maxPerError || lines.Has(line, "* Try:") {
		return false
	}
	if e.follows--; !foreign.Match(line) {
		e.lines = append(e.lines, asText(line))
	}
	return true
}

func asText(line []byte) string {
	return strings.ToValidUTF8(strings.TrimRight(string(line), " \t\r"), "")
}

// firstErrors returns the few lines of a failed command's output that best name the cause, or
// its last lines if none does. The lines only hint: the exit status decides.
func firstErrors(set *tooling.Set, output io.Reader) []string {
	var ranked [3][]*excerpt
	var open *excerpt
	var recent [5][]byte
	seen, count, unclaimed, empty := map[string]bool{}, 0, 0, false
	back := func(n int) []byte { return recent[(count-n)%len(recent)] }
	// A read error leaves what was found before it, which is all that a hint needs.
	_ = lines.Each(output, func(line []byte) bool {
		if len(bytes.TrimSpace(line)) == 0 {
			empty = true
			return true
		}
		line, afterEmpty := line[:min(len(line), maxErrorLine)], empty
		empty = false
		count, unclaimed = count+1, unclaimed+1
		recent[count%len(recent)] = append(back(0)[:0], line...)
		kind, repeated := errorKind(set, line), len(seen) > 0 && seen[string(bytes.TrimSpace(line))]
		if open != nil && !repeated && (kind == nil || kind.Rank == 2 || open.follows > 0) && open.extend(line, afterEmpty) {
			unclaimed = 0
			return true
		}
		if open = nil; kind == nil || len(ranked[kind.Rank]) == maxErrors {
			return len(ranked[0]) < maxErrors
		}
		open = &excerpt{indent: indentOf(line), follows: kind.Follows}
		before := 0
		for n := 1; n < min(unclaimed, len(recent)) && before == 0 && kind.After != ""; n++ {
			if kind.After.Regexp().Match(back(n)) {
				before = n
			}
		}
		for n := before; n >= 0; n-- {
			open.lines = append(open.lines, asText(back(n)))
		}
		if !repeated {
			seen[string(bytes.TrimSpace(line))], ranked[kind.Rank] = true, append(ranked[kind.Rank], open)
		}
		unclaimed = 0
		return true
	})
	found := slices.Concat(ranked[0], ranked[1])
	if found == nil {
		found = ranked[2]
	}
	var kept []string
	for _, e := range found {
		if len(kept)+len(e.lines) > maxErrors {
			break
		}
		kept = append(kept, e.lines...)
	}
	for n := min(count, 3) - 1; n >= 0 && found == nil; n-- {
		kept = append(kept, asText(back(n)))
	}
	return kept
}

func errorKind(set *tooling.Set, line []byte) *tooling.ErrorLine {
	if bytes.HasPrefix(line, []byte("[INFO] ")) {
		return nil
	}
	for i := range set.Errors {
		if kind := &set.Errors[i]; lines.Has(line, kind.Hint) && kind.Pattern.Regexp().Match(line) {
			return kind
		}
	}
	return nil
}
