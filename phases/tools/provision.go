package tools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/brief"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
)

// provisionEach makes one repair of each kind of thing that an Actor asks for, so that one can be
// replaced or dropped without the others. Packages come after their toolchain and their variables.
func provisionEach(ctx context.Context, run *phases.Run, repair ledger.Repair, args projectArgs) (phases.Result, error) {
	var parts []projectArgs
	if args.Toolchain != "" {
		parts = append(parts, projectArgs{Toolchain: args.Toolchain, Beside: args.Beside, ForWrapper: args.ForWrapper})
	}
	if len(args.Env) > 0 {
		parts = append(parts, projectArgs{Env: args.Env})
	}
	if len(args.Packages) > 0 {
		parts = append(parts, projectArgs{Packages: args.Packages})
	}
	if args.Service != nil {
		parts = append(parts, projectArgs{Service: args.Service})
	}
	if len(parts) == 0 || repair.Signature != "" {
		return provision(ctx, run, repair, args)
	}
	var summaries, texts []string
	for _, part := range parts {
		result, err := provision(ctx, run, repair, part)
		summaries, texts = append(summaries, result.Summary), append(texts, result.Text)
		if err != nil || !result.OK {
			result.Text = strings.Join(texts, "\n")
			return result, err
		}
	}
	return phases.Result{OK: true, Summary: strings.Join(summaries, ", "), Text: strings.Join(texts, "\n")}, nil
}

// provision provides what the plan needs, or applies the typed repair that args describe.
func provision(ctx context.Context, run *phases.Run, repair ledger.Repair, args projectArgs) (phases.Result, error) {
	e := run.Evidence()
	lacks := ci.Assess(e).Lacks
	var wanted []ci.Lack
	if args.Toolchain != "" {
		name, version, _ := strings.Cut(strings.TrimSpace(args.Toolchain), " ")
		tool := ledger.Toolchain{Name: name, Version: strings.TrimSpace(version)}
		planned := slices.IndexFunc(lacks, func(l ci.Lack) bool { return l.Toolchain != nil && l.Toolchain.Wanted.Same(tool) })
		if planned >= 0 && repair.Signature == "" && !args.ForWrapper {
			return provide(ctx, run, lacks[planned:planned+1])
		}
		if !args.Beside && slices.ContainsFunc(e.Intended().Toolchains, func(t ledger.Toolchain) bool { return t.Name == name && t.Exact }) {
			return refuseRepair(run, repair, "The task pins the version of %s. Another can only be provided beside it.", name)
		}
		repair.Kind, repair.Toolchain, repair.Beside, repair.Departs = ledger.RepairToolchain, &tool, args.Beside, !args.Beside
		if args.ForWrapper {
			repair.Kind = ledger.RepairWrapper
		}
		wanted = append(wanted, ci.Lack{Toolchain: &ledger.Installation{Wanted: tool}})
	}
	for _, word := range args.Packages {
		manager, name, ok := strings.Cut(word, ":")
		if !ok || !slices.Contains([]string{"apt", "conda", "pip", "npm"}, manager) {
			return refuseRepair(run, repair, "Write the package %q as apt:NAME, conda:NAME, pip:NAME or npm:NAME.", word)
		}
		repair.Kind, repair.Packages = cmp.Or(repair.Kind, ledger.RepairPackage), append(repair.Packages, ledger.Package{Manager: manager, Name: name})
	}
	if len(repair.Packages) > 0 {
		wanted = append(wanted, ci.Lack{Packages: repair.Packages})
	}
	if s := args.Service; s != nil {
		repair.Kind, repair.Service = cmp.Or(repair.Kind, ledger.RepairService), &ledger.Service{Name: s.Name, Image: s.Image, Port: s.Port, Env: s.Env}
		wanted = append(wanted, ci.Lack{Service: repair.Service})
	}
	if len(args.Env) > 0 {
		repair.Kind, repair.Env, repair.Departs = cmp.Or(repair.Kind, ledger.RepairVariable), args.Env, true
		if repair.Signature == "" {
			plans := append(slices.Clip(e.Draft.Plans), *e.Intended())
			if e.Start.Mode == ledger.ModeFollowUp {
				plans = nil
			}
			listed, err := checkVariables(run.Ecosystems(), args.Env, plans...)
			if err != nil {
				return refuseRepair(run, repair, "%v", err)
			}
			if !listed {
				repair.Kind, repair.Unknown = ledger.RepairShell, !harmlessVariables(run.Ecosystems(), args.Env, run.Source())
			}
		}
	}
	if repair.Kind == "" {
		return provide(ctx, run, slices.DeleteFunc(lacks, func(l ci.Lack) bool { return l.Problem != "" && l.Toolchain == nil }))
	}
	return apply(ctx, run, repair, wanted)
}

// refuseRepair turns a repair down. One from the table is recorded as tried, so that it is not asked for again.
func refuseRepair(run *phases.Run, repair ledger.Repair, format string, args ...any) (phases.Result, error) {
	result := phases.Refuse(format, args...)
	if repair.Signature == "" {
		return result, nil
	}
	repair.Kind, repair.Problem = cmp.Or(repair.Kind, ledger.RepairRetry), result.Text
	return result, run.Record(&ledger.Repaired{Repair: repair})
}

// apply provides what a repair needs, and records it.
func apply(ctx context.Context, run *phases.Run, repair ledger.Repair, wanted []ci.Lack) (phases.Result, error) {
	// A build tool needs its JDK, and packages their interpreter.
	for _, lack := range ci.Assess(run.Evidence()).Lacks {
		if lack.Problem == "" && lack.Toolchain != nil && (repair.Toolchain == nil || repair.Toolchain.Name != lack.Toolchain.Wanted.Name) {
			if _, err := run.Provide(ctx, lack); err != nil {
				return phases.Result{}, err
			}
		}
	}
	result := succeeded("set " + strings.Join(slices.Sorted(maps.Keys(repair.Env)), ", "))
	if len(wanted) > 0 {
		var err error
		if result, err = provide(ctx, run, wanted); err != nil {
			return result, err
		}
	}
	if repair.Signature == "" {
		repair.Reason = account(repair, wanted)
	}
	if !result.OK {
		repair.Problem = result.Text
	}
	if err := run.Record(&ledger.Repaired{Repair: repair}); err != nil || !result.OK {
		return result, err
	}
	if result.Text += keptNote(run); repair.Unknown {
		result.Text += "\n[SAG cannot tell what these variables do, so while this repair stands the verdict cannot be success. project reset drops it.]"
	}
	// What was installed or compiled under the old toolchain or settings must not be built upon.
	if repair.Kind == ledger.RepairToolchain && !repair.Beside && replacesToolchain(run.Evidence(), *repair.Toolchain) ||
		repair.Signature != "" && (repair.Kind == ledger.RepairVariable || !repeatable(run.Evidence())) {
		return restart(ctx, run, result, repair.Reason)
	}
	return result, nil
}

// runsOnce matches the commands that fail where they have run before.
const runsOnce tooling.Pattern = `\bmkdir +[^-\s]|\bgit clone `

// repeatable reports whether the step that ran last can run again in the same workspace.
func repeatable(e *ci.Evidence) bool {
	all := e.Pass.Receipts
	return len(all) == 0 || !runsOnce.Match(all[len(all)-1].Command)
}

// account returns the reason of an Actor's repair. The card shows it, so it says what was done, whatever the Actor's words.
func account(repair ledger.Repair, wanted []ci.Lack) string {
	asked := brief.Assignments(repair.Env)
	for _, lack := range wanted {
		asked = append(asked, lack.String())
	}
	words := "an Actor asked for " + strings.Join(asked, ", ")
	if repair.Kind == ledger.RepairWrapper {
		words += " in place of the wrapper"
	}
	if reason := strings.TrimRight(text.Line(repair.Reason), "."); reason != "" {
		words += " (" + text.Clip(reason, 200) + ")"
	}
	return words
}

// keptNote gives the number of the repair that was just recorded, by which it can be dropped.
func keptNote(run *phases.Run) string {
	kept := run.Evidence().Kept()
	return fmt.Sprintf("\n[kept as a repair, number %d]", kept[len(kept)-1].Sequence)
}

func replacesToolchain(e *ci.Evidence, tool ledger.Toolchain) bool {
	return slices.ContainsFunc(e.Pass.Provisioned, func(got ledger.Provisioned) bool {
		return got.Toolchain != nil && got.Problem == "" && got.Toolchain.Wanted.Name == tool.Name && !got.Toolchain.Wanted.Same(tool)
	})
}

const fresh = "The workspace is fresh. build runs the plan from the top, with the repairs that were kept."

// restart begins a new pass if anything has run in this one.
func restart(ctx context.Context, run *phases.Run, result phases.Result, reason string) (phases.Result, error) {
	if e := run.Evidence(); len(e.Pass.Receipts) == 0 || e.Start.Mode == ledger.ModeFollowUp {
		return result, nil
	}
	result.Text += "\n" + fresh
	return result, run.Restart(ctx, reason)
}

func provide(ctx context.Context, run *phases.Run, lacks []ci.Lack) (phases.Result, error) {
	var done, lines []string
	for _, lack := range lacks {
		got, err := run.Provide(ctx, lack)
		switch {
		case err != nil:
			return phases.Result{}, err
		case got.Problem != "":
			return failed(got.Problem, fmt.Sprintf("Could not provide %s.", lack)), nil
		case got.Toolchain == nil:
			done = append(done, lack.String())
			continue
		}
		done = append(done, got.Toolchain.Wanted.Name+" "+got.Toolchain.Version)
		for _, refusal := range got.Toolchain.Refused {
			lines = append(lines, "not "+refusal.Candidate+": "+refusal.Reason)
		}
	}
	return succeeded(cmp.Or(strings.Join(done, ", "), "nothing is missing"), lines...), nil
}
