package receipt

import (
	"bytes"
	"io"
	"slices"
	"strings"

	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger/tooling"
)

const (
	maxErrors    = 8
	maxErrorLine = 600
)

// firstErrors returns the few lines of a failed command's output that best name the cause, or
// its last lines if none does. The lines only hint: the exit status decides.
func firstErrors(set *tooling.Set, output io.Reader) []string {
	var ranked [3][]string
	var last [3][]byte
	var count, rank, follows int
	keep := func(line []byte) {
		text := strings.ToValidUTF8(strings.TrimSpace(string(line[:min(len(line), maxErrorLine)])), "")
		if len(ranked[rank]) < maxErrors && !slices.Contains(ranked[rank], text) {
			ranked[rank] = append(ranked[rank], text)
		}
	}
	// A read error leaves what was found before it, which is all that a hint needs.
	_ = lines.Each(output, func(line []byte) bool {
		if len(bytes.TrimSpace(line)) == 0 {
			return true
		}
		line = line[:min(len(line), maxErrorLine)]
		last[count%len(last)] = append(last[count%len(last)][:0], line...)
		count++
		if follows == 0 && bytes.HasPrefix(line, []byte("[INFO] ")) {
			return true
		}
		for _, c := range set.Errors {
			if len(ranked[c.Rank]) < maxErrors && lines.Has(line, c.Hint) && c.Pattern.Regexp().Match(line) {
				rank, follows = c.Rank, c.Follows+1
				break
			}
		}
		if follows > 0 && !lines.Has(line, "* Try:") {
			keep(line)
			follows--
		} else {
			follows = 0
		}
		return len(ranked[0]) < maxErrors
	})
	if found := slices.Concat(ranked[0], ranked[1]); len(found) > 0 {
		return found[:min(len(found), maxErrors)]
	}
	if rank = 2; len(ranked[rank]) == 0 {
		for i := max(0, count-len(last)); i < count; i++ {
			keep(last[i%len(last)])
		}
	}
	return ranked[rank]
}
