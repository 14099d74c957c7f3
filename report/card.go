package report

import (
	"cmp"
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

// Card writes a card for a terminal: the seven rows and, unless the run succeeded, the cause before
// them and what to try next after them.
func Card(w io.Writer, card resultcard.Card) error {
	c := ConsoleOf(w)
	var b strings.Builder
	verdict := c.paint(bold+";"+toneStyles[resultcard.ToneOf(string(card.Verdict))], verdictMarks[card.Verdict]+" "+string(card.Verdict))
	title := strings.TrimSuffix(card.Repository.Title()+" @ "+view.Revision(card.Repository), " @ ")
	b.WriteString("\n")
	c.hang(&b, verdict+"  ", bold, text.Line(title+" · "+resultcard.TestWords(card.Tests, card.TestsLowerBound)+card.Scope()))
	if card.Verdict != ci.Success {
		c.cause(&b, card)
	}
	b.WriteString("\n")
	for _, row := range card.Rows {
		c.row(&b, card, row)
	}
	c.change(&b, card.Change)
	if card.Verdict != ci.Success {
		c.blockers(&b, card)
		c.advice(&b, card)
	}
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

func (c Console) heading(b *strings.Builder, words string) {
	b.WriteString("\n  " + c.paint(bold, words) + "\n")
}

// blockers writes what keeps a run from success, and no row has stated.
func (c Console) blockers(b *strings.Builder, card resultcard.Card) {
	blockers := slices.DeleteFunc(slices.Clone(card.Blockers), func(blocker string) bool {
		return slices.ContainsFunc(card.Rows, func(row resultcard.Row) bool { return slices.Contains(row.Details, text.Line(blocker)) })
	})
	if len(blockers) > 0 {
		c.heading(b, "Why not success")
	}
	for _, blocker := range blockers {
		c.hang(b, "    ", plain, text.Clip(text.Line(blocker), 1000))
	}
}

// advice writes what to try. Each of SAG's commands has a line of its own, which is never wrapped, so that it can be copied.
func (c Console) advice(b *strings.Builder, card resultcard.Card) {
	c.heading(b, "Try next")
	next := strings.ReplaceAll(text.Terminal(card.Next), "\n", " ")
	// A record that was copied or moved is found only by its path.
	if record, err := filepath.Abs(card.Record); err == nil && card.Record != "" && !strings.Contains(record, "`") {
		next = strings.ReplaceAll(next, " "+shell.Quote(card.RunID)+"`", " "+shell.Quote(text.Terminal(record))+"`")
	}
	say := func(words string) {
		if words = strings.TrimLeft(text.Line(words), ".,; "); words != "" {
			c.hang(b, "    ", plain, words)
		}
	}
	words := ""
	for i, span := range view.Spans(next) {
		arguments, ours := strings.CutPrefix(span, "sag ")
		switch {
		case i%2 == 0:
			words += span
		case !ours || arguments == "shell" || arguments == "inspect": // Older records name these two bare.
			words += "`" + span + "`"
		default:
			lastSentence := strings.LastIndex(words, ". ") + 1
			say(words[:lastSentence])
			say(words[lastSentence:])
			b.WriteString("      " + c.paint(cyan, cmp.Or(c.Program, "sag")+" "+arguments) + "\n")
			words = ""
		}
	}
	say(words)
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
