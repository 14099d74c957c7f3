package sandboxtest

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sag/sag/sandbox"
)

// fill gives each folder the kinds of file that builds leave.
const fill = `for d; do cd "$d"
	mkdir -p tree/deep empty sealed/in && echo first | tee log gone tree/deep/$'\xe9 file' sealed/in/file >program || exit
	chmod 750 program && chmod 555 sealed/in sealed && ln -s tree/deep link && touch -d @1000000000.123456789 program || exit
done`

// spoil changes each folder in every way: in place, by deleting, by moving and by replacing a folder.
const spoil = `word=$1; shift; for d; do cd "$d"
	echo "$word" >>log && rm -f gone && chmod 700 program && chmod -R u+w sealed && rm -r sealed && mkdir sealed && mv tree "tree-$word" && mkdir tree || exit
done`

// describe prints all that a snapshot must keep.
const describe = `for d; do cd "$d"
	find . -mindepth 1 \( -type f -printf '%p %m %u %T@ ' -exec cat {} \; \) -o -printf '%p %y %m %u %l\n' | LC_ALL=C sort
done`

func (s suite) state() string {
	s.Helper()
	status, state := s.exec(script(describe, ownFolders...))
	if status != 0 || !strings.Contains(state, "./log") {
		s.Fatalf("the files cannot be listed: status %d: %s", status, state)
	}
	return state
}

func (s suite) expectState(want string) {
	s.Helper()
	s.expect(script(describe, ownFolders...), want)
}

func (s suite) spoil(word string) {
	s.Helper()
	s.expect(script(spoil, append([]string{word}, ownFolders...)...), "")
}

func (s suite) take(store sandbox.Snapshots) {
	s.Helper()
	s.must(s.ws.Close())
	s.must(store.Take(s.Context(), s.ws.Info().Name))
}

// remove is called as early as can be, since a small cluster has room for few workspaces.
func (s suite) remove(store sandbox.Snapshots) {
	s.Helper()
	s.must(errors.Join(s.ws.Close(), store.Remove(s.Context(), s.ws.Info().Name)))
}

// forked returns the suite with a fork of its workspace's snapshot.
func (s suite) forked(store sandbox.Snapshots) suite {
	s.Helper()
	ws, err := store.Fork(s.Context(), s.ws.Info().Name, s.spec())
	s.must(err)
	s.removeLater(ws)
	return s.in(ws)
}

func snapshots(s suite) {
	store := sandbox.Snapshots{Driver: s.driver, Dir: s.TempDir()}
	cache := unique()
	s.Cleanup(func() { s.must(s.driver.DropCache(context.Background(), cache)) })
	withCache := func() suite {
		spec := s.spec()
		spec.Cache = cache
		return s.in(s.create(spec))
	}
	origin := withCache()
	name := origin.ws.Info().Name
	_, timeErr := store.Time(s.Context(), name)
	if _, err := store.Fork(s.Context(), name, s.spec()); !errors.Is(err, sandbox.ErrNoSnapshot) || !errors.Is(timeErr, sandbox.ErrNoSnapshot) {
		s.Errorf("Fork and Time before Take: %v and %v", err, timeErr)
	}
	if err := store.Take(s.Context(), unique()); !errors.Is(err, sandbox.ErrNotFound) {
		s.Errorf("Take of a workspace that does not exist: %v", err)
	}
	origin.expect(script(fill, ownFolders...), "")
	frozen := origin.state()
	origin.take(store)
	if taken, err := store.Time(s.Context(), name); err != nil || taken.IsZero() {
		s.Errorf("Time: %v, %v", taken, err)
	}
	if _, err := store.Fork(s.Context(), name, s.ws.Info().Spec); !errors.Is(err, sandbox.ErrExists) {
		s.Errorf("Fork with a taken name: %v", err)
	}

	// A fork's changes stay in it, and are seen by all who have it open.
	fork := origin.forked(store)
	if info := fork.ws.Info(); info.Cache != "" || !slices.Equal(info.Origins(), []string{origin.ws.Info().ID()}) {
		s.Errorf("the fork is described as %+v", info)
	}
	fork.expectState(frozen)
	again := fork.reopened()
	again.expectState(frozen)
	fork.spoil("fork")
	changed := fork.state()
	again.expectState(changed)
	s.must(again.ws.Close())
	origin = origin.reopened()
	origin.expectState(frozen)

	// The cache keeps its files. What becomes of it, and of the workspace, does not reach the snapshot.
	next := withCache()
	next.expect(script(`cd "$1" && cat log sealed/in/file && echo next >>log && rm -r empty`, sandbox.Dependencies), "first\nfirst\n")
	beside := withCache()
	beside.expect(script(`cat "$1/log"`, sandbox.Dependencies), "first\nnext\n")
	beside.remove(store)
	origin.spoil("shell")
	s.must(s.driver.DropCache(s.Context(), cache))
	next.expect(sandbox.Command{Argv: []string{"ls", "-A", sandbox.Dependencies}}, "")
	next.remove(store)
	second := origin.forked(store)
	origin.remove(store)
	second.expectState(frozen)
	second.remove(store)

	// A fork has a snapshot of its own, which a later one replaces, even while the fork is open.
	fork.take(store)
	child := fork.forked(store)
	fork = fork.reopened()
	fork.spoil("later")
	s.must(store.Take(s.Context(), fork.ws.Info().Name))
	fork.forked(store).expectState(fork.state())
	fork.remove(store)
	child.expectState(changed)
}
