package receipt

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/sandbox"
)

// actorFiles is what Actors' commands have left behind.
type actorFiles struct {
	// standing maps each change that is still there, by its Path, to whether a receipt listed it.
	standing map[string]bool
	// handmade has the absolute paths of the files that Actors made other than through a plain script.
	handmade map[string]bool
}

const (
	// maxChanges is how many paths of one kind a receipt lists.
	maxChanges = 100
	// unlisted stands for the rest, and is restored only when all of them are.
	unlisted = "(more files)"
)

func (c *collection) changes(now listing) {
	changes, standing := c.sources.settle(), map[string]bool{}
	c.latest = c.receipt
	if c.cmd.byActor() {
		c.receipt.Wrote, standing = len(changes) > 0, c.actor.standing
	}
	if c.watchesAll() {
		changes = append(changes, c.actorChanges(now)...)
	}
	sortChanges(changes)
	counts := map[ledger.ChangeKind]int{}
	for _, change := range changes {
		counts[change.Kind]++
		listed := counts[change.Kind] <= maxChanges
		if change.Kind == ledger.ChangeRestored {
			listed = listed || standing[change.Path]
			delete(standing, change.Path)
		} else if standing[change.Path] = listed || standing[change.Path]; counts[change.Kind] == maxChanges+1 {
			change.Path, listed, standing[unlisted] = unlisted, true, true
		}
		if listed {
			c.receipt.Changes = append(c.receipt.Changes, change)
		}
	}
	for _, listed := range standing {
		if !listed {
			return
		}
	}
	if c.cmd.byActor() && standing[unlisted] && !slices.ContainsFunc(c.receipt.Changes, func(c ledger.Change) bool { return c.Path == unlisted }) {
		c.receipt.Changes = append(c.receipt.Changes, ledger.Change{Path: unlisted, Kind: ledger.ChangeRestored})
		delete(standing, unlisted)
	}
}

func sortChanges(changes []ledger.Change) {
	slices.SortFunc(changes, func(a, b ledger.Change) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Path, b.Path))
	})
}

// Drift lists the first ways in which the checkout, as last seen, differs from the host's copy,
// whoever caused them: changed sources, and new files that a runner reads as configuration.
func (t *Taker) Drift() (changes []ledger.Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, file := range t.sources.files {
		if kind := file.kindOf(file.hash); kind != ledger.ChangeRestored {
			changes = append(changes, ledger.Change{Path: name, Kind: kind})
		}
	}
	for name, file := range t.last {
		if relative, _ := t.relative(name); file.kind != 'd' && t.sources.files[relative] == nil && t.steers(name) {
			changes = append(changes, ledger.Change{Path: relative, Kind: ledger.ChangeConfiguration})
		}
	}
	sortChanges(changes)
	return changes[:min(len(changes), maxChanges)]
}

// authored reports whether a file lies in the checkout, outside what tools generate and install.
func (t *Taker) authored(name string) bool {
	relative, inside := t.relative(name)
	_, amongSources := t.sources.folders[path.Dir(relative)]
	return inside && (amongSources || !t.set.IsGenerated(relative) && !t.set.IsInstalled(name) && path.Base(name) != "pyvenv.cfg")
}

// steers reports whether a file is configuration that a person would have put in the checkout.
func (t *Taker) steers(name string) bool { return t.authored(name) && t.set.IsConfiguration(name) }

// actorChanges compares everything writable, and names what could fake a pass.
func (c *collection) actorChanges(now listing) (changes []ledger.Change) {
	plain, copies := c.toolsOnly(), c.copiedTemplates(now)
	for name, file := range now {
		old, existed := c.last[name]
		if file == old || existed && file.kind == 'd' && old.kind == 'd' && file.mode == old.mode {
			continue
		}
		if inState(name) {
			if helper, ours := strings.CutPrefix(name, c.folder+"/"); ours && c.helpers[helper] != "" && file.ctime > c.since && c.since > 0 {
				changes = append(changes, ledger.Change{Path: name, Kind: ledger.ChangeConfiguration})
			}
			continue
		}
		relative, _ := c.relative(name)
		if c.sources.files[relative] != nil {
			c.receipt.Wrote = c.receipt.Wrote || file.mode != old.mode
			continue
		}
		if copies[name] {
			if c.receipt.Wrote = true; c.actor.standing[relative] {
				changes = append(changes, ledger.Change{Path: relative, Kind: ledger.ChangeRestored})
			}
			continue
		}
		kind := c.classify(name, file, existed && !c.actor.handmade[name], plain)
		if kind != "" {
			changes = append(changes, ledger.Change{Path: relative, Kind: kind})
		} else if c.set.Files.Noise.Match(name) {
			continue
		}
		if c.receipt.Wrote = true; !plain && !existed && file.kind != 'd' {
			c.actor.handmade[name] = true
		}
	}
	for name := range c.last {
		if _, there := now[name]; !there && !strings.HasPrefix(name, sandbox.State) && !c.set.Files.Noise.Match(name) {
			c.receipt.Wrote = true
			delete(c.actor.handmade, name)
		}
	}
	for listed := range c.actor.standing {
		name := listed
		if !path.IsAbs(name) {
			name = c.root + "/" + name
		}
		if _, there := now[name]; !there && listed != unlisted && c.sources.files[listed] == nil {
			changes = append(changes, ledger.Change{Path: listed, Kind: ledger.ChangeRestored})
		}
	}
	return changes
}

// toolsOnly reports whether all that the command wrote is the work of the project's own tools.
// That needs a plain script, and nothing of an Actor's making that could steer those tools.
func (c *collection) toolsOnly() bool {
	text := strings.NewReplacer("cd "+c.root+" ", "cd . ", c.root+"/", "./").Replace(c.cmd.Script)
	if _, inside := c.relative(path.Join(c.root, c.cmd.Cwd)); !inside || len(c.actor.standing) > 0 || !classify.Plain(c.set, text) {
		return false
	}
	for name := range c.actor.handmade {
		// Such a file can steer a runner if the script names it, or if it could be taken for a doctest.
		named := strings.Contains(text, path.Base(name)) || strings.ContainsAny(text, "*[")
		if _, inside := c.relative(name); inside && (named || slices.Contains([]string{".txt", ".rst", ".md"}, path.Ext(name))) {
			return false
		}
	}
	return true
}

// classify says how a file that is no source could fake a pass. In the checkout, and above it where
// runners look too, only one that is known to be harmless could not. With foreign set, it was there
// before and is not an Actor's own.
func (c *collection) classify(name string, file entry, foreign, plain bool) ledger.ChangeKind {
	relative, inside := c.relative(name)
	scratch, installed := strings.HasPrefix(name, "/tmp/"), c.set.IsInstalled(name)
	managed := strings.HasPrefix(name, sandbox.Dependencies+"/") || strings.HasPrefix(name, sandbox.Home+"/.") || file.kind == 'l' && !scratch
	code := c.set.IsCode(name) || file.kind == 'l' || file.kind == 'f' && file.mode&0o100 != 0
	switch {
	case file.kind == 'd' && file.mode&0o400 == 0: // It cannot be listed, so it may hold anything.
		return ledger.ChangeConfiguration
	case file.kind == 'd' || strings.Contains(name, "/.git/"):
		return ""
	case plain && !c.steers(name) && (!strings.Contains(c.cmd.Script, path.Base(name)) || !c.set.IsConfiguration(name)):
		return "" // Even a plain call can be told where to write its log.
	case c.set.IsConfiguration(name) && (!scratch || installed || foreign):
		return ledger.ChangeConfiguration
	case userSettings.Match(name) && !harmlessSettings.Match(name):
		return ledger.ChangeConfiguration
	case c.shadows(name), installed && (code || foreign):
		return ledger.ChangeShadow
	case !inside && code && (foreign || managed):
		return ledger.ChangeShadow
	case !strings.HasPrefix(name, sandbox.Root+"/"), !foreign && !code && c.harmless(relative):
		return ""
	}
	if _, isReport := c.place(relative); isReport || strings.HasPrefix(path.Base(name), "TEST-") && path.Ext(name) == ".xml" {
		return ledger.ChangeReport
	}
	if code || sourceTree.Match(relative) {
		return ledger.ChangeAdded
	}
	return ledger.ChangeUnknown
}

// shadows reports whether a file would run in place of a program that evidence depends on.
func (c *collection) shadows(name string) bool {
	dir, program := path.Dir(name), path.Base(name)
	onPath := slices.Contains(strings.Split(c.cmd.Env["PATH"], ":"), dir)
	if !onPath && path.Base(dir) != "bin" && path.Base(dir) != ".bin" {
		return false
	}
	return c.set.IsProgram(program)
}
