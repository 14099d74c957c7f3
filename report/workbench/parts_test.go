package workbench_test

import (
	"context"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/workbench"
)

// workspaceOfWeb is a Control that knows only the workspace of the second part.
type workspaceOfWeb struct{ workbench.Control }

func (workspaceOfWeb) Workspaces(context.Context) ([]workbench.Workspace, error) {
	return []workbench.Workspace{{Name: "sag-tide-web"}}, nil
}

func TestARunOfSeveralParts(t *testing.T) {
	logs := t.TempDir()
	w, err := ledger.Create(logs)
	must(t, err)
	defer w.Close()
	add := func(part string, payloads ...ledger.Payload) {
		for _, payload := range payloads {
			_, err := w.AppendPart(part, payload)
			must(t, err)
		}
	}
	var plans []ledger.Plan
	for _, part := range []string{"api", "web"} {
		plans = append(plans, ledger.Plan{
			Part: part, Cell: "job-" + part, Steps: []ledger.Step{{ID: "test", Role: ledger.RoleTest, Command: "check " + part, Cwd: "."}},
			LeftOut: []ledger.Omission{{What: "nightly", Reason: "It is scheduled.", Aside: true}},
		})
	}
	add("", &ledger.RunStarted{Format: ledger.FormatVersion, RunID: filepath.Base(w.Dir()), Mode: ledger.ModeProject, Workspace: "sag-tide"}, &ledger.PlanDrafted{Plans: plans})
	outputs := map[string]*ledger.BlobWriter{}
	for i, plan := range plans {
		output, err := w.Blobs().Create()
		must(t, err)
		_, err = output.Write([]byte("output of " + plan.Part + "\n"))
		must(t, err)
		outputs[plan.Part] = output
		add(plan.Part, &ledger.PhaseEntered{Phase: ledger.PhaseTest}, &ledger.Checkout{Workspace: "sag-tide-" + plan.Part}, &ledger.PlanFrozen{Plan: plan},
			&ledger.Repaired{Repair: ledger.Repair{Kind: ledger.RepairRetry, Reason: "once more"}}, &ledger.ToolCall{Turn: i + 1, Tool: "build", Summary: "check"},
			&ledger.CommandStarted{Step: "test", Origin: ledger.OriginStep, Command: plan.Steps[0].Command, Live: output.Live()})
	}
	s, run := serve(t, workbench.Config{LogDir: logs, Control: workspaceOfWeb{}}), "/runs/"+filepath.Base(w.Dir())
	s.want(run, nil, http.StatusOK, "output of api", "output of web", "job-web", "!did not finish")
	s.want(run+"/logs?part=web", nil, http.StatusOK, "output of web", "!output of api")
	s.want(run+"/turns", nil, http.StatusOK, "api: check", "web: check", "!did not finish</span>")
	s.want("/workspaces/sag-tide-web", nil, http.StatusOK, run, "in use")

	for i, part := range []string{"web", "api"} {
		outcomes := []ledger.Outcome{{Class: "Own", Name: part, Status: ledger.Passed}, {Class: "Shared", Name: "rises", Status: ledger.Passed}}
		receipt := &ledger.Receipt{Step: "test", Origin: ledger.OriginStep, Command: "check " + part, Cwd: ".", Ending: ledger.EndingExited, Tests: &ledger.Counts{Passed: 2}}
		receipt.Output, err = outputs[part].Commit()
		must(t, err)
		receipt.Outcomes, err = ledger.WriteOutcomes(w.Blobs(), outcomes)
		must(t, err)
		add(part, receipt, &ledger.ToolResult{Turn: 2 - i, OK: true}, &ledger.RunEnded{End: ledger.EndCompleted})
	}
	s.want(run+"/tests", nil, http.StatusOK, "all <span>4</span>")
	add("", &ledger.RunEnded{End: ledger.EndCompleted}, &ledger.Seal{})
	s.want(run, nil, http.StatusOK, "3 passed · 2 parts", "job-api", "/workspaces/sag-tide-web", "Tests that were not run", "nightly", "web: test")
	s.want(run+"/tests", nil, http.StatusOK, "all <span>3</span>", "ran 2 times")
	s.want(run+"/build", nil, http.StatusOK, "web: once more", "api: check api")
	s.want(run+"/report", nil, http.StatusOK, "Parts", "job-web", "Tests that were not run", "web: check")
	s.want(run+"/download/report.html", nil, http.StatusOK, "output of api", "output of web")
	if _, page := s.do(run+"/logs", nil); strings.Index(page, "web: check web") > strings.Index(page, "api: check api") {
		t.Error("the commands are not in the ledger's order")
	}
}
