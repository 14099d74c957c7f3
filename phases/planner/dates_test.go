package planner

import (
	"testing"
	"testing/fstest"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases/ecosystem"
)

func TestWhichCommitsAreDatedFromTheStart(t *testing.T) {
	for name, c := range map[string]struct {
		days      int
		ref, file string
		basis     ledger.Basis
		today     bool
		want      bool
	}{
		"old": {days: 400, want: true}, "months old": {days: 60}, "chosen": {days: 60, ref: "v1", want: true}, "pinned": {days: 60, basis: ledger.BasisTask, want: true},
		"recent": {days: 10, ref: "v1"}, "locked": {days: 400, file: "package-lock.json"}, "for an environment file": {days: 400, today: true},
	} {
		date, e := time.Now().UTC().AddDate(0, 0, -c.days), &ci.Evidence{}
		plan := ledger.Plan{Basis: c.basis, Toolchains: []ledger.Toolchain{{Name: "node"}}, Steps: []ledger.Step{{ID: "test", Cwd: "web"}}}
		for _, payload := range []ledger.Payload{
			&ledger.RunStarted{Mode: ledger.ModeProject, Repository: ledger.Repository{Ref: c.ref}}, &ledger.PlanDrafted{Plans: []ledger.Plan{plan}},
			&ledger.Checkout{}, &ledger.Provisioned{}, &ledger.PlanFrozen{Plan: plan},
		} {
			e.Add(ledger.Event{Sequence: e.Sequence + 1, Payload: payload})
		}
		repair := Actor{Today: c.today}.beforeFirstStep(e, ecosystem.Project{Set: ecosystem.NewSet(nil), FS: fstest.MapFS{c.file: {}}, Date: date})
		if want := date.AddDate(0, 0, 1).Format(time.DateOnly) + "T00:00:00Z"; (repair != nil) != c.want || c.want && repair.Env["npm_config_before"] != want {
			t.Errorf("%s: %+v", name, repair)
		}
	}
}
