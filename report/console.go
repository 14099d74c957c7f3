package report

import (
	"io"
	"os"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// A Console is a writer together with what it can show. The functions of this package work that
// out for themselves from a plain writer; hand them a Console to decide it yourself.
type Console struct {
	io.Writer
	// Width is the number of columns. At zero, no line is wrapped or cut.
	Width int
	Color bool
	// Live allows a line to be redrawn.
	Live bool
	// Program is how the reader starts sag, in the commands that a card suggests. Empty means "sag".
	Program string
}

// ConsoleOf finds out what w can show. It honours NO_COLOR and TERM=dumb.
func ConsoleOf(w io.Writer) Console {
	if c, ok := w.(Console); ok {
		return c
	}
	c := Console{Writer: w}
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		if c.Width, _, _ = term.GetSize(int(file.Fd())); c.Width <= 0 {
			c.Width = 80
		}
		c.Color, c.Live = os.Getenv("NO_COLOR") == "", true
	}
	return c
}

// A style is the parameters of an SGR sequence. Only the terminal's own palette is used, so that
// light and dark themes both stay readable.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

func (c Console) paint(s style, text string) string {
	if !c.Color || s == plain || text == "" {
		return text
	}
	return "\x1b[" + string(s) + "m" + text + "\x1b[0m"
}

// column pads text with blanks to the given width.
func (c Console) column(s style, text string, width int) string {
	return c.paint(s, text) + strings.Repeat(" ", max(width-ansi.StringWidth(text), 0))
}

// hang writes text after prefix, with its further lines under its first.
func (c Console) hang(b *strings.Builder, prefix string, s style, text string) {
	indent := ansi.StringWidth(prefix)
	if c.Width > 0 {
		text = ansi.Wrap(text, max(min(c.Width, 120)-indent-1, 10), "")
	}
	for line := range strings.SplitSeq(text, "\n") {
		b.WriteString(strings.TrimRight(prefix+c.paint(s, line), " ") + "\n")
		prefix = strings.Repeat(" ", indent)
	}
}

func cut(text string, width int) string { return ansi.Truncate(text, max(width, 1), "…") }
