package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sag/sag/ci/aggregate"
	"github.com/sag/sag/ci/harvest"
	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/internal/text"
	"github.com/sag/sag/phases/campaign"
)

func campaignCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "campaign", Short: "Run many projects, and compare Actors, models and agents on them"}
	cmd.AddCommand(campaignRunCommand(a), campaignFreezeCommand(a), &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of a manifest", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return cli.PrintJSON(os.Stdout, campaign.Schema()) },
	})
	return cmd
}

func campaignRunCommand(a *app) *cobra.Command {
	var config campaign.Config
	cmd := &cobra.Command{
		Use:   "run LIST --out DIR",
		Short: "Run every project of a list or manifest, or go on with a campaign that was stopped",
		Long: "Run every project of a list or manifest. The same command goes on with a campaign that was stopped.\n" +
			"A list has one URL, folder or owner/name a line, with or without a ref after it.\n\n" +
			"Exit status: 0 if every run is a success, 1 if not, 2 when the campaign could not start or was stopped.",
		Example: "  sag campaign run repositories.txt --out sweep --parallel 4",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if config.Parallel < 1 {
				return errors.New("--parallel must be 1 or more")
			}
			manifest, err := campaign.Read(args[0])
			if err != nil {
				return err
			}
			if config.Setup, err = a.config(""); err != nil {
				return err
			}
			progress := &campaignProgress{live: term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("TERM") != "dumb"}
			config.Progress = progress.show
			summary, err := campaign.Run(cmd.Context(), manifest, config)
			if progress.erase(); summary.Planned == 0 {
				return err
			}
			if fmt.Println(); progress.earlier > 0 {
				fmt.Printf("Finished earlier, and not run again: %s.\n", text.Plural(progress.earlier, "run"))
			}
			for _, arm := range summary.Arms {
				fmt.Printf("%s: %d planned, %d success, %d partial, %d failed, %d unscored\n",
					text.Line(arm.Name), arm.Planned, arm.Success, arm.Partial, arm.Failed, arm.Unscored)
			}
			fmt.Println("Summary:", filepath.Join(config.Out, "summary.html"))
			if err == nil && summary.Success < summary.Planned {
				return exitStatus(1)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&config.Out, "out", "o", "", "the folder of the records and summaries")
	flags.IntVar(&config.Parallel, "parallel", 1, "how many runs go on at once")
	flags.BoolVar(&config.AllowReviewRequired, "allow-review-required", false, "admit draft requirements, and score completion only")
	_ = cmd.MarkFlagRequired("out")
	return cmd
}

// campaignProgress prints a line for each run that ends, and on a terminal a count below them.
type campaignProgress struct {
	live    bool
	earlier int
}

func (c *campaignProgress) erase() {
	if c.live {
		fmt.Print("\r\x1b[2K")
	}
}

func (c *campaignProgress) show(p campaign.Progress) {
	c.erase()
	if s := p.Score; p.Earlier {
		c.earlier++
	} else if s != nil {
		line := fmt.Sprintf("[%*d/%d] %-8s %s  %s", len(fmt.Sprint(p.Planned)), p.Ended, p.Planned,
			cmp.Or(s.Verdict, "unscored"), text.Line(s.Labels[aggregate.ProjectLabel]), text.Line(s.Labels[aggregate.ArmLabel]))
		if s.Seal != "" {
			line += "  " + text.Seconds(s.Seconds)
		}
		if miss := aggregate.MissOf(*s); miss.Owner != "" {
			line += fmt.Sprintf("  %s: %s", miss.Owner, text.Clip(text.Line(miss.Reason), 160))
		}
		fmt.Println(line)
	}
	if c.live {
		fmt.Printf("%d of %d ended, %d running", p.Ended, p.Planned, p.Running)
	}
}

func campaignFreezeCommand(a *app) *cobra.Command {
	var config campaign.FreezeConfig
	cmd := &cobra.Command{
		Use:   "freeze LIST --out DIR",
		Short: "Harvest and pin a campaign's commits, tasks, CI jobs, limits and budgets",
		Long: "Harvest and pin a campaign's commits, tasks, CI jobs, limits and budgets, and say of each project whether it is\n" +
			"a candidate, admitted or ready. Harvesting needs GITHUB_TOKEN, and GITHUB_API_URL for GitHub Enterprise.",
		Example: "  sag campaign freeze repositories.txt --out bench --keep admitted\n  sag campaign run bench/campaign.json --out results",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			manifest, err := campaign.Read(args[0])
			if err != nil {
				return err
			}
			if config.Setup, err = a.config(""); err != nil {
				return err
			}
			kept := 0
			settings := config.Setup.Settings()
			config.GitHub = harvest.GitHub{API: settings.Text("GITHUB_API_URL"), Token: settings.Text("GITHUB_TOKEN"), Log: os.Stderr}
			config.Progress = func(s campaign.Selection) {
				if fmt.Printf("%-9s %s: %s\n", s.Status, text.Line(s.Project), text.Line(s.Reason)); s.Kept {
					kept++
				}
			}
			selections, err := campaign.Freeze(cmd.Context(), manifest, config)
			if err == nil {
				fmt.Printf("\nFroze %d of %s in %s\n", kept, text.Plural(len(selections), "project"), filepath.Join(config.Out, campaign.FrozenFile))
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&config.Out, "out", "o", "", "the folder of the frozen manifest and its inputs")
	cmd.Flags().StringVar((*string)(&config.Keep), "keep", "candidate", "the least status to keep: candidate, admitted or ready")
	_ = cmd.MarkFlagRequired("out")
	return cmd
}
