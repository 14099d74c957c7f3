package phases_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

func threeParts() []ledger.Plan {
	node := func(version string) []ledger.Toolchain { return []ledger.Toolchain{{Name: "node", Version: version}} }
	install := ledger.Step{ID: "install", Role: ledger.RoleInstall, Command: "npm ci"}
	test := func(command string) ledger.Step {
		return ledger.Step{ID: "test", Role: ledger.RoleTest, Command: command}
	}
	general := []ledger.Omission{{What: "php", Part: "php", Tests: true, Reason: "SAG has no PHP"}, {What: "nightly", Aside: true}, {What: "lint"}}
	return []ledger.Plan{
		{Part: "a", Toolchains: node("22"), Env: map[string]string{"CI": "1", "SHARD": "1"}, Steps: []ledger.Step{install, test("jest a")}, LeftOut: general},
		{Part: "a", Toolchains: node("20"), LeftOut: general},
		{Part: "b", Toolchains: node("22"), Env: map[string]string{"CI": "1", "SHARD": "1"}, Steps: []ledger.Step{install, test("jest b")}},
		{Part: "c", Toolchains: node("18"), Env: map[string]string{"CI": "1"}, Steps: []ledger.Step{install, test("jest $" + ledger.OutputVariable("install", "dir"))}},
	}
}

func TestSelectParts(t *testing.T) {
	plans, err := phases.SelectParts(threeParts(), []string{"c", "b"})
	if err != nil || len(plans) != 2 || len(plans[1].LeftOut) != 0 {
		t.Fatalf("%+v, %v", plans, err)
	}
	var left []string
	for _, omission := range plans[0].LeftOut {
		left = append(left, fmt.Sprint(omission.What, " ", omission.Tests, omission.Aside))
	}
	if got := strings.Join(left, ", "); got != "php false true, nightly false true, the part a false true" {
		t.Errorf("left out: %s", got)
	}
	for name, want := range map[string]string{"php": "SAG has no PHP", "d": "the parts are a, b, c"} {
		if _, err := phases.SelectParts(threeParts(), []string{name}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMergeParts(t *testing.T) {
	plan := phases.MergeParts(threeParts())[0]
	var steps []string
	for _, step := range plan.Steps {
		steps = append(steps, fmt.Sprint(step.ID, ": ", step.Command, step.Toolchains, step.Env))
	}
	want := "a-install: npm ci[node 22] map[SHARD:1]\nc-install: npm ci[node 18] map[]\na-test: jest a[node 22] map[SHARD:1]\n" +
		"b-test: jest b[node 22] map[SHARD:1]\nc-test: jest $SAG_OUTPUT_c_install_dir[node 18] map[]"
	if got := strings.Join(steps, "\n"); got != want || fmt.Sprint(plan.Env, plan.Toolchains) != "map[CI:1] [node 22 node 18]" || len(plan.LeftOut) != 3 {
		t.Errorf("%s\n%+v", got, plan)
	}
}
