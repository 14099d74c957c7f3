// Package testreport turns what test runners write into outcomes: JUnit XML, TAP, the events of
// "go test -json" and of SAG's hooks, and the text of runners that only print. It also totals coverage reports.
//
// JUnit XML is counted by its testcase elements, never by its headers. An element has one outcome:
// error beats failure, which beats skipped, which beats passed. Repeated names each count. A file
// that is empty, cut off or of another kind is an error, never zero tests.
//
// Every reader streams, and treats its input as untrusted.
package testreport

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sag/sag/internal/ecosystems/golang"
	"github.com/sag/sag/ledger"
)

// The formats of a test report.
const (
	JUnit  = "junit"
	GoTest = "gotest"
	TAP    = "tap"
	// Events is that of a [Session].
	Events = "events"
)

const bufferSize = 64 << 10

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, bufferSize) }}

// Read calls each for every outcome in a report, and returns the report's format. After an
// error, the outcomes that were delivered are only a part of what the runner meant to say.
func Read(r io.Reader, each func(ledger.Outcome)) (format string, err error) {
	in := readers.Get().(*bufio.Reader)
	defer readers.Put(in)
	in.Reset(r)
	start, err := peek(in)
	if err != nil {
		return JUnit, err
	}
	if start[0] == '<' {
		return JUnit, readJUnit(in, each)
	}
	if isTAP(start) {
		return TAP, readTAP(in, each)
	}
	return GoTest, golang.ReadEvents(in, each)
}

// peek returns the start of the input, without byte order mark and blank space.
func peek(in *bufio.Reader) ([]byte, error) {
	start, err := in.Peek(4096)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if start = bytes.TrimLeft(start, "\ufeff\xff\xfe\x00 \t\r\n"); len(start) == 0 {
		return nil, errors.New("the file is empty")
	}
	return start, nil
}

// A File is the count of one report. Its Tests are zero if it has an Err.
type File struct {
	Path   string
	Format string
	Tests  ledger.Counts
	Err    error
}

// CountFiles counts reports in parallel, and returns them in the order given.
func CountFiles(ctx context.Context, paths []string) []File {
	files := make([]File, len(paths))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range paths {
		group.Go(func() error {
			files[i] = countFile(ctx, path)
			return nil
		})
	}
	_ = group.Wait() // Each file carries its own error.
	return files
}

func countFile(ctx context.Context, path string) File {
	if err := ctx.Err(); err != nil {
		return File{Path: path, Err: err}
	}
	r, err := os.Open(path)
	if err != nil {
		return File{Path: path, Err: err}
	}
	defer r.Close()
	file := File{Path: path}
	if file.Format, file.Err = Read(r, file.Tests.Count); file.Err != nil {
		file.Tests = ledger.Counts{}
	}
	return file
}

// MergeRetries drops, in place, each red outcome that a green one of the same name follows, and
// marks that one as flaky. Call it only for the report of a runner that was seen to pass: otherwise
// the two may be different tests.
func MergeRetries(outcomes []ledger.Outcome) []ledger.Outcome {
	red := map[string][]int{}
	for i, o := range outcomes {
		if o.Status.Red() {
			red[o.ID()] = append(red[o.ID()], i)
		} else if len(red) > 0 && o.Status == ledger.Passed {
			for _, attempt := range red[o.ID()] {
				outcomes[attempt].Status, outcomes[i].Flaky = "", true
			}
			delete(red, o.ID())
		}
	}
	return slices.DeleteFunc(outcomes, func(o ledger.Outcome) bool { return o.Status == "" })
}

// maxMessage is the length in bytes at which an outcome's message is cut.
const maxMessage = 500

func message(text string) string {
	text = strings.TrimSpace(text)
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxMessage)], ""))
}
