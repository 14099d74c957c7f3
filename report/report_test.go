package report_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/trajectory"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func ExampleStream() {
	stream := report.NewStream(report.Console{Writer: os.Stdout}, "")
	defer stream.Close()
	at := func(seconds float64, payload ledger.Payload) {
		stream.Add(ledger.Event{Timestamp: time.UnixMilli(int64(1000 * seconds)), Payload: payload})
	}
	at(0, &ledger.PhaseEntered{Phase: ledger.PhaseProvision})
	at(0, &ledger.ToolCall{Turn: 1, Tool: "project", Summary: "clone acme/tide"})
	at(0.4, &ledger.ToolResult{Turn: 1, OK: true, Summary: "e171117 → /workspace/tide"})
	at(0.4, &ledger.ToolCall{Turn: 2, Tool: "project", Summary: "provision openjdk 17"})
	at(7.3, &ledger.GateGraded{Phase: ledger.PhaseProvision, Grade: ledger.GradeAdvanced})
	at(7.3, &ledger.ToolResult{Turn: 2, OK: true, Summary: "java 17.0.18"})
	// Output:
	// ▸ provision
	//   #1   project   clone acme/tide        e171117 → /workspace/tide   0.4s
	//   #2   project   provision openjdk 17   java 17.0.18                6.9s
	// ✓ provision done
}

// show writes what a user sees of a run: the stream, then the card.
func show(t *testing.T, w io.Writer, dir string) *view.Run {
	stream, run := report.NewStream(w, dir), view.NewRun(dir, trajectory.Full)
	must(t, ledger.Read(dir, stream.Add, run.Add))
	stream.Close()
	must(t, report.Card(w, run.Card()))
	return run
}

func TestGolden(t *testing.T) {
	golden, _ := filepath.Abs("testdata")
	for name, record := range map[string]func(testing.TB, string, string) string{
		"passed": recordtest.Passed, "broken": recordtest.Broken, "marked": recordtest.Marked,
	} {
		t.Chdir(t.TempDir())
		dir := record(t, "logs", name)
		var piped, narrow bytes.Buffer
		run := show(t, &piped, dir)
		must(t, report.Table(&piped, &run.Trajectory))
		must(t, report.Turns(&piped, dir, run.Trajectory.Turns[3:]...))
		show(t, report.Console{Writer: &narrow, Width: 48}, dir)
		_, markdown, err := report.Write(dir)
		must(t, err)
		here, _ := os.Getwd()
		for suffix, got := range map[string][]byte{".txt": piped.Bytes(), ".narrow.txt": narrow.Bytes(), ".md": markdown} {
			got = bytes.ReplaceAll(got, []byte(here), []byte("/here"))
			path := filepath.Join(golden, name+suffix)
			if *update {
				must(t, os.WriteFile(path, got, 0o644))
			}
			want, err := os.ReadFile(path)
			must(t, err)
			if diff := cmp.Diff(string(want), string(got)); diff != "" {
				t.Errorf("%s (-want +got; -update rewrites it):\n%s", name+suffix, diff)
			}
		}
	}
}

func TestATerminalGetsOnlyColourAndNoLongLine(t *testing.T) {
	t.Chdir(t.TempDir())
	dir := recordtest.Marked(t, "logs", "marked")
	for _, width := range []int{32, 48, 64, 80, 200} {
		var out bytes.Buffer
		show(t, report.Console{Writer: &out, Width: width, Color: true}, dir)
		plain := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(out.String(), "")
		if plain == out.String() || strings.ContainsAny(plain, "\x1b\a\u202e") {
			t.Errorf("want colour and no other control: %q", &out)
		}
		for line := range strings.Lines(plain) {
			// The seal and the commands stay whole, to be copied.
			if ansi.StringWidth(line) >= width && !strings.HasPrefix(line, "  seal ") && !strings.HasPrefix(line, "      sag ") {
				t.Errorf("too long for %d columns: %q", width, line)
			}
		}
	}
}

func TestTheReportHoldsNoMarkupOfTheRepository(t *testing.T) {
	var source, page bytes.Buffer
	must(t, report.Markdown(&source, recordtest.Marked(t, t.TempDir(), "marked")))
	permissive := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	must(t, permissive.Convert(source.Bytes(), &page))
	if found := regexp.MustCompile(`<(img|a|em)\b`).FindString(page.String()); found != "" || !strings.Contains(page.String(), "&lt;img") {
		t.Errorf("found %q in\n%s", found, &page)
	}
}

func TestProgressShowsTheLatestOutputAndIsErased(t *testing.T) {
	dir := t.TempDir()
	output, err := ledger.Blobs(dir).Create()
	must(t, err)
	defer output.Discard()
	fmt.Fprint(output, "Compiling\n10%\r\x1b[1m20%\n\n")
	for _, live := range []bool{true, false} {
		var out bytes.Buffer
		synctest.Test(t, func(*testing.T) {
			stream := report.NewStream(report.Console{Writer: &out, Width: 80, Live: live}, dir)
			stream.Add(ledger.Event{Timestamp: time.Now(), Payload: &ledger.ToolCall{Turn: 1, Tool: "build", Summary: "make"}})
			stream.Add(ledger.Event{Timestamp: time.Now(), Payload: &ledger.CommandStarted{Live: output.Live()}})
			time.Sleep(time.Second)
			stream.Close()
		})
		frames := strings.Split(out.String(), "\r\x1b[2K")
		last := frames[len(frames)-1]
		if strings.Contains(out.String(), " 20% ") != live || !strings.Contains(last, "did not finish") || strings.Contains(last, "20%") {
			t.Errorf("live is %v, and the stream wrote %q", live, &out)
		}
	}
}
