package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/sag/sag/ci"
	"github.com/sag/sag/internal/cli"
	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report"
	"github.com/sag/sag/resultcard"
)

func resultCommand(a *app) *cobra.Command {
	var asJSON, tests bool
	cmd := &cobra.Command{
		Use:   "result SESSION|WORKSPACE",
		Short: "Print the result card of a run",
		Long: "Print the result card of a run, worked out afresh from its record.\n\n" +
			"Exit status: 0 for success, 1 for any other verdict, 2 when the record cannot be read.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := a.record(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			card, err := resultcard.Load(dir)
			if err != nil {
				return err
			}
			if tests {
				return showTests(card, asJSON)
			}
			return showCard(card, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the card as JSON")
	cmd.Flags().BoolVar(&tests, "tests", false, "list each test with its outcome, in place of the card")
	return cmd
}

func showTests(card resultcard.Card, asJSON bool) error {
	tests, err := card.Assessment.EachTest(ledger.Blobs(card.Record))
	switch {
	case err != nil:
	case asJSON:
		err = cli.PrintJSON(os.Stdout, append([]ci.Test{}, tests...))
	default:
		err = report.Tests(os.Stdout, tests)
	}
	if err == nil && card.Verdict != ci.Success {
		return exitStatus(1)
	}
	return err
}
