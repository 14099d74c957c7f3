package golang

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var goStatuses = map[string]ledger.Status{"pass": ledger.Passed, "fail": ledger.Failed, "skip": ledger.Skipped}

// A goPackage holds the final result of each test of one package.
type goPackage struct {
	name string
	// ended is set by the package's own result.
	ended, failed bool
	outcomes      []ledger.Outcome
	index         map[string]int
}

func (p *goPackage) hasRed() bool {
	return slices.ContainsFunc(p.outcomes, func(o ledger.Outcome) bool { return o.Status.Red() })
}

func (p *goPackage) results() []ledger.Outcome {
	if p.failed && !p.hasRed() {
		return append(p.outcomes, ledger.Outcome{Class: p.name, Status: ledger.Errored, NotATest: true, Message: "the package failed outside its tests"})
	}
	return p.outcomes
}

// goEvents folds the events of "go test -json".
type goEvents struct {
	packages []*goPackage
	byName   map[string]*goPackage
	seen     bool
}

// line reads one line, and returns the package that it ends, if any.
func (g *goEvents) line(line []byte) *goPackage {
	if g.seen && bytes.Contains(line[:min(len(line), 80)], []byte(`"Action":"output"`)) {
		return nil
	}
	var event struct {
		Action, Package, Test string
		Elapsed               float64
	}
	if json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &event) != nil || event.Action == "" {
		return nil
	}
	g.seen = true
	status, final := goStatuses[event.Action]
	if !final && event.Action != "start" && event.Action != "run" {
		return nil
	}
	p := g.byName[event.Package]
	if p == nil {
		if g.byName == nil {
			g.byName = map[string]*goPackage{}
		}
		p = &goPackage{name: event.Package, index: map[string]int{}}
		g.byName[p.name], g.packages = p, append(g.packages, p)
	}
	if p.ended = final && event.Test == ""; p.ended {
		p.failed = status == ledger.Failed
		return p
	} else if !final {
		return nil
	}
	outcome := ledger.Outcome{Class: p.name, Name: event.Test, Status: status, Seconds: event.Elapsed}
	if i, again := p.index[event.Test]; again {
		p.outcomes[i] = outcome
	} else {
		p.index[event.Test], p.outcomes = len(p.outcomes), append(p.outcomes, outcome)
	}
	return nil
}

// ReadEvents calls each for every outcome in a file of "go test -json".
func ReadEvents(r io.Reader, each func(ledger.Outcome)) error {
	var events goEvents
	err := lines.Each(r, func(line []byte) bool {
		events.line(line)
		return true
	})
	if err != nil {
		return err
	}
	if !events.seen {
		return errors.New(`the file is neither JUnit XML nor the output of "go test -json"`)
	}
	for _, p := range events.packages {
		for _, outcome := range p.results() {
			each(outcome)
		}
		// A test that panics can be the last word of its package.
		if !p.ended && !p.hasRed() {
			err = errors.New("the file is cut off")
		}
	}
	return err
}

var (
	goResult  = lazy.Compile(`^ *--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\)$`)
	goVerdict = lazy.Compile(`^(ok  |FAIL)\t(\S+)(?:\t(?:[\d.]+s|\(cached\))| \[\w+ failed\])`)
)

// goText folds what "go test" prints, which names a package only after its tests.
type goText struct {
	running  map[string]bool
	outcomes []ledger.Outcome
}

// line reads one line, and returns the package that it ends, if any.
func (g *goText) line(line []byte) *goPackage {
	if name, ok := bytes.CutPrefix(line, []byte("=== RUN   ")); ok {
		if g.running == nil {
			g.running = map[string]bool{}
		}
		if len(g.running) < tooling.MaxNamed {
			g.running[string(name)] = true
		}
		return nil
	}
	// A test that prints without a final newline puts its own text before the result.
	if i := bytes.Index(line, []byte("--- ")); i >= 0 {
		m := goResult().FindSubmatch(line[i:])
		// Without -v only failures are printed; with it, a result needs its RUN line.
		if m != nil && len(g.outcomes) < tooling.MaxOutcomes && (g.running[string(m[2])] || g.running == nil && string(m[1]) == "FAIL") {
			delete(g.running, string(m[2]))
			seconds, _ := strconv.ParseFloat(string(m[3]), 32)
			g.outcomes = append(g.outcomes, ledger.Outcome{Name: string(m[2]), Status: goStatuses[strings.ToLower(string(m[1]))], Seconds: float64(int(min(seconds, 1e6)*100+0.5)) / 100})
		}
		return nil
	}
	if len(line) < 5 || line[4] != '\t' {
		return nil
	}
	m := goVerdict().FindSubmatch(line)
	if m == nil {
		return nil
	}
	p := &goPackage{name: string(m[2]), failed: string(m[1]) == "FAIL"}
	for _, o := range g.outcomes {
		// In a package that passed, a red line is something that a test printed.
		if o.Class = p.name; p.failed || !o.Status.Red() {
			p.outcomes = append(p.outcomes, o)
		}
	}
	*g = goText{}
	return p
}

// A console reads events and text alike. Each package is a run.
type console struct {
	each   func(tooling.Run)
	events goEvents
	text   goText
}

func (c *console) Line(line []byte) {
	var ended *goPackage
	if bytes.HasPrefix(line, []byte(`{"Time":`)) || bytes.HasPrefix(line, []byte(`{"Action":`)) {
		if ended = c.events.line(line); ended != nil {
			delete(c.events.byName, ended.name)
			c.events.packages = slices.DeleteFunc(c.events.packages, func(p *goPackage) bool { return p == ended })
		}
	} else {
		ended = c.text.line(line)
	}
	if ended != nil {
		c.each(tooling.Run{Runner: "go", Outcomes: ended.results()})
	}
}

func (c *console) Close() {
	for _, p := range c.events.packages {
		c.each(tooling.Run{Runner: "go", Outcomes: p.outcomes, Unfinished: true})
	}
	if c.text.running != nil {
		c.each(tooling.Run{Runner: "go", Outcomes: c.text.outcomes, Unfinished: true})
	}
}
