package workbench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/report/internal/view"
	"github.com/sag/sag/resultcard"
)

// A page is what the frame around every view needs.
type page struct {
	Base, Title, Section, Notice string
	Pages                        []Page
	Query                        url.Values
	// CanControl is set if things can be started here, and CanList if workspaces can be listed.
	CanControl, CanList bool
	// Prefix is where the Workbench is mounted; Base also has the key, unless the page is the locked one.
	Prefix string
	// Wanted is the address below Base that the locked page stands in for.
	Wanted string
	// Live makes the browser keep the page up to date.
	Live bool
	// Bare leaves the navigation out.
	Bare bool
	// Style is set for a page that stands alone, without a server: it is the style sheet.
	Style template.CSS
}

func (h *Handler) page(r *http.Request, section, title string) page {
	return page{
		Base: h.base, Prefix: h.config.Prefix, Title: title, Section: section, Notice: h.config.Notice, Pages: h.config.Pages,
		Query: r.URL.Query(), CanControl: h.config.Control != nil, CanList: h.config.Workspaces != nil,
	}
}

// With returns this page's query with pairs of names and values changed, back on its first page.
func (p page) With(pairs ...any) string {
	query := url.Values{}
	maps.Copy(query, p.Query)
	query.Del("page")
	query.Del("turn")
	return "?" + withPairs(query, pairs)
}

func withPairs(query url.Values, pairs []any) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		name, value := fmt.Sprint(pairs[i]), fmt.Sprint(pairs[i+1])
		if query.Set(name, value); value == "" {
			query.Del(name)
		}
	}
	return query.Encode()
}

// number returns a parameter of the query, or zero.
func (p page) number(name string) int {
	n, _ := strconv.Atoi(p.Query.Get(name))
	return n
}

// matcher returns a test for whether texts hold, between them, every word of the search, whatever
// the case of its ASCII letters.
func (p page) matcher() func(texts ...string) bool {
	words := bytes.Fields(lower([]byte(p.Query.Get("q"))))
	var all []byte
	return func(texts ...string) bool {
		if len(words) == 0 {
			return true
		}
		all = all[:0]
		for _, text := range texts {
			all = append(append(all, text...), ' ')
		}
		lower(all)
		return !slices.ContainsFunc(words, func(word []byte) bool { return !bytes.Contains(all, word) })
	}
}

// A paged is one page of a list. Its links are empty where they would lead nowhere.
type paged[T any] struct {
	Items                       []T
	From, To, Total             int
	Number, Pages               int
	First, Previous, Next, Last string
}

func paginate[T any](p page, items []T, number, size int) paged[T] {
	pages := max((len(items)+size-1)/size, 1)
	number = min(max(number, 1), pages)
	from, to := (number-1)*size, min(number*size, len(items))
	part := paged[T]{Items: items[from:to], From: from + 1, To: to, Total: len(items), Number: number, Pages: pages}
	if number > 1 {
		part.First, part.Previous = p.With("page", 1), p.With("page", number-1)
	}
	if number < pages && p.Style == "" {
		part.Next, part.Last = p.With("page", number+1), p.With("page", pages)
	}
	return part
}

// A filter is one choice in a row of them.
type filter struct {
	Label, Link string
	Count       int
	Chosen      bool
}

// filters offers "All" and each of values that something has, or that is chosen.
func (p page) filters(name string, total int, counts map[string]int, values ...string) []filter {
	chosen := p.Query.Get(name)
	list := []filter{{"all", p.With(name, ""), total, chosen == ""}}
	for _, value := range values {
		if counts[value] > 0 || value == chosen {
			list = append(list, filter{value, p.With(name, value), counts[value], value == chosen})
		}
	}
	return list
}

// tones has the style of the states that only the Workbench has.
var tones = map[string]resultcard.Tone{running: "live", damaged: resultcard.Bad, done: resultcard.Good, notDone: resultcard.Caution, "flaky": resultcard.Caution}

func toneOf(status any) resultcard.Tone {
	word := fmt.Sprint(status)
	return cmp.Or(tones[word], resultcard.ToneOf(word))
}

func parseTemplates() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"line":  func(s string) string { return text.Clip(text.Line(s), 500) },
		"lines": func(s string) string { return text.Clip(strings.Trim(text.Terminal(s), "\n"), 20_000) },
		"spans": func(s string) []string { return view.Spans(text.Line(s)) },
		"odd":   func(i int) bool { return i%2 == 1 },
		"sub":   func(a, b int) int { return a - b },
		"tone":  toneOf,
		"words": func(status any) string { return strings.ReplaceAll(fmt.Sprint(status), "_", " ") },
		"parts": func(headline string) []string { return strings.SplitN(headline, " · ", 2) },
		"iso":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"path":  url.PathEscape, "join": strings.Join,
		"number": text.Number, "plural": text.Plural, "seconds": text.Seconds, "bytes": text.Bytes, "percent": text.Percent,
		"moment": view.Moment, "revision": view.Revision, "testName": view.TestName, "inPart": view.InPart,
		"receiptWords": view.ReceiptWords,
		"testWords":    resultcard.TestWords, "passRate": resultcard.PassRate,
	}).ParseFS(files, "templates/*.html"))
}

// render writes nothing unless the whole page could be made.
func (h *Handler) render(w http.ResponseWriter, status int, name string, data any) error {
	var body bytes.Buffer
	if err := h.templates.ExecuteTemplate(&body, name, data); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w)
	return nil
}

func (h *Handler) redirect(w http.ResponseWriter, r *http.Request, path string) error {
	http.Redirect(w, r, h.base+path, http.StatusSeeOther)
	return nil
}

// A Refusal is an error that says which status and heading its page has. Any other error is a 500.
type Refusal struct {
	Status        int
	Heading, Text string
}

func (r Refusal) Error() string { return r.Text }

func notFound(why string) error { return Refusal{http.StatusNotFound, "Not found", why} }

func (h *Handler) fail(w http.ResponseWriter, r *http.Request, err error) {
	known := Refusal{http.StatusInternalServerError, "That did not work", err.Error()}
	errors.As(err, &known)
	if isAPI(r.URL.Path) {
		_ = writeJSON(w, known.Status, apiError{known.Text})
		return
	}
	p := problemPage{page: h.page(r, "", known.Heading), Text: known.Text}
	if i := slices.IndexFunc(p.Pages, func(extra Page) bool { return r.URL.Path == "/"+extra.Name }); i >= 0 {
		p.Back, p.Section = &p.Pages[i], p.Pages[i].Name
	}
	_ = h.render(w, known.Status, "problem", p)
}

type problemPage struct {
	page
	Text string
	// Back is the further page that the problem came from, if any.
	Back *Page
}
