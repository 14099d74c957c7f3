package ecosystem

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/sag/sag/internal/ecosystems/maven"
	"github.com/sag/sag/ledger/tooling"
)

// A Sighting is a failure whose signature was found.
type Sighting struct {
	Failure
	// Detail is the signature's first group, which has been put into Cause and Next.
	Detail string
	// Survived is set when the build went on to another goal afterwards.
	Survived bool
}

// Limits of Search: the bytes that it holds at a time, and the details that it keeps of one failure.
const (
	window     = 256 << 10
	maxDetails = 8
)

const colour tooling.Pattern = "\x1b\\[[0-9;]*[mK]"

// Search streams output, and returns the failures that it shows, in the order given; those that are Survived come last.
func Search(output io.Reader, failures []Failure) ([]Sighting, error) {
	latest, earlier := make(details, len(failures)), make(details, len(failures))
	for reader := bufio.NewReaderSize(output, window); ; {
		text, err := reader.Peek(window)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if len(text) == 0 {
			break
		}
		if end := bytes.LastIndexByte(text, '\n'); end >= 0 && err == nil {
			text = text[:end+1]
		}
		plain := colour.Regexp().ReplaceAll(text, nil)
		if at := bytes.LastIndex(plain, []byte(maven.NextGoal)); at >= 0 {
			for i := range latest {
				earlier.add(i, latest[i]...)
			}
			clear(latest)
			earlier.search(plain[:at], failures)
			plain = plain[at:]
		}
		latest.search(plain, failures)
		_, _ = reader.Discard(len(text)) // they are in the buffer
	}
	return append(latest.sightings(failures, false), earlier.sightings(failures, true)...), nil
}

// details has, for each failure, the different details with which it was seen.
type details [][]string

func (d details) add(i int, found ...string) {
	for _, detail := range found {
		if len(d[i]) < maxDetails && !slices.Contains(d[i], detail) {
			d[i] = append(d[i], detail)
		}
	}
}

func (d details) search(text []byte, failures []Failure) {
	for i, failure := range failures {
		for _, signature := range failure.Signatures {
			for _, groups := range tooling.Pattern(signature).Regexp().FindAllSubmatch(text, maxDetails-len(d[i])) {
				detail := append(groups, nil)[1]
				d.add(i, string(detail[:min(len(detail), 200)]))
			}
		}
	}
}

func (d details) sightings(failures []Failure, survived bool) (seen []Sighting) {
	for i, failure := range failures {
		for _, detail := range d[i] {
			sighting := Sighting{failure, detail, survived}
			sighting.Cause, sighting.Next = strings.ReplaceAll(failure.Cause, "$1", detail), strings.ReplaceAll(failure.Next, "$1", detail)
			seen = append(seen, sighting)
		}
	}
	return seen
}
