package ci

import (
	"slices"
	"strings"

	"github.com/sag/sag/ledger"
)

// A Change sets the outcomes of a fork beside those of its snapshot, by test identity.
type Change struct {
	ledger.Fork
	// Of is the ID of the run that the snapshot was taken of.
	Of string `json:"of"`
	// NewlyRed has the tests that the snapshot had, and not red, and NewlyGreen those that were red and now pass.
	NewlyRed   []ledger.Outcome `json:"newly_red"`
	NewlyGreen []ledger.Outcome `json:"newly_green"`
	// New has the tests that the snapshot lacked, and Gone those that it had and that have not run now.
	New  []ledger.Outcome `json:"new"`
	Gone []ledger.Outcome `json:"gone"`
	// Unmatched has each of Select that names no test that ran.
	Unmatched []string `json:"unmatched,omitempty"`
	// Emptied says why a workspace kept only the snapshot's downloads, if one did.
	Emptied string `json:"emptied,omitempty"`
	// Problem says why the outcomes could not be compared.
	Problem string `json:"problem,omitempty"`
}

// Selects reports whether id names a test, or the file, class or parent test that it belongs to.
func Selects(id string, o ledger.Outcome) bool {
	// A title may be given without its suites', and a class without its package.
	names := append([]string{o.Selector, o.Name, o.File}, strings.Split(o.Name, " > ")...)
	for _, class := range []string{o.Class, o.Class[strings.LastIndex(o.Class, ".")+1:]} {
		names = append(names, class, class+"#"+o.Name, class+"."+o.Name, class+"::"+o.Name)
	}
	for _, name := range names {
		if rest, ok := strings.CutPrefix(name, id); ok && id != "" && (rest == "" || strings.HasPrefix(rest, "::") || strings.HasPrefix(rest, " > ") || strings.ContainsAny(rest[:1], "[(/")) {
			return true
		}
	}
	return false
}

func compareFork(e *Evidence, a *Assessment) *Change {
	if e.Start.Fork == nil || e.Start.Original == nil || e.End == nil {
		return nil
	}
	none := []ledger.Outcome{}
	c := &Change{Fork: *e.Start.Fork, Of: e.Start.Parent, NewlyRed: none, NewlyGreen: none, New: none, Gone: none, Unmatched: slices.Clone(e.Start.Fork.Select)}
	for _, part := range e.EachPart() {
		if checkout := part.Pass.Checkout; checkout != nil && checkout.Reuse != nil && c.Emptied == "" {
			c.Emptied = checkout.Reuse.Emptied
		}
	}
	var before, after testsOnce
	err := ledger.ReadOutcomes(e.Blobs, e.Start.Original.Outcomes, before.add)
	if err == nil {
		err = a.Outcomes(e.Blobs, after.add)
	}
	if err != nil {
		c.Problem = err.Error()
		return c
	}
	for _, now := range after.list {
		c.Unmatched = slices.DeleteFunc(c.Unmatched, func(id string) bool { return !now.NotATest && Selects(id, now) })
		switch was, known := before.find(now); {
		case now.Status.Red() && !was.Status.Red() && (known || now.NotATest):
			c.NewlyRed = append(c.NewlyRed, now)
		case !known && (c.asked(now) || now.Status != ledger.Skipped):
			c.New = append(c.New, now)
		case now.Status == ledger.Passed && was.Status.Red():
			c.NewlyGreen = append(c.NewlyGreen, now)
		}
	}
	for _, was := range before.list {
		if _, there := after.find(was); !there && c.asked(was) && !was.NotATest {
			c.Gone = append(c.Gone, was)
		}
	}
	return c
}

func (c *Change) asked(o ledger.Outcome) bool {
	return len(c.Select) == 0 || slices.ContainsFunc(c.Select, func(id string) bool { return Selects(id, o) })
}

// testsOnce has each test with the worst of its runs, in the order in which they first ran.
type testsOnce struct {
	list []ledger.Outcome
	at   map[identity]int
}

func (t *testsOnce) add(o ledger.Outcome) {
	if t.at == nil {
		t.at = map[identity]int{}
	}
	id := identity{o.Module, o.ID()}
	if i, known := t.at[id]; known {
		t.list[i].Merge(o)
	} else {
		t.at[id], t.list = len(t.list), append(t.list, o)
	}
}

func (t *testsOnce) find(o ledger.Outcome) (ledger.Outcome, bool) {
	if i, known := t.at[identity{o.Module, o.ID()}]; known {
		return t.list[i], true
	}
	return ledger.Outcome{}, false
}

func (c *checks) change(change *Change) {
	switch {
	case change == nil:
	case change.Problem != "":
		c.limit("change_not_compared", 1, "The outcomes cannot be compared with the snapshot's: %s", change.Problem)
	case len(change.Unmatched) > 0:
		c.limit("selection_unmatched", 1, "No test ran by the name %s", some(change.Unmatched))
	case len(change.Select) > 0:
		c.note("selection", 1, "Only some tests were asked for: %s", some(change.Select))
	}
}
