package brief

import (
	"cmp"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/text"
)

const (
	excerptSize = 900
	readSize    = 128 << 10
	// unrelated is more than any file has lines.
	unrelated = readSize
)

// hints are files that often say what a project's tests need, in ways that the planner does not follow.
var hints = []string{".travis.yml", "tox.ini", ".circleci/config.yml", ".gitlab-ci.yml", "azure-pipelines.yml", "Jenkinsfile", "Makefile"}

var (
	// wanted and unwanted match the key, section or target with which a line starts.
	wanted   = lazy.Compile(`(?i)test|check|install|dep(s|end)|require|script|command|steps|service|image|addons|language|env|python|node|jdk|rust|^go$`)
	unwanted = lazy.Compile(`(?i)deploy|publish|release|notifications|^after_|^cache$|^branches$|secure|\b(docs?|lint|flake8|clean|phony)\b`)
	lineKey  = lazy.Compile(`^\[.*\]|^[\w.%/-]+\s*[:=]`)
)

// testConfiguration returns what the first of the hints says about installing and testing, or "".
func testConfiguration(files fs.FS) string {
	for _, name := range hints {
		file, err := files.Open(name)
		if err != nil {
			continue
		}
		data, _ := io.ReadAll(io.LimitReader(file, readSize))
		file.Close()
		if part := excerpt(text.Terminal(strings.TrimPrefix(string(data), "\ufeff")), excerptSize); part != "" {
			return "From " + name + ":\n" + strings.TrimSpace(text.Fenced(part)) + "\n"
		}
	}
	return ""
}

// A line is a node in the outline that indentation, list marks and [sections] give a file.
type line struct {
	text            string
	parent          *line
	depth, children int
	// rank counts the lines before it in each block that it is in. Outside a wanted block it is unrelated more.
	rank           int
	dropped, shown bool
}

// excerpt returns at most limit bytes of a file's lines, in order and each with those that it is
// nested in. The wanted blocks take turns, so that a long matrix does not crowd out the commands.
func excerpt(content string, limit int) string {
	lines := outline(content)
	for _, l := range slices.SortedStableFunc(slices.Values(lines), func(a, b *line) int { return cmp.Compare(a.rank, b.rank) }) {
		size := 0
		for up := l; !up.shown; up = up.parent {
			size += len(up.text) + 1
		}
		// A heading is shown only for the sake of a line below it.
		if l.dropped || l.children > 0 || size > limit {
			continue
		}
		for limit -= size; !l.shown; l = l.parent {
			l.shown = true
		}
	}
	var out []string
	for _, l := range lines {
		if l.shown {
			out = append(out, l.text)
		}
	}
	return strings.Join(out, "\n")
}

func outline(content string) (lines []*line) {
	parent := &line{depth: -2, rank: unrelated, shown: true}
	for raw := range strings.Lines(content) {
		raw = strings.TrimRight(raw, " \t\r\n")
		body := strings.TrimLeft(raw, " \t-")
		if body == "" || body[0] == '#' {
			continue
		}
		l := &line{text: text.Clip(raw, lineSize), depth: len(raw) - len(strings.TrimLeft(raw, " \t"))}
		if raw[0] == '[' {
			l.depth = -1
		} else if raw[l.depth] == '-' {
			l.depth++
		}
		for parent.depth >= l.depth {
			parent = parent.parent
		}
		key := strings.TrimRight(lineKey().FindString(body), " \t:=")
		l.parent, l.rank, l.dropped = parent, parent.rank, parent.dropped || unwanted.MatchString(key)
		if parent.parent != nil {
			l.rank += parent.children
		}
		if wanted.MatchString(key) {
			l.rank %= unrelated
		}
		parent.children++
		lines, parent = append(lines, l), l
	}
	return lines
}
