// Package reuse decides how much of a snapshot a fork keeps when the sources have changed. A step is
// skipped only if the descriptions say that the change cannot affect it, nor any step before it.
package reuse

import (
	"io/fs"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
)

// A Case is one part of a run that starts from a snapshot.
type Case struct {
	Set *tooling.Set
	// Snapshot is the evidence of the part that the snapshot was taken of, and Now that of the new run, with its draft.
	Snapshot, Now *ci.Evidence
	// Files are the new sources, and Sources their names.
	Files   fs.FS
	Sources []string
	Change  tooling.Change
	Offline bool
}

// A Decision says what is kept.
type Decision struct {
	// Empty says why nothing but downloads should be, as the end of a sentence. The other fields then say how to do without that.
	Empty string
	// Skipped has the receipts of the first steps, which need not run again.
	Skipped []ci.Receipt
	// Unknown has the receipts of later steps that cannot be repeated if they have installed anything.
	Unknown []ci.Receipt
	// Outputs matches the outputs that stay in the checkout, and Reset is bash that removes what is out of date.
	Outputs tooling.Pattern
	Reset   string
}

// Decide runs nothing.
func (c *Case) Decide() Decision {
	d := Decision{Empty: c.whyEmpty()}
	steps, before := c.Now.Intended().Steps, ci.Assess(c.Snapshot).Steps
	top := tooling.Project{FS: c.Files, Dir: ".", Set: c.Set}.Cached()
	classifier := classify.New(top, c.Snapshot.Pass.Checkout.Path)
	var script strings.Builder
	var runners []string
	for i, step := range steps {
		var receipt *ci.Receipt
		if i < len(before) && sameStep(before[i].Step, step) {
			receipt = before[i].Receipt
		}
		env := step.Env
		if receipt != nil {
			env = receipt.Env
		}
		statements := classifier.Statements(step.Command, step.Cwd, env)
		effect := c.effect(statements)
		if effect == tooling.Skip && i == len(d.Skipped) && d.Empty == "" && receipt != nil && before[i].State == ci.StepComplete && c.skippable(step, receipt) {
			d.Skipped = append(d.Skipped, *receipt)
			continue
		}
		script.WriteString(step.Command + "\n")
		runners = append(runners, step.Runners...)
		for _, s := range statements {
			runners = append(runners, s.Runners...)
		}
		for _, r := range c.Snapshot.Pass.Receipts {
			if r.Step == step.ID && effect == tooling.Unknown {
				d.Unknown = append(d.Unknown, r)
			}
		}
	}
	rerun := tooling.Rerun{
		Change: c.Change, Sources: c.Sources, Script: script.String(), Offline: c.Offline,
		Runs: func(runner string) bool { return slices.Contains(runners, runner) },
	}
	for _, output := range c.Set.Reuse.Outputs {
		if (output.Runner == "" || rerun.Runs(output.Runner)) && (output.Unless == nil || !output.Unless(rerun)) {
			d.Outputs = d.Outputs.Or(output.Paths)
		}
	}
	for _, reset := range c.Set.Reuse.Reset {
		if text := reset(rerun); text != "" {
			d.Reset += "(\n" + text + "\n)\n"
		}
	}
	return d
}

func sameStep(a, b ledger.Step) bool {
	return a.ID == b.ID && a.Command == b.Command && a.Pipefail == b.Pipefail && a.Cwd == b.Cwd && a.Role == b.Role && a.Added == b.Added &&
		maps.Equal(a.Env, b.Env) && slices.EqualFunc(a.Toolchains, b.Toolchains, ledger.Toolchain.Same)
}

// SameWork reports whether two plans provide and run the same.
func SameWork(a, b *ledger.Plan) bool {
	return slices.EqualFunc(a.Steps, b.Steps, sameStep) && maps.Equal(a.OwnEnv(), b.OwnEnv()) && reflect.DeepEqual(a.Terminals, b.Terminals) &&
		slices.EqualFunc(a.Toolchains, b.Toolchains, ledger.Toolchain.Same) &&
		slices.EqualFunc(a.Packages, b.Packages, func(a, b ledger.Package) bool { return a.Manager == b.Manager && a.Name == b.Name }) &&
		slices.EqualFunc(a.Services, b.Services, func(a, b ledger.Service) bool {
			a.Source = b.Source
			return reflect.DeepEqual(a, b)
		})
}

func (c *Case) whyEmpty() string {
	was, now := c.Snapshot.Intended(), c.Now.Intended()
	switch {
	case was.Part != now.Part:
		return "the snapshot lacks the part " + now.Part
	case !SameWork(was, now):
		return "the plan has changed"
	case c.Snapshot.Pass.Touched > 0 || slices.ContainsFunc(c.Snapshot.Kept(), func(r ci.Repair) bool { return r.Command != "" || r.Path != "" }):
		return "the snapshot's workspace was changed by hand"
	}
	if i := slices.IndexFunc(c.Change.Paths(), c.decidesPackages); i >= 0 {
		return c.Change.Paths()[i] + " has changed"
	}
	return ""
}

func (c *Case) decidesPackages(file string) bool {
	name, known := path.Base(file), c.Set.Reuse
	manifest := slices.ContainsFunc(c.Set.Ecosystems, func(e tooling.Ecosystem) bool {
		return slices.ContainsFunc(e.Manifests(), func(pattern string) bool {
			matches, _ := path.Match(pattern, name)
			return matches
		})
	})
	listed := manifest || slices.Contains(c.Set.Files.Locks, name) || slices.Contains(c.Set.Files.Workspaces, name)
	return listed && !known.Resolved.Match(file) || known.Dependencies.Match(file)
}

// effect returns the least that can be said of a script's commands.
func (c *Case) effect(statements []classify.Statement) tooling.Effect {
	least := tooling.Skip
	for _, s := range statements {
		least = min(least, c.effectOf(s))
	}
	return least
}

func (c *Case) effectOf(s classify.Statement) tooling.Effect {
	for _, effect := range c.Set.Reuse.Effects {
		if e, ok := effect(s.Command, c.Change); ok {
			return e
		}
	}
	direct := classify.Calls(c.Set, s.Line)
	program, _, _ := strings.Cut(s.Line, " ")
	switch asksToolchain := s.Purpose == tooling.Prints && slices.Contains(c.Set.Programs(), program); {
	case s.Line == "" || asksToolchain || c.Set.Reuse.Unaffected.Whole().Match(s.Line):
		return tooling.Skip
	case len(direct) == 1 && direct[0].Works() && !c.Set.Runner(direct[0].Runner).Generic:
		// People run their tests twice in one checkout.
		return tooling.RunAgain
	}
	return tooling.Unknown
}

// skippable reports whether all that a step has left is still there and in force in a fork.
func (c *Case) skippable(step ledger.Step, r *ci.Receipt) bool {
	if step.Role == ledger.RoleTest || r.Tests != nil || r.Background || r.Origin != ledger.OriginStep || len(r.Gaps) > 0 {
		return false
	}
	// The sources are put back as the host has them. A lock file that an installer has tidied is none the worse.
	if slices.ContainsFunc(r.Changes, func(change ledger.Change) bool { return !slices.Contains(c.Set.Files.Locks, path.Base(change.Path)) }) {
		return false
	}
	return !slices.ContainsFunc(c.Change.Paths(), func(file string) bool { return strings.Contains(step.Command, path.Base(file)) })
}
