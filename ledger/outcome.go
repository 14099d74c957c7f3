package ledger

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"

	json "github.com/goccy/go-json"
)

// Status is how one test ended.
type Status string

// The statuses of a test.
const (
	Passed  Status = "passed"
	Failed  Status = "failed"
	Errored Status = "error"
	Skipped Status = "skipped"
)

// Red reports whether the status is a failure or an error.
func (s Status) Red() bool { return s == Failed || s == Errored }

// An Outcome is the result of one test, which Module, Class and Name identify. Of namesakes, all but the first are [Numbered].
type Outcome struct {
	// Module is a path relative to the checkout; the root is ".".
	Module string `json:"module,omitempty"`
	Class  string `json:"class,omitempty"`
	Name   string `json:"name"`
	Status Status `json:"status"`
	// Flaky marks a test that passed on a retry.
	Flaky   bool    `json:"flaky,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
	// Message is the start of what a red or skipped test said.
	Message string `json:"message,omitempty"`
	// NotATest marks an error of a whole file, suite or package, such as a failed import.
	NotATest bool `json:"not_a_test,omitempty"`
	// ExpectedFailure marks a test that failed as it was declared to. Its status is the one that its runner counts it under.
	ExpectedFailure bool `json:"expected_failure,omitempty"`
	// File is relative to the checkout. Line is where in it a red test failed, if the runner says so, and else the test's own.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Selector is the name by which the runner, started in Module, selects the test, such as pytest's node ID.
	Selector string `json:"selector,omitempty"`
	// Runs is how often the test ran. It may be left out for once; see Times.
	Runs int `json:"runs,omitempty"`
}

// Times returns how often the test ran.
func (o Outcome) Times() int { return max(o.Runs, 1) }

var severity = map[Status]int{Skipped: 0, Passed: 1, Errored: 2, Failed: 3}

// Merge takes in another run of the same test, and reports whether that is now the one described.
// The worst counts: a test is red if any run was, and skipped only if all were.
func (o *Outcome) Merge(other Outcome) (worse bool) {
	runs, flaky := o.Times()+other.Times(), o.Flaky || other.Flaky
	if worse = severity[other.Status] > severity[o.Status]; worse {
		*o = other
	}
	o.Runs, o.Flaky = runs, flaky && o.Status == Passed
	return worse
}

// Numbered returns the name or ID of the nth of several tests that have the same, from the second on.
func Numbered(name string, n int) string { return fmt.Sprintf("%s [duplicate-name %d]", name, n) }

// ID returns "class#name", the form that CI targets use.
func (o Outcome) ID() string { return o.Class + "#" + o.Name }

// Counts totals outcomes. Flaky tests are among the passed.
type Counts struct {
	Passed  int `json:"passed"`
	Failed  int `json:"failed"`
	Errors  int `json:"errors"`
	Skipped int `json:"skipped"`
	Flaky   int `json:"flaky"`
}

// Count adds one outcome.
func (c *Counts) Count(o Outcome) {
	switch o.Status {
	case Passed:
		c.Passed++
	case Failed:
		c.Failed++
	case Errored:
		c.Errors++
	case Skipped:
		c.Skipped++
	}
	if o.Flaky {
		c.Flaky++
	}
}

// Executed reports whether any test was executed, given the red outcomes. A file that failed to load is no test. Nil counts hold none.
func (c *Counts) Executed(red []Outcome) bool {
	return c != nil && (c.Passed+c.Failed > 0 || slices.ContainsFunc(red, func(o Outcome) bool { return !o.NotATest }))
}

// Add adds other counts.
func (c *Counts) Add(other Counts) {
	c.Passed += other.Passed
	c.Failed += other.Failed
	c.Errors += other.Errors
	c.Skipped += other.Skipped
	c.Flaky += other.Flaky
}

// Red returns the number of failures and errors.
func (c Counts) Red() int { return c.Failed + c.Errors }

// Total returns the number of outcomes, the skipped included.
func (c Counts) Total() int { return c.Passed + c.Red() + c.Skipped }

// WriteOutcomes stores outcomes as a blob of one JSON object a line.
func WriteOutcomes(blobs Blobs, outcomes []Outcome) (Blob, error) {
	w, err := blobs.Create()
	if err != nil {
		return Blob{}, err
	}
	defer w.Discard()
	buffer := bufio.NewWriterSize(w, 1<<16)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	for i := range outcomes {
		if err := encoder.Encode(&outcomes[i]); err != nil {
			return Blob{}, err
		}
	}
	if err := buffer.Flush(); err != nil {
		return Blob{}, err
	}
	return w.Commit()
}

// ReadOutcomes calls each for every outcome in a blob that WriteOutcomes stored. If the blob does
// not match its hash, it returns an error after the last call.
func ReadOutcomes(blobs Blobs, blob Blob, each func(Outcome)) error {
	if blob.IsZero() {
		return nil
	}
	r, err := blobs.Verified(blob)
	if err != nil {
		return err
	}
	defer r.Close()
	lines := newLineReader(r, blob.Size)
	for {
		line, err := lines.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var outcome Outcome
		if err := json.Unmarshal(line, &outcome); err != nil {
			return fmt.Errorf("blob %s: %w", blob.SHA256, err)
		}
		each(outcome)
	}
}
