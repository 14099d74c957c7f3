package planner

import (
	"maps"
	"slices"
	"time"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A commit is recent until it is a month old, and old after a year.
const (
	month = 30 * 24 * time.Hour
	year  = 365 * 24 * time.Hour
)

const (
	signatureDated = "as-of-commit"
	signatureToday = "as-of-today"
)

// datings returns those that apply to a plan: it has their toolchain, and no step has their lock files.
func datings(plan ledger.Plan, top tooling.Project) []tooling.Dating {
	return slices.DeleteFunc(slices.Clone(top.Set.Datings), func(d tooling.Dating) bool {
		return !slices.ContainsFunc(plan.Toolchains, func(t ledger.Toolchain) bool { return t.Name == d.Toolchain }) ||
			slices.ContainsFunc(plan.Steps, func(step ledger.Step) bool {
				return slices.ContainsFunc(top.In(step.Cwd).Upwards(), func(p tooling.Project) bool { return p.Has(d.Locks...) })
			})
	})
}

// asOfCommit proposes to take unlocked dependencies as of the commit's date, unless that is recent or the question is settled.
func (a Actor) asOfCommit(e *ci.Evidence, top tooling.Project, cause string) *ledger.Repair {
	if a.Today || top.FS == nil || time.Since(top.Day()) < month {
		return nil
	}
	plan, day := e.Needs(), top.Day().UTC().Truncate(24*time.Hour).AddDate(0, 0, 1)
	repair := ledger.Repair{Kind: ledger.RepairVariable, Signature: signatureDated, Env: map[string]string{}, Reason: cause + "; SAG takes them as of " + day.Format(time.DateOnly) + "."}
	for _, dating := range datings(plan, top) {
		for name := range dating.Variables {
			if _, set := plan.Env[name]; !set {
				repair.Env[name] = day.Format(time.RFC3339)
			}
		}
	}
	if len(repair.Env) == 0 || slices.ContainsFunc(sinceCellChange(e), func(r ci.Repair) bool { return r.Signature == signatureDated }) {
		return nil
	}
	return &repair
}

func sinceCellChange(e *ci.Evidence) []ci.Repair {
	for i, repair := range slices.Backward(e.Repairs) {
		if repair.Kind == ledger.RepairCell && repair.Problem == "" {
			return e.Repairs[i:]
		}
	}
	return e.Repairs
}

// beforeFirstStep dates the dependencies of an old commit, or of one that was chosen.
func (a Actor) beforeFirstStep(e *ci.Evidence, top tooling.Project) *ledger.Repair {
	if e.Plan == nil || e.Pass.Checkout == nil || len(e.Pass.Receipts) > 0 || len(e.Pass.Provisioned) == 0 || e.Start.Mode != ledger.ModeProject && e.Start.Mode != ledger.ModeRecord ||
		time.Since(top.Day()) < year && e.Start.Repository.Ref == "" && !e.Plan.Pinned() {
		return nil
	}
	return a.asOfCommit(e, top, "The dependencies are not locked, and later releases may not fit this commit")
}

// otherDependencies proposes, for a step that failed before a test did, today's dependencies in place of the commit's, or the reverse.
// Today's are tried once for the plans from CI, and once for that from the manifests.
func (a Actor) otherDependencies(e *ci.Evidence, top tooling.Project) *ledger.Repair {
	if !slices.ContainsFunc(sinceCellChange(e), func(r ci.Repair) bool { return r.Signature == signatureDated }) {
		if slices.ContainsFunc(e.Repairs, func(r ci.Repair) bool { return r.Signature == signatureDated }) {
			return nil
		}
		return a.asOfCommit(e, top, "The dependencies are not locked, and newer releases may have broken this commit")
	}
	plan, tried := e.Needs(), e.Repairs
	if plan.Cell == fallbackCell {
		tried = sinceCellChange(e)
	}
	repair := ledger.Repair{Kind: ledger.RepairVariable, Signature: signatureToday, Env: map[string]string{}, Reason: "No test ran with the dependencies of the commit's date; SAG takes today's."}
	for _, dating := range datings(plan, top) {
		maps.Copy(repair.Env, dating.Variables)
	}
	if slices.ContainsFunc(tried, func(r ci.Repair) bool { return maps.Equal(r.Env, repair.Env) }) {
		return nil
	}
	return &repair
}
