package workbench

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report/internal/view"
)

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

// download checks every file anew, since what it writes is passed on.
func (h *Handler) download(w http.ResponseWriter, r *http.Request) error {
	p, err := h.openRun(r)
	if err != nil {
		return err
	}
	record, found := p.record, h.store.verified(p.ID, true)
	var body bytes.Buffer
	switch name := r.PathValue("name"); {
	case name == "report.html":
		err = writeAlone(&body, h.templates, record, found)
	case name != "report.md":
		err = notFound("There is no such download.")
	case found.Damage != nil:
		err = damage(found.Damage)
	default:
		body.Write(record.Markdown(record.Card))
	}
	if err == nil {
		w.Header().Set("Content-Type", "application/octet-stream")
		attach(w, record.ID+"-"+r.PathValue("name"))
		_, _ = body.WriteTo(w)
	}
	return err
}

// WriteHTML writes the run in dir as one page that needs no server, no script and no other file.
// Long lists and logs are cut, and say so. A record whose files do not match their hashes is shown as
// damaged, without a result.
func WriteHTML(w io.Writer, dir string) error {
	record, err := loadRecord(dir, stamp{}, nil)
	if err != nil {
		return err
	}
	return writeAlone(w, parseTemplates(), record, verify(dir))
}

func writeAlone(w io.Writer, templates *template.Template, record *record, found integrity) error {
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
		runPage{page: p, record: record, integrity: found, Tab: "overview", templates: templates},
		fmt.Sprintf("default-src 'none'; style-src 'sha256-%s'; base-uri 'none'", base64.StdEncoding.EncodeToString(sum[:])),
	})
}
