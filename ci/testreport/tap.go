package testreport

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger"
)

// A TAPReader finds streams of the Test Anything Protocol among other lines. A stream is known by its plan or its
// version. A test with subtests is counted by those, unless it alone is red.
type TAPReader struct {
	// Each receives every stream.
	Each func(Run)

	outcomes []ledger.Outcome
	// results counts those at the top level, and planned is what the plan says of them.
	results, planned int
	begun, hasPlan   bool
	// indent is that of the last result, and red is set when one was since the last at the top level.
	indent      int
	red, inYAML bool
	// explaining is set while the YAML under a result is that of the last outcome, which is red.
	explaining bool
}

var (
	tapStart  = lazy.Compile(`(?m)^(?:TAP version \d|1\.\.\d|(?:not )?ok(?: \d| - |\r?$))`)
	tapPlan   = lazy.Compile(`^1\.\.(\d+)\s*(?:#.*)?$`)
	tapResult = lazy.Compile(`^(not )?ok(?: (\d+)\b| -|$) *(?:- )?((?:[^\\]|\\.?)*?)(?i:\s*#\s*(skip|todo)\S*\s*(.*)|\s+# time=\S+)?( \{)?\s*$`)
)

// Line reads one line, which has no colour.
func (t *TAPReader) Line(line []byte) {
	text := bytes.TrimLeft(line, " ")
	indent := len(line) - len(text)
	switch {
	case len(text) == 0:
	case indent > 0 && string(text) == "---":
		t.inYAML = true
	case t.inYAML && indent > 0:
		if t.inYAML = string(text) != "..."; t.inYAML && t.explaining {
			t.diagnostic(text)
		}
	case string(text) == "}":
		t.indent = indent
	case bytes.HasPrefix(line, []byte("TAP version ")):
		t.Close()
		t.begun = true
	case bytes.HasPrefix(line, []byte("Bail out!")):
		t.hasPlan, t.begun = false, t.begun || t.hasPlan
		t.Close()
	case line[0] == '1' && tapPlan.Match(line):
		if t.hasPlan {
			t.Close()
		}
		t.hasPlan, t.planned = true, number(string(tapPlan().FindSubmatch(line)[1]))
	case text[0] == 'o' || text[0] == 'n':
		if m := tapResult().FindStringSubmatch(string(text[:min(len(text), maxPhrase)])); m != nil && len(t.outcomes) < MaxOutcomes {
			if indent == 0 && t.hasPlan && t.results >= t.planned && m[2] == "1" {
				t.Close()
			}
			t.result(m, indent)
		}
	}
}

func (t *TAPReader) result(m []string, indent int) {
	o := ledger.Outcome{Name: strings.NewReplacer(`\#`, "#", `\\`, `\`).Replace(m[3]), Status: ledger.Passed}
	if o.Name == "" {
		o.Name = Unnamed
	}
	if failed := m[1] != ""; m[4] != "" {
		o.Status, o.Message, o.ExpectedFailure = ledger.Skipped, message(m[5]), failed && strings.EqualFold(m[4], "todo")
	} else if failed {
		o.Status = ledger.Failed
	}
	t.explaining = false
	if parent := indent < t.indent || m[6] != ""; !parent || o.Status.Red() && !t.red && m[6] == "" {
		t.outcomes, t.explaining = append(t.outcomes, o), o.Status.Red()
	}
	t.indent, t.inYAML, t.red = indent, false, indent > 0 && (t.red || o.Status.Red())
	if indent == 0 {
		t.results++
	}
}

// diagnostic adds a line of the YAML under a red result to its message, up to the stack.
func (t *TAPReader) diagnostic(text []byte) {
	o := &t.outcomes[len(t.outcomes)-1]
	if t.explaining = len(o.Message) < maxMessage-4 && !bytes.HasPrefix(text, []byte("stack:")); t.explaining && !bytes.HasPrefix(text, []byte("duration_ms:")) {
		o.Message = message(o.Message + "\n" + string(text[:min(len(text), maxMessage)]))
	}
}

// Close delivers the stream that is open.
func (t *TAPReader) Close() {
	if t.begun || t.hasPlan && t.results > 0 {
		t.Each(Run{Runner: TAP, Outcomes: t.outcomes, Unfinished: !t.hasPlan || t.results != t.planned})
	}
	*t = TAPReader{Each: t.Each}
}

func readTAP(r io.Reader, each func(ledger.Outcome)) error {
	whole := true
	tap := TAPReader{begun: true, Each: func(run Run) {
		whole = whole && !run.Unfinished
		for _, o := range run.Outcomes {
			each(o)
		}
	}}
	first := true
	err := lines.Each(r, func(line []byte) bool {
		if first {
			line = bytes.TrimPrefix(line, []byte("\ufeff"))
		}
		// The file is known to be a stream, so its version begins no other.
		if first = false; tap.results > 0 || tap.hasPlan || !bytes.HasPrefix(line, []byte("TAP version ")) {
			tap.Line(line)
		}
		return true
	})
	if tap.Close(); err == nil && !whole {
		err = errors.New("the tests are not those that its plan announces")
	}
	return err
}

// LooksLikeReport reports whether the start of a file is that of JUnit XML or of TAP.
func LooksLikeReport(start []byte) bool { return junitStart.Match(start) || isTAP(start) }

var junitStart = lazy.Compile(`^\x{feff}?(?:\s|<\?[^>]*>|<!--(?s:.*?)-->)*<testsuites?[\s>/]`)

func isTAP(start []byte) bool {
	start = bytes.TrimLeft(start, "\ufeff \t\r\n")
	return len(start) > 0 && start[0] != '<' && start[0] != '{' && tapStart.Match(start)
}
