package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sag/sag/ledger"
	"github.com/sag/sag/report"
	"github.com/sag/sag/trajectory"
)

func inspectCommand(a *app) *cobra.Command {
	var session, phase string
	var number int
	cmd := &cobra.Command{
		Use:   "inspect WORKSPACE|SESSION",
		Short: "Look into the turns of a run: arguments, results, receipts and gradings",
		Long: "Look into the turns of a run: arguments, results, receipts and gradings.\n\n" +
			"Without --phase or --turn it lists the turns, and shows the last one that failed.",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := a.record(cmd.Context(), cmp.Or(session, args[0]))
			if err != nil {
				return err
			}
			t, err := trajectory.Load(dir, trajectory.Summary)
			if err != nil {
				return err
			}
			if session != "" && !slices.Contains([]string{session, t.Workspace, t.RunID}, args[0]) {
				return fmt.Errorf("%s is no run of the workspace %s", session, args[0])
			}
			byNumber := cmd.Flags().Changed("turn")
			if phase == "" && !byNumber {
				return report.Overview(os.Stdout, dir, t)
			}
			if ledger.Phase(phase) == ledger.PhaseReport && !byNumber {
				return report.Markdown(os.Stdout, dir)
			}
			chosen := func(turn trajectory.Turn) bool {
				return (phase == "" || turn.Phase == ledger.Phase(phase)) && (!byNumber || turn.Number == number)
			}
			if !slices.ContainsFunc(t.Turns, chosen) {
				return fmt.Errorf("no turn of this run matches; `sag trajectory %s` lists them with their phases", t.RunID)
			}
			return report.TurnsWhere(os.Stdout, dir, chosen)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&session, "session", "", "which of the workspace's runs (default: its latest set-up)")
	flags.StringVar(&phase, "phase", "", "show the turns of provision, analyze, build or test; or, with report, the report")
	flags.IntVar(&number, "turn", 0, "show one turn")
	return cmd
}
