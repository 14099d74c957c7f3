package view

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sag/sag/internal/shell"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/resultcard"
	"github.com/sag/sag/trajectory"
)

// Markdown returns the report around the run's card. It names no folder of the host but the
// repository's own, so that it can be passed on.
func (r *Run) Markdown(card resultcard.Card) []byte {
	var d document
	r.header(&d)
	result(&d, card)
	for _, group := range Changed(card.Change) {
		var names []string
		for _, name := range group.Tests[:min(len(group.Tests), mostRows)] {
			names = append(names, text.Code(text.Clip(name, 300)))
		}
		d.list(group.Title+" ("+text.Number(len(group.Tests))+")", names)
	}
	r.setUp(&d, card)
	r.course(&d)
	r.tokens(&d)
	r.evidence(&d)
	r.accounting(&d, card)
	return d.Bytes()[:d.Len()-1]
}

func (r *Run) header(d *document) {
	start := r.Evidence.Start
	commit, ended := cmp.Or(text.Code(start.Repository.Commit), "none: the folder is not in git"), Moment(r.Trajectory.Ended)
	if start.Repository.Dirty {
		commit += ", with changes that are in no commit"
	}
	if r.Evidence.End == nil {
		ended = "not recorded; the last event is of " + ended
	}
	d.block("# Setup report: %s", text.Markdown(start.Repository.Title()))
	d.block("- Repository: %s\n- Commit: %s\n- Run: %s\n- SAG version: %s\n- Ended: %s",
		text.Code(start.Repository.Location), commit, text.Code(start.RunID), text.Markdown(start.Version), ended)
	if start.Goal != "" {
		d.block("Task: %s", text.Markdown(start.Goal))
	}
}

func result(d *document, card resultcard.Card) {
	d.block("## Result")
	var rows [][]string
	for _, row := range card.Rows {
		rows = append(rows, []string{"**" + row.Label + "**", prose(row.Headline, true)})
		for _, detail := range row.Details {
			rows = append(rows, []string{"", prose(detail, true)})
		}
	}
	d.table("Verdict|"+string(card.Verdict)+card.Scope(), rows)
	parts(d, card)
	d.list("Blockers", sentences(card.Blockers))
	if len(card.Errors) > 0 {
		d.block("### First error\n\n%s", text.Fenced(strings.Join(card.Errors, "\n")))
	}
	if len(card.Red) > 0 {
		d.block("### Red tests")
		rows = nil
		for _, test := range card.Red {
			rows = append(rows, []string{code(test.Module), code(TestName(test)), text.Markdown(string(test.Status)), code(Failure(test))})
		}
		d.table("Module|Test|Status|Message", rows)
		if more := card.Tests.Red() - len(card.Red); more > 0 {
			d.block("The stored outcomes have %s more.", text.Number(more))
		}
	}
	if card.Next != "" {
		d.block("### Try next\n\n%s", prose(card.Next, false))
	}
}

func parts(d *document, card resultcard.Card) {
	var rows [][]string
	for _, part := range card.Parts {
		result := string(part.Verdict)
		if !part.Started {
			result = "not run"
		}
		rows = append(rows, []string{code(part.Name), result, resultcard.TestWords(part.Tests, part.LowerBound), code(part.Cell), code(part.Workspace)})
	}
	if len(rows) > 0 {
		d.block("### Parts")
		d.table("Part|Result|Tests|CI job|Workspace", rows)
	}
	var notRun []string
	for _, omission := range card.NotRun {
		notRun = append(notRun, strings.TrimSpace(text.Code(omission.What)+": "+prose(omission.Reason, false)+" "+text.Code(omission.Source)))
	}
	d.list("Tests that were not run", notRun)
}

func (r *Run) course(d *document) {
	d.block("## The run")
	var rows [][]string
	for _, span := range r.Trajectory.Spans {
		gate := strings.TrimSuffix(string(span.Grade)+": "+strings.Join(span.Missing, " "), ": ")
		rows = append(rows, []string{text.Markdown(InPart(span.Part, string(span.Phase))), text.Number(span.Turns), text.Seconds(span.Seconds), prose(gate, true)})
	}
	d.table("Phase|Turns|Time|Gate", rows)
	rows = nil
	for i := range r.Trajectory.Turns {
		turn := &r.Trajectory.Turns[i]
		mark := ""
		if !turn.OK {
			mark = "✗ "
		}
		rows = append(rows, []string{
			fmt.Sprint(turn.Number), text.Markdown(string(turn.Phase)), text.Markdown(turn.Actor), text.Markdown(turn.Tool),
			code(InPart(turn.Part, turn.Call)), mark + text.Markdown(text.Clip(Outcome(turn), 300)), Took(turn),
		})
	}
	if d.table("#|Phase|Actor|Tool|Call|Result|Time", rows); len(rows) == 0 {
		d.block("No turn was recorded.")
	}
}

func (r *Run) tokens(d *document) {
	d.block("## Tokens")
	model, advisor := r.Trajectory.Model, r.Trajectory.Advisor
	if model.Requests+advisor.Requests == 0 {
		d.block("This run's record holds no request to a model.")
		return
	}
	row := func(role string, b trajectory.Bill) []string {
		if b.Requests == 0 {
			return []string{role, "not called", "", "", "", "", ""}
		}
		u := b.Reported
		return []string{role, text.Markdown(strings.Join(b.Models, ", ")), text.Number(b.Requests), b.Figure(u.In), b.Figure(u.Cached), b.Figure(u.Out), b.Figure(u.Reasoning)}
	}
	d.table("Role|Model|Requests|In|of these cached|Out|of these reasoning", [][]string{row("Acting model", model), row("Advisor", advisor)})
	sum := trajectory.Bill{Unreported: model.Unreported + advisor.Unreported}
	d.block("Sum of both models, in and out: %s.", sum.Figure(model.Tokens()+advisor.Tokens()))
	if !sum.Known() {
		d.block("The provider reported no usage for %s.", text.Plural(sum.Unreported, "request"))
	}
	if unanswered := model.Unanswered + advisor.Unanswered; unanswered > 0 {
		d.block("%s got no reply, and so no usage.", text.Plural(unanswered, "request"))
	}
}

func (r *Run) evidence(d *document) {
	d.block("## Evidence")
	id := shell.Quote(text.Line(r.Evidence.Start.RunID))
	rows := [][]string{
		{"Ledger", code("control_events.jsonl"), code("sag verify " + id)},
		{"Result", "the card", code("sag result " + id + " --json")},
		{"Turns", text.Plural(r.Trajectory.TurnCount, "turn"), code("sag trajectory " + id + " --detail full")},
	}
	var outputs [][]string
	for _, kind := range r.Kinds() {
		rows = append(rows, []string{kind.Name, text.Plural(len(kind.Items), "file") + ", " + text.Bytes(kind.Size), code("sag ui") + ", under Evidence"})
		for _, item := range kind.Items {
			if kind.Name == kindOutput {
				pager, name := "less ", filepath.Base(r.Evidence.Blobs.Path(item.Blob))
				if filepath.Ext(name) == ".gz" {
					pager = "zless "
				}
				outputs = append(outputs, []string{code(item.Name), text.Bytes(item.Blob.Size), code(pager + shell.Quote("blobs/"+name))})
			}
		}
	}
	d.table("Kind|What|Open with", rows)
	d.table("Output of|Size|Open with, in the record's folder", outputs)
}

func (r *Run) accounting(d *document, card resultcard.Card) {
	d.block("## Evidence accounting")
	d.block("These figures describe the evidence. They are no pass rate.")
	facts, uncounted := r.Accounting(card)
	var rows [][]string
	for _, fact := range facts {
		rows = append(rows, []string{fact.Label, text.Markdown(fact.Value)})
	}
	d.table("Evidence|Account", rows)
	rows = nil
	for _, fact := range uncounted {
		rows = append(rows, []string{code(fact.Label), text.Markdown(fact.Value)})
	}
	d.table("Report that does not count|Why", rows)
}
