package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/ci/harvest"
	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/phases"
	"github.com/sag/sag/phases/planner"
)

func planCommand(a *app) *cobra.Command {
	var ref string
	var parts []string
	var asJSON, asTask bool
	cmd := &cobra.Command{
		Use:     "plan URL|PATH",
		Short:   "Show what would be provided and run, where each step was read, and what is left out; runs nothing",
		Example: "  sag plan .\n  sag plan https://github.com/apache/commons-cli --task > task.json",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.config(args[0])
			if err != nil {
				return err
			}
			source, err := config.Fetch(cmd.Context(), args[0], ref)
			if err != nil {
				return err
			}
			defer source.Close()
			repo := source.Repository()
			plans, err := config.Plan(source.FS(), repo)
			if err == nil {
				plans, err = phases.SelectParts(plans, parts)
			}
			if err != nil {
				return fmt.Errorf("cannot plan %s: %w", repo.Title(), err)
			}
			if asTask {
				task, notes, err := harvest.TaskOf(phases.MergeParts(plans)[0], repo)
				if err != nil {
					return err
				}
				for _, note := range notes {
					warn(note)
				}
				return cli.PrintJSON(os.Stdout, task)
			}
			overview := planner.NewOverview(plans)
			if overview.ServiceChecks = config.CheckServices(cmd.Context(), plans); asJSON {
				return cli.PrintJSON(os.Stdout, overview)
			}
			_, err = fmt.Print(overview.Text(repo))
			return err
		},
	}
	cmd.Flags().StringVar(&ref, "ref", "", "a branch, tag or commit (default: a folder as it stands, or the default branch)")
	cmd.Flags().StringArrayVar(&parts, "part", nil, "show only the part of this name; may be repeated")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the plan as JSON")
	cmd.Flags().BoolVar(&asTask, "task", false, "print the plan as a task.json for --acceptance-task-file")
	cmd.MarkFlagsMutuallyExclusive("json", "task")
	return cmd
}
