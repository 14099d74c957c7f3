package workbench

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sag/sag/internal/text"
)

// A log is searched scanBytes at a time. A line that is longer is read in pieces that share scanOverlap bytes.
const (
	scanBytes   = 256 << 10
	scanOverlap = 4 << 10
)

// scan reads one piece of the log, and calls each with the offset and the text of every line that,
// as it is shown, holds one of the needles. Those are in lower case. It returns the offset to go on
// from, which is that of the line if each returns false.
func (f logFile) scan(from int64, needles []string, each func(offset int64, line string) bool) (next int64, stopped bool) {
	piece := f.read(from, from+scanBytes)
	if next = from + int64(len(piece)); len(piece) < scanBytes {
		next = f.size
	} else if end := bytes.LastIndexByte(piece, '\n'); end >= 0 {
		piece, next = piece[:end+1], from+int64(end)+1
	} else {
		next -= scanOverlap
	}
	holds := func(plain string) bool {
		plain = folded(plain)
		return slices.ContainsFunc(needles, func(needle string) bool { return strings.Contains(plain, needle) })
	}
	if !holds(text.Terminal(string(piece))) {
		return next, false
	}
	for raw := range bytes.Lines(piece) {
		if line := shown(raw); holds(line) && !each(from, line) {
			return from, true
		}
		from += int64(len(raw))
	}
	return next, false
}

// A search stops at mostHits, or when its time is up, so that a page of a huge log comes at once.
const (
	mostHits   = 100
	searchTime = 100 * time.Millisecond
)

// search returns the lines from an offset on that show the words, whatever the case of their ASCII
// letters, and the offset to go on from. Of a long line, a hit has the part around the words.
func (f logFile) search(words string, from int64) (hits []logLine, next int64) {
	const around = 300
	needle := folded(words)
	for began, full := time.Now(), false; from < f.size && !full && time.Since(began) < searchTime; {
		from, full = f.scan(from, []string{needle}, func(offset int64, line string) bool {
			if len(hits) == mostHits {
				return false
			}
			at := strings.Index(folded(line), needle)
			part := strings.ToValidUTF8(line[max(at-around, 0):min(at+len(needle)+around, len(line))], string(utf8.RuneError))
			hits = append(hits, logLine{Offset: offset + int64(at), Number: f.number(offset), Text: part})
			return true
		})
	}
	return hits, from
}

func folded(s string) string { return string(lower([]byte(s))) }

// lower changes ASCII letters to lower case, in place. Unlike bytes.ToLower it keeps every offset.
func lower(data []byte) []byte {
	for i, c := range data {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		data[i] = c
	}
	return data
}
