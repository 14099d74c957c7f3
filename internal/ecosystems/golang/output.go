package golang

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

var (
	goResult = lazy.Compile(`^ *--- (PASS|FAIL|SKIP): (\S+) \(([\d.]+)s\)$`)
	verdict  = lazy.Compile(`^(ok  |FAIL)\t(\S+)(?:\t(?:[\d.]+s|\(cached\))| \[\w+ failed\])`)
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
			g.outcomes = append(g.outcomes, ledger.Outcome{Name: string(m[2]), Status: statuses[strings.ToLower(string(m[1]))], Seconds: float64(int(min(seconds, 1e6)*100+0.5)) / 100})
		}
		return nil
	}
	if len(line) < 5 || line[4] != '\t' {
		return nil
	}
	m := verdict().FindSubmatch(line)
	if m == nil {
		return nil
	}
	p := &goPackage{name: string(m[2]), ended: true, failed: string(m[1]) == "FAIL"}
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
	events Events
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
		outcomes, _ := ended.results()
		c.each(tooling.Run{Runner: "go", Outcomes: outcomes})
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
