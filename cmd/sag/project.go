package main

import (
	"github.com/spf13/cobra"

	"github.com/sag/sag/phases/setup"
	"github.com/sag/sag/resultcard"
)

func projectCommand(a *app) *cobra.Command {
	var request setup.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "project URL|PATH",
		Short: "Set a repository up, build it, run its tests and print the result card",
		Long: "Set a repository up, build it, run its tests and print the result card.\n\n" +
			"Exit status: 0 for success, 1 for any other verdict, 2 when the run could not start.",
		Example: "  sag project .\n  sag project https://github.com/apache/commons-cli --ref rel/commons-cli-1.9.0",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Location = args[0]
			return a.runToCard(args[0], asJSON, func(config setup.Config) (resultcard.Card, error) {
				return setup.Project(cmd.Context(), config, request)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&request.Ref, "ref", "", "a branch, tag or commit (default: a folder as it stands, or the default branch)")
	flags.StringArrayVar(&request.Parts, "part", nil, "run only the part of this name, as sag plan shows it; may be repeated")
	flags.StringVar(&request.Name, "name", "", "the workspace's name (default sag-<repository>)")
	flags.BoolVar(&request.Remove, "rm", false, "remove the workspace when the run ends")
	flags.BoolVar(&request.Export, "record", false, "also export the workspace's .setup_agent folder into the record")
	flags.BoolVar(&request.Coverage, "coverage", false, "measure line and branch coverage")
	flags.BoolVar(&asJSON, "json", false, "print the card alone, as JSON")
	flags.StringVar(&request.Acceptance.Task, "acceptance-task-file", "", "a task.json that pins the commit and the steps")
	flags.StringVar(&request.Acceptance.Command, "acceptance-command", "", "one Maven or Gradle command to pin (needs --ci-target-file)")
	flags.StringVar(&request.Acceptance.Target, "ci-target-file", "", "a target.json with the official CI's results")
	flags.StringVar(&request.Acceptance.Requirements, "requirements-file", "", "a requirements.json to score (needs a full --ref, a task and a target)")
	flags.BoolVar(&request.Acceptance.AllowReviewRequired, "allow-review-required", false, "admit draft requirements, and score completion only")
	return cmd
}

func resumeCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "resume SESSION|WORKSPACE",
		Short: "Carry on with a run that was cut off",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.carryOn(cmd.Context(), args[0], "", asJSON, func(config setup.Config, dir string) (resultcard.Card, error) {
				return setup.Resume(cmd.Context(), config, dir)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the card alone, as JSON")
	return cmd
}
