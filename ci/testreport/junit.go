package testreport

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/sag/sag/ledger"
)

// severity orders the statuses of a test: of several, the most severe counts.
var severity = map[ledger.Status]int{ledger.Skipped: 1, ledger.Failed: 2, ledger.Errored: 3}

type suite struct {
	name  string
	depth int
	// casesBefore is the number of outcomes delivered before the suite began.
	casesBefore int
	problem     *ledger.Outcome
}

type testcase struct {
	ledger.Outcome
	depth int
}

type junit struct {
	each    func(ledger.Outcome)
	suites  []suite
	cases   int
	claimed bool
	// test is the open testcase; there is none if its depth is 0. outer has those that enclose it.
	test  testcase
	outer []testcase
	// wantsText is set inside an element whose text explains the test's outcome, and trace has its start.
	wantsText bool
	trace     string
	rawClass  []byte
	class     string
}

func readJUnit(in *bufio.Reader, each func(ledger.Outcome)) error {
	j := junit{each: each}
	if err := scanXML(in, &j); err != nil {
		return err
	}
	if j.claimed && j.cases == 0 {
		return errors.New("the header claims tests, and there is no testcase element")
	}
	return nil
}

func (j *junit) start(name, attributes []byte, depth int) error {
	switch {
	case depth > 0 && string(name) == "testcase":
		j.begin(attributes, depth)
	case j.test.depth > 0:
		if depth == j.test.depth+1 {
			j.child(name, attributes)
		}
	case string(name) == "testsuite" || string(name) == "testsuites":
		j.suites = append(j.suites, suite{name: attribute(attributes, "name"), depth: depth, casesBefore: j.cases})
		tests, _ := strconv.Atoi(attribute(attributes, "tests"))
		j.claimed = j.claimed || tests > 0
	case depth == 0:
		return fmt.Errorf("the root element is %.40q, so this is no JUnit report", name)
	case string(name) == "error" || string(name) == "failure":
		if s := &j.suites[len(j.suites)-1]; depth == s.depth+1 && s.problem == nil {
			s.problem = &ledger.Outcome{Class: s.name, Status: ledger.Errored, NotATest: true, Message: message(attribute(attributes, "message"))}
		}
	}
	return nil
}

func (j *junit) begin(attributes []byte, depth int) {
	j.outer = append(j.outer, j.test)
	j.test = testcase{ledger.Outcome{Class: j.suites[len(j.suites)-1].name, Status: ledger.Passed}, depth}
	eachAttribute(attributes, func(key, value []byte) {
		switch string(key) {
		case "name":
			j.test.Name = unescape(value)
		case "classname":
			if !bytes.Equal(value, j.rawClass) {
				j.rawClass, j.class = append(j.rawClass[:0], value...), unescape(value)
			}
			j.test.Class = j.class
		case "time":
			if seconds, err := strconv.ParseFloat(strings.ReplaceAll(string(value), ",", ""), 64); err == nil && seconds > 0 && seconds < 1e9 {
				j.test.Seconds = seconds
			}
		case "file":
			j.test.File = unescape(value)
		case "line":
			j.test.Line = number(string(value))
		case "status":
			if string(value) == "disabled" || string(value) == "notrun" {
				j.test.Status = ledger.Skipped
			}
		}
	})
}

func (j *junit) child(name, attributes []byte) {
	var status ledger.Status
	switch string(name) {
	case "error":
		status = ledger.Errored
	case "failure":
		status = ledger.Failed
	case "skipped":
		status = ledger.Skipped
	case "flakyFailure", "flakyError":
		j.test.Flaky = true
	}
	if severity[status] > severity[j.test.Status] {
		j.test.Status, j.test.Message = status, message(attribute(attributes, "message"))
		j.wantsText = j.test.Message == "" || status.Red()
		j.test.ExpectedFailure = status == ledger.Skipped && attribute(attributes, "type") == "pytest.xfail"
	}
}

func (j *junit) text(raw []byte, escaped bool) {
	if !j.wantsText {
		return
	}
	raw = bytes.TrimSpace(raw)
	if raw = raw[:min(len(raw), maxTrace)]; escaped {
		j.trace = unescape(raw)
	} else {
		j.trace = legal(string(raw))
	}
	j.wantsText = j.trace == ""
}

func (j *junit) end(depth int) {
	if j.trace != "" {
		explain(&j.test.Outcome, j.trace)
	}
	j.wantsText, j.trace = false, ""
	if j.test.depth > 0 {
		if depth == j.test.depth {
			j.test.Flaky = j.test.Flaky && j.test.Status == ledger.Passed
			j.test.NotATest = j.test.Status.Red() && wholeFile(j.test.Outcome)
			j.deliver(j.test.Outcome)
			j.test, j.outer = j.outer[len(j.outer)-1], j.outer[:len(j.outer)-1]
		}
	} else if s := j.suites[len(j.suites)-1]; depth == s.depth {
		if j.suites = j.suites[:len(j.suites)-1]; s.problem != nil && j.cases == s.casesBefore {
			j.deliver(*s.problem)
		}
	}
}

func (j *junit) deliver(outcome ledger.Outcome) {
	j.cases++
	j.each(outcome)
}

// wholeFile reports whether a red testcase is a runner's way to say that a file or class did not run.
func wholeFile(o ledger.Outcome) bool {
	switch o.Name {
	case "", o.Class, "initializationError", "classMethod", "executionError":
		return o.Name != o.Class || o.Status == ledger.Errored
	}
	return o.Class == "Test suite failed to run" || strings.HasPrefix(o.Message, "collection failure")
}
