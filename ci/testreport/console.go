package testreport

import (
	"bytes"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sag/sag/internal/builtin"
	"github.com/sag/sag/internal/lazy"
	"github.com/sag/sag/internal/lines"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// Unnamed is the name of a test that a runner counted in its summary and did not name.
const Unnamed = "(unnamed)"

// MaxOutcomes is the largest number of tests that a printed summary may claim.
const MaxOutcomes = tooling.MaxOutcomes

// maxPhrase is the length of the longest line that can name a test or be a summary.
const maxPhrase = 1000

// A Run is what a runner printed about one run of tests: one summary, or one Go package.
type Run = tooling.Run

// A Console reads what test runners print. The counts are those of a runner's own summary; names
// are added as far as it printed them. Text cannot prove who printed it, so prefer a report file.
type Console struct {
	// Each receives every run, in order.
	Each func(Run)
	// Ecosystems has the runners' dialects. Nil means the built-in ones.
	Ecosystems *tooling.Set

	// phrases is indexed by a line's first byte after its indent.
	phrases *[256][]phrase
	readers []tooling.LineReader
	// pending has what each runner would have said since the last summary.
	pending map[string]*listing
	// summary is the one being read.
	summary *summary
	// calling is the runner whose call may print a further summary.
	calling string
}

type phrase struct {
	tooling.Phrase
	runner  *tooling.Runner
	pattern lazy.Regexp
}

type listing struct {
	class  string
	begun  bool
	groups map[string]bool
	named  []ledger.Outcome
}

type summary struct {
	tooling.Summary
	runner *tooling.Runner
}

func (c *Console) prepare() {
	c.phrases = new([256][]phrase)
	runners := builtin.Or(c.Ecosystems).Runners
	for i, runner := range runners {
		if runner.Dialect.Reader != nil {
			c.readers = append(c.readers, runner.Dialect.Reader(func(run Run) { c.Each(run) }))
		}
		for _, p := range runner.Dialect.Phrases {
			row := phrase{p, &runners[i], sync.OnceValue(p.Pattern.Regexp)}
			for b := range c.phrases {
				if p.Starts == "" || strings.IndexByte(p.Starts, byte(b)) >= 0 {
					c.phrases[b] = append(c.phrases[b], row)
				}
			}
		}
	}
}

// ReadConsole calls each for every run in a command's output, which may be coloured.
func ReadConsole(r io.Reader, each func(Run)) error {
	return (&Console{Each: each}).Read(r)
}

// Read reads a whole output, which may be coloured, and closes the console.
func (c *Console) Read(r io.Reader) error {
	defer c.Close()
	return lines.Each(r, func(line []byte) bool {
		c.Line(line)
		return true
	})
}

// Line reads one line, which has no colour.
func (c *Console) Line(line []byte) {
	text := bytes.TrimLeft(line, " ")
	if len(text) == 0 {
		return
	}
	if c.phrases == nil {
		c.prepare()
	}
	if c.summary != nil {
		for _, p := range c.phrases[text[0]] {
			if p.Means == tooling.More && p.runner == c.summary.runner && p.pattern.Match(line) {
				c.summary.add(string(line))
				return
			}
		}
		c.settle()
	}
	for _, reader := range c.readers {
		reader.Line(line)
	}
	if len(line) > maxPhrase {
		return
	}
	var matched *tooling.Runner
	for _, p := range c.phrases[text[0]] {
		if p.Means != tooling.More && p.runner != matched && p.pattern.Match(line) {
			matched = p.runner
			c.apply(p, string(line))
		}
	}
}

func (c *Console) listing(runner string) *listing {
	if c.pending == nil {
		c.pending = map[string]*listing{}
	}
	if c.pending[runner] == nil {
		c.pending[runner] = &listing{groups: map[string]bool{}}
	}
	return c.pending[runner]
}

func (c *Console) apply(p phrase, line string) {
	l, match := c.listing(p.runner.Name), p.pattern().FindStringSubmatch(line)
	group := func(name, otherwise string) string {
		if i := p.pattern().SubexpIndex(name); i >= 0 {
			return strings.TrimSpace(match[i])
		}
		return otherwise
	}
	o := ledger.Outcome{Class: group("class", l.class), Name: group("name", ""), Status: p.Status}
	if unit := group("unit", ""); unit != "" {
		o.Class += " (" + unit + ")"
	}
	switch p.Means {
	case tooling.NewCall:
		c.calling = ""
	case tooling.Heading:
		c.abandon(p.runner.Name)
		l.class = o.Class
	case tooling.Begin:
		c.abandon(p.runner.Name)
		l.begun = true
	case tooling.Group:
		if len(l.groups) < tooling.MaxNamed {
			l.groups[o.Name] = true
		}
	case tooling.Retract:
		l.named = l.named[:max(len(l.named)-1, 0)]
	case tooling.Totals:
		c.summary = &summary{tooling.Summary{Counts: map[ledger.Status]int{}, Total: number(group("total", ""))}, p.runner}
		c.summary.add(line)
		c.summary.Bare = len(c.summary.Counts) == 0
	case tooling.Broken:
		o.Status, o.NotATest = ledger.Errored, true
		fallthrough
	default:
		if o.Status == "" {
			o.Status = statuses[strings.ToLower(group("status", ""))]
		}
		o.Class = strings.TrimSuffix(o.Class, "."+o.Name)
		if len(l.named) < tooling.MaxNamed && !l.groups[o.Name] {
			l.named = append(l.named, o)
		}
	}
}

var (
	numberFirst = lazy.Compile(`(?P<number>\d+) (?:tests? )?(?P<word>[a-z]+)`)
	wordFirst   = lazy.Compile(`(?P<word>[a-z]+(?: failures| successes)?)[=: ] *(?P<number>\d+)`)
)

// statuses maps the words of results and summaries, in lower case, to what they mean.
var statuses = map[string]ledger.Status{
	"passed": ledger.Passed, "passing": ledger.Passed, "pass": ledger.Passed, "ok": ledger.Passed, "✔": ledger.Passed, "xpassed": ledger.Passed,

	"failed": ledger.Failed, "failing": ledger.Failed, "fail": ledger.Failed, "failure": ledger.Failed, "failures": ledger.Failed,
	"not ok": ledger.Failed, "✖": ledger.Failed, "✘": ledger.Failed, "unexpected successes": ledger.Failed, "timed": ledger.Failed, "xpass": ledger.Failed,

	"error": ledger.Errored, "errors": ledger.Errored, "cancelled": ledger.Errored, "uncaught": ledger.Errored, "unhandled": ledger.Errored,

	"skipped": ledger.Skipped, "skip": ledger.Skipped, "pending": ledger.Skipped, "todo": ledger.Skipped, "ignored": ledger.Skipped,
	"skips": ledger.Skipped, "pendings": ledger.Skipped, "omissions": ledger.Skipped, "incomplete": ledger.Skipped,
	"xfail": ledger.Skipped, "xfailed": ledger.Skipped, "expected failures": ledger.Skipped, "expected": ledger.Skipped, "known": ledger.Skipped,
}

func (s *summary) add(line string) {
	pairs := numberFirst
	if s.runner.Dialect.WordFirst {
		pairs = wordFirst
	}
	for _, m := range pairs().FindAllStringSubmatch(strings.ToLower(line), -1) {
		if status, ok := statuses[m[pairs().SubexpIndex("word")]]; ok {
			s.Counts[status] += number(m[pairs().SubexpIndex("number")])
		}
	}
}

func number(text string) int {
	n, _ := strconv.ParseInt(text, 10, 31) // Out of range gives the largest.
	return int(n)
}

// settle ends a run. It has as many outcomes of each status as its summary says.
func (c *Console) settle() {
	s, run := c.summary, Run{Runner: c.summary.runner.Name}
	if s.Named = c.listing(run.Runner).named; s.runner.Dialect.Settle != nil && !s.runner.Dialect.Settle(&s.Summary) {
		c.summary = nil
		return
	}
	left := s.Counts
	left[ledger.Passed] += max(0, s.Total-left[ledger.Passed]-left[ledger.Failed]-left[ledger.Errored]-left[ledger.Skipped])
	seen := map[ledger.Outcome]bool{}
	for _, o := range s.Named {
		// Runners repeat their red tests in a closing list, and leave broken files out of their counts.
		if !seen[o] && (left[o.Status] > 0 || o.NotATest) {
			seen[o] = o.Status.Red()
			left[o.Status]--
			run.Outcomes = append(run.Outcomes, o)
		}
	}
	for _, status := range []ledger.Status{ledger.Errored, ledger.Failed, ledger.Passed, ledger.Skipped} {
		if left[status] > MaxOutcomes-len(run.Outcomes) {
			run.Unfinished = true
			continue
		}
		for range left[status] {
			run.Outcomes = append(run.Outcomes, ledger.Outcome{Name: Unnamed, Status: status})
		}
	}
	run.Continues = s.runner.Dialect.Several && c.calling == run.Runner
	if delete(c.pending, run.Runner); s.runner.Calls != nil { // a library's summary may stand within its harness's list
		c.pending = nil
	}
	c.summary, c.calling = nil, run.Runner
	c.Each(run)
}

// abandon ends a run that began and has no summary.
func (c *Console) abandon(runner string) {
	if l := c.listing(runner); l.begun {
		c.Each(Run{Runner: runner, Outcomes: l.named, Unfinished: true})
		l.begun, l.named = false, nil
	}
}

// Close delivers what the last lines left open.
func (c *Console) Close() {
	if c.summary != nil {
		c.settle()
	}
	for _, runner := range slices.Sorted(maps.Keys(c.pending)) {
		c.abandon(runner)
	}
	for _, reader := range c.readers {
		reader.Close()
	}
	*c = Console{Each: c.Each, Ecosystems: c.Ecosystems}
}
