package tools

import (
	"strings"
	"testing"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/ledger"
)

func TestVariablesThatLetAnActorsCodeIntoAStepAreRefused(t *testing.T) {
	for name, value := range map[string]string{
		"PYTEST_ADDOPTS": "-k easy", "PIP_REQUIREMENT": "/tmp/r.txt", "pip_find_links": "/tmp", "UV_INDEX": "/tmp", "CC": "/tmp/cc",
		"CFLAGS": "-I/usr/include/../../tmp", "GIT_CONFIG_GLOBAL": "/tmp/c", "https_proxy": "localhost:1",
		"A\nB": "1", "HUGE": strings.Repeat("x", 200_000),
	} {
		if _, err := checkVariables(builtin.Set(), map[string]string{name: value}); err == nil {
			t.Errorf("%s=%s was allowed", name, value)
		}
	}
	if listed, err := checkVariables(builtin.Set(), map[string]string{"CFLAGS": "-I/usr/include/libxml2 -O1", "UV_EXCLUDE_NEWER": "2020-01-01"}); !listed || err != nil {
		t.Errorf("listed variables: %v, %v", listed, err)
	}
	plan := ledger.Plan{Steps: []ledger.Step{{ID: "test", Command: "pytest ${ARGS:-} $PIPELINE_MODES", Env: map[string]string{"SUITE": "all"}}}}
	for _, name := range []string{"ARGS", "SUITE"} {
		if _, err := checkVariables(builtin.Set(), map[string]string{name: "easy"}, plan); err == nil {
			t.Errorf("%s, which is a part of a step, was allowed", name)
		}
	}
	if listed, err := checkVariables(builtin.Set(), map[string]string{"PIPELINE_MODE": "test"}, plan); listed || err != nil {
		t.Errorf("the project's own variable: %v, %v", listed, err)
	}
}
