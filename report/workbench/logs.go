package workbench

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sag/sag/internal/text"
)

// A logView is a part of one command's output, or the hits of a search in it.
type logView struct {
	Receipt passReceipt
	Lines   []logLine
	Problem error
	// At is the offset that the address points at, or -1.
	At int64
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

// Logs returns the output that the query asks for. The default is that of the first step that did
// not pass, or else the latest; there is none while a command runs, whose Tail is shown instead.
// A page that stands alone has the end of each deciding step's output.
func (p runPage) Logs() []logView {
	receipts := p.receipts()
	if p.Style != "" {
		var views []logView
		for _, receipt := range slices.DeleteFunc(receipts, func(r passReceipt) bool { return !r.Decides }) {
			views = append(views, p.log(receipt))
		}
		return views
	}
	want := int64(p.number("receipt"))
	if len(receipts) == 0 || want == 0 && p.Watched() != nil {
		return nil
	}
	if step := p.Card.Assessment.Next(); want == 0 && step != nil && step.Receipt != nil {
		want = step.Receipt.Sequence
	}
	i := slices.IndexFunc(receipts, func(r passReceipt) bool { return r.Sequence == want })
	if i < 0 {
		i = len(receipts) - 1
	}
	return []logView{p.log(receipts[i])}
}

func (p runPage) log(receipt passReceipt) logView {
	v := logView{Receipt: receipt, Previous: -1, Next: -1, Alone: p.Style != "", Search: strings.TrimSpace(p.Query.Get("q"))}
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
	if v.At = offset("at"); v.Search != "" {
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
	if next < log.size {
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
		links = append(links, filter{Label: "Later", Link: fmt.Sprint(address, "&from=", v.Next)}, filter{Label: "End", Link: address})
	}
	return links
}

// Marked splits a line at the hits of the search: the parts at odd places are hits.
func (v logView) Marked(line string) []string {
	var parts []string
	for needle, folded := string(lower([]byte(v.Search))), string(lower([]byte(line))); needle != ""; {
		i := strings.Index(folded, needle)
		if i < 0 {
			break
		}
		end := i + len(needle)
		parts, line, folded = append(parts, line[:i], line[i:end]), line[end:], folded[end:]
	}
	return append(parts, line)
}

// Cause reports whether a line is one that the receipt names as a cause of the failure.
func (v logView) Cause(line string) bool {
	return slices.ContainsFunc(v.Receipt.Errors, func(cause string) bool { return cause != "" && strings.Contains(line, cause) })
}
