package workbench

import (
	"bytes"
	"errors"
	"io"

	"github.com/sag/sag/internal/text"
)

// A logFile is a command's output, read in place by offset: no page costs more than its own bytes.
type logFile struct {
	io.ReaderAt
	size  int64
	index lineIndex
}

// A page of a log has at most pageLines lines, which begin within pageBytes bytes.
const (
	pageLines = 400
	pageBytes = 64 << 10
)

// A lineIndex holds the number of line ends before each multiple of pageBytes.
type lineIndex []int

func indexLines(r io.Reader) (lineIndex, error) {
	index, block := lineIndex{0}, make([]byte, pageBytes)
	for {
		n, err := io.ReadFull(r, block)
		index = append(index, index[len(index)-1]+bytes.Count(block[:n], []byte("\n")))
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return index, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// read returns the bytes from one offset to another, as far as they exist.
func (f logFile) read(from, to int64) []byte {
	from = min(max(from, 0), f.size)
	data := make([]byte, max(min(to, f.size)-from, 0))
	n, _ := f.ReadAt(data, from)
	return data[:n]
}

// number returns the number of the line that an offset lies in.
func (f logFile) number(offset int64) int {
	block := offset / pageBytes
	return 1 + f.index[block] + bytes.Count(f.read(block*pageBytes, offset), []byte("\n"))
}

// back returns the start of the nth line before an offset, if that is less than room bytes away,
// and otherwise the start of the furthest line that is.
func (f logFile) back(offset int64, n int, room int64) int64 {
	data := f.read(offset-room, offset)
	from := offset - int64(len(data))
	start := from
	for end := max(len(data)-1, 0); n > 0; n-- {
		if end = bytes.LastIndexByte(data[:end], '\n'); end < 0 {
			if from == 0 {
				return 0
			}
			break
		}
		start = from + int64(end) + 1
	}
	return start
}

type logLine struct {
	Offset, End int64
	Number      int
	Text        string
	// Error is set if the command's receipt names the line as a cause of its failure.
	Error bool
}

// lines returns the page that starts at an offset. A line that is longer than a page goes on on the next.
func (f logFile) lines(from int64) []logLine {
	var lines []logLine
	number := f.number(from)
	last := from + pageBytes
	for line := range bytes.Lines(f.read(from, last+pageBytes)) {
		if len(lines) == pageLines || from >= last {
			break
		}
		end := from + int64(len(line))
		lines = append(lines, logLine{Offset: from, End: end, Number: number + len(lines), Text: shown(line)})
		from = end
	}
	return lines
}

// shown returns a line as a terminal would leave it.
func shown(line []byte) string {
	line = bytes.TrimRight(line, "\r\n")
	return text.Terminal(string(line[bytes.LastIndexByte(line, '\r')+1:]))
}
