package recipe

import (
	"fmt"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

// ofParts returns the recipe of a run that has several parts. An export is one environment, so
// the recipe's own plan has all parts merged. A replay keeps them apart.
func ofParts(e *ci.Evidence) (*Recipe, error) {
	var parts []*Recipe
	for _, part := range e.EachPart() {
		own, err := Of(part)
		if err != nil {
			return nil, fmt.Errorf("the part %s: %w", part.Part, err)
		}
		parts = append(parts, own)
	}
	r, err := Of(merge(e))
	if err == nil {
		r.Parts, r.Verdict = parts, ci.Assess(e).Verdict
	}
	return r, err
}

// merge returns the evidence that the parts would have left in one workspace.
func merge(e *ci.Evidence) *ci.Evidence {
	merged := &ci.Evidence{Blobs: e.Blobs}
	add := func(payload ledger.Payload) {
		merged.Add(ledger.Event{Sequence: merged.Sequence + 1, Payload: payload})
	}
	add(&e.Start)
	var plans []ledger.Plan
	receipts := map[string]ledger.Receipt{}
	for _, part := range e.EachPart() {
		if merged.Pass.Checkout == nil && part.Pass.Checkout != nil {
			add(part.Pass.Checkout)
		}
		for _, got := range part.Pass.Provisioned {
			add(&got)
		}
		// Toolchains, services and variables hold for one part's steps. The other repairs keep their places.
		plan := part.Needs()
		plan.Packages = part.Plan.Packages
		for _, repair := range part.Kept() {
			if repair.Before = phases.MergedID(part.Part, repair.Before); repair.Env == nil && (repair.FreeForm() || repair.Packages != nil || repair.Kind == ledger.RepairWrapper) {
				add(&ledger.Repaired{Repair: repair.Repair})
			}
		}
		for _, r := range part.Pass.Receipts {
			receipts[phases.MergedID(part.Part, r.Step)] = *r.Receipt
		}
		plans = append(plans, plan)
	}
	plan := phases.MergeParts(plans)[0]
	add(&ledger.PlanFrozen{Plan: plan})
	for _, step := range plan.Steps {
		if r, ran := receipts[step.ID]; ran {
			r.Step, r.Command = step.ID, step.Command
			add(&r)
		}
	}
	return merged
}

// apart returns the plan of each part, and the repairs with the names of their parts.
func (r *Recipe) apart() (plans []ledger.Plan, repairs []ledger.Repair) {
	if len(r.Parts) == 0 {
		return []ledger.Plan{r.Plan}, r.Repairs
	}
	for _, part := range r.Parts {
		for _, repair := range part.Repairs {
			repair.Part = part.Plan.Part
			repairs = append(repairs, repair)
		}
		plans = append(plans, part.Plan)
	}
	return plans, repairs
}

// Stateless implements phases.StatelessActor.
func (Actor) Stateless() {}
