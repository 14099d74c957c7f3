package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
)

const (
	// mostShown is how many red tests a terminal card lists, and mostExplained how many of them with all their lines.
	mostShown     = 8
	mostExplained = 3
	mostLines     = 12
)

// checkout is where the sandbox has the repository. Without it, a path is one that the reader can open.
var checkout = lazy.Compile(`(?:file://)?/workspace/[^/\s]+/`)

// cause writes the red tests and the first error.
func (c Console) cause(b *strings.Builder, card resultcard.Card) {
	if len(card.Red) > 0 {
		c.heading(b, "Red tests")
		// A test that is red only through its subtests says nothing itself.
		tests := slices.Clone(card.Red)
		slices.SortStableFunc(tests, func(a, b ledger.Outcome) int { return cmp.Compare(min(len(b.Message), 1), min(len(a.Message), 1)) })
		tests = tests[:min(len(tests), mostShown)]
		for i, test := range tests {
			c.hang(b, "    "+c.paint(red, "✗ "), plain, text.Clip(text.Line(view.TestName(test)), 200))
			lines := mostLines
			if i >= mostExplained {
				lines = 2
			}
			c.excerpt(b, "      ", plain, view.Failure(test), lines)
		}
		if more := card.Tests.Red() - len(tests); more > 0 {
			fmt.Fprintf(b, "    and %s more\n", text.Number(more))
		}
	}
	if len(card.Errors) > 0 {
		c.heading(b, "First error")
		c.excerpt(b, "    ", red, strings.Join(card.Errors, "\n"), len(card.Errors))
	}
}

// excerpt writes the first lines of what a program printed. They keep their indents, so that a caret still points.
func (c Console) excerpt(b *strings.Builder, margin string, s style, said string, most int) {
	said = strings.ReplaceAll(checkout().ReplaceAllString(text.Terminal(said), ""), "\t", "    ")
	lines := slices.DeleteFunc(strings.Split(said, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" })
	shared := len(said)
	for _, line := range lines {
		shared = min(shared, len(line)-len(strings.TrimLeft(line, " ")))
	}
	for _, line := range lines[:min(len(lines), most)] {
		words := strings.TrimSpace(line)
		indent := min(strings.Index(line, words)-shared, cmp.Or(max(c.Width-len(margin)-12, 0), 200))
		c.hang(b, margin+strings.Repeat(" ", indent), s, text.Clip(words, 400))
	}
}
