package tools

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/sag/sag/internal/classify"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/ledger/tooling"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/sandbox"
)

type bashArgs struct {
	Command string `json:"command" jsonschema:"minLength=1"`
}

// Bash returns the tool that runs an Actor's own command. One that equals a step is that step.
func Bash() phases.Tool {
	return phases.TypedTool[bashArgs]{
		Name: "bash",
		Description: "Run a command in the checkout, unprivileged, with the steps' environment. Its variables and processes end with it. " +
			"One that changes files and exits 0 is kept as a repair. A file that it adds to the checkout or changes there rules out success, but for a folder or a copied template.",
		Describe: func(_ *phases.Run, args bashArgs) string { return args.Command },
		Do: func(ctx context.Context, run *phases.Run, _ phases.Call, args bashArgs) (phases.Result, error) {
			if strings.ContainsRune(args.Command, 0) {
				return phases.Refuse("A command cannot hold a NUL character."), nil
			}
			return run.Job(ctx, func(ctx context.Context) (phases.Result, error) {
				if err := run.CheckOut(ctx); err != nil {
					return phases.Result{}, err
				}
				if id, ok := equalStep(run, args.Command); ok {
					return runStep(ctx, run, id)
				}
				return byHand(ctx, run, ledger.Repair{Kind: ledger.RepairShell, Command: args.Command, Reason: "an Actor's command"})
			})
		},
	}
}

// equalStep returns the step that a command is, word for word. Of several, the one that is next to run wins.
func equalStep(run *phases.Run, command string) (id string, found bool) {
	e, next := run.Evidence(), nextStep(run)
	if e.Start.Mode == ledger.ModeFollowUp {
		return "", false
	}
	root, command := phases.CheckoutPath(e.Start.Repository), strings.TrimSpace(command)
	for _, step := range e.Intended().Steps {
		own := strings.TrimSpace(step.Command)
		equal := command == own && step.Cwd == "." ||
			command == "cd "+step.Cwd+" && "+own || command == "cd "+path.Join(root, step.Cwd)+" && "+own
		if equal && (!found || step.ID == next) {
			id, found = step.ID, true
		}
	}
	return id, found
}

// byHand runs an Actor's command or file write, and keeps it as a repair if it changed something and worked.
func byHand(ctx context.Context, run *phases.Run, repair ledger.Repair) (phases.Result, error) {
	repair.Before = nextStep(run)
	r, err := run.Shell(ctx, repair)
	if err != nil {
		return phases.Result{}, err
	}
	result := phases.Result{OK: r.Passed(), Summary: ending(r), Full: r.Output}
	result.Text = strings.TrimSpace(result.Summary + "\n" + excerpt(run.Blobs(), r.Output, 3000, 3000))
	var faults []string
	for _, change := range r.Changes {
		if change.Kind != ledger.ChangeRestored && len(faults) < 10 {
			faults = append(faults, fmt.Sprintf("%s (%s)", change.Path, change.Kind))
		}
	}
	if len(faults) > 0 {
		result.Text += "\n[While these changes stand, the verdict cannot be success: " + strings.Join(faults, ", ") + ". project reset undoes them.]"
	}
	switch wrote := r.Wrote || len(r.Changes) > 0; {
	case !wrote || onlyTests(run.Ecosystems(), repair.Command):
	case !r.Finished() || r.Exit != 0:
		result.Text += "\n[It changed files but failed, so it is not kept: the clean pass will run without it.]"
	default:
		if err := run.Record(&ledger.Repaired{Repair: repair}); err != nil {
			return result, err
		}
		result.Summary, result.Text = result.Summary+", kept as a repair", result.Text+keptNote(run)
	}
	return result, nil
}

// onlyTests reports whether a command is nothing but a trial run of tests.
func onlyTests(set *tooling.Set, command string) bool {
	calls := classify.Calls(set, command)
	return len(calls) == 1 && calls[0].Tests && classify.OnlyRunners(set, command)
}

type fileArgs struct {
	Action  string `json:"action" jsonschema:"enum=read,enum=write"`
	Path    string `json:"path" jsonschema:"minLength=1"`
	Content string `json:"content,omitempty"`
}

// FileIO returns the tool that reads and writes a file in the workspace.
func FileIO() phases.Tool {
	return phases.TypedTool[fileArgs]{
		Name:        "file_io",
		Description: "Read or write a file; the path is absolute or relative to the checkout. A write is kept as a repair.",
		Describe:    func(_ *phases.Run, args fileArgs) string { return args.Action + " " + args.Path },
		Do: func(ctx context.Context, run *phases.Run, _ phases.Call, args fileArgs) (phases.Result, error) {
			if strings.ContainsRune(args.Path, 0) {
				return phases.Refuse("A path cannot hold a NUL character."), nil
			}
			if rest, ok := strings.CutPrefix(args.Path, "~/"); ok {
				args.Path = path.Join(sandbox.Home, rest)
			}
			return run.Job(ctx, func(ctx context.Context) (phases.Result, error) {
				if args.Action == "read" {
					return readFile(ctx, run, args.Path)
				}
				content, err := run.Blobs().Put(strings.NewReader(args.Content))
				if err != nil {
					return phases.Result{}, err
				}
				return byHand(ctx, run, ledger.Repair{Kind: ledger.RepairFile, Path: args.Path, Content: content, Reason: "an Actor's file"})
			})
		},
	}
}

func readFile(ctx context.Context, run *phases.Run, name string) (phases.Result, error) {
	if err := run.CheckOut(ctx); err != nil {
		return phases.Result{}, err
	}
	if !path.IsAbs(name) {
		name = path.Join(phases.CheckoutPath(run.Evidence().Start.Repository), name)
	}
	if strings.HasPrefix(name, sandbox.State+"/") {
		if err := run.Mirror(ctx); err != nil {
			return phases.Result{}, err
		}
	}
	content, err := sandbox.ReadFile(ctx, run.Workspace(), name)
	if err != nil {
		return failed(err.Error()), context.Cause(ctx)
	}
	return phases.Result{OK: true, Summary: text.Bytes(int64(len(content))), Text: text.Terminal(string(content))}, nil
}
