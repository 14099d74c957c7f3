package workbench

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"mime"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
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
	// Launch is set while the run can be cancelled from here.
	Launch *launch

	templates *template.Template
}

func (h *Handler) run(w http.ResponseWriter, r *http.Request) error {
	name := cmp.Or(r.PathValue("tab"), "overview")
	i := slices.IndexFunc(tabs, func(t tab) bool { return t.Name == name })
	if i < 0 {
		return notFound("A run has no such view.")
	}
	// Asking first means that a page that is not live shows the last event.
	dir := filepath.Join(h.config.LogDir, r.PathValue("id"))
	running := filepath.IsLocal(r.PathValue("id")) && ledger.Active(dir)
	if now, _ := stampOf(dir); running && now.size == 0 {
		// A record has no event until its workspace has been made, which may take minutes.
		p := h.page(r, "runs", "Starting")
		p.Live = true
		return h.render(w, http.StatusOK, "problem", problemPage{p, "The run is making its workspace."})
	}
	record, err := h.store.open(r.PathValue("id"))
	if err != nil {
		return err
	}
	p := runPage{page: h.page(r, "runs", record.Card.Repository.Title()+" · "+tabs[i].Title), record: record, Tab: name, templates: h.templates}
	p.Running, p.Live = running && record.Card.Seal == "", running || record.Card.Seal == ""
	if mine := h.launches.where(func(l launch) bool { return l.Run == record.ID }); p.Running && len(mine) > 0 {
		p.Launch = &mine[0]
	}
	return h.render(w, http.StatusOK, "run", p)
}

// Tabs lists the views.
func (runPage) Tabs() []tab { return tabs }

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
	// Checked or Damage is set when the record was verified for this page.
	Checked *ledger.Verification
	Damage  error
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
	if p.Query.Has("verify") && !p.Running {
		checked, err := resultcard.Verify(p.dir, nil)
		v.Checked, v.Damage = &checked, err
	}
	return v
}

// Report renders the Markdown report. Raw HTML would be dropped, and the report escapes all that it quotes.
func (p runPage) Report() (template.HTML, error) {
	var body bytes.Buffer
	err := goldmark.New(goldmark.WithExtensions(extension.Table)).Convert(p.Markdown(p.Card), &body)
	return template.HTML(body.String()), err
}

// openBlob opens a blob, and never a file that a link in the record leads to outside it.
func (r *record) openBlob(blob ledger.Blob) (*ledger.BlobReader, error) {
	blobs := r.Evidence.Blobs
	if err := blobs.Check(blob); err != nil {
		return nil, err
	}
	inside, err := os.OpenInRoot(r.dir, filepath.Join("blobs", filepath.Base(blobs.Path(blob))))
	if err != nil {
		return nil, err
	}
	defer inside.Close()
	return blobs.Open(blob)
}

func (h *Handler) blob(w http.ResponseWriter, r *http.Request) error {
	record, err := h.store.open(r.PathValue("id"))
	if err != nil {
		return err
	}
	i := slices.IndexFunc(record.Items, func(item view.Item) bool { return item.Blob.SHA256 == r.PathValue("hash") })
	if i < 0 {
		return notFound("This record refers to no such file.")
	}
	file, err := record.openBlob(record.Items[i].Blob)
	if err != nil {
		return notFound(err.Error())
	}
	defer file.Close()
	if w.Header().Set("Content-Type", "text/plain; charset=utf-8"); record.Items[i].Blob.Size > 8<<20 {
		attach(w, r.PathValue("hash")+".txt")
	}
	http.ServeContent(w, r, "", time.Time{}, file)
	return nil
}

func attach(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

func (h *Handler) download(w http.ResponseWriter, r *http.Request) error {
	record, err := h.store.open(r.PathValue("id"))
	if err != nil {
		return err
	}
	var body bytes.Buffer
	switch name := r.PathValue("name"); name {
	case "report.md":
		body.Write(record.Markdown(record.Card))
	case "report.html":
		err = writeAlone(&body, h.templates, record)
	default:
		err = notFound("There is no such download.")
	}
	if err == nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		attach(w, record.ID+"-"+r.PathValue("name"))
		_, _ = body.WriteTo(w)
	}
	return err
}

// WriteHTML writes the run in dir as one page that needs no server, no script and no other file.
// Long lists and logs are cut, and say so.
func WriteHTML(w io.Writer, dir string) error {
	record, err := loadRecord(dir, stamp{}, nil)
	if err != nil {
		return err
	}
	return writeAlone(w, parseTemplates(), record)
}

func writeAlone(w io.Writer, templates *template.Template, record *record) error {
	style, err := files.ReadFile("assets/workbench.css")
	if err != nil {
		return err
	}
	// A browser hashes the style sheet after it has made the line ends alike.
	style = bytes.ReplaceAll(style, []byte("\r\n"), []byte("\n"))
	sum := sha256.Sum256(style)
	p := page{Title: record.Card.Repository.Title() + " · set-up report", Bare: true, Style: template.CSS(style)}
	return templates.ExecuteTemplate(w, "alone", struct {
		runPage
		Policy string
	}{
		runPage{page: p, record: record, Tab: "overview", templates: templates},
		fmt.Sprintf("default-src 'none'; style-src 'sha256-%s'; base-uri 'none'", base64.StdEncoding.EncodeToString(sum[:])),
	})
}
