package tools

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/ledger"
)

func TestAmendments(t *testing.T) {
	e := &ci.Evidence{Plan: &ledger.Plan{Steps: []ledger.Step{
		{ID: "install", Role: ledger.RoleInstall, Command: "pip install ."}, {ID: "test", Role: ledger.RoleTest, Command: "pytest"},
	}}}
	test := func(command string) stepArgs { return stepArgs{Role: ledger.RoleTest, Command: command} }
	for args, want := range map[stepArgs]string{
		{Command: "pip install six"}:                              "added-1 install test false",
		{ID: "install", Command: "pip install a"}:                 "install test false",
		{ID: "install"}:                                           "test false",
		{ID: "test", Command: "pytest -k easy"}:                   "install test true",
		{ID: "test"}:                                              "install true",
		{ID: "lint", Command: "true"}:                             "no step",
		{Command: "a\x00"}:                                        "NUL",
		{Command: "pytest unit"}:                                  "install test added-1 false",
		{ID: "install", Role: ledger.RoleTest, Command: "pytest"}: "stays a step",
		{Command: " "}:                                            "needs a command",
		{Command: "true", Cwd: "../other"}:                        "not inside",
		test("python -m pytest tests/unit"):                       "install test added-1 false",
		test("go test ./..."):                                     "install test added-1 false",
		test("pytest || true"):                                    "one literal call",
		test("echo 3 passed"):                                     "one literal call",
		test("./checks"):                                          "install test added-1 false",
		test("./checks -q"):                                       "one literal call",
		test("./check"):                                           "one literal call",
		test("pytest $FILES"):                                     "one literal call",
		test(`pytest "/tmp/test_easy.py"`):                        "own tests",
		test("pytest tests/../../../tmp"):                         "own tests",
		test("mvn -f/tmp/pom.xml test"):                           "own tests",
		test("pytest --rootdir=/tmp -p easy test"):                "own tests",
	} {
		var got string
		if amendment, err := amendStep(builtin.Set(), e, fstest.MapFS{"README": {Data: []byte("Type ./checks to test it.")}}, args); err != nil {
			got = err.Error()
		} else {
			for _, step := range amendment.Plan.Steps {
				got += step.ID + " "
			}
			got += fmt.Sprint(amendment.Weakens)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v: got %q, want %q", args, got, want)
		}
	}
}
