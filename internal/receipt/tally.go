package receipt

import (
	"crypto/sha256"
	"fmt"

	"github.com/sag/sag/ci/testreport"
	"github.com/sag/sag/ledger"
)

// A tally holds each test of a command once.
type tally struct {
	outcomes []ledger.Outcome
	// everyRun counts each run of them.
	everyRun ledger.Counts
	index    map[identity]int
	// batches has where each batch of loosely named tests starts, by a hash of its names.
	batches map[[sha256.Size]byte][]int
}

type identity struct{ module, class, name string }

// add takes what one run of a runner reported. Namesakes in it are different tests, and get a number; a test
// that is known already has run again. With retry, one that passes after it was red is flaky.
//
// With loose, and for a test without a class, a name does not show which test is meant: those have run again
// only if the whole batch has.
func (t *tally) add(batch []ledger.Outcome, retry, loose bool) {
	if t.index == nil {
		t.index, t.batches = make(map[identity]int, len(batch)), map[[sha256.Size]byte][]int{}
	}
	isLoose := func(o ledger.Outcome) bool { return loose || o.Class == "" }
	names, named := sha256.New(), false
	for _, o := range batch {
		if isLoose(o) {
			fmt.Fprintf(names, "%q%q%q", o.Module, o.Class, o.Name)
			named = named || o.Name != testreport.Unnamed
		}
	}
	key := [sha256.Size]byte(names.Sum(nil))
	before, places := t.batches[key], []int(nil)
	repeats := map[identity]int{}
	for _, o := range batch {
		for range o.Times() {
			t.everyRun.Count(o)
		}
		at := -1
		if isLoose(o) && before != nil {
			at, before = before[0], before[1:]
		} else if o.Name != testreport.Unnamed {
			at = t.identify(&o, repeats, isLoose(o))
		}
		if at < 0 {
			at, t.outcomes = len(t.outcomes), append(t.outcomes, o)
		} else {
			t.again(&t.outcomes[at], o, retry)
		}
		if isLoose(o) {
			places = append(places, at)
		}
	}
	if named {
		t.batches[key] = places
	}
}

// identify gives a test a name that no other of its batch has, and returns where it is known, or -1.
func (t *tally) identify(o *ledger.Outcome, repeats map[identity]int, fresh bool) int {
	plain := identity{o.Module, o.Class, o.Name}
	for {
		id := plain
		if repeats[plain]++; repeats[plain] > 1 {
			id.name = ledger.Numbered(plain.name, repeats[plain])
		}
		at, known := t.index[id]
		if o.Name = id.name; !known {
			t.index[id] = len(t.outcomes)
			return -1
		}
		if !fresh {
			return at
		}
	}
}

func (t *tally) again(known *ledger.Outcome, o ledger.Outcome, retry bool) {
	if o.Name = known.Name; retry && known.Status.Red() && !known.NotATest && o.Status == ledger.Passed {
		known.Status, known.Flaky = ledger.Passed, true
	}
	known.Merge(o)
}
