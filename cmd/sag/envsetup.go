package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/phases/envsetup"
)

// setupConfig reads the settings of environment set-up. Stages and turns go to standard output, unless that is for the JSON alone.
func (a *app) setupConfig(project string, asJSON bool) (envsetup.Config, error) {
	base, err := a.config(project)
	if err != nil {
		return envsetup.Config{}, err
	}
	if !asJSON {
		base.Console = os.Stdout
	}
	config, err := envsetup.FromEnv(os.Environ(), base)
	config.Progress = func(p envsetup.Progress) { fmt.Fprintf(base.Console, "[%s] %s\n", p.Stage, text.Terminal(p.Text)) }
	return config, err
}

func envSetupCommand(a *app) *cobra.Command {
	var job envsetup.Job
	var every string
	var parts []string
	var drift, wait, asJSON bool
	cmd := &cobra.Command{
		Use:   "setup REPO",
		Short: "Give a repository a validated environment file, as a pull request",
		Long: "Give a repository a validated environment file. REPO is owner/name or a URL, which gets a pull request,\n" +
			"or a folder, which gets one new branch.\n\n" +
			"Exit status: 0 if the file is validated or needs no change, 1 for any other outcome, 2 when the job could not start or was cut off.",
		Example: "  sag env setup .\n  GITHUB_TOKEN=... sag env setup acme/shop --drift",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if job.Repo = args[0]; drift {
				job.Mode = envsetup.ModeDrift
			}
			switch {
			case cmd.Flags().Changed("every"):
				return a.scheduleJob(cmd, every, job, asJSON)
			case cmd.Flags().Changed("server"):
				return a.submitJob(cmd, job, wait, asJSON)
			}
			config, err := a.setupConfig(job.Repo, asJSON)
			if err != nil {
				return err
			}
			config.Parts = parts
			config.Setup.Budgets.Iterations = cmp.Or(job.Budget.Turns, config.Setup.Budgets.Iterations)
			result, err := envsetup.Run(cmd.Context(), config, job)
			if err != nil {
				return err
			}
			return showSetup(result, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&wait, "wait", false, "follow the job to its end, as a job that runs here always is")
	flags.BoolVar(&asJSON, "json", false, "print the result alone, as JSON")
	flags.BoolVar(&drift, "drift", false, "act only if the file is missing, invalid or no longer validates, and no earlier set-up is waiting")
	flags.StringVar(&job.ID, "id", "", "the job's name, which ends that of its branch; a job run again under it carries on (default random)")
	flags.StringArrayVar(&parts, "part", nil, "set up only the part of this name, as sag plan shows it; may be repeated")
	flags.StringVar(&job.Environment, "environment", "", "the environment to extend")
	flags.StringVar(&job.Harness, "harness", "", "the Actor: auto, planner or model (SAG_ACTOR)")
	flags.StringVar(&job.Model, "model", "", "the model of both agents (SAG_ACTION_MODEL)")
	flags.StringVar(&job.Notes, "notes", "", "free text for both agents")
	flags.Float64Var(&job.Budget.Dollars, "max-cost", 0, "the models' budget in dollars, up to HANGAR_ENV_SETUP_MAX_COST_USD (30)")
	flags.IntVar(&job.Budget.Turns, "max-turns", 0, "the models' budget in turns (SAG_MAX_ITERATIONS, else 100)")
	flags.String("server", "", "submit the job to this `URL` of a server, with the token SAG_API_TOKEN")
	flags.StringVar(&every, "every", "", `with --server: store a schedule, such as "0 9 * * 1" (UTC), which runs in drift mode`)
	cmd.MarkFlagsMutuallyExclusive("every", "wait")
	cmd.MarkFlagsMutuallyExclusive("server", "id")
	cmd.MarkFlagsMutuallyExclusive("server", "part")
	return cmd
}

// showSetup prints a job's result, and returns the exit status of its outcome.
func showSetup(result envsetup.Result, asJSON bool) error {
	if asJSON {
		if err := cli.PrintJSON(os.Stdout, result); err != nil {
			return err
		}
	} else {
		fmt.Println()
		if result.Validation != nil {
			showChecks(result.Validation)
		}
		if p := result.Packet; p != nil {
			fmt.Printf("Environment setup: %s\nModel: %s\nCost: %s\n", p.Setup, text.Line(p.Model), p.Cost)
		}
		fmt.Printf("%s: %s\n", result.Outcome, text.Terminal(result.Summary))
	}
	switch result.Outcome {
	case envsetup.Opened, envsetup.Validated, envsetup.NoChanges:
		return nil
	}
	return exitStatus(1)
}

func showChecks(v *envsetup.Validation) {
	for _, check := range v.Checks {
		word := "passed"
		if len(check.BlockedBy) > 0 {
			word = "blocked"
		} else if check.Problem != "" {
			word = "failed"
		}
		fmt.Printf("%-8s %-20s %s\n", word, text.Line(check.ID), check.Result)
	}
	for _, note := range v.Notes {
		fmt.Println("Note:", text.Line(note))
	}
}

func envBuildCommand(a *app) *cobra.Command {
	var ref string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "build REPO",
		Short: "Validate a repository's committed environment file; a merged one gets its secrets",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			config, err := a.setupConfig(args[0], asJSON)
			if err != nil {
				return err
			}
			v, err := envsetup.Build(cmd.Context(), config, args[0], ref, false)
			if err != nil {
				return err
			}
			if asJSON {
				err = cli.PrintJSON(os.Stdout, v)
			} else {
				showChecks(v)
			}
			if err == nil && !v.Passed() {
				return exitStatus(1)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&ref, "ref", "", "a branch, tag or commit (default: the default branch, or a folder's HEAD)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the validation alone, as JSON")
	return cmd
}
