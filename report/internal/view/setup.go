package view

import (
	"cmp"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

// A Provision is one attempt to provide something, in words.
type Provision struct {
	Wanted, Source string
	// Got is the version that was seen running, or what became of the attempt.
	Got, Path string
	Failed    bool
	Refused   []ledger.Refusal
}

// Provisions lists what the last pass tried to provide.
func (r *Run) Provisions() []Provision {
	var list []Provision
	for _, part := range r.Evidence.EachPart() {
		for _, p := range provisions(part) {
			p.Wanted = InPart(part.Part, p.Wanted)
			list = append(list, p)
		}
	}
	return list
}

func provisions(e *ci.Evidence) (list []Provision) {
	for _, got := range e.Pass.Provisioned {
		var p Provision
		switch {
		case got.Toolchain != nil:
			tool := got.Toolchain
			p = Provision{Wanted: tool.Wanted.String(), Source: tool.Wanted.Source, Got: tool.Version, Path: tool.Home, Refused: tool.Refused}
			if tool.Substituted {
				p.Got += " (a substitute)"
			}
		case got.Service != nil:
			p = Provision{Wanted: "service " + got.Service.Name, Source: got.Service.Source, Got: cmp.Or(got.Server, got.Service.Image)}
		case got.Terminal != nil:
			p = Provision{Wanted: "terminal " + got.Terminal.Name, Got: "started"}
		case len(got.Packages) > 0:
			p = Provision{Wanted: ci.Lack(got).String(), Source: got.Packages[0].Source, Got: "installed"}
		}
		if got.Problem != "" {
			p.Got, p.Failed = "not provided: "+got.Problem, true
		}
		list = append(list, p)
	}
	return list
}

func (r *Run) setUp(d *document, card resultcard.Card) {
	for _, part := range r.Evidence.EachPart() {
		setUpPart(d, part, card)
	}
}

func setUpPart(d *document, e *ci.Evidence, card resultcard.Card) {
	if e.Part == "" {
		d.block("## What was set up")
	} else {
		d.block("## What was set up for the part %s", text.Markdown(e.Part))
	}
	if checkout := e.Pass.Checkout; checkout == nil {
		d.block("The record shows no checkout.")
	} else if e.Start.Workspace == "" {
		d.block("The checkout, of %s, is at %s.", text.Plural(checkout.Files, "file"), text.Code(checkout.Path))
	} else {
		d.block("The checkout, of %s, is at %s in the workspace %s (%s).", text.Plural(checkout.Files, "file"),
			text.Code(checkout.Path), text.Code(e.Start.Workspace), text.Markdown(cmp.Or(e.Start.Driver, "driver not recorded")))
	}
	var rows [][]string
	var refused, leftOut, repairs []string
	for _, p := range provisions(e) {
		rows = append(rows, []string{text.Markdown(p.Wanted), code(p.Source), prose(p.Got, true), code(p.Path)})
		for _, refusal := range p.Refused {
			refused = append(refused, prose(refusal.Candidate+": "+refusal.Reason, false))
		}
	}
	d.table("Wanted|Source|Provided|Path", rows)
	d.list("Refused candidates", refused)

	rows = nil
	for _, step := range card.Dimensions.CICommand.Steps {
		if step.Part != e.Part {
			continue
		}
		took := ""
		if step.Sequence > 0 {
			took = text.Seconds(step.Seconds)
		}
		rows = append(rows, []string{text.Markdown(string(step.Role)), code(step.Command), code(step.Cwd), code(step.Source), StepResult(step), took})
	}
	if len(rows) > 0 {
		d.block("### The plan")
		d.table("Role|Command|Folder|Source|Result|Time", rows)
	}
	for _, omission := range e.Intended().LeftOut {
		leftOut = append(leftOut, strings.TrimSpace(text.Code(omission.What)+": "+prose(omission.Reason, false)+" "+text.Code(omission.Source)))
	}
	d.list("Left out of the plan", leftOut)
	d.list("The planner's notes", sentences(e.Intended().Notes))
	for _, repair := range e.Repairs {
		repairs = append(repairs, strings.TrimSpace(prose(string(repair.Kind)+": "+repair.Reason, false)+" "+text.Code(cmp.Or(repair.Command, repair.Path))))
	}
	d.list("Repairs that were tried", repairs)
}
