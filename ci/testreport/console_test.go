package testreport_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/ledger"
)

// consoles maps output to its runs, each as "runner passed/failed/errors/skipped" and its red tests.
var consoles = []struct{ output, want string }{
	{"=== RUN   TestA\n=== RUN   TestA/x\n    a_test.go:3: log\n        --- FAIL: TestFake (0.00s)\nnoise--- PASS: TestA (0.00s)\n    --- SKIP: TestA/x (0.00s)\nPASS\nok  \tp\t0.1s\nFAIL\tq [build failed]\n", "go 1/0/0/1; go 0/0/1/0 q#"},
	{"--- FAIL: TestA (0.00s)\nFAIL\nFAIL\tp\t0.1s\nok  \tq\t(cached)\n", "go 0/1/0/0 p#TestA; go 0/0/0/0"},
	{"=== RUN   TestA\n--- PASS: TestA (0.00s)\n=== RUN   TestB\n", "go 1/0/0/0 unfinished"},
	{strings.Repeat(`{"Action":"pass","Package":"p","Test":"T"}`+"\n"+`{"Action":"pass","Package":"p"}`+"\n", 2), "go 1/0/0/0; go 1/0/0/0"},
	{"FAIL: test_a (m.C.test_a)\nRan 5 tests in 0.1s\n\nFAILED (failures=1, skipped=1, expected failures=1)\nRan 1 test in 0.0s\n\nOK\n", "unittest 2/1/0/2 m.C#test_a; unittest 1/0/0/0"},
	{"ERROR t/a.py - ImportError\n\x1b[31m==== 3 passed, 1 xfailed, 2 warnings, 1 error in 0.12s ====\x1b[0m\r\n", "pytest 3/0/1/1 t/a.py#"},
	{"FAIL a.test.js\n  ● s › b\nFAIL c.test.js\n  ● Test suite failed to run\nFAIL a.test.js\n  ● s › b\nTest Suites: 2 failed, 2 total\nTests:       1 failed, 1 skipped, 1 todo, 2 passed, 5 total\n", "jest 2/1/1/2 a.test.js#b c.test.js#"},
	{" FAIL  c.test.js [ c.test.js ]\n FAIL  a.test.js > s > b\n Test Files  2 failed (2)\n      Tests  1 failed | 2 passed | 1 skipped (4)\n     Errors  2 errors\n", "vitest 2/1/2/1 c.test.js# a.test.js#s > b #(unnamed)"},
	{"  s\n    ✔ a (40ms)\n    1) b\n    - c\n\n  1 passing (5ms)\n  1 pending\n  1 failing\n\n  1) s\n", "mocha 1/1/0/1 #b"},
	{"    ok 1 - a\n    not ok 2 - b\nnot ok 1 - s\n  type: 'suite'\n# tests 3\n# suites 1\n# pass 1\n# fail 1\n# cancelled 0\n# skipped 1\n# todo 0\n# duration_ms 4\n", "node:test 1/1/0/1 #b"},
	{"▶ s\n  ✖ b (1.2ms)\n✖ s (2ms)\nℹ tests 1\nℹ suites 1\nℹ pass 0\nℹ fail 1\n", "node:test 0/1/0/0 #b"},
	{"# { total: 4, pass: 2, fail: 1, skip: 1 }\n", "tap 2/1/0/1 #(unnamed)"},
	{"ok 1 - a.js # time=1ms\n# { total: 3, pass: 3 }\n# time=2ms\n", "tap 3/0/0/0"},
	{"    ok 1 - x\n    # time=1ms\nok 1 - a.js # time=1ms\nnot ok 2 - b.js # time=1ms\n1..2\n# failed 1 of 2 tests\n# time=2ms\n", "tap 1/1/0/0 #b.js"},
	{"  ✔ a\n  ✘ [fail]: b\n\n  1 test failed\n  1 test skipped\n", "ava 1/1/0/1 #b"},
	{"   FAIL  s  \"b\"\n\n  Total:     3\n  Passed:    2\n  Skipped:   1\n  Duration:  1ms\n", "uvu 2/1/0/1 #b"},
	{"  Total:     3\n  Covered:   2\n", ""},
	{"4 specs, 1 failure, 1 pending spec\n", "jasmine 2/1/0/1 #(unnamed)"},
	{"     Running unittests src/lib.rs (target/debug/deps/a-1f)\nrunning 3 tests\ntest a ... ok\ntest b ... FAILED\ntest c ... ignored, slow\ntest result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured; 7 filtered out; finished in 0.00s\n   Doc-tests a\nrunning 2 tests\ntest src/lib.rs - f (line 1) ... ok\n", "cargo 1/1/0/1 src/lib.rs (a)#b; cargo 1/0/0/0 unfinished"},
	{"Ran 99999999999 tests in 0.1s\n\nOK\n", "unittest 0/0/0/0 unfinished"},
	{"[INFO] Tests run: 3\n12 files passed\n", ""},
}

func TestConsole(t *testing.T) {
	for _, sample := range consoles {
		var runs []string
		err := testreport.ReadConsole(strings.NewReader(sample.output), func(run testreport.Run) {
			var c ledger.Counts
			rest := ""
			for _, o := range run.Outcomes {
				if c.Count(o); o.Status.Red() {
					rest += " " + o.ID()
				}
			}
			if run.Unfinished {
				rest += " unfinished"
			}
			runs = append(runs, fmt.Sprintf("%s %d/%d/%d/%d%s", run.Runner, c.Passed, c.Failed, c.Errors, c.Skipped, rest))
		})
		if got := strings.Join(runs, "; "); err != nil || got != sample.want {
			t.Errorf("%q:\n got %q, %v\nwant %q", sample.output, got, err, sample.want)
		}
	}
}

func FuzzConsole(f *testing.F) {
	for _, sample := range consoles {
		f.Add(sample.output)
	}
	f.Fuzz(func(t *testing.T, output string) {
		_ = testreport.ReadConsole(strings.NewReader(output), func(run testreport.Run) {
			var counts ledger.Counts
			for _, o := range run.Outcomes {
				counts.Count(o)
			}
			if counts.Total() != len(run.Outcomes) {
				t.Errorf("an outcome of %s has no status", run.Runner)
			}
		})
	})
}
