package testreport

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	json "github.com/goccy/go-json"

	"github.com/sag/sag/internal/ecosystems/golang"
	"github.com/sag/sag/ledger"
)

// A Session is what a hook saw of one process of a runner. Its file has one JSON object a line: a
// [ledger.Outcome], an event of "go test -json", or one of these, by its field "event":
//
//	start  with "dir", the folder in which the runner works
//	begin  of a run of tests; "retry" is set if it repeats those that were red
//	end    of that run; "short" is set if it left tests unrun
//	exit   with "exit", the status of the process
//	fault  with a "message", if the hook failed
type Session struct {
	Dir string
	// Short is set when a run left tests unrun, or began and did not end.
	Short, Retry bool
	Exit         int
}

// maxEvent is the length of the longest line: a test's name may hold its parameters.
const maxEvent = 32 << 20

// ReadSession calls each for every outcome of a session. Those before an error are still true.
func ReadSession(r io.Reader, each func(ledger.Outcome)) (s Session, err error) {
	var goEvents golang.Events
	open := false
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, maxEvent)
	for scanner.Scan() {
		line := scanner.Bytes()
		if !bytes.HasPrefix(line, []byte(`{"`)) || len(line) > 2 && 'A' <= line[2] && line[2] <= 'Z' {
			goEvents.Line(line)
			continue
		}
		var event struct {
			ledger.Outcome
			Event, Dir   string
			Short, Retry bool
			Exit         int
		}
		if fault := json.Unmarshal(line, &event); fault != nil {
			err = errors.New("an event is cut off or malformed")
			continue
		}
		switch event.Event {
		case "":
			if event.Status != ledger.Passed && severity[event.Status] == 0 {
				err = fmt.Errorf("a test has the status %.20q", event.Status)
				continue
			}
			o := event.Outcome
			o.Message, o.Flaky, o.Runs = message(o.Message), o.Flaky && o.Status == ledger.Passed, 0
			each(o)
		case "start":
			s.Dir = event.Dir
		case "begin":
			s.Short, s.Retry, open = s.Short || open, s.Retry || event.Retry, true
		case "end":
			s.Short, open = s.Short || event.Short, false
		case "exit":
			s.Exit = event.Exit
		case "fault":
			err = fmt.Errorf("SAG's hook failed: %s", message(event.Message))
		}
	}
	s.Short = goEvents.End(each) || s.Short || open
	return s, errors.Join(scanner.Err(), err)
}
