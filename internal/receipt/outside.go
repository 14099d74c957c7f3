package receipt

import (
	"context"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// Inspect returns how the checkout has changed since the last command, which no command of the
// Taker's did. With servers set, processes that it does not know of may keep their data there.
// After later commands, since lists what has been written meanwhile, but for what is known to be their output.
func (t *Taker) Inspect(ctx context.Context, servers bool) (changes []ledger.Change, since func() []ledger.Change, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before, servers := t.last, servers || t.background
	if servers || !t.listed.stillHolds() {
		if err := t.catchUp(ctx, t.checkoutScope()); err != nil {
			return nil, nil, err
		}
		changes = t.written(before, func(name string) bool { return servers && (!t.set.IsCode(name) || !t.authored(name)) })
	}
	now := t.last
	t.listed = listed{}
	return changes, func() []ledger.Change {
		t.mu.Lock()
		defer t.mu.Unlock()
		return t.written(now, t.isOutput)
	}, nil
}

// listed says when the last listing was made, and since when nobody else is known to have been in the workspace.
type listed struct {
	began, ended, undisturbed time.Time
	// private is set in a fork, which nobody else knows of.
	private bool
}

// stillHolds reports whether another listing would add next to nothing. A listing misses what is
// written behind it while it is made, and this one may be no older than that span is long.
func (l listed) stillHolds() bool {
	return !l.undisturbed.IsZero() && l.undisturbed.Before(l.began) && (l.private || time.Since(l.ended) < l.ended.Sub(l.began))
}

// Undisturbed tells the next Inspect that no person or program has had the workspace since a time.
func (t *Taker) Undisturbed(since time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.listed.undisturbed = since
}

// isOutput reports whether a file lies where tools write, or is a report of the last command's.
func (t *Taker) isOutput(name string) bool {
	relative, _ := t.relative(name)
	return !t.authored(name) || t.set.Files.Noise.Match(name) || strings.Contains(name, "/.git/") || t.set.Files.Coverage.Match(relative) && !sourceTree.Match(relative) ||
		t.latest != nil && slices.ContainsFunc(t.latest.Reports, func(report ledger.Report) bool { return report.Path == relative })
}

// written compares an earlier listing of the checkout with the last. It goes by the files' entries,
// so a source that was edited and put back counts. Sources and configuration are never expected.
func (t *Taker) written(before listing, expected func(name string) bool) (changes []ledger.Change) {
	for name, file := range t.last {
		relative, inside := t.relative(name)
		if !inside || file.kind == 'd' || file == before[name] {
			continue
		}
		switch {
		case t.sources.files[relative] != nil:
			changes = append(changes, ledger.Change{Path: relative, Kind: ledger.ChangeModified})
		case t.steers(name):
			changes = append(changes, ledger.Change{Path: relative, Kind: ledger.ChangeConfiguration})
		case expected(name):
		case t.set.IsCode(name):
			changes = append(changes, ledger.Change{Path: relative, Kind: ledger.ChangeAdded})
		case !t.harmless(relative):
			changes = append(changes, ledger.Change{Path: relative, Kind: ledger.ChangeUnknown})
		}
	}
	for relative, source := range t.sources.files {
		if source.hash == "" && before[t.root+"/"+relative] != (entry{}) {
			changes = append(changes, ledger.Change{Path: relative, Kind: ledger.ChangeDeleted})
		}
	}
	sortChanges(changes)
	return changes[:min(len(changes), maxChanges)]
}

// WrittenAfter reports whether a file of the workspace was written, made or removed later than d
// after the start of the last command that any Taker ran there. Downloads do not count.
func (t *Taker) WrittenAfter(ctx context.Context, d time.Duration) (bool, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now, err := t.survey(ctx, scope{sandbox.Root, sandbox.Home, "/tmp"}, nil)
	if err != nil {
		return false, err
	}
	var since int64
	for name, file := range now {
		if strings.HasPrefix(name, sandbox.State+"/") && strings.HasSuffix(name, "/run/started") {
			since = max(since, file.ctime+d.Nanoseconds())
		}
	}
	// A folder that has changed and holds nothing that has is new, or has lost a file.
	explained := map[string]bool{}
	for name, file := range now {
		explained[path.Dir(name)] = explained[path.Dir(name)] || file.ctime >= since
	}
	for name, file := range now {
		if file.ctime >= since && !explained[name] && !inState(name) && !t.set.Files.Noise.Match(name) {
			return true, nil
		}
	}
	return false, nil
}

func inState(name string) bool { return strings.HasPrefix(name+"/", sandbox.State+"/") }
