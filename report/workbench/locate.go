package workbench

import (
	"slices"
	"strings"
	"unicode"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// each calls scan's function for the whole log.
func (f logFile) each(needles []string, each func(offset int64, line string) bool) {
	var sought []string
	for _, needle := range needles {
		if needle != "" {
			sought = append(sought, folded(needle))
		}
	}
	for from, stopped := int64(0), len(sought) == 0; from < f.size && !stopped; {
		from, stopped = f.scan(from, sought, each)
	}
}

// clues returns those lines of an error or a message that say enough to be found again in a log.
func clues(texts ...string) (lines []string) {
	for line := range strings.Lines(text.Terminal(strings.Join(texts, "\n"))) {
		if line = strings.TrimSuffix(strings.TrimSpace(line), "…"); len(line) >= 5 && strings.ContainsFunc(line, unicode.IsLetter) {
			lines = append(lines, line)
		}
	}
	return lines
}

// findError returns the offset of the line that shows the earliest of the clues that the log has, or -1.
func (f logFile) findError(clues []string) int64 {
	found, best := int64(-1), len(clues)
	f.each(clues, func(offset int64, line string) bool {
		if i := slices.IndexFunc(clues[:best], func(clue string) bool { return strings.Contains(line, clue) }); i >= 0 {
			found, best = offset, i
		}
		return best > 0
	})
	return found
}

// markErrors marks the lines that show errors. An indented line of an error may also be printed
// where all is well, so it counts only close under a line that is marked.
func markErrors(lines []logLine, errors []string) {
	all := clues(errors...)
	heads := clues(slices.DeleteFunc(strings.Split(strings.TrimSpace(strings.Join(errors, "\n")), "\n"), func(line string) bool {
		return strings.HasPrefix(line, " ") || strings.HasPrefix(line, "\t")
	})...)
	const reach = 8
	last := -reach
	for i, line := range lines {
		sought := heads
		if line.Number-last < reach {
			sought = all
		}
		if slices.ContainsFunc(sought, func(clue string) bool { return strings.Contains(line.Text, clue) }) {
			lines[i].Error, last = true, line.Number
		}
	}
}

// nearby is how many bytes after its name a test's message is taken to be its own.
const nearby = 16 << 10

// findTest returns the offset of the line that a test's output is under, or -1. That is the line which
// names it just before its message. Failing that, it is the first that names it with its class, or
// names it, or has its message, or names its class.
func (f logFile) findTest(test ledger.Outcome) int64 {
	name, class := printedName(test.Name), test.Class[strings.LastIndexAny(test.Class, "/\\")+1:]
	message := clues(test.Message)
	message = message[:min(len(message), 3)]
	found, best, named := int64(-1), 0, int64(-1)
	f.each(append([]string{name, class}, message...), func(offset int64, line string) bool {
		hasName, hasClass := hasWord(line, name), hasWord(line, class)
		hasMessage := slices.ContainsFunc(message, func(clue string) bool { return strings.Contains(line, clue) })
		if hasName {
			named = offset
		}
		if hasMessage && named >= 0 && offset-named < nearby {
			found = named
			return false
		}
		for rank, holds := range []bool{false, hasClass, hasMessage, hasName, hasName && hasClass} {
			if holds && rank > best {
				found, best = offset, rank
			}
		}
		return true
	})
	return found
}

// printedName returns the part of a test's name that runners print in one piece: without its
// suites, the number of a namesake, and the types of a method's parameters.
func printedName(name string) string {
	name, _, _ = strings.Cut(name, " [duplicate-name ")
	if i := strings.LastIndex(name, " > "); i >= 0 {
		name = name[i+len(" > "):]
	}
	if method, _, _ := strings.Cut(name, "("); method != "" && !strings.Contains(method, " ") {
		return method
	}
	return name
}

// hasWord reports whether a line holds a name, and not only as a part of a longer one.
func hasWord(line, name string) bool {
	inWord := func(i int) bool {
		return i >= 0 && i < len(line) && (line[i] == '_' || unicode.IsLetter(rune(line[i])) || unicode.IsDigit(rune(line[i])))
	}
	for from := 0; name != ""; from++ {
		i := strings.Index(line[from:], name)
		if i < 0 {
			break
		}
		if from += i; !inWord(from-1) && !inWord(from+len(name)) {
			return true
		}
	}
	return false
}
