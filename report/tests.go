package report

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
)

// Tests writes a line for each test, and under a red one the first line of its message.
func Tests(w io.Writer, tests []ci.Test) error {
	c := consoleOf(w)
	out := bufio.NewWriter(c)
	if len(tests) == 0 {
		fmt.Fprintln(out, "No tests were counted.")
	}
	for _, test := range tests {
		status, name := string(test.Status), view.TestName(test.Outcome)
		if test.Flaky {
			status = "flaky"
		}
		if test.ExpectedFailure {
			name += " (an expected failure)"
		}
		if test.Module != "" && test.Module != "." {
			name = test.Module + ": " + name
		}
		if test.Runs > 1 {
			name += " (" + text.Plural(test.Runs, "run") + ")"
		}
		fmt.Fprintln(out, c.column(toneStyles[resultcard.ToneOf(status)], status, 9)+text.Line(name))
		if message, _, _ := strings.Cut(strings.TrimSpace(test.Message), "\n"); message != "" && test.Status.Red() {
			fmt.Fprintln(out, strings.Repeat(" ", 11)+c.paint(dim, text.Clip(text.Line(message), 200)))
		}
	}
	return out.Flush()
}
