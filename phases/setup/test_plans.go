package setup

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/lists"
	"github.com/sag/sag/internal/reuse"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
)

// plans returns the plan of each part: the snapshot's, with its amendments, unless the planner now reads another.
func (snap *snapshot) plans(source Source, fork *phases.Fork, request TestRequest) (plans []ledger.Plan, err error) {
	var names []string
	for _, part := range snap.EachPart() {
		if plan := part.Intended(); len(plan.Steps) > 0 {
			plans, names = append(plans, *plan), append(names, plan.Part)
		}
	}
	if request.SamePlan || snap.Pinned() || len(fork.Change.Paths()) == 0 || len(plans) == 0 {
		return plans, nil
	}
	// Only the files may differ: another date or branch alone could choose other toolchains and steps.
	drafts, err := lacking(source, snap.config.Plan)(source.FS(), snap.Start.Repository)
	if err == nil && slices.ContainsFunc(plans[0].LeftOut, phases.NotChosen) {
		drafts, err = phases.SelectParts(drafts, names)
	}
	if err != nil {
		return nil, err
	}
	plans = nil
	for _, cells := range ledger.Parts(drafts) {
		origin := fork.Origin(cells[0].Part)
		frozen := *origin.Intended()
		// The run may have followed another cell than the first, and an Actor may have amended that.
		followed := func(cells []ledger.Plan) *ledger.Plan {
			return &cells[max(slices.IndexFunc(cells, func(plan ledger.Plan) bool { return plan.Cell == frozen.Cell && plan.Basis == frozen.Basis }), 0)]
		}
		plan, drafted := *followed(cells), followed(origin.Draft.Plans)
		if plan.Part == frozen.Part && !reflect.DeepEqual(*drafted, frozen) && reuse.SameWork(drafted, &plan) {
			frozen.LeftOut = lists.AppendNew(slices.Clip(frozen.LeftOut), plan.LeftOut...)
			plan = frozen
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

// selected returns the snapshot's tests for each name. If it has tests of them all, it also returns the parts that ran those.
func (snap *snapshot) selected(ids []string) (selected []tooling.Selected, parts []string, err error) {
	if len(ids) == 0 {
		return nil, nil, nil
	}
	for _, id := range ids {
		if strings.TrimSpace(id) == "" || strings.ContainsAny(id, "\x00\n\r") {
			return nil, nil, fmt.Errorf("%q names no test", id)
		}
		selected = append(selected, tooling.Selected{ID: id})
	}
	for _, part := range snap.EachPart() {
		a := ci.Assess(part)
		err = errors.Join(err, a.Outcomes(snap.Blobs, func(o ledger.Outcome) {
			for i := range selected {
				if ci.Selects(selected[i].ID, o) {
					selected[i].Known, parts = append(selected[i].Known, o), lists.AppendNew(parts, part.Part)
				}
			}
		}))
	}
	if len(snap.Parts) == 0 || slices.ContainsFunc(selected, func(test tooling.Selected) bool { return test.Known == nil }) {
		parts = nil
	}
	return selected, parts, err
}
