package workbench_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sag/sag/internal/browsertest"
	"github.com/sag/sag/internal/recordtest"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/workbench"
)

// noise fills more than a page of a log.
var noise = strings.Repeat("[INFO] Downloading\n", 600)

// notCompiling records a build whose error lies in the middle of a long, coloured log.
func notCompiling(t *testing.T, logs string) {
	const label, cause = "[\x1b[1;31mERROR\x1b[m] ", "/workspace/tide/src/Tide.java:[14,9] cannot find symbol"
	log := noise + "[INFO] Compiling 1 source file\n" + label + cause + "\n  symbol: variable ebb\n" + label + "BUILD FAILURE\n" + noise + "  symbol: variable ebb\n"
	r := recordtest.Begin(t, logs, "broken", "reef")
	r.Step(1, strings.NewReader(log), nil, func(r *ledger.Receipt) { r.Errors = []string{"[ERROR] " + cause, "  symbol: variable ebb"} })
	r.End(ledger.RunEnded{End: ledger.EndBlocked})
}

// shortOfCI records a run in which, of CI's five tests, one passes, one fails, one is skipped and two are not there.
func shortOfCI(t *testing.T, logs string) {
	target := `{"repo":"acme/tide","sha":"` + recordtest.Commit + `","harvested_at":"2026-05-04T12:00:00Z","matched_cell":"linux","cells":[{
		"cell_id":"linux","build":"ok","grade":"A","executed_count":5,"red_count":0,"command":"mvn -B verify -Pits",
		"executed_ids":["TideTest#rises","TideTest#risesTwice","TideTest#waits","EbbTest#falls","EbbTest#turns"]}]}`
	r := recordtest.Begin(t, logs, "red", "tide", func(r *recordtest.Record, start *ledger.RunStarted) { start.Target = r.Blob(strings.NewReader(target)) })
	log := noise + "TideTest > risesTwice PASSED\n" + noise + "TideTest > rises FAILED\n    expected: 4\n    but was: 3\n" + noise + "TideTest > waits SKIPPED\n" + noise
	r.Step(1, strings.NewReader(log), []ledger.Outcome{
		{Class: "TideTest", Name: "risesTwice", Status: ledger.Passed},
		{Class: "TideTest", Name: "rises", Status: ledger.Failed, Message: "expected: 4\nbut was: 3", File: "src/TideTest.java", Line: 7},
		{Class: "TideTest", Name: "waits", Status: ledger.Skipped},
	}, nil)
	r.End(ledger.RunEnded{End: ledger.EndCompleted})
}

// onScreen is true of the elements that a selector picks if there are some, and each lies wholly in the window.
func onScreen(selector string) string {
	return fmt.Sprintf(`(all => all.length && all.map(e => e.getBoundingClientRect()).every(r => r.width && r.top >= 0 && r.left >= 0 && r.bottom <= innerHeight && r.right <= innerWidth))([...document.querySelectorAll(%q)])`, selector)
}

func TestTheWayToAFailure(t *testing.T) {
	b, logs := browsertest.New(t), t.TempDir()
	notCompiling(t, logs)
	shortOfCI(t, logs)
	s := serve(t, workbench.Config{LogDir: logs})
	landsOn := func(line string) {
		t.Helper()
		b.Until(fmt.Sprintf(`document.querySelector("#here")?.innerText.includes(%q) && %s`, line, onScreen("#here, div:has(+ #here), #here + div")))
	}

	b.Open(s.link)
	b.See("Tide.java:[14,9] cannot find symbol", "rises: expected: 4 but was: 3")
	for search, found := range map[string]string{"FIND symbol": "acme/reef", "1 skipped": "acme/tide", "but was": "acme/tide"} {
		b.Open(s.base + "/")
		b.Do(chromedp.KeyEvent("/"))
		b.Type("input[type=search]:focus", search)
		b.Until(fmt.Sprintf(`document.querySelectorAll(".runs li").length == 1 && document.querySelector(".runs").innerText.includes(%q)`, found))
	}

	for _, link := range []string{"The log", "First error"} {
		b.Open(s.base + "/runs/broken")
		b.See("cannot find symbol\n  symbol: variable ebb")
		b.Press(link)
		landsOn("cannot find symbol")
	}
	b.Until(`document.querySelectorAll(".log .cause").length == 2`)
	b.Press("End")
	b.Until(`location.search.endsWith("from=end") && !document.querySelector(".log .cause")`)
	b.See("symbol: variable ebb")
	b.Type("input[type=search]", "[ERROR]\r")
	b.See("2 lines found")
	b.Press("604")
	landsOn("BUILD FAILURE")

	b.Open(s.base + "/runs/red")
	b.See("src/TideTest.java:7", "expected: 4\nbut was: 3")
	b.Press("The log")
	landsOn("rises FAILED")
	b.Press("Tests")
	b.Press("TideTest#risesTwice")
	landsOn("risesTwice PASSED")

	for name, line := range map[string]string{"TideTest#rises": "rises FAILED", "TideTest#waits": "waits SKIPPED"} {
		b.Open(s.base + "/runs/red/ci")
		b.Press(name)
		landsOn(line)
	}
	b.Press("Official CI")
	b.See("2 of 5", "CI ran\nmvn -B verify -Pits\nThis run ran\nmvn -B verify")
	if got := strings.Join(b.Texts("#missing code"), " "); got != "EbbTest#falls EbbTest#turns TideTest#waits" {
		t.Errorf("the missing tests are %s", got)
	}
	b.Press("EbbTest#falls")
	b.See("The output does not name this test")

	b.Do(chromedp.EmulateViewport(360, 740))
	for _, run := range []string{"broken", "red"} {
		b.Open(s.base + "/runs/" + run)
		b.Until(onScreen(".tabs a, .attention pre"))
	}
}

func TestAChangedLogTakesTheResultAway(t *testing.T) {
	b, logs := browsertest.New(t), t.TempDir()
	dir := recordtest.Passed(t, logs, "run")
	s := serve(t, workbench.Config{LogDir: logs})
	b.Open(s.link)
	b.Press("success\n")
	b.Until(`document.querySelector("h1 .badge")?.innerText == "success"`)

	// No hash covers this file, and no page reads it.
	must(t, os.WriteFile(filepath.Join(dir, "verdict.json"), []byte("{}"), 0o644))
	b.Do(chromedp.Reload())
	b.See("success", "This page follows the record")

	blobs, _ := filepath.Glob(filepath.Join(dir, "blobs", "*"))
	for _, blob := range blobs {
		if content, _ := os.ReadFile(blob); string(content) == "BUILD SUCCESS\n" {
			must(t, os.Remove(blob))
			must(t, os.WriteFile(blob, []byte("BUILD FAILURE\n"), 0o644))
		}
	}
	b.Do(chromedp.Reload())
	b.See("changed or damaged", "!success")
	b.Press("Runs")
	b.See("damaged", "!success")

	_, saved := s.do("/runs/run/download/report.html", nil)
	page := filepath.Join(t.TempDir(), "report.html")
	must(t, os.WriteFile(page, []byte(saved), 0o644))
	b.Open("file://" + page)
	b.See("changed or damaged", "!success")
	s.want("/runs/run/download/report.md", nil, http.StatusUnprocessableEntity)
	s.want("/api/runs/run", nil, http.StatusUnprocessableEntity, `{"error":"control_events.jsonl: line `)
}
