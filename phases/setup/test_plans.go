package setup

import (
	"io/fs"
	"reflect"
	"slices"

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
	// A later date alone would choose other toolchains.
	repo := source.Repository()
	repo.CommitTime = snap.Start.Repository.CommitTime
	drafts, err := lacking(source, snap.config.Plan)(source.FS(), repo)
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
		followed := func(plan ledger.Plan) bool { return plan.Part == frozen.Part && plan.Cell == frozen.Cell }
		plan := cells[max(slices.IndexFunc(cells, followed), 0)]
		if i := slices.IndexFunc(origin.Draft.Plans, followed); i >= 0 && followed(plan) {
			if drafted := origin.Draft.Plans[i]; !reflect.DeepEqual(drafted, frozen) && reuse.SameWork(&drafted, &plan) {
				frozen.LeftOut = plan.LeftOut
				plan = frozen
			}
		}
		plans = append(plans, plan)
	}
	return plans, nil
}

func (snap *snapshot) narrow(_ *tooling.Set, _ fs.FS, plans []ledger.Plan, _ []string) ([]ledger.Plan, error) {
	return plans, nil
}
