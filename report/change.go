package report

import (
	"fmt"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/report/internal/view"
)

// change lists the tests that have ended otherwise than in the snapshot.
func (c Console) change(b *strings.Builder, change *ci.Change) {
	for _, group := range view.Changed(change) {
		b.WriteString("\n  " + c.paint(bold, group.Title) + "\n")
		for _, test := range group.Tests[:min(len(group.Tests), mostShown)] {
			c.hang(b, "    ", plain, text.Clip(text.Line(test), 200))
		}
		if more := len(group.Tests) - mostShown; more > 0 {
			fmt.Fprintf(b, "    and %s more\n", text.Number(more))
		}
	}
}
