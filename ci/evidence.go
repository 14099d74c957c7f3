package ci

import (
	"cmp"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/sag/sag/ledger"
)

// Evidence is the fold of a ledger that Assess judges. Set Blobs, then Add every event in order.
// A copy of the struct is a snapshot: later events do not change what it shows.
type Evidence struct {
	Blobs ledger.Blobs
	Start ledger.RunStarted
	// Started is the time of the first event; Last and Sequence are those of the latest.
	Started, Last time.Time
	Sequence      int64
	Phase         ledger.Phase

	// Parts has the evidence of each part of a run that has several. Its own then has no plan, pass or
	// repair. Part is set in those of the parts.
	Parts []Evidence
	Part  string

	// Draft is what the planner read. Plan is the frozen plan with its amendments, and
	// PlanSequence the event that last set it.
	Draft        *ledger.PlanDrafted
	Plan         *ledger.Plan
	PlanSequence int64
	Amendments   []ledger.PlanAmended
	// Repairs has every repair that was tried; Kept has those that are in force.
	Repairs []Repair

	// Pass is the last pass through the plan, which decides.
	Pass    Pass
	Earlier []Pass

	// Refusals says which hosts the sandbox was kept from. They do not bear on the verdict.
	Refusals []string

	// End is nil while the run is going, and if it was killed.
	End         *ledger.RunEnded
	EndSequence int64
	// Seal is the seal's hash, and Report the report's file in the record's folder.
	Seal   string
	Report string

	kept []Repair
	// found remembers what was learnt from blobs, so that it is not read again at every gate: by its
	// sequence that a receipt's are there, and by a list of receipts how many different tests they have.
	found *sync.Map
}

// A Pass is what happened in one fresh workspace.
type Pass struct {
	ledger.PassStarted
	Checkout         *ledger.Checkout
	CheckoutSequence int64
	Provisioned      []ledger.Provisioned
	Receipts         []Receipt
	// Outside has the changes to the checkout that no command accounts for.
	Outside []OutsideChange
	// Running is the command that has started and has no receipt yet.
	Running *ledger.CommandStarted
	// Touched is the sequence of the last event which shows that the workspace holds something
	// that the recipe does not account for.
	Touched int64

	// sources is the digest that the next receipt should start from.
	sources string
	// disturbed is set when an Actor, a shell or a resume may be what Touched shows, and not the steps themselves.
	disturbed bool
}

// maxVisitedPasses is how many passes a run may take over because somebody keeps entering its workspace.
const maxVisitedPasses = 5

func (p *Pass) touch(sequence int64) { p.Touched, p.disturbed = sequence, true }

// lose gives up on the receipt of the running command.
func (p *Pass) lose(sequence int64) {
	if p.Running != nil && p.Running.Origin == ledger.OriginActor {
		p.touch(sequence)
	}
	p.Running = nil
}

// ran reports whether a step has a receipt in this pass.
func (p *Pass) ran(step ledger.Step) bool {
	for _, r := range slices.Backward(p.Receipts) {
		if r.Step == step.ID {
			return true
		}
	}
	return false
}

// A Receipt is a receipt with its place in the ledger.
type Receipt struct {
	Sequence int64
	*ledger.Receipt
}

// An OutsideChange is a change from outside with its place in the ledger.
type OutsideChange struct {
	Sequence int64
	*ledger.ChangedOutside
}

// A Repair is a repair with its place in the ledger.
type Repair struct {
	Sequence int64
	ledger.Repair
}

// Load folds the record in dir.
func Load(dir string) (*Evidence, error) {
	e := &Evidence{Blobs: ledger.Blobs(dir)}
	if err := ledger.Read(dir, e.Add); err != nil {
		return nil, err
	}
	return e, nil
}

// Add folds in the next event.
func (e *Evidence) Add(event ledger.Event) {
	e.Sequence, e.Last = event.Sequence, event.Timestamp
	if len(e.Parts) > 0 {
		if e.addToParts(event); event.Part != "" {
			return
		}
	}
	switch p := event.Payload.(type) {
	case *ledger.RunStarted:
		e.Start, e.Started, e.found = *p, event.Timestamp, new(sync.Map)
	case *ledger.RunResumed:
		e.Pass.lose(event.Sequence)
		e.End, e.Report, e.Pass.disturbed = nil, "", true
	case *ledger.Note:
		if p.Author == ledger.AuthorFirewall && !slices.Contains(e.Refusals, p.Text) {
			e.Refusals = append(e.Refusals, p.Text)
		}
	case *ledger.PhaseEntered:
		e.Phase = p.Phase
	case *ledger.Checkout:
		e.Pass.Checkout, e.Pass.CheckoutSequence, e.Pass.sources = p, event.Sequence, p.Sources
		e.Start.Workspace = cmp.Or(p.Workspace, e.Start.Workspace)
	case *ledger.PlanDrafted:
		e.Draft = p
		e.split(p)
	case *ledger.PlanFrozen:
		if e.Plan == nil {
			e.Plan, e.PlanSequence = &p.Plan, event.Sequence
		}
	case *ledger.PlanAmended:
		e.amend(event.Sequence, p)
	case *ledger.Provisioned:
		e.Pass.Provisioned = append(e.Pass.Provisioned, *p)
	case *ledger.PassStarted:
		e.Earlier = append(e.Earlier, e.Pass)
		e.Pass = Pass{PassStarted: *p}
	case *ledger.CommandStarted:
		e.Pass.lose(event.Sequence)
		e.Pass.Running = p
	case *ledger.Receipt:
		e.file(Receipt{event.Sequence, p})
	case *ledger.ChangedOutside:
		e.Pass.Outside, e.Pass.Touched = append(e.Pass.Outside, OutsideChange{event.Sequence, p}), event.Sequence
		// Whoever was there during the step may stay out of the next pass.
		e.Pass.disturbed = e.Pass.disturbed || p.Step != "" && len(e.Earlier) < maxVisitedPasses
	case *ledger.Repaired:
		e.repair(Repair{event.Sequence, p.Repair})
	case *ledger.RunEnded:
		e.End, e.EndSequence = p, event.Sequence
	case *ledger.Seal:
		e.Seal = event.Hash
	case *ledger.ReportWritten:
		e.Report = p.Path
	}
}

// Pinned reports whether the run has an acceptance task, even one that could not be made a plan.
func (e *Evidence) Pinned() bool { return !e.Start.Task.IsZero() || e.Intended().Pinned() }

func (e *Evidence) amend(sequence int64, amendment *ledger.PlanAmended) {
	if e.Plan == nil || e.Pinned() {
		return
	}
	for _, old := range e.Plan.Steps {
		// What a step left behind stays when the step goes. Another cell starts a new pass anyway.
		now, _ := amendment.Plan.Step(old.ID)
		if amendment.Plan.Cell == e.Plan.Cell && (now.Command != old.Command || now.Cwd != old.Cwd) && e.Pass.ran(old) {
			e.Pass.touch(sequence)
		}
	}
	e.Plan, e.PlanSequence, e.Amendments = &amendment.Plan, sequence, append(e.Amendments, *amendment)
}

func (e *Evidence) file(r Receipt) {
	pass, steps := &e.Pass, e.Intended().Steps
	at := slices.IndexFunc(steps, func(step ledger.Step) bool { return step.ID == r.Step })
	switch {
	case r.Reused:
		// It is about the snapshot's sources.
		pass.Receipts = append(pass.Receipts, r)
		return
	case r.Origin == ledger.OriginActor && !r.Replayed && (r.Wrote || len(r.Changes) > 0):
		pass.touch(r.Sequence)
	case at > 0 && !pass.ran(steps[at-1]):
		// The steps before it will find what it has left, as they would not in a replay.
		pass.touch(r.Sequence)
	case r.SourcesBefore != pass.sources:
		// Sources can also change between commands, as in a shell that was opened before a resume.
		pass.Touched = r.Sequence
	}
	// A receipt that could not examine the sources has no digest, and says so as a gap.
	pass.Receipts, pass.Running, pass.sources = append(pass.Receipts, r), nil, cmp.Or(r.SourcesAfter, pass.sources)
}

func (e *Evidence) repair(r Repair) {
	e.Repairs = append(e.Repairs, r)
	// Each manager's packages, and a service, are provided apart: one may be there though another failed.
	halfMade := r.Problem != "" && slices.ContainsFunc(r.Packages, func(p ledger.Package) bool { return p.Manager != r.Packages[0].Manager || r.Service != nil })
	if (r.FreeForm() || halfMade) && e.Pass.Checkout != nil {
		e.Pass.touch(r.Sequence)
	}
	if r.Problem != "" {
		// A repair in force that is recorded again with a Problem is withdrawn. The workspace still holds what it did.
		r.Problem = ""
		if i := slices.IndexFunc(e.kept, func(old Repair) bool { return reflect.DeepEqual(old.Repair, r.Repair) }); i >= 0 {
			e.kept = slices.Delete(slices.Clone(e.kept), i, i+1)
			e.Pass.touch(r.Sequence)
		}
		return
	}
	if replaced := func(old Repair) bool { return replaces(&r.Repair, &old.Repair) }; slices.ContainsFunc(e.kept, replaced) {
		e.kept = slices.DeleteFunc(slices.Clone(e.kept), replaced)
	}
	if r.Kind != ledger.RepairRetry && r.Kind != ledger.RepairCell && r.Kind != ledger.RepairStep {
		e.kept = append(e.kept, r)
	}
}

// Passes returns every pass, the last one included.
func (e *Evidence) Passes() []Pass { return append(slices.Clip(e.Earlier), e.Pass) }

// Intended returns the frozen plan, or before that the best draft, or else an empty plan.
func (e *Evidence) Intended() *ledger.Plan {
	switch {
	case e.Plan != nil:
		return e.Plan
	case e.Draft != nil && len(e.Draft.Plans) > 0:
		return &e.Draft.Plans[0]
	}
	return &ledger.Plan{}
}

// Installation returns the toolchain that this pass provided for a request.
func (p *Pass) Installation(want ledger.Toolchain) (ledger.Installation, bool) {
	for _, got := range slices.Backward(p.Provisioned) {
		if got.Problem == "" && got.Toolchain != nil && got.Toolchain.Wanted.Same(want) {
			return *got.Toolchain, true
		}
	}
	return ledger.Installation{}, false
}
