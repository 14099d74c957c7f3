package report

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
)

var toneStyles = map[resultcard.Tone]style{resultcard.Good: green, resultcard.Caution: yellow, resultcard.Bad: red}

var verdictMarks = map[ci.Verdict]string{ci.Success: "✓", ci.Partial: "!", ci.Failed: "✗"}

// mostShown is how many errors, red tests or details a terminal card lists.
const mostShown = 8

// Card writes a card for a terminal: the seven rows and, unless the run succeeded, why not, the
// first real error and what to try next.
func Card(w io.Writer, card resultcard.Card) error {
	c := consoleOf(w)
	var b strings.Builder
	verdict := c.paint(bold+";"+toneStyles[resultcard.ToneOf(string(card.Verdict))], verdictMarks[card.Verdict]+" "+string(card.Verdict))
	title := strings.TrimSuffix(card.Repository.Title()+" @ "+view.Revision(card.Repository), " @ ")
	b.WriteString("\n")
	c.hang(&b, verdict+"  ", bold, text.Line(title+" · "+resultcard.TestWords(card.Tests, card.TestsLowerBound)+card.Scope()))
	b.WriteString("\n")
	for _, row := range card.Rows {
		c.row(&b, card, row)
	}
	c.change(&b, card.Change)
	c.diagnosis(&b, card)
	if card.Seal != "" {
		b.WriteString("\n  " + c.paint(dim, "seal "+text.Line(card.Seal)) + "\n")
	}
	_, err := io.WriteString(c, b.String())
	return err
}

func (c Console) row(b *strings.Builder, card resultcard.Card, row resultcard.Row) {
	label, indent := "  "+c.column(bold, row.Label, 22), strings.Repeat(" ", 24)
	if c.Width > 0 && c.Width < 64 {
		b.WriteString(strings.TrimRight(label, " ") + "\n")
		label, indent = "    ", "    "
	}
	if row.Key == resultcard.KeyReport && card.Report != "" {
		// A path that is wrapped cannot be copied.
		b.WriteString(label + text.Line(nearby(filepath.Join(card.Record, card.Report))) + "\n")
		return
	}
	status, rest, more := strings.Cut(row.Headline, " · ")
	if status = c.paint(toneStyles[row.Tone], status); more {
		status += " · " + rest
	}
	c.hang(b, label, plain, status)
	for _, detail := range row.Details {
		if row.Key == resultcard.KeyUnconfirmed {
			c.hang(b, indent+"- ", plain, detail)
		} else {
			c.hang(b, indent, plain, detail)
		}
	}
}

func (c Console) diagnosis(b *strings.Builder, card resultcard.Card) {
	if card.Verdict == ci.Success {
		return
	}
	heading := func(words string) { b.WriteString("\n  " + c.paint(bold, words) + "\n") }
	// A blocker that a row has stated is not repeated.
	blockers := slices.DeleteFunc(slices.Clone(card.Blockers), func(blocker string) bool {
		return slices.ContainsFunc(card.Rows, func(row resultcard.Row) bool { return slices.Contains(row.Details, text.Line(blocker)) })
	})
	if len(blockers) > 0 {
		heading("Why not success")
		for _, blocker := range blockers {
			c.hang(b, "    ", plain, text.Clip(text.Line(blocker), 1000))
		}
	}
	if len(card.Errors) > 0 {
		heading("First error")
		for _, line := range card.Errors[:min(len(card.Errors), mostShown)] {
			c.hang(b, "    ", red, text.Clip(text.Line(line), 400))
		}
	}
	if len(card.Red) > 0 {
		heading("Red tests")
		shown := card.Red[:min(len(card.Red), mostShown)]
		for _, test := range shown {
			c.hang(b, "    "+c.paint(red, "✗ "), plain, text.Clip(text.Line(view.TestName(test)), 200))
			if message, _, _ := strings.Cut(strings.TrimSpace(test.Message), "\n"); message != "" {
				c.hang(b, "      ", dim, text.Clip(text.Line(message), 200))
			}
		}
		if more := card.Tests.Red() - len(shown); more > 0 {
			fmt.Fprintf(b, "    and %s more\n", text.Number(more))
		}
	}
	heading("Try next")
	if card.Next != "" {
		c.hang(b, "    ", plain, text.Line(card.Next))
	}
	b.WriteString("    " + c.paint(cyan, "sag inspect "+shell.Quote(text.Line(cmp.Or(nearby(card.Record), card.RunID)))) + "\n")
}

// nearby returns a path relative to the current folder, if it lies inside it.
func nearby(path string) string {
	if here, err := os.Getwd(); err == nil {
		if relative, err := filepath.Rel(here, path); err == nil && filepath.IsLocal(relative) {
			return relative
		}
	}
	return path
}
