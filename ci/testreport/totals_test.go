package testreport_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/ledger"
)

func describeRun(run testreport.Run) string {
	var n ledger.Counts
	for _, o := range run.Outcomes {
		n.Count(o)
	}
	return fmt.Sprintf("%d/%d/%d%s;", n.Passed, n.Red(), n.Skipped, map[bool]string{true: " short"}[run.Unfinished])
}

func totalsOf(text string) (got string) {
	reader := testreport.TotalsReader{Each: func(run testreport.Run) { got += describeRun(run) }}
	for line := range bytes.SplitSeq([]byte(text), []byte("\n")) {
		reader.Line(line)
	}
	return got
}

var totals = map[string]string{
	"PASSED: 7\nFAILED: 0":                 "7/0/0;",
	"Tests failed: 2\nTests passed: 5":     "5/2/0;",
	"9 tests, 8 passed, 1 failed":          "8/1/0;",
	"passed: 7\nsomething else\nfailed: 0": "",
	"12 passed":                            "",
	"passed: 99999999999, failed: 0":       "0/0/0 short;",
}

func TestTotalsNeedBothNumbers(t *testing.T) {
	for text, want := range totals {
		if got := totalsOf(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzTotals(f *testing.F) {
	for text := range totals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if totalsOf(text) != "" && !strings.Contains(strings.ToLower(text), "fail") {
			t.Errorf("%q has no count of failures", text)
		}
	})
}

func TestTheTextOfTestLibrariesForC(t *testing.T) {
	for text, want := range map[string]string{
		"[==========] Running 3 tests from 1 test suite.\n[       OK ] A.a (0 ms)\n[  FAILED  ] A.b (0 ms)\n[  SKIPPED ] A.c (0 ms)\n[==========] 3 tests from 1 test suite ran. (0 ms total)\n" +
			"[  PASSED  ] 1 test.\n[  FAILED  ] 1 test, listed below:\n[  FAILED  ] A.b": "1/1/1;",
		"[==========] Running 2 tests from 1 test suite.\n[       OK ] A.a (0 ms)\nSegmentation fault": "1/0/0 short;",
		"test cases: 3 | 2 passed | 1 failed":                                  "2/1/0;",
		"All tests passed (9 assertions in 4 test cases)":                      "4/0/0;",
		"[doctest] test cases: 2 | 2 passed | 0 failed | 1 skipped":            "2/0/1;",
		"t.c:3:one:PASS\nt.c:4:two:FAIL: no\n3 Tests 1 Failures 1 Ignored ":    "1/1/1;",
		"66%: Checks: 3, Failures: 0, Errors: 1":                               "2/1/0;",
		"PASS: a\nXFAIL: b\nFAIL: c\n=====\n1 of 3 tests failed\n=====":        "1/1/1;",
		"1/2 a   OK     0.01s\n2/2 b   FAIL   0.01s   exit status 1\nOk:    1": "1/1/0;",
	} {
		got := ""
		if err := testreport.ReadConsole(strings.NewReader(text), func(run testreport.Run) { got += describeRun(run) }); err != nil || got != want {
			t.Errorf("%q: got %q, want %q (%v)", text, got, want, err)
		}
	}
}
