package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/phases/grading"
	"github.com/sag/sag/phases/setup"
)

// gradingFlags holds what validate and grade share.
type gradingFlags struct {
	grading.Config
	sandbox string
}

func (f *gradingFlags) declare(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.Out, "out", "o", "", "the folder of the records (default: grading in SAG_LOG_DIR, which is logs)")
	flags.IntVar(&f.Parallel, "parallel", 1, "how many runs go on at once")
	flags.DurationVar(&f.Timeout, "timeout", grading.DefaultTimeout, "the limit for one patch's tests")
	flags.BoolVar(&f.Online, "online", false, "let the tests use the network")
	flags.BoolVar(&f.Remove, "rm", false, "remove each repository's snapshots when its instances are done")
	flags.StringVar(&f.sandbox, "sandbox", "", "the driver: "+strings.Join(setup.Sandboxes(), ", ")+" (SAG_SANDBOX)")
}

// config completes the flags with the settings, and shows progress on standard error.
func (f *gradingFlags) config(cmd *cobra.Command) (grading.Config, error) {
	if f.Parallel < 1 || f.Timeout <= 0 {
		return f.Config, errors.New("--parallel and --timeout must be above zero")
	}
	config, notices, err := setup.FromEnv(os.Environ(), "")
	for _, notice := range notices {
		warn(cmd, notice)
	}
	config.Sandbox, config.Console = cmp.Or(f.sandbox, config.Sandbox), cmd.ErrOrStderr()
	f.Setup, f.Progress = config, progress(cmd.ErrOrStderr())
	return f.Config, err
}

// progress prints a line for each thing that ends, and on a terminal a count below them.
func progress(w io.Writer) func(grading.Progress) {
	file, _ := w.(*os.File)
	live := file != nil && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return func(p grading.Progress) {
		if live {
			fmt.Fprint(w, "\r\x1b[2K")
		}
		count := fmt.Sprintf("[%*d/%d]", len(fmt.Sprint(p.Planned)), p.Ended, p.Planned)
		switch v, r := p.Validation, p.Result; {
		case p.Note != "":
			fmt.Fprintln(w, text.Line(p.Note))
		case r != nil:
			fmt.Fprintf(w, "%s %-10s %s  %s\n", count, r.Status, text.Line(r.InstanceID), text.Line(r.Model))
		case v != nil && v.Problem != "":
			fmt.Fprintf(w, "%s left out  %s: %s\n", count, text.Line(v.Instance.ID), text.Line(v.Problem))
		case v != nil:
			in := v.Instance
			fmt.Fprintf(w, "%s valid     %s: %d fail to pass, %d pass to pass, %d flaky\n", count, text.Line(in.ID), len(in.FailToPass), len(in.PassToPass), len(in.Flaky))
		}
		if live && p.Running > 0 {
			fmt.Fprintf(w, "%d of %d ended, %d running", p.Ended, p.Planned, p.Running)
		}
	}
}

// stopped adds to the error of an interrupted command how to go on.
func stopped(cmd *cobra.Command, err error) error {
	if err != nil && cmd.Context().Err() != nil {
		return errors.New("it was stopped; the same command goes on from here")
	}
	return err
}

func validateCommand() *cobra.Command {
	f := &gradingFlags{}
	cmd := &cobra.Command{
		Use: "validate INSTANCES", Short: "Find the tests that each SWE-bench instance's fix makes pass",
		Long: "Set up each instance of a JSON or JSONL file (instance_id, repo, base_commit, patch, test_patch), run its tests twice with and\n" +
			"without the fix, and print it as JSONL with FAIL_TO_PASS and PASS_TO_PASS. One whose fix makes no test pass is left out.\n" +
			"The same command goes on after a kill.\n\n" +
			"Exit status: 0 if every instance is valid, 1 if not, 2 when it could not start or was stopped.",
		Example: "  sag-eval validate bugs.jsonl --parallel 4 >valid.jsonl",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			instances, err := grading.ReadInstances(args[0])
			if err != nil {
				return err
			}
			config, err := f.config(cmd)
			if err != nil {
				return err
			}
			validations, err := grading.Validate(cmd.Context(), config, instances)
			encoder, valid := json.NewEncoder(cmd.OutOrStdout()), 0
			encoder.SetEscapeHTML(false)
			for _, v := range validations {
				if v.Problem != "" {
					continue
				}
				if err := encoder.Encode(v.Instance); err != nil {
					return err
				}
				valid++
			}
			if err == nil && valid < len(instances) {
				warn(cmd, fmt.Sprintf("left out %d of %s", len(instances)-valid, text.Plural(len(instances), "instance")))
				return errShown
			}
			return stopped(cmd, err)
		},
	}
	f.declare(cmd)
	return cmd
}

func gradeCommand() *cobra.Command {
	f := &gradingFlags{}
	var asJSON bool
	cmd := &cobra.Command{
		Use: "grade INSTANCES PREDICTIONS", Short: "Say which patches resolve their SWE-bench instances",
		Long: "Test each prediction of a JSON or JSONL file (instance_id, model_patch, model_name_or_path) on its instance, with the instance's own\n" +
			"tests and configuration, and with no network. `gold` stands for the instances' own fixes. The same command goes on after a kill.\n\n" +
			"Exit status: 0 if every prediction is resolved, 1 if not, 2 when it could not start or was stopped.",
		Example: "  sag-eval grade valid.jsonl predictions.jsonl --parallel 4 --json >report.json",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			instances, err := grading.ReadInstances(args[0])
			if err != nil {
				return err
			}
			predictions := grading.Gold(instances)
			if args[1] != "gold" {
				if predictions, err = grading.ReadPredictions(args[1]); err != nil {
					return err
				}
			}
			config, err := f.config(cmd)
			if err != nil {
				return err
			}
			report, err := grading.Grade(cmd.Context(), config, instances, predictions)
			switch {
			case report.Results == nil:
				return err
			case asJSON:
				err = cmp.Or(err, cli.PrintJSON(cmd.OutOrStdout(), report))
			default:
				printGrades(cmd.OutOrStdout(), report)
			}
			if err == nil && slices.ContainsFunc(report.Results, func(r grading.Result) bool { return r.Status != grading.Resolved }) {
				return errShown
			}
			return stopped(cmd, err)
		},
	}
	f.declare(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON, with resolved_ids, unresolved_ids and error_ids")
	return cmd
}

func printGrades(w io.Writer, report grading.Report) {
	for _, r := range report.Results {
		fmt.Fprintf(w, "%-10s %s  %s\n", r.Status, text.Line(r.InstanceID), text.Line(r.Model))
		if r.Reason != "" {
			fmt.Fprintf(w, "%10s %s\n", "", text.Line(r.Reason))
		}
		if len(r.Ignored) > 0 {
			fmt.Fprintf(w, "%10s ignored its changes to %s\n", "", text.Line(text.Some(r.Ignored, 5)))
		}
		if r.Record != "" {
			fmt.Fprintf(w, "%10s %s\n", "", r.Record)
		}
	}
	fmt.Fprintln(w)
	line := func(start string, s grading.Summary) {
		fmt.Fprintf(w, "%s%d of %s resolved, %d unresolved, %s, %d not graded\n",
			start, s.Resolved, text.Plural(s.Total, "instance"), s.Unresolved, text.Plural(s.Errors, "error"), len(s.IncompleteIDs))
	}
	for _, model := range slices.Sorted(maps.Keys(report.Models)) {
		line(text.Line(model)+": ", report.Models[model])
	}
	if report.Models == nil {
		line("", report.Summary)
	}
}
