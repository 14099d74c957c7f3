package workbench

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
)

// A logView is a part of one command's output, or the hits of a search in it.
type logView struct {
	Receipt passReceipt
	Lines   []logLine
	Problem error
	// At is the offset that the address points at, or -1.
	At int64
	// Test is set if the address asks for a test's output.
	Test *ci.Test
	// Previous and Next are the offsets of the neighbouring pages, or -1.
	Previous, Next int64
	Search         string
	// Searched says how far a search has come, as a percentage; Resumed, that it did not begin at the start.
	Searched string
	Resumed  bool
	// Alone is set on a page without a server.
	Alone bool
}

// Outputs lists up to a hundred commands around a line of the ledger.
func (p runPage) Outputs(around int64) []passReceipt {
	all := p.receipts()
	i, _ := slices.BinarySearchFunc(all, around, func(r passReceipt, sequence int64) int { return cmp.Compare(r.Sequence, sequence) })
	from := max(min(i-50, len(all)-100), 0)
	return all[from:min(from+100, len(all))]
}

// Logs returns the output that the query asks for. The default is that of the step that failed,
// or else the latest; there is none while a command runs, whose Tail is shown instead.
// A page that stands alone has one page of each output that the result rests on.
func (p runPage) Logs() []logView {
	receipts := p.receipts()
	if p.Style != "" {
		var views []logView
		for _, receipt := range slices.DeleteFunc(receipts, func(r passReceipt) bool { return !r.Decides }) {
			views = append(views, p.log(receipt, nil))
		}
		return views
	}
	want, test := int64(p.number("receipt")), p.askedTest()
	if test != nil {
		want = p.receiptOf(test)
	}
	if len(receipts) == 0 || want == 0 && p.Watched() != nil {
		return nil
	}
	want = cmp.Or(want, p.culprit())
	i := slices.IndexFunc(receipts, func(r passReceipt) bool { return r.Sequence == want })
	if i < 0 {
		i = len(receipts) - 1
	}
	return []logView{p.log(receipts[i], test)}
}

// culprit returns the receipt that the card's errors come from, or else that of the first step that fell short, or 0.
func (p runPage) culprit() (sequence int64) {
	for _, step := range p.Card.Assessment.Steps {
		switch r := step.Receipt; {
		case r == nil:
		case len(p.Card.Errors) > 0 && slices.Equal(r.Errors, p.Card.Errors):
			return r.Sequence
		case step.State != ci.StepComplete || len(r.Red) > 0:
			sequence = cmp.Or(sequence, r.Sequence)
		}
	}
	return sequence
}

// Log returns the address of a receipt's output, at the cause of its failure.
func (p runPage) Log(sequence int64) string { return p.logLink("receipt", sequence) }

// ErrorLog returns the address of the card's first error.
func (p runPage) ErrorLog() string { return p.logLink("receipt", p.culprit(), "error", 1) }

// TestLog returns the address of a test's output.
func (p runPage) TestLog(id, module, part string) string {
	return p.logLink("test", id, "module", module, "part", part)
}

func (p runPage) logLink(pairs ...any) string {
	if p.Style != "" {
		return p.Link("logs")
	}
	return p.Link("logs", pairs...) + "#here"
}

// askedTest returns the test that the query names, or nil. One that did not run has only its name.
func (p runPage) askedTest() *ci.Test {
	id, module, part := p.Query.Get("test"), p.Query.Get("module"), p.Query.Get("part")
	if id == "" {
		return nil
	}
	if index, err := p.tests(); err == nil {
		for _, test := range index.tests {
			if test.ID() == id && cmp.Or(module, test.Module) == test.Module && cmp.Or(part, test.Part) == test.Part {
				return test
			}
		}
	}
	class, name, _ := strings.Cut(id, "#")
	return &ci.Test{Outcome: ledger.Outcome{Class: class, Name: name}}
}

// receiptOf returns the receipt of the step that ran a test, or for one that did not run, of the first that ran any.
func (p runPage) receiptOf(test *ci.Test) int64 {
	for _, step := range p.Card.Assessment.Steps {
		if r := step.Receipt; r != nil && (step.ID == test.Step && step.Part == test.Part || test.Step == "" && r.Tests != nil) {
			return r.Sequence
		}
	}
	return 0
}

// causeAt returns the offset of what made a command fail, or -1: its first failed test, or its first error.
func (p runPage) causeAt(log logFile, receipt passReceipt) int64 {
	find, _ := p.causes.LoadOrStore(receipt.Sequence, sync.OnceValue(func() int64 {
		if len(receipt.Red) > 0 {
			if at := log.findTest(receipt.Red[0]); at >= 0 {
				return at
			}
		}
		return log.findError(clues(receipt.Errors...))
	}))
	return find.(func() int64)()
}

// log returns the page of an output that the query asks for. The default is the one with the cause of its failure, or else the last.
func (p runPage) log(receipt passReceipt, test *ci.Test) logView {
	v := logView{
		Receipt: receipt, Test: test, At: -1, Previous: -1, Next: -1, Alone: p.Style != "",
		Search: text.Clip(strings.TrimSpace(p.Query.Get("q")), 500),
	}
	if receipt.Output.IsZero() {
		return v
	}
	file, err := p.openBlob(receipt.Output)
	if err != nil {
		v.Problem = err
		return v
	}
	defer file.Close()
	log := logFile{ReaderAt: file, size: receipt.Output.Size}
	index, _ := p.indexes.LoadOrStore(receipt.Output, sync.OnceValues(func() (lineIndex, error) {
		return indexLines(io.NewSectionReader(file, 0, log.size))
	}))
	if log.index, v.Problem = index.(func() (lineIndex, error))(); v.Problem != nil {
		return v
	}
	offset := func(name string) int64 {
		n, err := strconv.ParseInt(p.Query.Get(name), 10, 64)
		if err != nil || n < 0 {
			return -1
		}
		return min(n, log.size)
	}
	from, next := offset("from"), log.size
	switch v.At = offset("at"); {
	case v.At >= 0 || v.Search != "" || p.Query.Has("from"):
	case test != nil:
		v.At = log.findTest(test.Outcome)
	case p.Query.Has("error"):
		v.At = log.findError(clues(receipt.Errors...))
	default:
		v.At = p.causeAt(log, receipt)
	}
	if v.Search != "" {
		v.Lines, next = log.search(v.Search, max(from, 0))
		v.Searched, v.Resumed = text.Percent(int(next>>10), int(log.size>>10)), from > 0
	} else {
		if v.At >= 0 {
			from = log.back(v.At, 12, pageBytes/2)
		} else if from < 0 {
			from = log.back(log.size, pageLines, pageBytes)
		}
		if v.Lines = log.lines(from); len(v.Lines) > 0 {
			next = v.Lines[len(v.Lines)-1].End
		}
		if from > 0 {
			v.Previous = log.back(from, pageLines, pageBytes)
		}
	}
	if markErrors(v.Lines, receipt.Errors); next < log.size {
		v.Next = next
	}
	return v
}

// Paging returns the links to other pages of the log whose address is given.
func (v logView) Paging(address string) []filter {
	var links []filter
	if v.Previous >= 0 {
		links = append(links, filter{Label: "Start", Link: address + "&from=0"}, filter{Label: "Earlier", Link: fmt.Sprint(address, "&from=", v.Previous)})
	}
	if v.Next >= 0 {
		links = append(links, filter{Label: "Later", Link: fmt.Sprint(address, "&from=", v.Next)}, filter{Label: "End", Link: address + "&from=end"})
	}
	return links
}

// Marked splits a line at the hits of the search: the parts at odd places are hits.
func (v logView) Marked(line string) []string {
	var parts []string
	for needle, rest := folded(v.Search), folded(line); needle != ""; {
		i := strings.Index(rest, needle)
		if i < 0 {
			break
		}
		end := i + len(needle)
		parts, line, rest = append(parts, line[:i], line[i:end]), line[end:], rest[end:]
	}
	return append(parts, line)
}
