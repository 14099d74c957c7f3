package golang

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	json "github.com/goccy/go-json"

	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger"
)

var statuses = map[string]ledger.Status{"pass": ledger.Passed, "fail": ledger.Failed, "skip": ledger.Skipped}

// A goPackage holds the result of each test of one package.
type goPackage struct {
	name string
	// ended is set by the package's own result, and saidPass when the last word of its test binary was PASS.
	ended, failed, saidPass bool
	// retried is set when tests run after its end, as gotestsum has those that failed.
	retried  bool
	outcomes []ledger.Outcome
	index    map[string]int
	// running has what each test that has not ended has said, and own what the package has outside them.
	running map[string]*hearing
	own     hearing
}

func isRed(o ledger.Outcome) bool { return o.Status.Red() }

func (p *goPackage) add(o ledger.Outcome) {
	if i, again := p.index[o.Name]; again && p.retried {
		p.outcomes[i] = o
	} else if again {
		p.outcomes[i].Merge(o)
	} else {
		p.index[o.Name], p.outcomes = len(p.outcomes), append(p.outcomes, o)
	}
}

// results returns the outcomes, and whether the package's tests stopped before their end.
func (p *goPackage) results() (outcomes []ledger.Outcome, short bool) {
	if p.saidPass && p.ended && !p.failed {
		// Before Go 1.20, what a test prints can be taken for the events of another.
		return slices.DeleteFunc(p.outcomes, isRed), false
	}
	outcomes, short = p.outcomes, !p.ended || strings.HasPrefix(p.own.Message, "panic: ")
	for name, test := range p.running {
		if strings.HasPrefix(name, "Benchmark") { // They have no result.
			continue
		}
		if short = true; p.failed {
			o := test.ended(ledger.Errored)
			o.Message = cmp.Or(p.own.Message, o.Message)
			outcomes = append(outcomes, o)
		}
	}
	slices.SortFunc(outcomes[len(p.outcomes):], func(a, b ledger.Outcome) int { return strings.Compare(a.Name, b.Name) })
	if p.failed && !slices.ContainsFunc(outcomes, isRed) {
		outcomes = append(outcomes, ledger.Outcome{Class: p.name, Status: ledger.Errored, NotATest: true, Message: p.own.Message})
	}
	return outcomes, short
}

// Events folds the output of "go test -json". The zero value is ready.
type Events struct {
	packages []*goPackage
	byName   map[string]*goPackage
	// built has what the compiler said of each import path.
	built map[string]string
}

// Line reads one line.
func (g *Events) Line(line []byte) { g.line(line) }

// line returns the package that the line ends, if any.
func (g *Events) line(line []byte) *goPackage {
	if bytes.Contains(line, []byte(`"Output":"=== `)) || bytes.Contains(line, []byte(`"Output":"--- `)) {
		return nil
	}
	var event struct {
		Action, Package, Test, Output, ImportPath, FailedBuild string
		Elapsed                                                float64
	}
	// Before Go 1.24, a package that does not build has no event.
	if m := verdict().FindSubmatch(line); m != nil && string(m[1]) == "FAIL" {
		event.Action, event.Package = "fail", string(m[2])
	} else if json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &event) != nil || event.Action == "" {
		return nil
	}
	if g.byName == nil {
		g.byName, g.built = map[string]*goPackage{}, map[string]string{}
	}
	if strings.HasPrefix(event.Action, "build-") {
		if said := g.built[event.ImportPath] + event.Output; !strings.HasPrefix(event.Output, "# ") {
			g.built[event.ImportPath] = said[:min(len(said), maxMessage)]
		}
		return nil
	}
	p := g.byName[event.Package]
	if p == nil {
		p = &goPackage{name: event.Package, index: map[string]int{}, running: map[string]*hearing{}}
		g.byName[p.name], g.packages = p, append(g.packages, p)
	}
	test := p.running[event.Test]
	switch status := statuses[event.Action]; {
	case event.Action == "run":
		p.retried, p.ended = p.retried || p.ended, false
		p.running[event.Test] = &hearing{Outcome: ledger.Outcome{Class: p.name, Name: event.Test}}
	case event.Action == "output":
		p.output(test, event.Output)
	case status == "":
	case event.Test == "":
		p.ended, p.failed = true, status == ledger.Failed
		p.own.Message = tidy(cmp.Or(g.built[event.FailedBuild], p.own.Message))
		return p
	default:
		o := ledger.Outcome{Class: p.name, Name: event.Test}
		if test != nil && status != ledger.Passed {
			o = test.ended(status)
		}
		o.Status, o.Seconds = status, event.Elapsed
		delete(p.running, event.Test)
		p.add(o)
	}
	return nil
}

func (p *goPackage) output(test *hearing, text string) {
	switch {
	case text == "PASS\n" || text == "FAIL\n":
		p.saidPass = text == "PASS\n"
	case strings.HasPrefix(text, "panic: "):
		if p.own.Message = text[:min(len(text), maxMessage)]; test != nil {
			test.Message, test.earlier, test.File, test.Line = p.own.Message, nil, "", 0
		}
	case test != nil:
		test.hear(text)
	case !strings.HasPrefix(text, "FAIL\t"):
		p.own.hear(text)
	}
}

// End calls each for every outcome, and reports whether the tests of a package stopped before their end.
func (g *Events) End(each func(ledger.Outcome)) (short bool) {
	var all []ledger.Outcome
	for _, p := range g.packages {
		outcomes, cut := p.results()
		all, short = append(all, outcomes...), short || cut
	}
	for _, o := range withoutEmptyPasses(all) {
		each(o)
	}
	return short
}

// withoutEmptyPasses drops the passes if each is only that of a test whose subtests were skipped: nothing was then tested.
func withoutEmptyPasses(all []ledger.Outcome) []ledger.Outcome {
	parents := map[string]bool{}
	for _, o := range all {
		for i, c := range o.Name {
			if c == '/' {
				parents[o.Class+"#"+o.Name[:i]] = true
			}
		}
	}
	if slices.ContainsFunc(all, func(o ledger.Outcome) bool { return o.Status != ledger.Skipped && !parents[o.ID()] }) {
		return all
	}
	return slices.DeleteFunc(all, func(o ledger.Outcome) bool { return o.Status == ledger.Passed })
}

// ReadEvents calls each for every outcome in a file of "go test -json".
func ReadEvents(r io.Reader, each func(ledger.Outcome)) error {
	var events Events
	err := lines.Each(r, func(line []byte) bool {
		events.Line(line)
		return true
	})
	if err != nil {
		return err
	}
	if events.byName == nil {
		return errors.New(`the file is not JUnit XML, TAP or the output of "go test -json"`)
	}
	events.End(each)
	// A test that panics can be the last word of its package.
	if slices.ContainsFunc(events.packages, func(p *goPackage) bool { return !p.ended && !slices.ContainsFunc(p.outcomes, isRed) }) {
		return errors.New("the file is cut off")
	}
	return nil
}
