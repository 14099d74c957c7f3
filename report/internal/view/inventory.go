package view

import (
	"cmp"
	"fmt"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/resultcard"
)

// An Item is one stored piece of evidence.
type Item struct {
	// Kind is a plural, such as "Test reports".
	Kind, Name string
	Blob       ledger.Blob
	// Sequence is the event that refers to it.
	Sequence int64
}

const kindOutput = "Command output"

func (r *Run) list(e ledger.Event) {
	add := func(kind, name string, blob ledger.Blob) {
		if !blob.IsZero() {
			r.Items = append(r.Items, Item{Kind: kind, Name: name, Blob: blob, Sequence: e.Sequence})
		}
	}
	switch p := e.Payload.(type) {
	case *ledger.RunStarted:
		add("Input files", "acceptance task", p.Task)
		add("Input files", "CI target", p.Target)
		add("Input files", "requirements", p.Requirements)
	case *ledger.Checkout:
		add("Source manifests", text.Plural(p.Files, "file")+" in "+p.Path, p.Manifest)
	case *ledger.Receipt:
		add(kindOutput, p.Command, p.Output)
		add("Test outcomes", p.Command, p.Outcomes)
		for _, report := range p.Reports {
			add("Test reports", report.Path, report.Copy)
		}
		for _, report := range p.Coverage {
			add("Coverage reports", report.Path, report.Copy)
		}
	case *ledger.ToolResult:
		add("Tool results", fmt.Sprintf("turn %d", p.Turn), p.Full)
	case *ledger.Repaired:
		add("Repair files", p.Repair.Path, p.Repair.Content)
	case *ledger.ModelRequest:
		add("Model exchanges", "request to "+p.Model, p.Request)
		add("Model exchanges", "reply of "+p.Model, p.Response)
	}
}

// A Kind is the items of one kind.
type Kind struct {
	Name  string
	Size  int64
	Items []Item
}

// Kinds groups Items, in the order of their first appearance.
func (r *Run) Kinds() []Kind {
	var kinds []Kind
	index := map[string]int{}
	for _, item := range r.Items {
		i, seen := index[item.Kind]
		if !seen {
			i, index[item.Kind], kinds = len(kinds), len(kinds), append(kinds, Kind{Name: item.Kind})
		}
		kinds[i].Size += item.Blob.Size
		kinds[i].Items = append(kinds[i].Items, item)
	}
	return kinds
}

// A Fact is a labelled statement.
type Fact struct{ Label, Value string }

// Accounting says how much evidence there is, and what became of each piece. It describes the
// evidence, and is no pass rate. The second list names the reports that do not count, with the reason.
func (r *Run) Accounting(card resultcard.Card) (facts, uncounted []Fact) {
	var receipts, deciding, read, setAside, unreadable, outcomes int
	for _, receipt := range r.Evidence.Receipts() {
		if receipts++; receipt.Tests != nil {
			outcomes += receipt.Tests.Total()
		}
	}
	for _, step := range card.Assessment.Steps {
		if step.Receipt == nil {
			continue
		}
		deciding++
		for _, report := range step.Receipt.Reports {
			switch {
			case report.SetAside != "":
				setAside++
				uncounted = append(uncounted, Fact{report.Path, "not counted: " + report.SetAside})
			case report.Unreadable != "":
				unreadable++
				uncounted = append(uncounted, Fact{report.Path, "unreadable: " + report.Unreadable})
			default:
				read++
			}
		}
	}
	reports, accounted := "none found", "none reported"
	if found := read + setAside + unreadable; found > 0 {
		reports = fmt.Sprintf("%s found by the steps that the verdict rests on: %s read, %s not counted, %s unreadable",
			text.Number(found), text.Number(read), text.Number(setAside), text.Number(unreadable))
	}
	if outcomes > 0 {
		counted := cmp.Or(card.TestRuns, card.Tests, &ledger.Counts{}).Total()
		accounted = fmt.Sprintf("%s recorded: %s in the result, %s from earlier attempts or from commands outside the plan",
			text.Number(outcomes), text.Number(counted), text.Number(outcomes-counted))
	}
	return []Fact{
		{"Receipts", fmt.Sprintf("%s taken, one for each command; the verdict rests on %s", text.Number(receipts), text.Number(deciding))},
		{"Test reports", reports},
		{"Outcomes accounted", accounted},
		{"Seal", cmp.Or(card.Seal, "none: the ledger is still open")},
	}, uncounted
}
