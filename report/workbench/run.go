package workbench

import (
	"bytes"
	"cmp"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
)

type tab struct{ Name, Title string }

// tabs lists the views of a run. Each has a template of its name.
var tabs = []tab{
	{"overview", "Overview"}, {"turns", "Turns"}, {"tests", "Tests"}, {"build", "Build"},
	{"ci", "Official CI"}, {"evidence", "Evidence"}, {"logs", "Logs"}, {"report", "Report"},
}

// A runPage is one view of a run. The methods that templates call do the work, so that a view
// pays only for what it shows.
type runPage struct {
	page
	*record
	Tab     string
	Running bool
	// integrity is zero while the run is going.
	integrity
	// Launch or Job is set while the run can be cancelled from here.
	Launch *launch
	Job    *Job
	// Workspaces names those of its workspaces that are still there.
	Workspaces []string

	canRepeat bool
	templates *template.Template
}

// errStarting stands for a record that has no event, because its workspace is being made. That may take minutes.
var errStarting = Refusal{http.StatusConflict, "Starting", "The run is making its workspace."}

// openRun reads the run that the path names, and checks its files unless it is still going.
func (h *Handler) openRun(r *http.Request) (runPage, error) {
	p := runPage{page: h.page(r, "runs", ""), Tab: "overview", templates: h.templates}
	id := r.PathValue("id")
	dir, err := h.store.locate(id)
	if err != nil {
		return p, err
	}
	// Asking first means that a page that is not live shows the last event.
	p.Launch = h.launches.working(id)
	active := ledger.Active(dir)
	if now, _ := stampOf(dir); active && now.size == 0 {
		return p, errStarting
	}
	if !active {
		p.integrity = h.store.verified(id, p.Query.Has("verify"))
	}
	if p.record, err = h.store.open(id); err != nil {
		return p, err
	}
	if p.Running = active && p.Card.Seal == ""; active && !p.Running {
		p.integrity = h.store.verified(id, false)
	}
	p.Live = active || p.Launch != nil || p.Card.Seal == ""
	return p, nil
}

func (h *Handler) run(w http.ResponseWriter, r *http.Request) error {
	name := cmp.Or(r.PathValue("tab"), "overview")
	i := slices.IndexFunc(tabs, func(t tab) bool { return t.Name == name })
	if i < 0 {
		return notFound("A run has no such view.")
	}
	p, err := h.openRun(r)
	if errors.Is(err, errStarting) {
		p.Title, p.Live = errStarting.Heading, true
		return h.render(w, http.StatusOK, "problem", problemPage{page: p.page, Text: errStarting.Text})
	} else if err != nil {
		return err
	}
	p.Title, p.Tab = p.Card.Repository.Title()+" · "+tabs[i].Title, name
	p.Workspaces = h.workspacesOf(r.Context(), p.identity())
	_, p.canRepeat = h.config.Control.(Repeater)
	if p.Running {
		if p.Job, err = h.jobOf(p.ID); err != nil {
			return err
		}
	}
	return h.render(w, http.StatusOK, "run", p)
}

func (p runPage) identity() summary {
	s := identify(p.dir, p.Run)
	s.State = p.State()
	return *s
}

// Tabs lists the views that have something to show.
func (p runPage) Tabs() []tab {
	return slices.DeleteFunc(slices.Clone(tabs), func(t tab) bool {
		return p.IsTask() && (t.Name == "tests" || t.Name == "ci" || t.Name == "report")
	})
}

// View renders one view.
func (p runPage) View(name string) (template.HTML, error) {
	var body bytes.Buffer
	err := p.templates.ExecuteTemplate(&body, name, p)
	return template.HTML(body.String()), err
}

// Link returns the address of a view of this run, with pairs of names and values as its query.
func (p runPage) Link(name string, pairs ...any) string {
	if p.Style != "" {
		return "#" + name
	}
	link := p.Base + "/runs/" + url.PathEscape(p.ID) + "/" + name
	if query := withPairs(url.Values{}, pairs); query != "" {
		link += "?" + query
	}
	return link
}

// Elapsed returns the wall time in seconds, up to now for a run that is going.
func (p runPage) Elapsed() float64 {
	if p.Running {
		return p.Trajectory.Seconds + time.Since(p.Trajectory.Ended).Seconds()
	}
	return p.Trajectory.Seconds
}

// A passReceipt is a receipt, and whether the result rests on it.
type passReceipt struct {
	ci.Receipt
	Part    string
	Pass    int
	Decides bool
}

// receipts lists those of every part and pass, in the ledger's order.
func (p runPage) receipts() []passReceipt {
	var list []passReceipt
	for _, part := range p.Evidence.EachPart() {
		for i, pass := range part.Passes() {
			for _, receipt := range pass.Receipts {
				list = append(list, passReceipt{receipt, part.Part, i + 1, slices.ContainsFunc(p.Card.Assessment.Steps, func(step ci.StepResult) bool {
					return step.Receipt != nil && step.Receipt.Sequence == receipt.Sequence
				})})
			}
		}
	}
	slices.SortFunc(list, func(a, b passReceipt) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return list
}

// SequenceOf returns the line of the ledger that a turn's receipt is on.
func (p runPage) SequenceOf(receipt *ledger.Receipt) int64 {
	all := p.Evidence.Receipts()
	if i := slices.IndexFunc(all, func(r ci.Receipt) bool { return r.Receipt == receipt }); i >= 0 {
		return all[i].Sequence
	}
	return 0
}

// Events returns the number of lines in the ledger.
func (p runPage) Events() int { return int(p.Evidence.Sequence) }

// Receipts pages through the receipts of every pass.
func (p runPage) Receipts() paged[passReceipt] {
	return paginate(p.page, p.receipts(), p.number("page"), 50)
}

// An evidenceView is the stored files of a run.
type evidenceView struct {
	Filters          []filter
	Items            paged[view.Item]
	Facts, Uncounted []view.Fact
}

// Stored lists the evidence.
func (p runPage) Stored() evidenceView {
	var v evidenceView
	items, counts := p.Items, map[string]int{}
	var names []string
	for _, kind := range p.Kinds() {
		if names, counts[kind.Name] = append(names, kind.Name), len(kind.Items); kind.Name == p.Query.Get("kind") {
			items = kind.Items
		}
	}
	v.Filters, v.Items = p.filters("kind", len(p.Items), counts, names...), paginate(p.page, items, p.number("page"), 100)
	v.Facts, v.Uncounted = p.Accounting(p.Card)
	return v
}

// Report renders the Markdown report. Raw HTML would be dropped, and the report escapes all that it quotes.
func (p runPage) Report() (template.HTML, error) {
	var body bytes.Buffer
	err := goldmark.New(goldmark.WithExtensions(extension.Table)).Convert(p.Markdown(p.Card), &body)
	return template.HTML(body.String()), err
}
