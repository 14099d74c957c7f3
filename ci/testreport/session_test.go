package testreport_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/ledger"
)

// goEvents turns "action test output" lines into those of "go test -json" for the package p.
func goEvents(lines ...string) (text string) {
	for _, line := range lines {
		words := strings.SplitN(line+"  ", " ", 3)
		text += fmt.Sprintf(`{"Action":%q,"Package":"p","Test":%q,"Output":%q}`+"\n", words[0], words[1], strings.TrimRight(words[2], " ")+"\n")
	}
	return text
}

const begin, passed, end = `{"event":"begin"}` + "\n", `{"name":"a","status":"passed"}` + "\n", `{"event":"end"}` + "\n"

var sessions = map[string]string{
	begin + passed + end + `{"event":"exit","exit":3}`:           "a passed; exit 3",
	begin + passed + `{"event":"exit"}`:                          "a passed; short",
	begin + begin + passed + end:                                 "a passed; short",
	begin + `{"event":"end","short":true}`:                       "short",
	begin + passed + `{"name":"b","sta`:                          "a passed; short; unreadable",
	begin + `{"name":"a","status":"fine"}` + "\n" + end:          "unreadable",
	begin + `{"event":"fault","message":"x"}` + "\n" + end:       "unreadable",
	`{"name":"` + strings.Repeat("a", 1<<17) + `","status":"x"}`: "unreadable",

	goEvents("run T", "output T     a_test.go:3: log", "output T     a_test.go:7: got 1,", "output T         want 2", "fail T", "fail"):           "T failed p/a_test.go:7 a_test.go:3: log\na_test.go:7: got 1,\n  want 2",
	goEvents("run T", "fail T", "run T", "pass T", "fail"):                                                                                        "T failed twice",
	goEvents("run T", "run T/x", "skip T/x", "pass T", "pass"):                                                                                    "T/x skipped",
	goEvents("run T", "run T/x", "skip T/x", "pass T", "run U", "pass U", "pass"):                                                                 "T/x skipped; T passed; U passed",
	goEvents("run T", "pass T", "run U", "pass"):                                                                                                  "T passed; short",
	goEvents("run T", "output T panic: test timed out", "fail"):                                                                                   "T error panic: test timed out; short",
	goEvents("run T", "fail T", "output  FAIL", "pass"):                                                                                           "T failed",
	goEvents("run T", "run Printed", "fail Printed", "pass T", "output  PASS", "pass"):                                                            "T passed",
	goEvents("run T", "pass T", "run BenchmarkX", "pass"):                                                                                         "T passed",
	"FAIL\tp [build failed]\n":                                                                                                                    " error",
	`{"ImportPath":"q","Action":"build-output","Output":"a.go:1:2: undefined: x\n"}` + "\n" + `{"Action":"fail","Package":"p","FailedBuild":"q"}`: " error a.go:1:2: undefined: x",
}

func describe(o ledger.Outcome) string {
	text := o.Name + " " + string(o.Status)
	if o.Line > 0 {
		text += fmt.Sprintf(" %s:%d", o.File, o.Line)
	}
	if o.Runs == 2 {
		text += " twice"
	}
	if o.ExpectedFailure {
		text += " as expected"
	}
	return strings.TrimRight(text+" "+o.Message, " ")
}

func TestSessions(t *testing.T) {
	for text, want := range sessions {
		var got []string
		s, err := testreport.ReadSession(strings.NewReader(text), func(o ledger.Outcome) { got = append(got, describe(o)) })
		if s.Short {
			got = append(got, "short")
		}
		if s.Exit != 0 {
			got = append(got, fmt.Sprint("exit ", s.Exit))
		}
		if err != nil {
			got = append(got, "unreadable")
		}
		if got := strings.Join(got, "; "); got != want {
			t.Errorf("%.500s\n got %q\nwant %q", text, got, want)
		}
	}
}

var taps = map[string]string{
	"\ufeff1..2\r\nok 1 a\r\nnot ok 2 - b \\# 1\r\n":                                "a passed; b # 1 failed",
	"TAP version 13\nok\nok 2 - b # SKIP no db\nnot ok 3 c # TODO\n1..3\n":          "(unnamed) passed; b skipped no db; c skipped as expected",
	"not ok 1 a\n  ---\n  output: |\n    ok 1 inner\n  ...\n1..1\n":                 "a failed output: |\nok 1 inner",
	"# Subtest: s\n    ok 1 - a\n    not ok 2 - b\n    1..2\nnot ok 1 - s\n1..1\n":  "a passed; b failed",
	"    ok 1 - a\n    1..1\nnot ok 1 - s\n1..1\n":                                  "a passed; s failed",
	"1..2\nok 1 - s # time=1ms {\n    1..1\n    ok 1 - a\n}\nok 2 - b # time=2ms\n": "a passed; b passed",
	"1..1\nok 1 a\n1..1\nnot ok 1 b\n":                                              "a passed; b failed",
	"ok 1 a\n1..1\nnot ok 1 b\n1..1\n":                                              "a passed; b failed",
	"1..3\nok 1 a\n":                                                                "a passed; unreadable",
	"ok 1 a\n":                                                                      "a passed; unreadable",
	"1..1\nok 1 a\nBail out! no db\n":                                               "a passed; unreadable",
}

func TestTAP(t *testing.T) {
	for text, want := range taps {
		var got []string
		format, err := testreport.Read(strings.NewReader(text), func(o ledger.Outcome) { got = append(got, describe(o)) })
		if err != nil {
			got = append(got, "unreadable")
		}
		if got := strings.Join(got, "; "); got != want || format != testreport.TAP || !testreport.LooksLikeReport([]byte(text)) {
			t.Errorf("%q as %s\n got %q\nwant %q", text, format, got, want)
		}
	}
}

func TestTAPKeepsEveryResult(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var want, got ledger.Counts
		results := rapid.SliceOfN(rapid.Bool(), 1, 20).Draw(t, "results")
		text := fmt.Sprintf("1..%d\n", len(results))
		for i, ok := range results {
			name := strings.NewReplacer(`\`, `\\`, "#", `\#`).Replace(rapid.StringMatching(`[a-z#\\ ]{0,9}(skip|todo)?`).Draw(t, "name"))
			if ok {
				want.Passed++
			} else {
				want.Failed, text = want.Failed+1, text+"not "
			}
			text += fmt.Sprintf("ok %d - %s\n# a comment\n", i+1, name)
		}
		if _, err := testreport.Read(strings.NewReader(text), got.Count); err != nil || got != want {
			t.Fatalf("%s: %+v, %v", text, got, err)
		}
	})
}

func FuzzSessionsAndTAP(f *testing.F) {
	for _, samples := range []map[string]string{sessions, taps} {
		for text := range samples {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		check := func(o ledger.Outcome) {
			var counts ledger.Counts
			if counts.Count(o); counts.Total() != 1 {
				t.Errorf("%+v has no status", o)
			}
		}
		_, _ = testreport.ReadSession(strings.NewReader(text), check)
		_, _ = testreport.Read(strings.NewReader(text), check)
	})
}
