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

// Tests writes a line for each test, and under a red one where and why it failed.
func Tests(w io.Writer, tests []ci.Test) error {
	c := ConsoleOf(w)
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
		if test.Status.Red() {
			var why strings.Builder
			c.excerpt(&why, strings.Repeat(" ", 11), dim, view.Failure(test.Outcome), mostLines)
			fmt.Fprint(out, why.String())
		}
	}
	return out.Flush()
}
