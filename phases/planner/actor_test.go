package planner

import (
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/ecosystem"
)

// moves returns each repair that the Actor proposes while its one step keeps failing the same way, then its cause.
func moves(t *testing.T, kind, output string, counts *ledger.Counts, before ...ledger.Payload) string {
	t.Helper()
	e := &ci.Evidence{Blobs: ledger.Blobs(t.TempDir())}
	add := func(payloads ...ledger.Payload) {
		for _, payload := range payloads {
			e.Add(ledger.Event{Sequence: e.Sequence + 1, Payload: payload})
		}
	}
	var plans []ledger.Plan
	for _, version := range []string{"17", "11", "21", "8"} {
		plans = append(plans, ledger.Plan{
			Basis: ledger.BasisWorkflow, Cell: "jdk" + version, Ecosystems: []string{kind}, Toolchains: []ledger.Toolchain{{Name: "java", Version: version}},
			Steps: []ledger.Step{{ID: "test", Role: ledger.RoleTest, Command: "run", Cwd: "."}},
		})
	}
	blob, err := e.Blobs.Put(strings.NewReader(output))
	if err != nil {
		t.Fatal(err)
	}
	add(&ledger.RunStarted{}, &ledger.PlanDrafted{Plans: plans}, &ledger.Checkout{}, &ledger.PlanFrozen{Plan: plans[0]})
	add(before...)
	var seen []string
	for range maxRepairs + 1 {
		add(&ledger.Receipt{Step: "test", Command: "run", Ending: ledger.EndingExited, Exit: 1, Output: blob, Tests: counts, Toolchains: map[string]string{"java": "17.0.2"}})
		found, err := Actor{}.diagnose(e, ecosystem.Project{Set: ecosystem.NewSet(nil), FS: fstest.MapFS{}, Date: time.Date(2024, 3, 1, 0, 0, 0, 0, time.UTC)})
		if err != nil {
			t.Fatal(err)
		}
		if found.repair == nil {
			return strings.Join(append(seen, found.cause), " > ")
		}
		seen = append(seen, strings.TrimSpace(found.repair.Signature+" "+found.repair.Cell))
		add(&ledger.Repaired{Repair: *found.repair})
	}
	t.Fatal("the Actor does not give up:", seen)
	return ""
}

func TestRepairs(t *testing.T) {
	const reset = "Could not transfer artifact a:b from/to c (https://example.test): Connection reset"
	redTests := &ledger.Counts{Passed: 5, Failed: 1}
	withNode := &ledger.Repaired{Repair: ledger.Repair{Kind: ledger.RepairToolchain, Signature: "known", Toolchain: &ledger.Toolchain{Name: "node"}}}
	byModel := &ledger.Repaired{Repair: ledger.Repair{Kind: ledger.RepairPackage}}
	for name, c := range map[string][2]string{
		"a network fault is tried once, in no other cell": {moves(t, "maven", reset, nil), "network-fault > A download broke off."},
		"a cell with the right JDK comes first":           {moves(t, "maven", "invalid target release: 21", nil), "other-cell jdk21 > jdk-for-level > other-cell jdk11 > This JDK cannot compile for Java 21."},
		"an unknown failure gets two other cells":         {moves(t, "maven", "no", nil), "other-cell jdk11 > other-cell jdk21 > Step 1 of 1, `run`, exited 1."},
		"what a build survived is no cause":               {moves(t, "maven", reset+"\n[INFO] --- next ---\nno", nil), "other-cell jdk11 > other-cell jdk21 > Step 1 of 1, `run`, exited 1."},
		"red tests are a result":                          {moves(t, "maven", "no", redTests), "1 test did not pass."},
		"a missing file may be why": {
			moves(t, "maven", "no", redTests, &ledger.Checkout{Notes: []string{"A file is absent."}}), "1 test did not pass. The checkout is incomplete, which may be why. A file is absent.",
		},
		"red tests are not run again":    {moves(t, "maven", reset, redTests), "Tests failed, and their output shows a possible cause. A download broke off."},
		"red tests change no dependency": {moves(t, "node", "no", redTests, withNode), "1 test did not pass."},
		"a failure gets the dependencies of its day, then today's": {
			moves(t, "node", "no", nil, withNode), "as-of-commit > as-of-today > other-cell jdk11 > other-cell jdk21 > Step 1 of 1, `run`, exited 1.",
		},
		"each missing program is installed": {
			moves(t, "go", "x: line 1: jq: command not found\nx: line 2: bc: command not found", redTests),
			"missing-program > missing-program > Tests failed, and their output shows a possible cause. The program jq is not installed.",
		},
		"a model's work is not thrown away": {moves(t, "maven", "invalid target release: 21", nil, byModel), "This JDK cannot compile for Java 21."},
		"a toolchain that is not available": {
			moves(t, "maven", "", nil, &ledger.Provisioned{Toolchain: &ledger.Installation{Wanted: ledger.Toolchain{Name: "java", Version: "17"}, Unreachable: true}, Problem: "the channel could not be reached"}),
			"toolchain-download > the channel could not be reached.",
		},
	} {
		if c[0] != c[1] {
			t.Errorf("%s:\ngot  %s\nwant %s", name, c[0], c[1])
		}
	}
}
