package tools

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/brief"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/phases"
)

type buildArgs struct {
	Step string `json:"step,omitempty" jsonschema_description:"run only the step with this id"`
	Job  string `json:"job,omitempty" jsonschema:"enum=wait,enum=cancel"`
}

// Build returns the tool that runs the plan's steps.
func Build() phases.Tool {
	return phases.TypedTool[buildArgs]{
		Name:        "build",
		Description: "Run the plan's remaining steps until one fails other than by red tests, after any clone, provision and analyze that is missing. Or wait for or cancel the background job.",
		Describe: func(run *phases.Run, args buildArgs) string {
			e := run.Evidence()
			a := ci.Assess(e)
			switch step, ok := e.Intended().Step(args.Step); {
			case args.Job != "":
				return args.Job + " background job"
			case ok:
				return step.Command
			case a.CleanPassNext():
				return "clean pass"
			}
			return "the remaining steps"
		},
		Do: func(ctx context.Context, run *phases.Run, _ phases.Call, args buildArgs) (phases.Result, error) {
			if args.Job != "" {
				return run.WaitJob(ctx, args.Job == "cancel")
			}
			return run.Job(ctx, func(ctx context.Context) (phases.Result, error) {
				if args.Step != "" {
					return runStep(ctx, run, args.Step)
				}
				return runPlan(ctx, run)
			})
		},
	}
}

// noSteps answers in a follow-up, which keeps its workspace and so can have no clean pass.
const noSteps = "A follow-up task has no frozen plan. Run a step's command with bash."

func runStep(ctx context.Context, run *phases.Run, id string) (phases.Result, error) {
	if run.Evidence().Start.Mode == ledger.ModeFollowUp {
		return phases.Refuse(noSteps), nil
	}
	if missing, err := run.Prepare(ctx); err != nil || len(missing) > 0 {
		return phases.Refuse("%s", strings.Join(missing, "\n")), err
	}
	e := run.Evidence()
	if _, ok := e.Plan.Step(id); !ok {
		return phases.Refuse("The plan has no step %q.\n%s", id, strings.Join(planLines(e), "\n")), nil
	}
	receipt, err := run.RunStep(ctx, id)
	if err != nil {
		return phases.Result{}, err
	}
	return withOutlook(run, stepResult(run, receipt)), nil
}

func runPlan(ctx context.Context, run *phases.Run) (phases.Result, error) {
	if run.Evidence().Start.Mode == ledger.ModeFollowUp {
		return phases.Refuse(noSteps), nil
	}
	passes := len(run.Evidence().Earlier)
	last, missing, err := run.RunPlan(ctx)
	switch {
	case err != nil:
		return phases.Result{}, err
	case len(missing) > 0:
		return phases.Refuse("%s", strings.Join(missing, "\n")), nil
	}
	result := succeeded("every step has passed")
	if last != nil {
		result = stepResult(run, last)
	}
	result = withOutlook(run, result)
	if len(run.Evidence().Earlier) > passes {
		result.Text = "A clean pass ran in a fresh workspace, with only the repairs that were kept.\n" + result.Text
	}
	return result, nil
}

// withOutlook adds to the result of steps that passed why that does not end the run.
func withOutlook(run *phases.Run, result phases.Result) phases.Result {
	if !result.OK {
		return result
	}
	a := ci.Assess(run.Evidence())
	lines := append([]string{result.Text}, a.Missing[ledger.PhaseTest]...)
	if next := a.Next(); next != nil {
		lines = []string{result.Text, next.Problem}
	} else if a.Tests != nil && a.Tests.Red() > 0 {
		lines = append(lines, "Another step has red tests.")
	}
	result.Text = strings.Join(lines, "\n")
	return result
}

// stepResult tells an Actor how a step ended: the causes first, then the end of the output.
func stepResult(run *phases.Run, r *ledger.Receipt) phases.Result {
	result := phases.Result{OK: r.Passed() && (r.Tests == nil || r.Tests.Red() == 0), Summary: ending(r), Full: r.Output}
	lines := []string{fmt.Sprintf("step %s, `%s`: %s", r.Step, text.Clip(text.Line(r.Command), 120), result.Summary)}
	if !result.OK {
		lines = append(lines, brief.Causes(run.Blobs(), r))
	}
	result.Text = strings.Join(lines, "\n")
	return result
}

// ending says in a few words how a command ended.
func ending(r *ledger.Receipt) string {
	words := fmt.Sprintf("exit %d", r.Exit)
	switch {
	case !r.Finished():
		words = "stopped (" + string(r.Ending) + ")"
	case r.Exit == 0 && !r.Passed():
		words = "a runner failed behind exit 0"
	}
	if t := r.Tests; t != nil {
		words += ", " + text.Number(t.Passed) + " passed"
		for _, part := range []struct {
			n    int
			noun string
		}{{t.Failed, "failed"}, {t.Errors, "in error"}, {t.Skipped, "skipped"}} {
			if part.n > 0 {
				words += ", " + text.Number(part.n) + " " + part.noun
			}
		}
	}
	return words
}

// excerpt returns the first head and last tail bytes of a blob, as plain text.
func excerpt(blobs ledger.Blobs, blob ledger.Blob, head, tail int64) string {
	file, err := blobs.Open(blob)
	if err != nil {
		return fmt.Sprintf("[the output cannot be read: %v]", err)
	}
	defer file.Close()
	read := func(offset, n int64) string {
		part, _ := io.ReadAll(io.NewSectionReader(file, offset, n))
		return text.Terminal(string(part))
	}
	if blob.Size <= head+tail {
		return read(0, blob.Size)
	}
	return strings.TrimPrefix(read(0, head)+"\n[…]\n"+read(blob.Size-tail, tail), "\n")
}
